//! Whether someone has worked in a repository that a tool cloned into one of its entries.

use std::path::Path;

use crate::git::Git;
use crate::git::layout::Checkout;
use crate::model::Environment;
use crate::model::error::if_present;

const REFLOG_LIMIT: u64 = 16 << 20;

/// Git is asked only where it must be: there can be hundreds of clones, and many were never finished.
pub(super) fn work_in(env: &Environment, clone: &Path) -> Option<&'static str> {
    let dot_git = clone.join(".git");
    if dot_git.is_symlink() {
        return None;
    }
    let Ok(Some(checkout)) = Checkout::at(clone) else {
        return dot_git.is_file().then_some("it may be a linked worktree");
    };
    let has = |name: &str| checkout.git_dir.join(name).exists();
    if checkout.is_linked() || has("worktrees") {
        return Some("it is, or has, a linked worktree");
    }
    let is_as_cloned = |log: Option<Vec<u8>>| {
        log.is_none_or(|log| {
            String::from_utf8_lossy(&log)
                .lines()
                .all(|line| ["\tclone: ", "\tcheckout: "].iter().any(|verb| line.contains(verb)))
        })
    };
    let reflog =
        if_present(gleaner_fs::read_bounded(&checkout.git_dir.join("logs/HEAD"), REFLOG_LIMIT));
    let git = Git::in_checkout(env, &checkout);
    let is_untouched =
        git.has_plain_refs() && !has("logs/refs/stash") && reflog.is_ok_and(is_as_cloned);
    let has_commits = !is_untouched && git.has_commits_of_its_own() != Ok(false);
    has_commits.then_some("it may have commits of its own")
}
