//! How a caller follows long work, and stops it.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Another collector is running.
    Waiting,
    Searching,
    Measuring,
    Checking,
    Deleting,
    /// Looking for identical files.
    Comparing,
    /// Letting those share their blocks.
    Sharing,
    /// Waiting for the filesystem to show what was freed.
    Settling,
}

/// Something that a survey is about to size.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Found<'a> {
    Tree { path: &'a Path, project: &'a Path },
    Store { root: &'a Path, name: &'a str },
}

/// Called from many threads at once.
pub trait Observer: Sync {
    fn stage(&self, _stage: Stage) {}

    /// This many more files were read or deleted in the current stage.
    fn advanced(&self, _files: u64) {}

    fn found(&self, _found: Found) {}

    /// The tree or store that was found at `path` takes this much more, hard links counted each time.
    fn sized(&self, _path: &Path, _bytes: u64) {}

    /// A survey that is stopped fails; a deletion that is stopped returns a true receipt.
    fn should_stop(&self) -> bool {
        false
    }
}

/// Watches nothing.
impl Observer for () {}
