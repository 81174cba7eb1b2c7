//! What can still be told of an entry whose record is damaged, or is a later release's.

use std::path::PathBuf;

use jiff::Timestamp;

use super::draft::FROM;
use super::tree::{COMMITS, GIT_FILES};
use super::{NOTE, ShelfRecord};
use crate::model::report::timestamp;
use crate::model::{Environment, ItemError, ItemResult, Kind};

pub(crate) struct Unreadable {
    pub(crate) entry: ShelfRecord,
    /// It says where the files are, and why they cannot be read.
    pub(crate) error: ItemError,
}

impl Unreadable {
    pub(crate) fn of(entry: ShelfRecord, cause: ItemError) -> Self {
        let error = ItemError::UnreadableCopy { folder: entry.folder.clone(), cause: cause.into() };
        Self { entry, error }
    }

    pub(crate) fn all(env: &Environment) -> ItemResult<Vec<Self>> {
        let unreadable =
            |entry: ShelfRecord| entry.contents().err().map(|cause| Self::of(entry, cause));
        Ok(ShelfRecord::all(env)?.into_iter().filter_map(unreadable).collect())
    }

    /// Where it was taken from, as its note says.
    pub(crate) fn path(&self) -> Option<PathBuf> {
        let note = gleaner_fs::read_bounded(&self.entry.folder.join(NOTE), 1 << 20).ok()?;
        let note = String::from_utf8_lossy(&note);
        let words = shlex::split(note.lines().find_map(|line| line.strip_prefix(FROM))?)?;
        words.into_iter().next().map(PathBuf::from).filter(|path| path.is_absolute())
    }

    pub(crate) fn kind(&self) -> Kind {
        let of_a_tree = [COMMITS, GIT_FILES, GIT_FILES.trim_end_matches(".gz")];
        let is_tree = of_a_tree.iter().any(|part| self.entry.folder.join(part).exists());
        if is_tree { Kind::Tree } else { Kind::Output }
    }

    pub(crate) fn created(&self) -> Timestamp {
        let note = gleaner_fs::stat(&self.entry.folder.join(NOTE));
        note.map(|note| timestamp(note.modified)).unwrap_or_default()
    }
}
