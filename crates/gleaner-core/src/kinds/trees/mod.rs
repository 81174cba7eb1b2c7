//! Trees, which are working copies: finding them, reading them and judging them.
//!
//! By default only a linked worktree that an agent made goes whole, and only if git and the main checkout
//! have every file and commit in it. Other trees only lose their outputs. The user can widen that to
//! hand-made worktrees, and to the trees whose own work [`shelving`] can keep.

mod apart;
pub(crate) mod contents;
pub(crate) mod copies;
pub(crate) mod discover;
mod examine;
mod find;
pub(crate) mod images;
pub(crate) mod inventory;
pub(crate) mod judge;
pub(crate) mod links;
mod outskirts;
pub(crate) mod restore_notes;
pub(crate) mod shelving;
pub(crate) mod survey;
mod unsaved;
pub(crate) mod unseen;
pub(crate) mod walk;

use std::path::{Path, PathBuf};

use crate::backup::restore_note::is_part_of_one;
use crate::git::layout::{Checkout, main_checkout};
use crate::model::{Environment, ItemError, cannot};
use crate::state::trash::trash_folders;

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
    Broken(ItemError),
    /// A worktree that the repository with this git folder has forgotten, or a copy of one.
    Orphan {
        common_dir: PathBuf,
    },
    /// A worktree whose record is gone, as with a deleted repository, so that git cannot repair it.
    Stranded {
        common_dir: PathBuf,
    },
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
    /// It is a clone, or a plain folder with outputs, in a temp folder; or an output that an agent has left elsewhere.
    Temp,
    /// It is an ordinary main checkout, or an output that lies apart and may be that of one.
    Checkout,
}

impl Form {
    /// What stands at `path`, or `None` if that is neither a folder nor a link to one, or is only
    /// part of a restore note.
    fn at(path: &Path) -> Option<Self> {
        if path.is_symlink() {
            return gleaner_fs::real_path(path)
                .ok()
                .filter(|target| target.is_dir())
                .map(Self::Symlink);
        }
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => Some(match Checkout::at(path) {
                Ok(Some(checkout)) => Self::Git(checkout),
                Ok(None) if is_part_of_one(path) => return None,
                Ok(None) => Self::Copy,
                Err(reason) => Self::Broken(reason),
            }),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                Some(Self::Broken(cannot("read", path, &error)))
            }
            _ => None,
        }
    }

    /// The same, but an orphan where its repository is there and does not know it. If that is missing,
    /// or the worktree has been moved, then git may yet have a use for it.
    fn or_orphan(self) -> Self {
        let common_dir = match &self {
            Self::Broken(ItemError::NoRepositoryAt(admin))
                if matches!(admin.try_exists(), Ok(false)) =>
            {
                let admins = admin.parent().filter(|admins| admins.ends_with("worktrees"));
                admins
                    .and_then(Path::parent)
                    .filter(|git| git.join("HEAD").exists())
                    .map(Into::into)
            }
            Self::Broken(ItemError::KnownAs(original)) => Checkout::at(original)
                .ok()
                .flatten()
                .filter(Checkout::is_linked)
                .map(|its| its.common_dir),
            _ => None,
        };
        common_dir.map_or(self, |common_dir| Self::Orphan { common_dir })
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
        let common_dir = match &self.form {
            Form::Git(checkout) if checkout.is_linked() => &checkout.common_dir,
            Form::Orphan { common_dir } | Form::Stranded { common_dir } => common_dir,
            _ => return &self.path,
        };
        main_checkout(common_dir).unwrap_or(common_dir)
    }

    /// Whether it is a tree only because outputs were found at or in it.
    pub(crate) fn is_loose(&self) -> bool {
        matches!(self.origin, Origin::Temp | Origin::Checkout) && matches!(self.form, Form::Copy)
    }

    /// Whether a clone inside it is part of it, and not someone's main checkout.
    fn owns_clones(&self) -> bool {
        matches!(self.origin, Origin::Place | Origin::Worktree)
    }
}

pub(crate) fn trash_folders_of(env: &Environment, tree: &Tree) -> Vec<PathBuf> {
    // A loose output leaves no tree behind, by which a later run could find its trash entry.
    let temp =
        env.temp_folders().iter().find(|temp| tree.is_loose() && tree.path.starts_with(temp));
    let first = tree.checkout().map(|checkout| &checkout.common_dir).or(temp);
    trash_folders(env, &tree.path, first.map(PathBuf::as_path))
}
