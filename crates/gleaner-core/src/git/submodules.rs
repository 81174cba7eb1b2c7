//! The repositories of a worktree's submodules. They lie in its admin folder, checked out or not, and
//! so go with it.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::git::layout::Checkout;
use crate::git::pack::is_partial;
use crate::model::error::if_present;
use crate::model::paths::resolved;
use crate::model::text::ExactPath;

#[derive(Debug)]
pub(crate) struct Module {
    /// Relative to the admin folder.
    pub(crate) git_dir: PathBuf,
    /// The main checkout's repository for the same submodule, which stays. The attic leaves out what
    /// that has, so it counts only where neither lacks any history.
    pub(crate) main_copy: Option<PathBuf>,
}

/// A submodule that is checked out. The shelf stores this, so add only what has a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Submodule {
    /// Relative to the tree.
    pub(crate) path: ExactPath,
    /// Relative to the tree's git folder.
    pub(crate) git_dir: ExactPath,
    pub(crate) head: String,
}

pub(crate) fn modules_of(worktree: &Checkout) -> io::Result<Vec<Module>> {
    let module = |git_dir: PathBuf| {
        let [own, main_copy] =
            [&worktree.git_dir, &worktree.common_dir].map(|top| top.join(&git_dir));
        let main_copy = (has_all_history(&own) && has_all_history(&main_copy)).then_some(main_copy);
        Module { git_dir, main_copy }
    };
    Ok(repositories_in(&worktree.git_dir)?.into_iter().map(module).collect())
}

/// The submodules' repositories in the git folder `top`, relative to it. Each comes before those nested in it.
pub(crate) fn repositories_in(top: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::from("modules")]);
    while let Some(folder) = pending.pop() {
        for entry in if_present(top.join(&folder).read_dir())?.into_iter().flatten() {
            let git_dir = folder.join(entry?.file_name());
            // A submodule's name may have slashes in it.
            if top.join(&git_dir).join("HEAD").is_file() {
                pending.push(git_dir.join("modules"));
                found.push(git_dir);
            } else {
                pending.push(git_dir);
            }
        }
    }
    Ok(found)
}

/// The config of a submodule of `admin` that has its files below `root`. `git worktree repair` leaves
/// that setting as it was, so a submodule that was moved by hand works on whatever takes its old path.
pub(crate) fn module_working_in(admin: &Path, root: &Path) -> Option<PathBuf> {
    repositories_in(admin).ok()?.into_iter().find_map(|module| {
        let git_dir = admin.join(module);
        let config = git_dir.join("config");
        let text = std::fs::read_to_string(&config).ok()?;
        let files = text.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
        resolved(&git_dir.join(files.trim_matches('"'))).starts_with(root).then_some(config)
    })
}

/// It is neither shallow nor partial, and borrows from no other.
pub(crate) fn has_all_history(git_dir: &Path) -> bool {
    ["shallow", "objects/info/alternates"].iter().all(|file| !git_dir.join(file).exists())
        && !is_partial(git_dir)
}
