//! Whether anything would be lost if a job wiped a folder within its reach, or its stamp files were removed.
//!
//! Whose the folder is does not settle that. A file may lie among caches, or have been written while
//! a rebuild ran. So what would keep the folder from being removed also keeps it from a rebuild.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use gleaner_fs::Listing;

use crate::config::Context;
use crate::disk::findings::Findings;
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::holds::live_state::LiveState;
use crate::kinds::outputs::precious;
use crate::kinds::outputs::strays::ContentCheck;
use crate::model::report::system_time;
use crate::model::{Environment, ItemError, ItemResult, OrCannot};
use crate::ops::Gleaner;
use crate::rebuild::jobs::Job;
use crate::rebuild::output::Output;
use crate::rebuild::ownership::{Owner, unchanged_since};

pub(super) fn check(gleaner: &Gleaner, job: &Job, reach: &[(PathBuf, Owner)]) -> ItemResult<()> {
    if job.rule().incremental {
        return Ok(());
    }
    let live = LazyCell::new(|| LiveState::read(&gleaner.env, &gleaner.config));
    let (context, tree) = (gleaner.context(), job.leader().site.tree);
    let wiped: Vec<_> = reach.iter().map(|(path, _)| &**path).collect();
    let name = |path: &Path| path.strip_prefix(tree).unwrap_or(path).to_owned();
    for (path, owner) in reach.iter().filter(|(path, _)| path.symlink_metadata().is_ok()) {
        let is_in_git = LazyCell::new(|| git_has_all_of(&gleaner.env, path));
        if *owner == Owner::User && !was_spare(job, path) && !*is_in_git {
            return Err(ItemError::WouldWipe(name(path)));
        }
        live.can_tell_pins()?;
        let content_check = ContentCheck::new(&context, tree, path, &wiped);
        let found = search(path, &context, &content_check, &live)?;
        // A pin on a whole tree must not keep its rebuilds from going on with their own work.
        let above = path.parent().filter(|_| *owner == Owner::Rebuild);
        let passed_over = above.map_or(0, |above| live.pins_around(above).len());
        if live.pins_around(path).len() > passed_over || !live.pins_inside(path, &found).is_empty()
        {
            return Err(ItemError::WouldWipePinned(name(path)));
        }
        if let Some(file) = found.precious.get().filter(|_| !*is_in_git) {
            return Err(ItemError::WouldWipePrecious(name(file)));
        }
    }
    Ok(())
}

/// Finds what is precious in `top`, and what a `keep` pattern matches.
fn search(
    top: &Path,
    context: &Context,
    content_check: &ContentCheck,
    live: &LiveState,
) -> ItemResult<Findings> {
    let (settings, parent) = (&context.config.outputs, top.parent().unwrap_or(top));
    let siblings = Listing::of_exact(parent).or_cannot("read", parent)?;
    let rules = settings.rule.candidates(top.file_name().unwrap_or_default(), &siblings);
    let keep: Vec<_> = live.keep.iter().filter(|pattern| pattern.may_match_below(top)).collect();
    let mut found = Findings::default();
    precious::walk(settings, &rules, top, |path, is_precious| {
        if let Some(pattern) = keep.iter().find(|pattern| pattern.matches(&path)) {
            found.kept.note((path.clone(), pattern.text.clone()));
        }
        if is_precious && !content_check.account_for(&path) {
            found.precious.note(path);
        }
    })?;
    Ok(found)
}

/// It could have gone in the same run as this job's outputs, and has not changed since.
fn was_spare(job: &Job, path: &Path) -> bool {
    job.outputs.iter().any(|Output { record, notes, .. }| {
        notes.spare.iter().any(|spare| **spare == *path)
            && unchanged_since(path, system_time(record.removed)).is_some()
    })
}

fn git_has_all_of(env: &Environment, path: &Path) -> bool {
    let ask = || {
        let checkout = Checkout::at(Checkout::root_around(path.parent()?)?).ok()??;
        let relative = [path.strip_prefix(&checkout.root).ok()?];
        let git = Git::in_checkout(env, &checkout);
        Some(
            !git.tracked_within(&relative).ok()?.is_empty()
                && git.unstaged_within(&relative).ok()?.is_empty()
                && !git.overlooks_within(relative[0]).ok()?,
        )
    };
    !path.is_symlink() && ask() == Some(true)
}

/// Removes the stamp files of an output that is about to be rebuilt, and returns those that stay because
/// they are tracked or pinned. A stamp file tells its tool that the output is built: with one left by a
/// failed build, tsc writes nothing and succeeds.
pub(super) fn remove_stamps(gleaner: &Gleaner, Output { site, .. }: &Output) -> Vec<PathBuf> {
    let mut stamps = site.path.parent().map_or(Vec::new(), |at| site.rule.stamps.all_in(at));
    if stamps.is_empty() {
        return stamps;
    }
    let live = LiveState::read(&gleaner.env, &gleaner.config);
    if !live.blind_spots().is_empty() {
        return stamps;
    }
    stamps.retain(|stamp| {
        let unlink = || gleaner_fs::unlink_file(stamp, gleaner_fs::stat(stamp)?.identity());
        let may_go = live.pins_around(stamp).is_empty() && is_untracked(&gleaner.env, stamp);
        !(may_go && unlink().is_ok())
    });
    stamps
}

fn is_untracked(env: &Environment, file: &Path) -> bool {
    let Some(root) = Checkout::root_around(file) else { return true };
    let (Ok(Some(checkout)), Ok(relative)) = (Checkout::at(root), file.strip_prefix(root)) else {
        return false;
    };
    Git::in_checkout(env, &checkout).tracked_within(&[relative]).is_ok_and(|found| found.is_empty())
}
