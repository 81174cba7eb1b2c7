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

pub(crate) mod bring_back;
mod files;
mod forecast;
mod histories;
mod judge;
pub(super) mod listing;
mod note;
mod pack;
pub(crate) mod round;
mod survey;
mod trial;

use std::collections::HashSet;
use std::path::PathBuf;

use crate::git::layout::Checkout;
use crate::model::{ItemError, Reason};

/// A tree that fits on the shelf.
#[derive(Debug)]
pub(crate) struct Weighed {
    source: Source,
    /// About what its entry would take.
    pub(crate) bytes: u64,
    pub(crate) summary: String,
}

/// Why a tree cannot be shelved.
#[derive(Debug)]
pub(crate) struct Refusal(Box<Reason>);

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self(reason.into())
    }
}

impl From<ItemError> for Refusal {
    fn from(error: ItemError) -> Self {
        Reason::Unread(error).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sort {
    Worktree,
    Clone,
    /// One that git no longer knows.
    Folder,
}

/// A tree, and the repository against which it is shelved.
#[derive(Debug)]
struct Source {
    sort: Sort,
    /// A folder that git no longer knows is read through its repository's own git folder.
    checkout: Checkout,
    /// The git folder of the repository that stays.
    repository: PathBuf,
    /// That is no clone in an agent's place or a temp folder, so it can be trusted to keep history.
    is_lasting: bool,
    /// The tips of its base branches, whose history is left to it.
    kept: Vec<String>,
    outputs: HashSet<PathBuf>,
}

impl Source {
    fn has_git_folder(&self) -> bool {
        self.sort != Sort::Folder
    }
}
