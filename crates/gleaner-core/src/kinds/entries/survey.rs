//! The one scan of a store. It reads names, dates and markers, and never a record's body.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gleaner_fs::{Dir, FileKind};
use rayon::prelude::*;

use super::eviction::Limits;
use super::facts::EntryFacts;
use super::find::{Finder, Matches};
use super::limits::{StoreLimits, is_exact, raised_ttl, retentions};
use super::markers::{last_use, named_by};
use super::overlaps::{Siblings, hold_overlaps};
use super::projects::{Volumes, Whereabouts, just_gone};
use super::roots::{self, Root};
use super::units::{Measurer, Unit, units};
use crate::config::Config;
use crate::config::stores::{Bucket, EntryClass};
use crate::config::tool_settings::Raises;
use crate::holds::tool_settings::Retention;
use crate::kinds::{Reading, Survey};
use crate::model::paths::resolved;
use crate::model::reason::Protection;
use crate::model::text::quote;
use crate::model::{Environment, Found, Kind, Observer, Reason, Request, trace};
use crate::state::skip_cache::SkipCondition;

/// A store with fewer entries is read at every pass.
const LARGE: usize = 2_000;

#[derive(Debug, Default)]
pub(crate) struct StoreFacts {
    pub(crate) name: String,
    /// The profile whose sessions use it.
    pub(crate) agent: String,
    pub(crate) root: PathBuf,
    /// Some of its entries may lie on another filesystem than its root.
    pub(crate) has_mounts: bool,
    pub(crate) budget: Option<u64>,
    /// The limits of the config, if its tool's own settings have changed any.
    pub(crate) unraised: Option<StoreLimits>,
    pub(crate) grace: Option<Duration>,
    /// The user has opted its history in, in the config.
    pub(crate) is_opted_in: bool,
    pub(crate) history_may_go: bool,
    pub(crate) buckets: Vec<BucketFacts>,
    pub(crate) entries: Vec<EntryFacts>,
    /// Wide folders that hold nothing but entries, and so need not be listed again for what is `other`.
    pub(crate) filled: Vec<PathBuf>,
    /// Until the overlaps have been looked for.
    pub(crate) siblings: Vec<Siblings>,
    /// These are no items of this run, but protect whatever overlaps them.
    pub(crate) unmeasured: Vec<Unit>,
    /// For a large store in a pass: the folders that were listed.
    pub(crate) skip_condition: Option<SkipCondition>,
}

#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a key of the config")]
pub(crate) struct BucketFacts {
    pub(crate) name: String,
    pub(crate) limits: Limits,
    /// What its tool's own settings ask.
    pub(crate) retentions: Vec<Retention>,
    /// The `ttl` of its `limits`, before an option has cut it.
    pub(crate) own_ttl: Option<Duration>,
    pub(crate) is_history: bool,
    pub(crate) is_log: bool,
    /// It has logs, and no setting of the user's or of its tool's says how long they are kept.
    pub(crate) goes_early: bool,
    /// Its entries are versions, and one that nothing holds goes after this idle time.
    pub(crate) superseded: Option<Duration>,
    pub(crate) is_per_project: bool,
    pub(crate) is_runnable: bool,
    pub(crate) rule: Option<String>,
    pub(crate) needs_project: bool,
}

impl StoreFacts {
    /// Applies the options that let more entries go. What its tool's own settings ask still stands.
    pub(crate) fn follow(&mut self, request: &Request) {
        self.history_may_go =
            self.is_opted_in || request.history || request.history_older_than.is_some();
        for bucket in &mut self.buckets {
            let of_logs = (bucket.is_log && request.logs).then_some(Duration::ZERO);
            let asked = of_logs.or(request.history_older_than.filter(|_| bucket.is_history));
            let asked = asked.and_then(|asked| raised_ttl(asked, &bucket.retentions));
            bucket.limits.ttl = bucket.own_ttl.into_iter().chain(asked).min();
        }
    }
}

impl Survey {
    pub(crate) fn find_entries(&mut self, reading: Reading) {
        if self.request.must_find(Kind::Entry) {
            let mut warnings = Vec::new();
            self.stores = read_stores(self, reading, &mut warnings);
            self.warnings.append(&mut warnings);
        }
    }
}

