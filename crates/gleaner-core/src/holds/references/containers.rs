//! Asks a container engine which folders its running containers have mounted.
//!
//! An engine in a virtual machine, as each is on a Mac, shows neither its processes nor its mounts
//! to this system. Podman answers Docker's API too.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{COMMAND_TIMEOUT, SIZE_LIMIT};

/// With 1.0 the reply is not chunked, and ends with the connection.
const REQUEST: &[u8] = b"GET /containers/json HTTP/1.0\r\nHost: localhost\r\n\r\n";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Container {
    id: String,
    names: Option<Vec<String>>,
    mounts: Option<Vec<ContainerMount>>,
}

#[derive(Deserialize)]
struct ContainerMount {
    #[serde(rename = "Source", default)]
    source: PathBuf,
}

/// Each mounted path, with the name of its container. There are none if no engine listens at `socket`.
pub(super) fn mounts(socket: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let Some(mut stream) = gleaner_fs::connect(socket, COMMAND_TIMEOUT)? else {
        return Ok(Vec::new());
    };
    let mut reply = Vec::new();
    let failure =
        |what| io::Error::other(format!("its container engine {what}; restart or quit that"));
    let asked = stream.write_all(REQUEST);
    let read = asked.and_then(|()| stream.take(SIZE_LIMIT).read_to_end(&mut reply));
    read.map_err(|_| failure("does not answer"))?;
    let containers = parse(&reply).ok_or_else(|| failure("gives no list of containers"))?;
    let of_one = |Container { id, names, mounts }| {
        let name = names.into_iter().flatten().next().unwrap_or(id);
        let name = name.trim_start_matches('/').to_owned();
        mounts.into_iter().flatten().map(move |mount| (name.clone(), on_the_host(&mount.source)))
    };
    Ok(containers.into_iter().flat_map(of_one).filter(|(_, path)| path.is_absolute()).collect())
}

fn parse(reply: &[u8]) -> Option<Vec<Container>> {
    let (head, body) = str::from_utf8(reply).ok()?.split_once("\r\n\r\n")?;
    serde_json::from_str(body).ok().filter(|_| head.split(' ').nth(1) == Some("200"))
}

/// Docker Desktop may name a folder by its place in the virtual machine.
fn on_the_host(source: &Path) -> PathBuf {
    source.strip_prefix("/host_mnt").map_or(source.into(), |below| Path::new("/").join(below))
}
