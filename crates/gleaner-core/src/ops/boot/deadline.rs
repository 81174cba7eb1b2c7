//! Stops a run when its time is up, as a caller's own request to stop would.

use std::path::Path;
use std::time::Instant;

use crate::model::observer::Found;
use crate::model::{Observer, Stage};

pub(super) struct Deadline<'a> {
    pub(super) observer: &'a dyn Observer,
    pub(super) at: Option<Instant>,
}

impl Deadline<'_> {
    /// Whether the time alone is what stops the run.
    pub(super) fn has_passed(&self) -> bool {
        self.should_stop() && !self.observer.should_stop()
    }
}

impl Observer for Deadline<'_> {
    fn stage(&self, stage: Stage) {
        self.observer.stage(stage);
    }

    fn advanced(&self, files: u64) {
        self.observer.advanced(files);
    }

    fn found(&self, found: Found) {
        self.observer.found(found);
    }

    fn sized(&self, path: &Path, bytes: u64) {
        self.observer.sized(path, bytes);
    }

    fn running(&self, command: &str) {
        self.observer.running(command);
    }

    fn should_stop(&self) -> bool {
        self.at.is_some_and(|at| Instant::now() >= at) || self.observer.should_stop()
    }
}
