//! How a caller follows long work, and stops it.

use std::io::{self, Read};
use std::path::Path;

use gleaner_fs::PurgeWatcher;

use super::{ItemError, ItemResult};

/// What a long call is doing at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Another gleaner is at work.
    Waiting,
    /// Looking for repositories and trees.
    Searching,
    /// Reading the sizes and dates of trees and stores.
    Measuring,
    /// Looking for proofs, where nothing holds an item so far.
    Checking,
    /// Deleting what has passed the last check.
    Deleting,
    /// Looking for identical files.
    Comparing,
    /// Letting those share their blocks.
    Sharing,
    /// Waiting for the filesystem to show what was freed.
    Settling,
    /// Compressing old conversations.
    Compressing,
    /// Putting a tree on the shelf, or conversations into the attic.
    Saving,
    /// Bringing files back from the attic or the shelf.
    Restoring,
    /// Running the commands that rebuild outputs.
    Rebuilding,
}

/// Something that a survey is about to size.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Found<'a> {
    /// A working copy.
    Tree {
        /// Its top folder.
        path: &'a Path,
        /// The main checkout of its repository, or else itself.
        project: &'a Path,
    },
    /// A tool's store.
    Store {
        /// The folder that it lies in.
        root: &'a Path,
        /// Its name in the config.
        name: &'a str,
    },
}

/// Called from many threads at once.
pub trait Observer: Sync {
    /// Called as each stage begins.
    fn stage(&self, _stage: Stage) {}

    /// This many more files were read, written or deleted in the current stage.
    fn advanced(&self, _files: u64) {}

    /// Called for each tree or store, once it has been measured.
    fn found(&self, _found: Found) {}

    /// The tree or store that was found at `path` takes this much more, hard links counted each time.
    fn sized(&self, _path: &Path, _bytes: u64) {}

    /// Called just before another tool is run to prune its cache, with the command line.
    fn running(&self, _command: &str) {}

    /// A survey that is stopped fails; a deletion or an undo that is stopped returns a true receipt.
    fn should_stop(&self) -> bool {
        false
    }
}

/// Watches nothing.
impl Observer for () {}

impl dyn Observer + '_ {
    /// Counts one file of some long work, which fails here once the run is stopped.
    pub(crate) fn step(&self) -> ItemResult<()> {
        self.advanced(1);
        if self.should_stop() { Err(ItemError::Stopped) } else { Ok(()) }
    }
}

/// Lets an observer follow and stop the deleting of trash entries.
pub(crate) struct Watcher<'a>(pub(crate) &'a dyn Observer);

impl PurgeWatcher for Watcher<'_> {
    fn removed(&self, entries: u64) {
        self.0.advanced(entries);
    }

    fn should_stop(&self) -> bool {
        self.0.should_stop()
    }
}

/// A file that may be very long. Reading it fails once the run is stopped.
pub(crate) struct Stoppable<'a, R>(pub(crate) R, pub(crate) &'a dyn Observer);

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.should_stop() {
            Err(io::Error::other(ItemError::Stopped))
        } else {
            self.0.read(buffer)
        }
    }
}
