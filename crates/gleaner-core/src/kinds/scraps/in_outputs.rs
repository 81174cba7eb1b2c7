//! Finds the scraps in outputs: dead files, build caches, and files that could share their blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use gleaner_fs::Entry;

use super::{ScrapFacts, Sort};
use crate::disk::duplicates;
use crate::disk::filesystems::filesystem_of;
use crate::disk::findings::Findings;
use crate::disk::measure::measure_keeping;
use crate::kinds::cargo::dead::{self, DeadFiles, Lockfile};
use crate::kinds::cargo::{compilers, folders};
use crate::kinds::outputs::strays::{FoundStrays, search_in};
use crate::kinds::trees::Origin;
use crate::kinds::{ItemId, OutputId, Reading, Saving, Survey};
use crate::model::paths::entries_in;

/// So many files are moved aside at once, for which `pin` and `session start` have to wait.
const MOST_MEMBERS: usize = 5_000;
/// How long identical files are looked for, the largest first, where somebody waits and where nobody does.
const TIME_TO_COMPARE: [Duration; 2] = [Duration::from_secs(2), Duration::from_mins(1)];

type Compilers = OnceLock<Option<std::collections::HashSet<u64>>>;

impl Survey {
    pub(super) fn find_scraps_in_outputs(&mut self, reading: Reading) {
        let is_short = self.shortage.is_felt();
        let is_wanted = |&output: &OutputId| {
            let (facts, path) = (&self[output.tree], &self[output].candidate.path);
            let is_asked = self.inventory.covers(&self.scope, &facts.tree)
                || !self.scope.0.is_empty() && self.scope.covers(path);
            // With room, only dead files are looked for, and those lie beside a lock.
            let may_have_some = is_short || !self[output].findings.lock_files.is_empty();
            is_asked
                && (is_short
                    || self.request.trim
                    || self.request.makes_offers()
                    || facts.is_an_agents())
                && (facts.tree.origin != Origin::Checkout
                    || is_short
                    || self.request.looks_into_checkouts())
                && may_have_some
                && self.holds_around_scraps(output, true).is_empty()
        };
        let outputs: Vec<_> =
            self.tree_ids().flat_map(|tree| self.output_ids(tree)).filter(is_wanted).collect();
        let compilers = Compilers::new();
        let find = |&output: &OutputId| {
            let mut found = self.dead_files(output, &compilers, reading);
            if is_short && self.holds_around_scraps(output, false).is_empty() {
                found.extend(self.build_caches(output, &found, reading));
            }
            found.into_iter().map(move |it| ScrapFacts { host: Some(ItemId::Output(output)), ..it })
        };
        // The list of compilers is read on this pool, so one output at a time may ask for it.
        self.scraps = outputs.iter().flat_map(find).collect();
        self.find_duplicates(&outputs, reading);
        if !self.scraps.is_empty() {
            self.find_links_once(reading);
        }
    }

    /// The one workspace that is built in an output, if no other may be.
    fn sole_workspace(&self, output: OutputId) -> Option<PathBuf> {
        let path = &self[output].candidate.path;
        let beside =
            path.parent().filter(|it| path.ends_with("target") && it.join("Cargo.lock").exists());
        let by_setting = self.inventory.builders.get(path);
        let mut workspaces: BTreeSet<_> =
            by_setting.iter().flat_map(|it| &it.workspaces).map(|it| &**it).chain(beside).collect();
        let workspace = workspaces.pop_first().filter(|_| workspaces.is_empty())?;
        let tree_of = |path: &Path| self.inventory.tree_around(path).map(|tree| &tree.path);
        let is_anothers = |source: &PathBuf| {
            source.try_exists().map_or(true, |exists| {
                exists && tree_of(source).is_some_and(|its| Some(its) != tree_of(workspace))
            })
        };
        let is_shared = by_setting.is_some_and(|it| it.is_open_to_all)
            || folders::built_from(path)?.iter().any(is_anothers);
        (!is_shared).then(|| workspace.into())
    }

    fn dead_files(&self, id: OutputId, compilers: &Compilers, reading: Reading) -> Vec<ScrapFacts> {
        let (tree, output, live) = (&self[id.tree], &self[id], &self.live);
        let has_a_lock = !output.findings.lock_files.is_empty();
        let workspace = has_a_lock.then(|| self.sole_workspace(id)).flatten();
        let Some(lockfile) = workspace.and_then(|it| Lockfile::of(&it)) else { return Vec::new() };
        let (top, env) = (&output.candidate.path, &reading.context.env);
        let mut dead = dead::find(top, &lockfile, || {
            compilers.get_or_init(|| compilers::installed(env)).as_ref()
        });
        let is_open =
            |file: &PathBuf| live.processes.iter().any(|it| it.use_within(file).is_some());
        dead.retain(|DeadFiles { files, since }| {
            self.policy.dead_files.hold(*since, live.now).is_none() && !files.iter().any(is_open)
        });
        if dead.is_empty() {
            return Vec::new();
        }
        let none = FoundStrays::default();
        let Ok(found) = search_in(reading.context, &tree.tree.path, &tree.outputs, output, &none)
        else {
            return Vec::new();
        };
        let with_strays: BTreeSet<_> =
            found.strays.iter().flat_map(|it| it.path.ancestors()).collect();
        dead.retain(|it| {
            !it.files.iter().any(|file| with_strays.contains(output.candidate.relative(file)))
        });

        let mut parts: Vec<DeadFiles> = Vec::new();
        for DeadFiles { files, since } in dead {
            match parts.last_mut().filter(|part| part.files.len() < MOST_MEMBERS) {
                Some(part) => {
                    part.files.extend(files);
                    part.since = part.since.max(since);
                }
                None => parts.push(DeadFiles { files, since }),
            }
        }
        let scrap = |DeadFiles { files, since }| {
            let sort = Sort::Dead { lockfile: lockfile.path.clone(), stamp: lockfile.stamp };
            ScrapFacts { since: Some(since), ..ScrapFacts::of(top.clone(), sort, &files, reading) }
        };
        parts.into_iter().map(scrap).collect()
    }

