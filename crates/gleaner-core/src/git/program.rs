//! Questions to the git program itself, for `doctor`: how old it is, and whether it works.

use std::path::Path;

use super::Git;
use crate::model::{Environment, ItemError, ItemResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(u32, u32);

pub(crate) const OLDEST: Version = Version(2, 39);

impl std::fmt::Display for Version {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

pub(crate) fn version(env: &Environment) -> ItemResult<Version> {
    let said = Git::in_git_dir(env, "/".as_ref()).call(["version"]).output()?;
    // As in "git version 2.39.5 (Apple Git-154)".
    let parse = |text: &str| {
        let mut numbers = text.trim().strip_prefix("git version ")?.split(['.', ' ']);
        Some(Version(numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    };
    parse(&String::from_utf8_lossy(&said)).ok_or(ItemError::UnknownForm("gave its version"))
}

/// Commits what lies in `root`, which has an empty `.git`, and adds a worktree on a new branch.
pub(crate) fn make_worktree(
    env: &Environment,
    root: &Path,
    tree: &Path,
    branch: &str,
) -> ItemResult<()> {
    let git_dir = root.join(".git");
    let git = Git { work_tree: Some(root), ..Git::in_git_dir(env, &git_dir) };
    for step in [
        &["init", "--quiet", "--initial-branch=main"][..],
        &["config", "user.name", "gleaner"],
        &["config", "user.email", "gleaner@example.invalid"],
        &["add", "--all"],
        &["commit", "--quiet", "--message=Start"],
    ] {
        git.call(step).output()?;
    }
    git.call(["worktree", "add", "--quiet", "-b", branch]).args([tree]).output().map(drop)
}
