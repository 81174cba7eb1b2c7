//! Lets a tree go that has work of its own, by putting that work on the shelf first.
//!
//! `survey` says which trees are considered and what each would take, `forecast` does the same without the
//! option, and `judge` says whether one may go. [`crate::backup::shelf::packing`] writes its entry.
//!
//! - Whatever cannot be stored, and shown to come back the same, keeps its tree.
//! - Shelving adds nothing to a repository, and an entry needs nothing of one.
//! - An entry is deleted only by the user, or when its tree is seen to be in its place.

mod forecast;
mod judge;
mod survey;
use crate::backup::shelf::packing::ShelfSource;

/// A tree that fits on the shelf.
#[derive(Debug)]
pub(crate) struct Estimate {
    pub(crate) source: ShelfSource,
    /// About what its entry would take.
    pub(crate) bytes: u64,
    pub(crate) summary: String,
}