/// Adds to `warnings` what could not be read.
fn read_stores(
    survey: &Survey,
    Reading { context, observer }: Reading,
    warnings: &mut Vec<String>,
) -> Vec<StoreFacts> {
    let env = &context.env;
    let volumes = Volumes::new(env, survey.live.mounts.as_ref().ok());
    let mut reader = Reader { env, config: &context.config, survey, observer, volumes, warnings };
    let roots = roots::to_read(context, survey);
    let mut stores = Vec::new();
    for root in roots.iter().take_while(|_| !observer.should_stop()) {
        let mut facts = reader.store(root);
        if !facts.entries.is_empty() {
            observer.found(Found::Store { root: &facts.root, name: root.name });
            observer.sized(&facts.root, facts.entries.par_iter().map(EntryFacts::size).sum());
        }
        if root.name == "agent-code" {
            super::agent_code::hold_entries(&mut facts, env.home());
        }
        stores.push(facts);
    }
    if observer.should_stop() {
        return Vec::new();
    }
    reader.warnings.extend(reader.volumes.remember().err().map(|error| error.to_string()));
    hold_overlaps(&mut stores, &env.state_folder());
    // A store in a folder that is not its tool's own is there only if it has something in it.
    let is_there = |(facts, root): &(StoreFacts, &Root)| {
        let is_guest = root.store.in_repositories || env.temp_folders().contains(&root.path);
        root.is_asked && !(is_guest && facts.entries.is_empty() && facts.unmeasured.is_empty())
    };
    stores.into_iter().zip(&roots).filter(is_there).map(|(facts, _)| facts).collect()
}

/// The lists one after another. The longer one of two stays where it is, since it may be very long.
pub(super) fn joined<T>(lists: impl Iterator<Item = Vec<T>>) -> Vec<T> {
    let join = |mut first: Vec<T>, mut second: Vec<T>| {
        if second.len() > first.len() {
            second.splice(..0, first);
            return second;
        }
        first.append(&mut second);
        first
    };
    lists.reduce(join).unwrap_or_default()
}

fn is_empty_folder(path: &Path) -> bool {
    Dir::open_exact(path).and_then(|dir| dir.list()).is_ok_and(|its| its.iter().next().is_none())
}

struct Reader<'a> {
    env: &'a Environment,
    config: &'a Config,
    survey: &'a Survey,
    observer: &'a dyn Observer,
    volumes: Volumes<'a>,
    warnings: &'a mut Vec<String>,
}

/// What markers, launchers and manifests say of one entry.
#[derive(Default)]
struct Said {
    reasons: Vec<Reason>,
    project: Option<(PathBuf, Whereabouts)>,
}

