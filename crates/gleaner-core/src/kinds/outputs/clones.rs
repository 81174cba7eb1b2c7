//! Whether a build tool's clone of a dependency is still as the tool left it.

use std::path::Path;

use gleaner_fs::FileKind;

use crate::config::patterns::Patterns;
use crate::git::layout::{Checkout, registered_worktrees};
use crate::git::objects::Objects;
use crate::git::{Git, as_path, records};
use crate::model::error::if_present;
use crate::model::text::quote;
use crate::model::{Answer, Environment, cannot};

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
    if git.has_commits_of_its_own()? {
        return Ok(Some("it has commits of its own".to_owned()));
    }
    let untracked = git.call(["ls-files", "-z", "--others"]).output()?;
    if let Some(file) =
        records(&untracked).find(|file| !built.covers(as_path(file), FileKind::File))
    {
        return Ok(Some(format!("{} is new", quote(as_path(file)))));
    }
    let committed = match git.committed_files(None)? {
        Ok(committed) => committed,
        Err(staged) => return Ok(Some(format!("{} is staged", quote(staged)))),
    };
    let mut objects = Objects::new(git);
    for (file, stored) in committed.files {
        let path = root.join(&file);
        let compared = if_present(stored.compare(&path, &checkout.common_dir, &mut objects));
        if compared.map_err(|error| cannot("read", &path, &error))? == Some(None) {
            return Ok(Some(format!("{} is edited", quote(file))));
        }
    }
    Ok(None)
}
