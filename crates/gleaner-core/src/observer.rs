//! How a caller follows long work, and stops it.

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

/// Called from many threads at once.
pub trait Observer: Sync {
    fn stage(&self, _stage: Stage) {}

    /// This many more files were read or deleted in the current stage.
    fn advanced(&self, _files: u64) {}

    /// A survey that is stopped fails; a deletion that is stopped returns a true receipt.
    fn should_stop(&self) -> bool {
        false
    }
}

/// Watches nothing.
impl Observer for () {}
