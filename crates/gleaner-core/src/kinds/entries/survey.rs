//! The one scan of a store. It reads names, dates and markers, and never a record's body.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{FileKind, Identity, Usage};
use rayon::prelude::*;

use super::find::Finder;
use super::limits::{StoreLimits, retentions};
use super::overlaps::hold_overlaps;
use super::passes::Limits;
use super::projects::{Volumes, Whereabouts, named_by};
use super::units::{Unit, measure_units, units};
use crate::config::Context;
use crate::config::stores::{Class, Store};
use crate::holds::guards::Guards;
use crate::holds::tool_settings::Retention;
use crate::model::paths::resolved;
use crate::model::reason::Protection;
use crate::model::{Environment, Found, Kind, Observer, Reason, Request, Scope, trace};

#[derive(Debug, Default)]
pub(crate) struct StoreFacts {
    pub(crate) name: String,
    pub(crate) root: PathBuf,
    pub(crate) budget: Option<u64>,
    /// The limits of the config, if its tool's own settings have raised any.
    pub(crate) unraised: Option<StoreLimits>,
    pub(crate) grace: Option<Duration>,
    pub(crate) history_may_go: bool,
    pub(crate) buckets: Vec<BucketFacts>,
    pub(crate) entries: Vec<EntryFacts>,
}

#[derive(Debug, Default)]
pub(crate) struct BucketFacts {
    pub(crate) name: String,
    pub(crate) limits: Limits,
    /// What its tool's own settings ask.
    pub(crate) retentions: Vec<Retention>,
    pub(crate) is_history: bool,
}

/// An entry with its companions.
#[derive(Debug, Default)]
pub(crate) struct EntryFacts {
    pub(crate) bucket: usize,
    /// The entry itself comes first.
    pub(crate) members: Vec<(PathBuf, Identity)>,
    /// The companions that it does not have.
    pub(crate) absent: Vec<PathBuf>,
    pub(crate) usage: Usage,
    pub(crate) size: u64,
    pub(crate) modified: Option<SystemTime>,
    /// What the scan, the config and the tool's own records say for keeping it.
    pub(crate) reasons: Vec<Reason>,
    pub(crate) project: Option<(PathBuf, Whereabouts)>,
}

impl EntryFacts {
    pub(crate) fn path(&self) -> &Path {
        &self.members[0].0
    }

    pub(crate) fn unit(&self) -> Unit {
        let companions = self.members[1..].iter().map(|(path, _)| path).chain(&self.absent);
        Unit { entry: self.path().into(), companions: companions.cloned().collect() }
    }

    pub(crate) fn protect(&mut self, why: Protection) {
        self.reasons.push(Reason::Protected(why));
    }
}

pub(crate) fn survey(
    context: &Context,
    request: &Request,
    scope: &Scope,
    guards: &Guards,
    warnings: &mut Vec<String>,
    observer: &dyn Observer,
) -> Vec<StoreFacts> {
    let Context { env, config } = context;
    let mut volumes = Volumes::new(env, guards.mounts.as_ref().ok());
    let mut stores = Vec::new();
    let roots = config
        .store
        .iter()
        .filter(|_| request.wants(Kind::Entry))
        .filter_map(|(name, store)| Some((name, store, store.root.resolve(env)?)));
    let roots: Vec<_> = roots.filter(|(_, _, root)| root.is_dir()).collect();
    let is_asked = |name: &String, root: &Path| {
        request.store.as_ref().is_none_or(|only| only == name)
            && (scope.covers(root) || scope.reaches_into(root))
    };
    // A store that shares folders with one that is asked for has a say in what may go there.
    let bears = |own: &Path| {
        roots.iter().any(|(name, _, root)| {
            is_asked(name, root) && (own.starts_with(root) || root.starts_with(own))
        })
    };
    for (name, store, root) in roots.iter().filter(|(_, _, root)| bears(root)).cloned() {
        let mut facts = read(env, name, store, root, guards, warnings);
        if !facts.entries.is_empty() {
            observer.found(Found::Store { root: &facts.root, name });
            observer.sized(&facts.root, facts.entries.iter().map(|entry| entry.size).sum());
        }
        facts.history_may_go |= request.history;
        for entry in &mut facts.entries {
            let markers = &store.bucket[entry.bucket].owner;
            match named_by(entry.path(), markers) {
                Some(project) => {
                    entry.project = Some((resolved(&project), volumes.look_for(&project)));
                }
                None if markers.is_empty() => {}
                None => entry.reasons.push(Reason::NoProjectMarker),
            }
        }
        if name == "agent-code" {
            super::agent_code::hold_entries(&mut facts);
        }
        stores.push(facts);
    }
    warnings.extend(volumes.remember().err().map(|error| error.to_string()));
    hold_overlaps(&mut stores, &env.state_folder());
    stores.retain(|store| is_asked(&store.name, &store.root));
    stores
}

fn read(
    env: &Environment,
    name: &str,
    store: &Store,
    root: PathBuf,
    guards: &Guards,
    warnings: &mut Vec<String>,
) -> StoreFacts {
    trace::read("store", &root);
    let mut finder = Finder::new(&root);
    let mut entries = Vec::new();
    for (number, bucket) in store.bucket.values().enumerate() {
        let mut paths: Vec<_> =
            bucket.entries.iter().flat_map(|pattern| finder.matches(bucket, pattern)).collect();
        // Sorted by their bytes, which is much quicker than name by name.
        paths.par_sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        paths.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
        let mut found = measure_units(
            units(bucket, &root, paths),
            &root,
            guards,
            &[&bucket.protect, &bucket.skip],
        );
        let mut newest_first: Vec<_> =
            found.iter_mut().filter(|_| bucket.protect_newest > 0).collect();
        newest_first.sort_by_key(|entry| std::cmp::Reverse(entry.modified));
        for entry in newest_first.into_iter().take(bucket.protect_newest) {
            entry.protect(Protection::AmongNewest(bucket.protect_newest));
        }
        for entry in &mut found {
            entry.bucket = number;
            let is_protected = |(path, _): &(PathBuf, _)| {
                bucket.protect.covers(path.strip_prefix(&root).unwrap_or(path), FileKind::Folder)
            };
            if !bucket.protect.is_empty() && entry.members.iter().any(is_protected) {
                entry.protect(Protection::Pattern(None));
            }
            if let Some(why) = &bucket.report_only {
                entry.protect(Protection::Stated(why.clone()));
            }
        }
        entries =
            if entries.is_empty() { found } else { entries.into_iter().chain(found).collect() };
    }
    warnings.append(&mut finder.warnings);
    let retentions = retentions(env, store, &root, warnings);
    let (configured, in_force) =
        (StoreLimits::of(store, &root, &[]), StoreLimits::of(store, &root, &retentions));
    let unraised = (configured != in_force).then_some(configured);
    let buckets = store.bucket.iter().zip(in_force.buckets).zip(retentions);
    let buckets = buckets.map(|(((name, bucket), limits), retentions)| BucketFacts {
        name: name.clone(),
        limits,
        retentions,
        is_history: bucket.class == Class::History,
    });
    StoreFacts {
        name: name.to_owned(),
        root,
        budget: in_force.budget,
        unraised,
        grace: store.grace.0,
        history_may_go: store.history,
        buckets: buckets.collect(),
        entries,
    }
}