impl Reader<'_> {
    fn store(&mut self, root: &Root) -> StoreFacts {
        let Root { name, store, path, .. } = root;
        trace::read("store", path);
        let mut finder = Finder::new(path, self.env);
        // What a stop leaves half read is thrown away.
        let observer = self.observer;
        let buckets = || store.bucket.values().take_while(|_| !observer.should_stop());
        let find = |bucket| {
            let found = finder.matches(bucket);
            Matches { units: units(bucket, &finder, found.units), ..found }
        };
        let matches: Vec<_> = buckets().map(find).collect();
        // The listings are freed before the entries are measured.
        let listed = finder.finish(self.warnings);
        let (mut filled, mut siblings, mut unmeasured, mut count) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        let of_bucket = |(number, (bucket, matches)): (_, (&Bucket, Matches))| {
            let (found, mut rest) = self.bucket(root, (number, bucket), matches.units);
            unmeasured.append(&mut rest);
            if let Some(wide) = matches.wide.filter(|_| bucket.companions.is_empty()) {
                filled.extend(wide.is_filled.then(|| wide.path.clone()));
                if bucket.id_after.is_none() {
                    siblings
                        .push(Siblings { folder: wide.path, entries: count..count + found.len() });
                }
            }
            count += found.len();
            found
        };
        let mut entries = joined(buckets().zip(matches).enumerate().map(of_bucket));
        // A cache's project can go at any time, and no folder of the store would show it.
        let may_skip = self.survey.may_fill_the_skip_cache()
            && entries.len() + unmeasured.len() >= LARGE
            && entries.iter().all(|entry| entry.project().is_none());
        let skip_condition = may_skip.then(|| SkipCondition::new(root.skip_key(), listed));
        let mut retentions = retentions(self.env, store, path, self.warnings);
        if store.in_repositories
            && !entries.is_empty()
            && let Some(asked) = roots::prune_setting(self.env, path)
        {
            for own in &mut retentions {
                own.push(asked.clone());
            }
        }
        for entry in entries.iter_mut().filter(|entry| entry.project().is_some()) {
            // Its tool knows a cache by these files, so its own cap would never take one without them.
            let files = &store.bucket[entry.bucket].last_use;
            let is_undated = entry.used().is_none() && !files.is_empty();
            if is_undated && is_exact(&retentions[entry.bucket]) && !entry.is_orphan() {
                entry.protect(Protection::Undated(files[0].clone()));
            }
        }
        let (configured, in_force) =
            (StoreLimits::of(store, path, &[]), StoreLimits::of(store, path, &retentions));
        let unraised = (configured != in_force).then_some(configured);
        // The limits of a bucket that the user has defined are as a built-in one's.
        let is_configured = |bucket: &str| {
            let is_set = |key| self.config.is_set(&format!("store.{name}.bucket.{bucket}.{key}"));
            ["ttl", "cap", "keep_newest"].into_iter().any(is_set) && !is_set("class")
        };
        let buckets = store.bucket.iter().zip(in_force.buckets).zip(retentions);
        let buckets = buckets.map(|(((name, bucket), limits), retentions)| BucketFacts {
            name: name.clone(),
            own_ttl: limits.ttl,
            is_log: bucket.class == EntryClass::Log,
            goes_early: bucket.class == EntryClass::Log
                && !is_configured(name)
                && retentions.iter().all(|it| it.raises == Raises::Grace),
            limits,
            retentions,
            is_history: bucket.class == EntryClass::History,
            superseded: bucket.superseded.0,
            is_per_project: bucket.per_project,
            is_runnable: bucket.is_runnable(),
            rule: bucket.rule.clone(),
            needs_project: bucket.needs_project,
        });
        let mut facts = StoreFacts {
            name: (*name).to_owned(),
            agent: store.agent.as_deref().unwrap_or(name).to_owned(),
            root: path.clone(),
            has_mounts: self
                .survey
                .live
                .mount_points()
                .any(|point| point != path && point.starts_with(path)),
            budget: in_force.budget,
            unraised,
            grace: store.grace.0,
            is_opted_in: store.history,
            history_may_go: false,
            buckets: buckets.collect(),
            entries,
            filled,
            siblings,
            unmeasured,
            skip_condition,
        };
        facts.follow(&self.survey.request);
        facts
    }

    /// Also returns the units that it has not measured.
    fn bucket(
        &mut self,
        root: &Root,
        (number, bucket): (usize, &Bucket),
        mut units: Vec<Unit>,
    ) -> (Vec<EntryFacts>, Vec<Unit>) {
        if units.is_empty() {
            return Default::default();
        }
        let mut said = self.ask_the_tool(&root.path, (number, bucket), &units);
        // A pass does not size what it could never take.
        // Nor is an entry sized to explain another, unless a limit weighs them against each other.
        let Survey { request, scope, shortage, .. } = self.survey;
        let stand_alone = request.explains
            && !shortage.is_felt()
            && !root.store.budget.is_set()
            && !bucket.cap.is_set()
            && bucket.protect_newest == 0
            && root
                .store
                .setting
                .values()
                .all(|it| matches!(it.raises, Raises::Grace | Raises::Ttl));
        let mut unmeasured = Vec::new();
        if request.unattended || stand_alone {
            let is_pointless = |unit: &mut Unit| {
                if stand_alone {
                    !unit.meets(scope)
                } else {
                    !self.could_count(root, bucket, said.get(&unit.entry))
                }
            };
            unmeasured.extend(units.extract_if(.., is_pointless));
        }
        let trees = self.survey.trees.iter().filter(|facts| self.survey.is_about(facts));
        let measurer = Measurer {
            env: self.env,
            root: &root.path,
            live: &self.survey.live,
            spared: &[&bucket.protect, &bucket.skip],
            trees: trees
                .map(|facts| &*facts.tree.path)
                .filter(|tree| tree.starts_with(&root.path))
                .collect(),
            has_clones: bucket.clones,
            observer: self.observer,
        };
        let mut found = measurer.measure(units);
        let mut newest_first: Vec<_> =
            found.iter_mut().filter(|_| bucket.protect_newest > 0).collect();
        newest_first.sort_by(|a, b| {
            (b.modified, b.path().as_os_str()).cmp(&(a.modified, a.path().as_os_str()))
        });
        for entry in newest_first.into_iter().take(bucket.protect_newest) {
            entry.protect(Protection::AmongNewest(bucket.protect_newest));
        }
        for entry in &mut found {
            entry.bucket = number;
            if let Some(used) = last_use(entry.path(), &bucket.last_use) {
                entry.set_used(used);
            }
            let is_protected = |path: &Path| {
                bucket
                    .protect
                    .covers(path.strip_prefix(&root.path).unwrap_or(path), FileKind::Folder)
            };
            if !bucket.protect.is_empty() && entry.paths().any(is_protected) {
                entry.protect(Protection::Pattern(None));
            }
            if let Some(why) = &bucket.report_only {
                entry.protect(Protection::Stated(why.clone()));
            }
            if !said.is_empty()
                && let Some(Said { reasons, project }) = said.remove(entry.path())
            {
                entry.add_reasons(reasons);
                if let Some((project, found)) = project {
                    entry.set_project(project, found);
                }
            }
        }
        (found, unmeasured)
    }

    fn ask_the_tool(
        &mut self,
        root: &Path,
        (number, bucket): (usize, &Bucket),
        units: &[Unit],
    ) -> HashMap<PathBuf, Said> {
        let paths: Vec<_> = units.iter().map(|unit| &*unit.entry).collect();
        let in_use = super::current::reasons(self.env, bucket, root, &paths).into_iter();
        let mut said: HashMap<_, _> =
            in_use.map(|(path, reasons)| (path, Said { reasons, project: None })).collect();
        if bucket.superseded.0.is_some() {
            for path in super::current::highest_versions(&paths, bucket.keep_newest.unwrap_or(1)) {
                said.entry(path.into()).or_default().reasons.push(Reason::Newest);
            }
        }
        for &path in paths.iter().filter(|_| !bucket.only.is_empty()) {
            let listing = Dir::open_exact(path).and_then(|dir| dir.list()).unwrap_or_default();
            let foreign = listing
                .iter()
                .filter(|it| it.name != ".DS_Store" && !bucket.only.matches_entry(*it))
                .filter(|it| !is_empty_folder(&path.join(it.name)));
            let reason = foreign.map(|it| it.name).min().map(|name| Reason::Precious(name.into()));
            said.entry(path.into()).or_default().reasons.extend(reason);
        }
        for path in paths.into_iter().filter(|_| !bucket.owner.is_empty()) {
            let own = said.entry(path.into()).or_default();
            match named_by(path, &bucket.owner) {
                Some(project) => {
                    own.project = Some((resolved(&project), self.volumes.look_for(&project)));
                }
                None => own.reasons.push(Reason::NoProjectMarker),
            }
        }
        // Nobody has asked for this pass, so it may fall between `rm -rf` and `git clone`.
        if self.survey.request.unattended && bucket.is_runnable() && !bucket.owner.is_empty() {
            let projects = said.values().filter_map(|own| own.project.as_ref());
            let gone = projects.filter(|(_, found)| *found == Whereabouts::Gone);
            let missing: Vec<_> = gone.map(|(project, _)| &**project).collect();
            let recent = just_gone(self.env, &format!("{}/{number}", quote(root)), &missing);
            for Said { reasons, project } in said.values_mut() {
                let own = project.iter().map(|(its, _)| its).filter(|its| recent.contains(its));
                reasons.extend(own.cloned().map(Reason::ProjectJustGone));
            }
        }
        said
    }

    /// Whether an entry might go, or its size or date might decide about another.
    fn could_count(&self, Root { store, .. }: &Root, bucket: &Bucket, said: Option<&Said>) -> bool {
        let is_kept_whole = bucket.report_only.is_some()
            || (bucket.class == EntryClass::History
                && !store.history
                && !self.survey.request.history);
        let may_lose_its_project = |(project, found): &(PathBuf, Whereabouts)| {
            let mut trees =
                self.survey.trees.iter().filter(|facts| facts.is_removable && !facts.is_cut_short);
            *found == Whereabouts::Gone || trees.any(|facts| project.starts_with(&facts.tree.path))
        };
        let is_asked_for = bucket.ttl.0.is_some()
            || bucket.superseded.0.is_some()
            || said.and_then(|said| said.project.as_ref()).is_some_and(may_lose_its_project);
        let might_go = is_asked_for && said.is_none_or(|said| said.reasons.is_empty());
        store.budget.is_set()
            || (!is_kept_whole && (might_go || bucket.cap.is_set() || bucket.protect_newest > 0))
    }
}
