//! Throwaway homes, repositories and residue, for tests, examples and benchmarks.
//!
//! Every program started from here gets a cleared environment whose `HOME` and `TMPDIR` lie in the
//! sandbox, so none of them can reach the machine's own files.

#![expect(clippy::disallowed_methods, reason = "fixtures are made and unmade directly")]
#![expect(clippy::disallowed_types, reason = "fixtures have modes, owners and odd names")]
#![allow(clippy::return_self_not_must_use, reason = "a fixture is often made for its effect")]

mod background;
mod changes;
pub mod fleet;
mod folder;
mod mount;
pub mod playground;
mod sandbox;
mod snapshot;
mod watchdog;

pub use background::Background;
pub use changes::changes_noticed;
pub use folder::Folder;
pub use mount::Mounted;
pub use sandbox::{DAY, NOBODY, Sandbox, is_long_run, is_root, succeed};
pub use snapshot::Snapshot;

/// For a list that the program has made, of which `all` would be true if it were empty.
pub trait AllOfSome: Iterator + Sized {
    fn all_of_some(self, is_so: impl FnMut(Self::Item) -> bool) -> bool {
        let mut items = self.peekable();
        items.peek().is_some() && items.all(is_so)
    }
}

impl<Items: Iterator> AllOfSome for Items {}
