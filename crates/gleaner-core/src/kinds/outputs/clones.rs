//! Whether a build tool's clone of a dependency is still as the tool left it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{FileKind, as_path};

use crate::git::layout::{Checkout, registered_worktrees};
use crate::git::objects::Objects;
use crate::git::{Git, records};
use crate::model::error::if_present;
use crate::model::text::quote;
use crate::model::{Environment, ItemResult, OrCannot};
use crate::pattern::Patterns;
use crate::rebuild::notes::{local_path, origin_of, text_of};

/// What the clone at `root` holds that fetching it again would not bring back.
pub(super) fn own_work(
    env: &Environment,
    built: &Patterns,
    root: &Path,
) -> ItemResult<Option<String>> {
    let checkout = Checkout::at(root)?;
    let git_dir = checkout.as_ref().map_or(root, |checkout| &checkout.git_dir);
    let worktrees = registered_worktrees(git_dir).or_cannot("read", git_dir)?;
    if checkout.as_ref().is_some_and(Checkout::is_linked) || !worktrees.is_empty() {
        return Ok(Some("it is, or has, a linked worktree".to_owned()));
    }
    let Some(checkout) = &checkout else {
        let asked = ["config", "--local", "--type=bool", "remote.origin.mirror"];
        let is_mirror = Git::in_git_dir(env, root).call(asked).output_or_none()? == b"true\n";
        return Ok((!is_mirror).then(|| "it is no mirror of another repository".to_owned()));
    };
    let git = Git::in_checkout(env, checkout);
    if let Some(origin) = origin_of(root).filter(|origin| is_gone(origin, root)) {
        return Ok(Some(format!("it was cloned from {}, which is gone", quote(&origin))));
    }
    if git.has_commits_of_its_own()? {
        return Ok(Some("it has commits of its own".to_owned()));
    }
    if let Some(hook) = hook_of_its_own(git_dir).or_cannot("read", git_dir)? {
        return Ok(Some(format!("it has a hook of its own, {}", quote(hook))));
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
    for (file, (stored, _)) in std::collections::BTreeMap::from_iter(committed.files) {
        let path = root.join(&file);
        let compared = if_present(stored.compare(&path, &checkout.common_dir, &mut objects));
        if compared.or_cannot("read", &path)? == Some(None) {
            return Ok(Some(format!("{} is edited", quote(file))));
        }
    }
    Ok(None)
}

/// A template's hooks are written when the clone is begun, and Git LFS's when it is checked out.
/// If nothing dates the clone, any hook is its own.
fn hook_of_its_own(git_dir: &Path) -> io::Result<Option<OsString>> {
    let date = |path: PathBuf| if_present(gleaner_fs::stat(&path).map(|its| its.modified));
    // Every `git gc` writes `packed-refs` again, so that counts only up to the time in the reflog.
    let fetched = date(git_dir.join("packed-refs"))?.min(logged_clone(git_dir));
    let cloned = date(git_dir.join("description"))?.max(fetched);
    let set_up = cloned.map(|it| it + Duration::from_mins(1));
    for hook in if_present(git_dir.join("hooks").read_dir())?.into_iter().flatten() {
        let hook = hook?;
        if date(hook.path())? > set_up {
            return Ok(Some(hook.file_name()));
        }
    }
    Ok(None)
}

/// When the clone was made, if its reflog still goes back to that.
fn logged_clone(git_dir: &Path) -> Option<SystemTime> {
    let log = text_of(&git_dir.join("logs/HEAD"));
    let (entry, _) = log.lines().next()?.split_once("\tclone: ")?;
    let seconds = entry.rsplit(' ').nth(1)?.parse::<u32>().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into()))
}

fn is_gone(origin: &str, clone: &Path) -> bool {
    let Some(path) = local_path(origin) else { return false };
    // SwiftPM clones from a mirror in the same output, which has moved along with its tree.
    let mirror = clone.parent().zip(path.file_name());
    let mirror = mirror.map(|(clones, name)| clones.with_file_name("repositories").join(name));
    !path.exists()
        && !path.with_added_extension("git").exists()
        && !mirror.is_some_and(|its| its.exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_is_the_clones_own_unless_it_came_with_the_clone() {
        let sandbox = gleaner_testkit::Sandbox::new();
        sandbox.repository("origin");
        sandbox.folder("").git(["clone", "origin", "clone"]);
        let git_dir = sandbox.folder("clone/.git").remove("hooks").write("hooks/pre-push", "");
        let (fetched, hour) = (logged_clone(&git_dir).unwrap(), Duration::from_hours(1));
        // The fetch took an hour, and the hook is from the checkout.
        git_dir.write("description", "").date("description", fetched - hour);
        git_dir.date("packed-refs", fetched).date("hooks/pre-push", fetched);
        assert_eq!(hook_of_its_own(&git_dir).unwrap(), None);

        git_dir.date("hooks/pre-push", fetched + hour).date("packed-refs", fetched + 2 * hour);
        assert_eq!(hook_of_its_own(&git_dir).unwrap(), Some("pre-push".into()));
        git_dir.remove("logs");
        assert_eq!(hook_of_its_own(&git_dir).unwrap(), Some("pre-push".into()));
    }
}