    /// Without the `dead` files in them, and without those that have a file which a person may have put there.
    fn build_caches(&self, id: OutputId, dead: &[ScrapFacts], reading: Reading) -> Vec<ScrapFacts> {
        let (candidate, settings) = (&self[id].candidate, &reading.context.config.outputs);
        let mut folders = candidate.rule().build_caches.all_in(&candidate.path);
        // People make folders in a `coverage` or a `target` too. There, only Cargo's lock shows a cache.
        let is_generic =
            candidate.path.file_name().is_some_and(|it| settings.generic.matches_folder(it));
        folders.retain(|it| {
            !(is_generic || it.ends_with("incremental")) || folders::lies_in_a_profile(it)
        });
        let is_a_persons = |_: &Path, entry: Entry| {
            settings.precious_unless_copied.matches_entry(entry)
                || settings.never_cached.matches_entry(entry)
        };
        let found = measure_keeping(&folders, &[], &is_a_persons, &[], reading.observer);
        let dead: BTreeSet<_> =
            dead.iter().flat_map(|it| &it.members).map(|(path, _)| &**path).collect();
        let scrap = |(folder, _): (PathBuf, Findings)| {
            let members = all_but(folder.clone(), &dead);
            ScrapFacts::of(folder, Sort::BuildCache, &members, reading)
        };
        let is_its_tools = |(folder, found): &(PathBuf, Findings)| {
            found.precious.get().is_none() && entries_in(folder).next().is_some()
        };
        let scraps = folders.into_iter().zip(found).filter(is_its_tools).map(scrap);
        scraps.filter(|it| !it.members.is_empty()).collect()
    }

    /// On each disk that is short of room and can share blocks.
    fn find_duplicates(&mut self, outputs: &[OutputId], Reading { observer, .. }: Reading) {
        let deadline = Instant::now() + TIME_TO_COMPARE[usize::from(self.request.unattended)];
        let mounts = self.live.mounts.as_ref().ok();
        let is_short = |path: &Path| {
            let is_there =
                |mount: &Path| filesystem_of(mounts, mount) == filesystem_of(mounts, path);
            self.shortage.to_free.is_some()
                || self.shortage.low_disks.iter().any(|it| is_there(&it.mount))
        };
        // The blocks to keep are those of the tree that is likely to stay longest.
        let mut outputs = outputs.to_vec();
        outputs.retain(|&it| {
            let (judge, tree) = (self.usual_judge(), &self[it.tree]);
            is_short(&self[it].candidate.path)
                && !(self.is_about(tree)
                    && judge.output(tree, &judge.tree_holds(tree), &self[it]).is_reclaim())
        });
        outputs.sort_by_key(|it| std::cmp::Reverse(self[it.tree].touched));
        let mut disks = BTreeMap::<_, Vec<_>>::new();
        for output in outputs {
            let path = &*self[output].candidate.path;
            let device = self[output.tree].root.map(|root| root.id.device);
            disks.entry(device).or_default().push((ItemId::Output(output), vec![path]));
        }
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for items in disks.into_values() {
            let (hosts, paths): (Vec<_>, Vec<_>) = items.into_iter().unzip();
            let all = duplicates::find(&paths, &self.live.keep, Some(deadline), observer);
            for duplicate in all.into_iter().flatten() {
                found.entry(hosts[duplicate.copy.item]).or_default().push(duplicate);
            }
        }
        for (host, duplicates) in found {
            let saving = Saving {
                files: duplicates.len(),
                bytes: duplicates.iter().map(|it| it.saves).sum(),
            };
            self.scraps.push(ScrapFacts {
                path: self.path(host).into(),
                sort: Sort::Duplicates(duplicates),
                host: Some(host),
                members: Vec::new(),
                findings: Findings::default(),
                since: None,
                pointer: None,
            });
            self.savings.extend(self.scrap_ids().last().map(|id| (ItemId::Scrap(id), saving)));
        }
    }
}

/// `path`, in as few pieces as leave out the `others`.
fn all_but(path: PathBuf, others: &BTreeSet<&Path>) -> Vec<PathBuf> {
    match others.range(&*path..).next().filter(|other| other.starts_with(&path)) {
        None => vec![path],
        Some(other) if *other == path => Vec::new(),
        Some(_) => entries_in(&path).flat_map(|inner| all_but(inner.path(), others)).collect(),
    }
}
