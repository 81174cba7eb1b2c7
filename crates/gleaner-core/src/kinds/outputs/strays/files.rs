//! Reads the files and folders of an output, at any depth, with one folder open at a time.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Dir, Listing, Metadata, as_name, bytes_of};
use sha2::Digest;

use crate::git::content::raw_digest;
use crate::model::{ItemResult, OrCannot};

/// A file or link that has to be accounted for.
pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) metadata: Metadata,
}

impl File {
    pub(super) fn in_folder(folder: &Path, dir: &Dir, name: &OsStr) -> ItemResult<Self> {
        let path = folder.join(name);
        let metadata = dir.metadata_of(name).or_cannot("read", &path)?;
        Ok(Self { path, metadata })
    }

    pub(super) fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    pub(super) fn modified(&self) -> SystemTime {
        self.metadata.modified
    }

    /// The file or folder directly in `top` that this is, or lies in.
    pub(super) fn top_entry(&self, top: &Path) -> Option<&OsStr> {
        self.path.strip_prefix(top).ok()?.iter().next()
    }
}

pub(super) fn file_digest<D: Digest>(path: &Path) -> Option<Vec<u8>> {
    raw_digest::<D>(gleaner_fs::open_regular(path).ok()?).ok()
}

/// How many levels a cursor climbs, before it starts from the root instead.
const NEAR: usize = 8;

/// Reads folders one after another. It goes from the last one to the next, or a long chain of folders
/// would take the square of its length.
#[derive(Default)]
pub(super) struct FolderCursor(Option<(PathBuf, Dir)>);

impl FolderCursor {
    pub(super) fn open(&mut self, folder: &Path) -> ItemResult<(&Dir, Listing)> {
        let near = self.0.take().and_then(|(last, dir)| {
            let (parent, name) = (folder.parent()?.as_os_str(), folder.file_name()?);
            let up = last.ancestors().take(NEAR).position(|above| above.as_os_str() == parent)?;
            let way: PathBuf = std::iter::repeat_n(OsStr::new(".."), up).chain([name]).collect();
            Some(dir.open_child(way.as_os_str()))
        });
        let dir = near.unwrap_or_else(|| open_in_pieces(folder));
        let (dir, listing) = listed(folder, dir)?;
        Ok((&self.0.insert((folder.to_owned(), dir)).1, listing))
    }
}

pub(super) fn open(folder: &Path) -> ItemResult<(Dir, Listing)> {
    listed(folder, open_in_pieces(folder))
}

fn listed(folder: &Path, dir: std::io::Result<Dir>) -> ItemResult<(Dir, Listing)> {
    dir.and_then(|dir| dir.list().map(|listing| (dir, listing))).or_cannot("read", folder)
}

/// Opens a path of any length, with far fewer calls than it has names.
fn open_in_pieces(folder: &Path) -> std::io::Result<Dir> {
    const LONGEST: usize = 1000;
    let (mut dir, mut rest) = (None::<Dir>, bytes_of(folder));
    loop {
        let slash = || rest[..LONGEST].iter().rposition(|byte| *byte == b'/');
        let end = (rest.len() > LONGEST).then(slash).flatten();
        let piece = as_name(&rest[..end.unwrap_or(rest.len())]);
        let next = dir.map_or_else(|| Dir::open(piece.as_ref()), |dir| dir.open_child(piece))?;
        let Some(end) = end else { return Ok(next) };
        (dir, rest) = (Some(next), &rest[end + 1..]);
    }
}
