//! Reading folders at any depth, with one open at a time.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use gleaner_fs::{Dir, Listing, as_name, bytes_of};

use crate::model::{ItemResult, cannot};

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
    dir.and_then(|dir| dir.list().map(|listing| (dir, listing)))
        .map_err(|error| cannot("read", folder, &error))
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
