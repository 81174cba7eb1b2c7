//! `/proc/<pid>/mountinfo`, as `proc_pid_mountinfo(5)` describes it.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::process::{getegid, getgroups};

use crate::{Mount, MountTable};

pub(crate) fn mounts() -> io::Result<Vec<Mount>> {
    Ok(parse(&std::fs::read("/proc/self/mountinfo")?))
}

pub(super) fn parse(mountinfo: &[u8]) -> Vec<Mount> {
    let parse_line = |line: &[u8]| {
        let mut fields = line.split(|&byte| byte == b' ').skip(2);
        let text = |field| String::from_utf8_lossy(field).into_owned();
        Some(Mount {
            filesystem: text(fields.next()?),
            root: unescape(fields.next()?),
            point: unescape(fields.next()?),
            filesystem_type: text(fields.skip_while(|&field| field != b"-").nth(1)?),
        })
    };
    mountinfo.split(|&byte| byte == b'\n').filter_map(parse_line).collect()
}

/// Undoes the kernel's `\040` for a space, and its like.
pub(super) fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::with_capacity(field.len());
    loop {
        field = match field {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
                bytes.push((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return OsString::from_vec(bytes).into(),
        };
    }
}

impl MountTable {
    /// Every path here that leads to what `path` is in `theirs`: a container, or a bind mount,
    /// knows the same file by another name.
    pub(super) fn aliases(&self, theirs: &Self, path: &Path) -> Vec<PathBuf> {
        let Some(mount) = theirs.containing(path) else { return Vec::new() };
        let inner = mount.root.join(path.strip_prefix(&mount.point).unwrap_or(path));
        self.iter()
            .filter(|own| own.filesystem == mount.filesystem)
            .filter_map(|own| Some(own.point.join(inner.strip_prefix(&own.root).ok()?)))
            .collect()
    }
}

/// Whether `/proc` is mounted so that it hides other users' processes, as `proc(5)` describes.
///
/// Their folders and files can never be read. Their mounts usually can, and that is how a tree is
/// seen in a container that root has started.
pub(super) fn hides_others() -> bool {
    let mountinfo = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    let groups = getgroups().unwrap_or_default().into_iter().chain([getegid()]);
    let groups: Vec<_> = groups.map(rustix::process::Gid::as_raw).collect();
    crate::current_user() != 0 && hides_from(&String::from_utf8_lossy(&mountinfo), &groups)
}

fn hides_from(mountinfo: &str, groups: &[u32]) -> bool {
    let topmost = mountinfo.lines().rfind(|line| line.split(' ').nth(4) == Some("/proc"));
    let options = topmost.and_then(|line| line.rsplit(' ').next()).unwrap_or_default();
    let value = |key: &str| options.split(',').find_map(|option| option.strip_prefix(key));
    let exempt = value("gid=").map_or(Some(0), |group| group.parse().ok());
    match value("hidepid=") {
        None | Some("0" | "off") => false,
        Some("4" | "ptraceable") => true,
        Some(_) => !exempt.is_some_and(|group| groups.contains(&group)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_in_a_container_is_found_on_the_host() {
        let host = MountTable(parse(
            b"1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n\
              2 1 8:2 /@home /home rw - btrfs /dev/sda2 rw\n",
        ));
        let container = MountTable(parse(
            b"7 6 0:50 / / rw - overlay overlay rw\n\
              8 7 8:2 /@home/me/my\\040tree /app rw - btrfs /dev/sda2 rw\n",
        ));
        let found = host.aliases(&container, Path::new("/app/target/x"));
        assert_eq!(found, [Path::new("/home/me/my tree/target/x")]);
        assert!(host.aliases(&container, Path::new("/usr/bin/sh")).is_empty());
    }

    #[test]
    fn only_the_named_group_sees_past_hidepid() {
        for (options, hides) in [
            ("rw", false),
            ("rw,hidepid=invisible", true),
            ("rw,hidepid=1", true),
            ("rw,gid=26,hidepid=invisible", false),
            ("rw,gid=27,hidepid=noaccess", true),
            ("rw,gid=26,hidepid=ptraceable", true),
        ] {
            let covered = "20 1 0:4 / /proc rw - proc proc rw,hidepid=2";
            let mountinfo = format!("{covered}\n21 20 0:5 / /proc rw - proc proc {options}\n");
            assert_eq!(super::hides_from(&mountinfo, &[1000, 26]), hides, "{options}");
        }
    }
}
