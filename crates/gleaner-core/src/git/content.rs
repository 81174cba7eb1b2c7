//! Whether files on disk are what git has stored.
//!
//! `git status` cannot be asked: it trusts timestamps and index flags, obeys settings that blind it,
//! and runs filters, which are a project's code and may hide content. So raw bytes are hashed here.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::{Answer, Git, as_path, records};
use crate::error::if_present;

/// Beyond this a file is not read whole to try it with other line endings.
const TEXT_LIMIT: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
}

/// One path in a commit or in the index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stored {
    pub(crate) mode: Mode,
    pub(crate) id: String,
}

pub(crate) type Snapshot = BTreeMap<PathBuf, Stored>;

impl Git<'_> {
    /// The files of HEAD. Fails with the inner error if the index differs, naming a path.
    pub(crate) fn committed_files(self) -> Answer<Result<Snapshot, PathBuf>> {
        let head = self.call(["ls-tree", "-r", "-z", "--full-tree", "HEAD"]).output()?;
        let index = self.call(["ls-files", "-z", "--stage"]).output()?;
        let (head, index) = (entries(&head, 2)?, entries(&index, 1)?);
        let committed: Snapshot = head.into_iter().collect();
        let staged = index.iter().find(|(path, stored)| committed.get(path) != Some(stored));
        Ok(staged.map_or(Ok(committed), |(path, _)| Err(path.clone())))
    }
}

/// Reads records of the form `<mode> <field> <field> TAB <path>`, with the id in field `id_at`.
fn entries(output: &[u8], id_at: usize) -> Answer<Vec<(PathBuf, Stored)>> {
    let parse = |record: &[u8]| {
        let tab = record.iter().position(|&byte| byte == b'\t')?;
        let fields: Vec<_> = str::from_utf8(&record[..tab]).ok()?.split(' ').collect();
        let mode = match fields[0] {
            "100644" | "100664" => Mode::File,
            "100755" => Mode::Executable,
            "120000" => Mode::Symlink,
            "160000" => Mode::Submodule,
            _ => return None,
        };
        Some((
            as_path(&record[tab + 1..]).to_owned(),
            Stored { mode, id: (*fields.get(id_at)?).to_owned() },
        ))
    };
    let parsed: Option<_> = records(output).map(parse).collect();
    parsed.ok_or_else(|| "git listed files in a form that gleaner does not know".to_owned())
}

impl Stored {
    /// Whether deleting `path` loses no content: it is this blob, line endings aside, or absent.
    pub(crate) fn holds_all_of(&self, path: &Path) -> io::Result<bool> {
        let Some(metadata) = if_present(path.symlink_metadata())? else { return Ok(true) };
        match self.mode {
            Mode::Submodule => Ok(metadata.is_dir()),
            Mode::Symlink if metadata.is_symlink() => {
                self.is_blob(path.read_link()?.as_os_str().as_bytes())
            }
            _ if !metadata.is_file() => Ok(false),
            _ => {
                if self.is_id_of(metadata.len(), gleaner_fs::open_regular(path)?)? {
                    return Ok(true);
                }
                Ok(metadata.len() <= TEXT_LIMIT && self.is_blob_with_crlf(path)?)
            }
        }
    }

    fn is_blob_with_crlf(&self, path: &Path) -> io::Result<bool> {
        let bytes = gleaner_fs::read_bounded(path, TEXT_LIMIT)?;
        let is_ending = |at: usize| bytes[at..].starts_with(b"\r\n");
        let unix: Vec<u8> =
            (0..bytes.len()).filter(|&at| !is_ending(at)).map(|at| bytes[at]).collect();
        Ok(!bytes.contains(&0) && self.is_blob(&unix)?)
    }

    pub(crate) fn is_blob(&self, bytes: &[u8]) -> io::Result<bool> {
        self.is_id_of(bytes.len() as u64, bytes)
    }

    fn is_id_of(&self, length: u64, content: impl Read) -> io::Result<bool> {
        let header = format!("blob {length}\0");
        let blob = header.as_bytes().chain(content);
        Ok(self.id
            == if self.id.len() == 40 { digest::<Sha1>(blob)? } else { digest::<Sha256>(blob)? })
    }
}

/// The hash of all that `content` yields, in hexadecimal.
pub(crate) fn digest<Hash: Digest>(mut content: impl Read) -> io::Result<String> {
    let mut hash = Hash::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        match content.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finalize())),
            length => hash.update(&buffer[..length]),
        }
    }
}
