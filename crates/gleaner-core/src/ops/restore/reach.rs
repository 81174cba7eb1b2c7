//! The folders that a job's commands can write or wipe, besides the ones that it is run for.
//!
//! An install at a workspace's root empties every member's `node_modules`, and a build script often
//! begins by emptying all of its package's build folders. Neither asks whose files those are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gleaner_fs::{Dir, FileKind};

use super::jobs::{Job, Output};
use crate::config::manifest::{Manifest, PackageRole, Rule};
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::kinds::outputs::ownership::unchanged_since;
use crate::kinds::outputs::packages::Package;
use crate::model::Environment;
use crate::model::report::system_time;

/// Each folder within the job's reach, there or not, with its rule. `all` are the tree's jobs.
pub(super) fn of<'a>(
    job: &Job<'a>,
    all: &[Job<'a>],
    manifest: &'a Manifest,
) -> BTreeMap<PathBuf, &'a Rule> {
    let entry = |output: &Output<'a>| (output.record.path.clone(), output.site.rule);
    let mut reach: BTreeMap<_, _> = job.outputs.iter().map(entry).collect();
    let Some(purpose) = job.rule().package else { return reach };
    // An installer that is started in a member works on the whole workspace.
    let around = Package::workspaces_around(job.folder(), job.leader().site.tree);
    let roots = around.filter(|_| purpose == PackageRole::Install).chain([job.folder()]);
    let with_members = |root: &Path| Package::members(root).into_iter().chain([root.to_owned()]);
    let packages: BTreeSet<_> = roots.flat_map(with_members).collect();
    let also_builds = purpose == PackageRole::Install
        && packages.iter().any(|package| Package::at(package).builds_when_installed());
    let is_written = |rule: &Rule| rule.package.is_some_and(|its| its == purpose || also_builds);

    let recorded = all.iter().flat_map(|job| &job.outputs).filter(|output| {
        is_written(output.site.rule)
            && output.record.path.parent().is_some_and(|parent| packages.contains(parent))
    });
    reach.extend(recorded.map(entry));
    for package in &packages {
        let Ok(listing) = Dir::open_exact(package).and_then(|dir| dir.list()) else { continue };
        for found in listing.iter().filter(|entry| entry.kind != FileKind::File) {
            let (path, rules) =
                (package.join(found.name), manifest.candidates(found.name, &listing));
            let rule = rules.iter().find(|rule| is_written(rule) && rule.may_write_to(&path));
            if let Some(rule) = rule.and_then(|rule| manifest.named(&rule.name)) {
                reach.insert(path, rule);
            }
        }
    }
    reach
}

/// Whether a folder that no rebuild made can be written over all the same, with nothing lost.
pub(super) fn is_expendable(env: &Environment, job: &Job, path: &Path) -> bool {
    // It could have gone in the same run as this job's outputs, and has not changed since.
    let was_spare = job.outputs.iter().any(|Output { record, notes, .. }| {
        notes.spare.iter().any(|spare| **spare == *path)
            && unchanged_since(path, system_time(record.removed)).is_some()
    });
    was_spare || git_has_all_of(env, path)
}

fn git_has_all_of(env: &Environment, path: &Path) -> bool {
    let ask = || {
        let checkout = Checkout::at(Checkout::root_around(path.parent()?)?).ok()??;
        let relative = [path.strip_prefix(&checkout.root).ok()?];
        let git = Git::in_checkout(env, &checkout);
        let is_tracked = !git.tracked_within(&relative).ok()?.is_empty();
        Some(is_tracked && git.unstaged_within(&relative).ok()?.is_empty())
    };
    !path.is_symlink() && ask() == Some(true)
}
