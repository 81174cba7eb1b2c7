//! What a walk learns of one region: an output, or the rest of a tree.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use gleaner_fs::Usage;

use super::link::Link;
use crate::model::ItemError;

/// One example of something. The least path is kept, so that reports do not vary between runs.
#[derive(Clone, Debug)]
pub(crate) struct Example<T = PathBuf>(Option<T>);

impl<T> Default for Example<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Ord> Example<T> {
    pub(crate) fn note(&mut self, found: T) {
        if self.0.as_ref().is_none_or(|known| found < *known) {
            self.0 = Some(found);
        }
    }

    pub(crate) fn get(&self) -> Option<&T> {
        self.0.as_ref()
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        if let Some(found) = other.0 {
            self.note(found);
        }
    }
}

/// The root of the working copy whose index answers for a path.
pub(crate) type Owner = Option<Arc<Path>>;

#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) usage: Usage,
    /// How many files and folders the walk of a tree has read.
    pub(crate) files: u64,
    pub(crate) newest: Option<SystemTime>,
    pub(crate) precious: Example,
    /// A file that a `keep` pattern matches, and that pattern.
    pub(crate) kept: Example<(PathBuf, String)>,
    /// A file that some process has locked.
    pub(crate) busy: Example,
    pub(crate) mount: Example,
    /// A shared cache, which was not read.
    pub(crate) shared_cache: Example,
    /// Something of another user's. The walk of a tree notes only what is in the way: anything in a temp
    /// folder, and elsewhere a folder that this user could not empty.
    pub(crate) foreign: Example,
    /// Something with a flag that forbids deleting it.
    pub(crate) immutable: Example,
    pub(crate) unreadable: Example<ItemError>,
    pub(crate) repositories: Vec<PathBuf>,
    /// The folders that were not read, since nothing in them can go: git's own, and other working copies.
    pub(crate) passed_over: Vec<PathBuf>,
    pub(crate) lock_files: Vec<PathBuf>,
    pub(crate) images: Vec<(PathBuf, Owner)>,
    pub(crate) links: Vec<Link>,
    /// For each folder outside the outputs: its inode, with each regular file in it [added](crate::git::index_file::Seen::add_to).
    pub(crate) folder_sums: Vec<u64>,
}

impl Findings {
    pub(crate) fn saw(&mut self, modified: SystemTime) {
        self.newest = self.newest.max(Some(modified));
    }

    pub(crate) fn absorb_activity(&mut self, other: Self) {
        self.newest = self.newest.max(other.newest);
        self.unreadable.absorb(other.unreadable);
    }

    pub(crate) fn absorb(&mut self, mut other: Self) {
        self.usage.absorb(other.usage);
        self.files += other.files;
        self.newest = self.newest.max(other.newest);
        self.precious.absorb(other.precious);
        self.kept.absorb(other.kept);
        self.busy.absorb(other.busy);
        self.mount.absorb(other.mount);
        self.shared_cache.absorb(other.shared_cache);
        self.foreign.absorb(other.foreign);
        self.immutable.absorb(other.immutable);
        self.unreadable.absorb(other.unreadable);
        self.repositories.append(&mut other.repositories);
        self.passed_over.append(&mut other.passed_over);
        self.lock_files.append(&mut other.lock_files);
        self.images.append(&mut other.images);
        self.links.append(&mut other.links);
        self.folder_sums.append(&mut other.folder_sums);
    }
}
