//! Trees, which are working copies: finding them, reading them, removing them and bringing them back.
//!
//! Only a linked worktree that an agent made ever goes whole, and only if git and the main checkout
//! have every file and commit in it. Other trees can only lose their outputs.

pub(crate) mod contents;
pub(crate) mod copies;
pub(crate) mod discover;
mod examine;
pub(crate) mod images;
pub(crate) mod inventory;
pub(crate) mod judge;
pub(crate) mod kind;
pub(crate) mod links;
pub(crate) mod modules;
pub(crate) mod places;
pub(crate) mod put_back;
pub(crate) mod save;
pub(crate) mod search;
pub(crate) mod survey;
pub(crate) mod walk;
pub(crate) mod write_files;

use std::path::{Path, PathBuf};

use crate::git::layout::{Checkout, main_checkout};
use crate::model::{Environment, Fault, cannot};
use crate::state::graves::yards;

#[derive(Clone, Debug)]
pub(crate) struct Tree {
    /// Absolute, with no link above its last name.
    pub(crate) path: PathBuf,
    pub(crate) form: Form,
    pub(crate) origin: Origin,
    /// The profile whose tree this is.
    pub(crate) agent: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    /// A linked worktree, or a clone with its own `.git`.
    Git(Checkout),
    /// A folder with no `.git`.
    Copy,
    Symlink(PathBuf),
    /// Git cannot answer for it, for this reason.
    Broken(Fault),
}

/// How a tree came to be considered, the strongest claim first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// It lies in a profile's or the user's places.
    Place,
    /// It is a linked worktree, anywhere.
    Worktree,
    /// It is a plain folder that a session registered.
    Registered,
    /// It is an ordinary main checkout.
    Checkout,
}

impl Form {
    /// What stands at `path`, or `None` if that is neither a folder nor a link to one.
    fn at(path: &Path) -> Option<Self> {
        if path.is_symlink() {
            return path.canonicalize().ok().filter(|target| target.is_dir()).map(Self::Symlink);
        }
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => Some(match Checkout::at(path) {
                Ok(Some(checkout)) => Self::Git(checkout),
                Ok(None) => Self::Copy,
                Err(reason) => Self::Broken(reason),
            }),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                Some(Self::Broken(cannot("read", path, &error)))
            }
            _ => None,
        }
    }
}

impl Tree {
    pub(crate) fn checkout(&self) -> Option<&Checkout> {
        match &self.form {
            Form::Git(checkout) => Some(checkout),
            _ => None,
        }
    }

    /// The main checkout of its repository, or else itself.
    pub(crate) fn project(&self) -> &Path {
        let linked = self.checkout().filter(|checkout| checkout.is_linked());
        linked.map_or(&self.path, |checkout| {
            main_checkout(&checkout.common_dir).unwrap_or(&checkout.common_dir)
        })
    }

    /// Whether a clone inside it is part of it, and not someone's main checkout.
    fn owns_clones(&self) -> bool {
        matches!(self.origin, Origin::Place | Origin::Worktree)
    }
}

pub(crate) fn yards_of(env: &Environment, tree: &Tree) -> Vec<PathBuf> {
    yards(env, &tree.path, tree.checkout().map(|checkout| &*checkout.common_dir))
}
