//! Whether a build tool's clone of a dependency is still as the tool left it.

use std::path::Path;

use gleaner_fs::FileKind;

use crate::Environment;
use crate::config::Patterns;
use crate::error::cannot;
use crate::git::layout::{Checkout, registered_worktrees};
use crate::git::{Answer, Git, as_path, records};
use crate::text::quote;

/// How the reflog describes moves that make no commit.
const PLAIN_MOVES: [&str; 4] = ["clone:", "checkout:", "reset:", "fetch"];

/// What the clone at `root` holds that fetching it again would not bring back.
pub(super) fn own_work(env: &Environment, built: &Patterns, root: &Path) -> Answer<Option<String>> {
    let checkout = Checkout::at(root)?;
    let git_dir = checkout.as_ref().map_or(root, |checkout| &checkout.git_dir);
    let worktrees =
        registered_worktrees(git_dir).map_err(|error| cannot("read", git_dir, &error))?;
    if checkout.as_ref().is_some_and(Checkout::is_linked) || !worktrees.is_empty() {
        return Ok(Some("it is, or has, a linked worktree".to_owned()));
    }
    let Some(checkout) = &checkout else {
        let asked = ["config", "--local", "--type=bool", "remote.origin.mirror"];
        let is_mirror = Git::in_git_dir(env, root).call(asked).output_or_none()? == b"true\n";
        return Ok((!is_mirror).then(|| "it is no mirror of another repository".to_owned()));
    };
    let git = Git::in_checkout(env, checkout);
    if has_own_commits(git)? {
        return Ok(Some("it has commits of its own".to_owned()));
    }
    let untracked = git.call(["ls-files", "-z", "--others"]).output()?;
    if let Some(file) =
        records(&untracked).find(|file| !built.covers(as_path(file), FileKind::File))
    {
        return Ok(Some(format!("{} is new", quote(as_path(file)))));
    }
    let files = match git.committed_files()? {
        Ok(files) => files,
        Err(staged) => return Ok(Some(format!("{} is staged", quote(staged)))),
    };
    for (file, stored) in files {
        let path = root.join(&file);
        if !stored.holds_all_of(&path).map_err(|error| cannot("read", &path, &error))? {
            return Ok(Some(format!("{} is edited", quote(file))));
        }
    }
    Ok(None)
}

fn has_own_commits(git: Git) -> Answer<bool> {
    // The reflog also catches a commit that was tagged, or pushed to a mirror in the same output.
    let moves = git.call(["log", "--walk-reflogs", "--format=%gs", "HEAD", "--"]).output()?;
    let moves = String::from_utf8_lossy(&moves);
    if moves.lines().any(|subject| {
        !subject.is_empty() && !PLAIN_MOVES.iter().any(|verb| subject.starts_with(verb))
    }) {
        return Ok(true);
    }
    // A dependency is often fetched by a tag alone, but only a reflog can vouch for tags.
    let tags = (!moves.is_empty()).then_some("--tags");
    let call = git.call(["rev-list", "--max-count=1", "--all", "--not", "--remotes"]).args(tags);
    Ok(!call.output()?.is_empty())
}
