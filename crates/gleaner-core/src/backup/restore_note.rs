//! What is left where a tree stood, for whoever resumes a conversation there.
//!
//! ```text
//! <parent>/removed-by-gleaner/<name>.txt    the note, with the command that brings the tree back
//!                             .gitignore    so that git does not see the notes in a checkout
//! <parent>/<name>/                          for some agents, an empty *placeholder*
//! <state>/signposts/<hash of the path>      what gleaner wrote, so that it can delete just that again
//! ```
//!
//! - A placeholder is empty, since `git worktree add` accepts nothing else. Once anything is in it, it
//!   is an ordinary folder.
//! - Nothing is deleted here but empty folders, and files that are still as gleaner wrote them.
//! - Whoever changes a restore note holds the run lock.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{
    Outlast, TrashEntry, bytes_of, read_bounded, remove_own_file, remove_own_folder, write_whole,
};
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use crate::git::layout::Checkout;
use crate::model::Environment;
use crate::model::paths::{entries_in, is_own};
use crate::model::text::ExactPath;
use crate::state::StateDir;
use crate::state::json::{read_json, store_json};

/// What a worktree is locked with while it is brought back. `git worktree list --verbose` shows it.
pub(crate) const LOCK_REASON: &str = "gleaner restore brings this tree back";
const NOTES: &str = "removed-by-gleaner";
const IGNORE_ALL: &str = "*\n";
const SIZE_LIMIT: u64 = 64 << 10;

/// This is stored, so add only what has a default.
#[derive(Serialize, Deserialize)]
pub(crate) struct RestoreNote {
    pub(crate) tree: ExactPath,
    pub(crate) text: String,
    /// The folders above it that would have gone with the tree, the innermost first.
    pub(crate) parents: Vec<ExactPath>,
}

fn record_of(env: &Environment, tree: &Path) -> PathBuf {
    StateDir::of(env).restore_notes().join(hex::encode(Sha1::digest(bytes_of(tree))))
}

fn note_of(tree: &Path) -> PathBuf {
    let name = tree.file_name().unwrap_or_default();
    tree.with_file_name(NOTES).join(name).with_added_extension("txt")
}

pub(crate) fn is_placeholder(path: &Path) -> bool {
    note_of(path).is_file()
        && !path.is_symlink()
        && path.read_dir().is_ok_and(|mut entries| {
            entries.all(|entry| {
                entry.is_ok_and(|its| its.file_name() == ".git") && awaits_a_tree(path)
            })
        })
}

/// Whether `git worktree repair` has tied `folder` to the admin folder of a tree that is not back yet.
fn awaits_a_tree(folder: &Path) -> bool {
    let reason = Checkout::at(folder).ok().flatten().and_then(|its| its.lock_reason().ok()?);
    reason.is_some_and(|reason| reason == LOCK_REASON)
}

/// Whether `path` is a placeholder, and so is now empty: this deletes a `.git` that git has put into it.
fn clear_placeholder(path: &Path) -> bool {
    is_placeholder(path) && remove_own_file(&path.join(".git")).is_ok()
}

/// Whether nothing is at `path`, or only a placeholder.
pub(crate) fn is_vacant(path: &Path) -> bool {
    path.symlink_metadata().is_err() || is_placeholder(path)
}

/// Whether this folder is a placeholder or holds the notes, and so is no tree.
pub(crate) fn is_part_of_one(folder: &Path) -> bool {
    (folder.ends_with(NOTES) && !folder.join(".git").exists()) || is_placeholder(folder)
}

/// An empty trash entry in which to make `tree` again.
///
/// A shell or an agent may be standing in its placeholder. So that very folder becomes the tree, and a
/// new one holds the place meanwhile.
pub(crate) fn draft_for(tree: &Path, trash_folder: &Path) -> io::Result<TrashEntry> {
    if clear_placeholder(tree)
        && let Ok(trashed) = TrashEntry::move_own_aside(tree, trash_folder.into())
    {
        // Only now can nothing more be put into it by its name.
        if trashed.path().read_dir()?.next().is_some() {
            return trashed.move_back(tree).and(Err(io::ErrorKind::AlreadyExists.into()));
        }
        let _ = fs::create_dir(tree);
        return Ok(trashed);
    }
    TrashEntry::new_folder(trash_folder)
}

/// Removes the placeholder at `path`, if there is one, for a tree to take its place.
pub(crate) fn make_way(path: &Path) {
    if clear_placeholder(path) {
        remove_own_folder(path);
    }
}

/// Deletes the note of a tree that is back at `path`.
pub(crate) fn take_down_at(env: &Environment, path: &Path) {
    RestoreNote::read(&record_of(env, path)).inspect(|note| note.take_down(env));
}

fn remove_if_unchanged(file: &Path, text: &str) {
    if read_bounded(file, SIZE_LIMIT).is_ok_and(|now| now == text.as_bytes()) {
        let _ = remove_own_file(file);
    }
}

impl RestoreNote {
    fn read(record: &Path) -> Option<Self> {
        read_json(record, SIZE_LIMIT).ok()
    }

    pub(crate) fn all(env: &Environment) -> Vec<Self> {
        let files = entries_in(&StateDir::of(env).restore_notes());
        files.filter_map(|file| Self::read(&file.path())).collect()
    }

    /// The record comes first, so that a killed run leaves nothing that would stay for good.
    pub(crate) fn put_up(&self, env: &Environment, with_placeholder: bool) -> io::Result<()> {
        let (note, notes) = (note_of(&self.tree), self.tree.with_file_name(NOTES));
        let record = record_of(env, &self.tree);
        Self::read(&record).inspect(|earlier| remove_if_unchanged(&note, &earlier.text));
        store_json(&record, self, Outlast::PowerCut)?;
        let _ = fs::create_dir(&notes);
        if notes.is_symlink() || !is_own(&notes) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        for (file, text) in [(notes.join(".gitignore"), IGNORE_ALL), (note, &self.text)] {
            if file.symlink_metadata().is_err() {
                write_whole(&file, text.as_bytes(), Outlast::PowerCut)?;
            }
        }
        if with_placeholder { fs::create_dir(&*self.tree) } else { Ok(()) }
    }

    pub(crate) fn take_down(&self, env: &Environment) {
        if is_placeholder(&self.tree) {
            remove_own_folder(&self.tree);
        }
        remove_if_unchanged(&note_of(&self.tree), &self.text);
        let notes = self.tree.with_file_name(NOTES);
        if notes.read_dir().is_ok_and(|entries| entries.count() <= 1) {
            remove_if_unchanged(&notes.join(".gitignore"), IGNORE_ALL);
            remove_own_folder(&notes);
        }
        self.parents.iter().for_each(|parent| remove_own_folder(parent));
        let _ = remove_own_file(&record_of(env, &self.tree));
    }
}
