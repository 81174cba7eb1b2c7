//! Lets a tree go that has work of its own, by putting that work on the shelf first.
//!
//! | Step | Module |
//! |---|---|
//! | which trees are considered, and what each would take | `survey`, and without the option `forecast` |
//! | whether one may go | `judge` |
//! | which files, and which commits, only it has | `files`, `histories` |
//! | writing its entry, and proving that it comes back | `pack`, `trial`, `note` |
//! | its place in a round, and after a kill | `round` |
//! | making it again | `bring_back` |
//!
//! - Whatever cannot be stored, and shown to come back the same, keeps its tree.
//! - Shelving adds nothing to a repository, and an entry needs nothing of one.
//! - An entry is deleted only by the user, or when its tree is seen to be in its place.

mod forecast;
mod judge;
pub(crate) mod round;
mod survey;

use crate::backup::shelf::packing::ShelfSource;

/// A tree that fits on the shelf.
#[derive(Debug)]
pub(crate) struct Estimate {
    source: ShelfSource,
    /// About what its entry would take.
    pub(crate) bytes: u64,
    pub(crate) summary: String,
}
