//! The folders that a job's commands can write or wipe, besides the ones that it is run for.
//!
//! An install at a workspace's root empties every member's `node_modules`, and a build script often
//! begins by emptying all of its package's build folders. Neither asks whose files those are. Any
//! script may also start the build of any package below its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gleaner_fs::{Dir, FileKind, Listing, real_path};

use super::jobs::Job;
use super::output::Output;
use super::site::is_vendored;
use crate::config::manifest::{Manifest, PackageRole, Rule};
use crate::model::{ItemResult, OrCannot};
use crate::rebuild::packages::Package;
use crate::rebuild::scripts::PackageScripts;

/// Each folder within the job's reach, there or not, with its rule. `all` are the tree's jobs.
pub(crate) fn of<'a>(
    job: &Job<'a>,
    all: &[Job<'a>],
    manifest: &'a Manifest,
) -> ItemResult<BTreeMap<PathBuf, &'a Rule>> {
    let entry = |output: &Output<'a>| (output.record.path.clone(), output.site.rule);
    let mut reach: BTreeMap<_, _> = job.outputs.iter().map(entry).collect();
    let Packages { installed, built, scripts } = Packages::of(job, manifest);
    // It can never be moved away, so it would stop every build above it.
    let is_left_alone = |folder: &Path, package: &Path, rule: &Rule| {
        let (tree, is_own) = (job.leader().site.tree, package == job.folder());
        let name = package.strip_prefix(tree).unwrap_or(package);
        !is_own
            && is_vendored(folder, rule, manifest)
            && Package::workspaces_around(package, tree).next().is_none()
            && !scripts.iter().any(|its| its.may_touch(name))
    };
    let is_written = |rule: &Rule, package: &Path| match rule.package {
        Some(PackageRole::Install) => installed.contains(package),
        Some(PackageRole::Build) => built.contains(package),
        // Such a build also builds the projects that its own refers to.
        None => rule.incremental && rule.name == job.rule().name,
    };
    let recorded = all.iter().flat_map(|job| &job.outputs).filter(|Output { site, .. }| {
        site.path.parent().is_some_and(|package| is_written(site.rule, package))
    });
    reach.extend(recorded.map(entry));
    for package in installed.union(&built) {
        let listing = Listing::of_exact(package).or_cannot("read", package)?;
        for found in listing.iter().filter(|entry| entry.kind != FileKind::File) {
            let (path, rules) =
                (package.join(found.name), manifest.candidates(found.name, &listing));
            let rule = rules.iter().find(|rule| {
                is_written(rule, package)
                    && rule.may_write_to(&path)
                    && !is_left_alone(&path, package, rule)
            });
            if let Some(rule) = rule.and_then(|rule| manifest.named(&rule.name)) {
                reach.insert(path, rule);
            }
        }
    }
    Ok(reach)
}

/// The real folders of the packages that a job may install, and of those that it may build.
#[derive(Default)]
struct Packages {
    installed: BTreeSet<PathBuf>,
    built: BTreeSet<PathBuf>,
    /// What it runs to build them.
    scripts: Vec<PackageScripts>,
}

impl Packages {
    fn of(job: &Job, manifest: &Manifest) -> Self {
        let (folder, tree) = (job.folder(), job.leader().site.tree);
        let within_reach = |package: &Path, scripts: &PackageScripts| {
            let top = if scripts.may_leave_their_package() { tree } else { package };
            let mut found = with_members(package);
            add_packages_below(top, manifest, &mut found);
            found
        };
        let mut packages = Self::default();
        match job.rule().package {
            None => {}
            Some(PackageRole::Build) => {
                let scripts = PackageScripts::named(folder, job.leader().site.script().as_slice());
                packages.built = within_reach(folder, &scripts);
                if scripts.may_install() {
                    packages.installed.clone_from(&packages.built);
                }
                packages.scripts.push(scripts);
            }
            Some(PackageRole::Install) => {
                // An installer that is started in a member works on the whole workspace, and does
                // not stop at the tree's root to find it.
                let roots = Package::workspaces_around(folder, Path::new("/")).chain([folder]);
                let members: BTreeSet<_> = roots.flat_map(with_members).collect();
                let linked = members.iter().flat_map(|member| Package::linked_from(member));
                for package in linked.chain(members.iter().cloned()) {
                    let scripts = PackageScripts::on_install(&package);
                    if !scripts.are_harmless() {
                        packages.built.extend(within_reach(&package, &scripts));
                        packages.scripts.push(scripts);
                    }
                }
                packages.installed = &members | &packages.built;
            }
        }
        packages
    }
}

fn with_members(root: &Path) -> BTreeSet<PathBuf> {
    Package::members(root).into_iter().chain([root.to_owned()]).collect()
}

/// Leaves out what lies in outputs, and in hidden folders that are no package, where agents keep other trees.
fn add_packages_below(top: &Path, manifest: &Manifest, found: &mut BTreeSet<PathBuf>) {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        if Package::is_at(&folder) {
            found.insert(real_path(&folder).unwrap_or_else(|_| folder.clone()));
        }
        // This fails for a link too, so no circle is entered.
        let Ok(listing) = Listing::of_exact(&folder) else { continue };
        for entry in listing.iter().filter(|entry| entry.kind != FileKind::File) {
            let path = folder.join(entry.name);
            let is_output = |rule: &Arc<Rule>| {
                let opened = Dir::open_exact(&path).and_then(|dir| Ok((dir.list()?, dir)));
                opened.is_ok_and(|(inside, dir)| rule.accepts_contents(&path, &dir, &inside))
            };
            let is_hidden = (entry.name.as_encoded_bytes().starts_with(b".")
                && !Package::is_at(&path))
                || entry.name == "node_modules";
            if !is_hidden && !manifest.candidates(entry.name, &listing).iter().any(is_output) {
                pending.push(path);
            }
        }
    }
}
