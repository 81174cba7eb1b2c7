//! Gives a worktree that comes back its admin folder, by which its repository knows it.
//!
//! - A path is never registered twice: `git gc` would prune one of the two, with its index and its HEAD.
//! - No folder that a tree has ever had is given to another, since that tree may only have been moved.
//! - Git may prune the folder for as long as the tree is absent, so it is locked until the tree is there.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use gleaner_fs::{TrashEntry, as_path, bytes_of, remove_own_file, stat, sync_folder};
use serde::{Deserialize, Serialize};

use crate::backup::restore_note::LOCK_REASON;
use crate::git::Git;
use crate::git::content::hash_of;
use crate::git::layout::{Checkout, registered_root};
use crate::git::refs::has_reftable;
use crate::git::submodules::module_working_in;
use crate::model::paths::{is_in_place, resolved, without_dots};
use crate::model::text::ExactPath;
use crate::model::{Environment, ItemError, ItemResult, cannot};

/// How a `.git` file begins.
pub(super) const POINTER: &[u8] = b"gitdir: ";
const CHANGED_BY_DETACHING: [&str; 3] = ["HEAD", "logs", "reftable"];

/// The way from the folder `from` to `to`. Both are real paths.
pub(crate) fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}

/// The text of a file in `folder` that names `target` after `prefix`. That is its `former` text if that
/// still leads there, and otherwise is relative only if that was.
pub(super) fn repointed((prefix, former): (&[u8], &[u8]), folder: &Path, target: &Path) -> Vec<u8> {
    let named = as_path(former.strip_prefix(prefix).unwrap_or(former).trim_ascii_end());
    if without_dots(&folder.join(named)) == target {
        return former.into();
    }
    let path = if named.is_relative() { relative_path(folder, target) } else { target.into() };
    [prefix, bytes_of(&path), b"\n"].concat()
}

fn index_in(admin: &Path) -> Option<String> {
    hash_of(&admin.join("index")).ok()
}

fn has_own_lock(admin: &Path) -> bool {
    fs::read_to_string(admin.join("locked")).is_ok_and(|reason| reason.trim() == LOCK_REASON)
}

/// This is stored, so add only what has a default.
#[derive(Serialize, Deserialize)]
pub(super) struct Registration {
    pub(super) admin: ExactPath,
    identity: String,
    /// Its commit, and a hash of its index.
    head: String,
    index: Option<String>,
}

impl Registration {
    /// Finds a free path for the admin folder in `draft`, which was the `former` one, and readies that for a
    /// worktree at `root`. The caller moves it there.
    pub(super) fn prepare(
        (common_dir, root): (&Path, &Path),
        (former, draft): (&Path, &Path),
        head: &str,
    ) -> ItemResult<Self> {
        let admins = common_dir.join("worktrees");
        let failure = |error| cannot("write to", &admins, &error);
        if has_reftable(draft) != has_reftable(common_dir) {
            let format = if has_reftable(draft) { "reftable" } else { "files" };
            let why = format!("the tree needs a repository made with --ref-format={format}");
            return Err(cannot("add a worktree to", common_dir, &why));
        }
        fs::create_dir_all(&admins).map_err(failure)?;
        let mut former = former.to_owned();
        for entry in admins.read_dir().map_err(failure)? {
            let admin = entry.map_err(failure)?.path();
            let Ok(its_root) = registered_root(&admin) else { continue };
            if its_root != root {
                if !its_root.starts_with(root)
                    && let Some(config) = module_working_in(&admin, root)
                {
                    return Err(ItemError::StillWorkedIn(config));
                }
            // A killed restore has left it, and the state folder does not say so.
            } else if has_own_lock(&admin)
                && has_all_of(draft, &admin, &CHANGED_BY_DETACHING).unwrap_or(false)
            {
                delete(&admin).map_err(failure)?;
                former = admin;
            } else {
                return Err(ItemError::StillRegistered(admin));
            }
        }
        let name = former.file_name().unwrap_or_default();
        let mut admin = admins.join(name);
        for number in 1.. {
            if admin.symlink_metadata().is_err() {
                break;
            }
            admin = admins.join([name, number.to_string().as_ref()].join("-".as_ref()));
        }
        let ready = || {
            let back =
                repointed((b"", &fs::read(draft.join("gitdir"))?), &admin, &root.join(".git"));
            fs::write(draft.join("gitdir"), back)?;
            fs::write(draft.join("locked"), format!("{LOCK_REASON}\n"))?;
            Ok(stat(draft)?.identity().to_string())
        };
        let identity = ready().map_err(failure)?;
        Ok(Self { admin: (*admin).into(), identity, head: head.into(), index: index_in(draft) })
    }

    pub(super) fn is_in_place(&self) -> bool {
        is_in_place(&self.admin, &self.identity)
    }

    pub(super) fn has_a_repository(&self) -> bool {
        self.admin.ancestors().nth(2).is_some_and(Path::is_dir)
    }

    /// `git worktree repair` gives even a locked admin folder whatever folder is at `root` to work in.
    fn is_used_at(&self, root: &Path) -> bool {
        Checkout::at(root).is_ok_and(|its| its.is_some_and(|its| its.git_dir == *self.admin))
    }

    pub(super) fn was_worked_in(&self, env: &Environment, root: &Path) -> bool {
        let git = Git::in_git_dir(env, &self.admin);
        let is_at_its_commit = || git.head().is_ok_and(|its| its.as_ref() == Some(&self.head));
        index_in(&self.admin) != self.index || (self.is_used_at(root) && !is_at_its_commit())
    }

    pub(super) fn unlock(&self) -> io::Result<()> {
        if has_own_lock(&self.admin) {
            remove_own_file(&self.admin.join("locked"))?;
        }
        sync_folder(&self.admin)
    }

    /// For a tree that has not arrived after all.
    pub(super) fn withdraw(&self, root: &Path) -> io::Result<()> {
        if self.is_used_at(root) {
            remove_own_file(&root.join(".git"))?;
        }
        delete(&self.admin)
    }
}

fn delete(admin: &Path) -> io::Result<()> {
    let _ = TrashEntry::move_own_aside(&resolved(admin), resolved(&admin.join("../..")))?.purge();
    Ok(())
}

/// Whether `other` has each file of `draft`, with the same bytes, `except` those at its top. Where the
/// tree lies may be spelled otherwise, and the same objects may be packed otherwise.
fn has_all_of(draft: &Path, other: &Path, except: &[&str]) -> io::Result<bool> {
    for entry in draft.read_dir()? {
        let entry = entry?;
        let (name, own) = (entry.file_name(), entry.path());
        let is_same = match entry.file_type()? {
            _ if except.iter().any(|it| name == *it) => true,
            _ if name == "gitdir" || (name == "objects" && draft.join("HEAD").exists()) => true,
            kind if kind.is_dir() => has_all_of(&own, &other.join(name), &[])?,
            kind if kind.is_symlink() => own.read_link()? == other.join(name).read_link()?,
            _ => fs::read(own)? == fs::read(other.join(name))?,
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}
