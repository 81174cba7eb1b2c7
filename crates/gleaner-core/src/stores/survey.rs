//! The one scan of a store. It reads names, dates and markers, and never a record's body.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{Dir, FileKind, Identity, Metadata, Sizer, Usage, Volume};
use rayon::prelude::*;

use super::find::Finder;
use super::passes::Limits;
use super::projects::{Volumes, Whereabouts, named_by};
use super::schema::{Bucket, Class, Store};
use crate::config::Patterns;
use crate::environment::resolved;
use crate::error::{cannot, if_present};
use crate::guards::{Guards, kept};
use crate::measure::measure_keeping;
use crate::request::Scope;
use crate::text::quote;
use crate::{Gleaner, Hold, HoldKind, Kind, Request, profiles};

#[derive(Debug)]
pub(crate) struct StoreFacts {
    pub(crate) name: String,
    pub(crate) root: PathBuf,
    pub(crate) budget: Option<u64>,
    pub(crate) grace: Option<Duration>,
    pub(crate) history_may_go: bool,
    pub(crate) buckets: Vec<BucketFacts>,
    pub(crate) entries: Vec<EntryFacts>,
}

#[derive(Debug)]
pub(crate) struct BucketFacts {
    pub(crate) name: String,
    pub(crate) limits: Limits,
    pub(crate) is_history: bool,
}

/// An entry with its companions.
#[derive(Debug, Default)]
pub(crate) struct EntryFacts {
    pub(crate) bucket: usize,
    /// The entry itself comes first.
    pub(crate) members: Vec<(PathBuf, Identity)>,
    /// The companions that it does not have.
    absent: Vec<PathBuf>,
    pub(crate) usage: Usage,
    pub(crate) size: u64,
    pub(crate) modified: Option<SystemTime>,
    /// What the scan, the config and the tool's own records hold it by.
    pub(crate) holds: Vec<Hold>,
    pub(crate) project: Option<(PathBuf, Whereabouts)>,
}

impl EntryFacts {
    pub(crate) fn path(&self) -> &Path {
        &self.members[0].0
    }

    pub(crate) fn possible_members(&self) -> Vec<PathBuf> {
        self.members.iter().map(|(path, _)| path).chain(&self.absent).cloned().collect()
    }

    pub(crate) fn protect(&mut self, why: impl Into<String>) {
        self.holds.push(Hold::new(HoldKind::Protected, why, "gleaner never removes it"));
    }
}

pub(crate) fn survey(
    gleaner: &Gleaner,
    request: &Request,
    scope: &Scope,
    guards: &Guards,
    warnings: &mut Vec<String>,
) -> Vec<StoreFacts> {
    let Gleaner { env, config, .. } = gleaner;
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
        let mut facts = read(name, store, root, guards, warnings);
        facts.history_may_go |= request.history;
        for entry in &mut facts.entries {
            let markers = &store.bucket[entry.bucket].owner;
            match named_by(entry.path(), markers) {
                Some(project) => {
                    entry.project = Some((resolved(&project), volumes.look_for(&project)));
                }
                None if markers.is_empty() => {}
                None => entry.holds.push(Hold::new(
                    HoldKind::Unowned,
                    "no marker says which project it is for",
                    "delete it yourself, if you know",
                )),
            }
        }
        profiles::hold_entries(&mut facts);
        stores.push(facts);
    }
    warnings.extend(volumes.remember().err().map(|error| error.to_string()));
    hold_overlaps(&mut stores, &env.state_folder());
    stores.retain(|store| is_asked(&store.name, &store.root));
    stores
}

fn read(
    name: &str,
    store: &Store,
    root: PathBuf,
    guards: &Guards,
    warnings: &mut Vec<String>,
) -> StoreFacts {
    let disk = Volume::at(&root).and_then(|volume| volume.space()).ok().map(|space| space.total);
    let clamp = |budget: u64| {
        budget
            .max(store.budget_min.of(disk).unwrap_or(0))
            .min(store.budget_max.of(disk).unwrap_or(u64::MAX))
    };
    let budget = store.budget.of(disk).map(clamp);
    let mut finder = Finder::new(&root);
    let mut entries = Vec::new();
    for (number, bucket) in store.bucket.values().enumerate() {
        let mut paths: Vec<_> =
            bucket.entries.iter().flat_map(|pattern| finder.matches(bucket, pattern)).collect();
        paths.par_sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        paths.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
        let mut found = measure_units(
            &units(bucket, &root, paths),
            &root,
            guards,
            &[&bucket.protect, &bucket.skip],
        );
        let mut newest_first: Vec<_> =
            found.iter_mut().filter(|_| bucket.protect_newest > 0).collect();
        newest_first.sort_by_key(|entry| std::cmp::Reverse(entry.modified));
        for entry in newest_first.into_iter().take(bucket.protect_newest) {
            entry.protect(format!("it is among the newest {}", bucket.protect_newest));
        }
        for entry in &mut found {
            entry.bucket = number;
            let is_protected = |(path, _): &(PathBuf, _)| {
                bucket.protect.covers(path.strip_prefix(&root).unwrap_or(path), FileKind::Folder)
            };
            if !bucket.protect.is_empty() && entry.members.iter().any(is_protected) {
                entry.protect("a protect pattern matches it");
            }
            if let Some(why) = &bucket.report_only {
                entry.protect(why);
            }
        }
        entries =
            if entries.is_empty() { found } else { entries.into_iter().chain(found).collect() };
    }
    warnings.append(&mut finder.warnings);
    let describe = |(name, bucket): (&String, &Bucket)| BucketFacts {
        name: name.clone(),
        limits: Limits {
            ttl: bucket.ttl.0,
            cap: bucket.cap.of(budget),
            keep_newest: bucket.keep_newest,
        },
        is_history: bucket.class == Class::History,
    };
    let buckets = store.bucket.iter().map(describe).collect();
    StoreFacts {
        name: name.to_owned(),
        root,
        budget,
        grace: store.grace.0,
        history_may_go: store.history,
        buckets,
        entries,
    }
}

/// For each entry, its own path and those that its companions would have.
fn units(bucket: &Bucket, root: &Path, paths: Vec<PathBuf>) -> Vec<Vec<PathBuf>> {
    if bucket.companions.is_empty() {
        return paths.into_iter().map(|path| vec![path]).collect();
    }
    let unit = |path: &Path, stem: &std::ffi::OsStr, name: &std::ffi::OsStr| {
        let mut members = vec![path.to_owned()];
        for companion in &bucket.companions {
            let filled = companion.filled(if companion.by_stem { stem } else { name });
            let member =
                if companion.from_root { root.join(filled) } else { path.with_file_name(filled) };
            let below_root = member.strip_prefix(root).unwrap_or(&member);
            if !members.contains(&member) && !bucket.skip.covers(below_root, FileKind::Folder) {
                members.push(member);
            }
        }
        members
    };
    // A companion can match the entries' pattern too, and can outlive its entry.
    let part_of = |path: &Path| {
        bucket
            .companions
            .iter()
            .find_map(|companion| companion.part_of(path.file_name()?).map(OsString::from))
    };
    let (companions, own): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| part_of(path).is_some());
    let mut units: Vec<_> = own
        .iter()
        .map(|path| {
            unit(path, path.file_stem().unwrap_or_default(), path.file_name().unwrap_or_default())
        })
        .collect();
    let mut taken: std::collections::HashSet<_> = units.iter().flatten().cloned().collect();
    for path in companions {
        // Its entry may be there after all, as a link or under a name that is skipped.
        let has_entry = |part: &OsString| {
            let entry = path
                .with_file_name(part)
                .with_added_extension(path.extension().unwrap_or_default());
            entry != path && entry.symlink_metadata().is_ok()
        };
        if let Some(part) = part_of(&path).filter(|part| !taken.contains(&path) && !has_entry(part))
        {
            let members = unit(&path, &part, &part);
            taken.extend(members.iter().cloned());
            units.push(members);
        }
    }
    units
}

/// Sizes and dates each unit, and protects one with something `spared` in it. A unit that has
/// vanished is left out.
pub(crate) fn measure_units(
    units: &[Vec<PathBuf>],
    root: &Path,
    guards: &Guards,
    spared: &[&Patterns],
) -> Vec<EntryFacts> {
    let sizer = Dir::open_exact(root).map(|dir| Sizer::for_filesystem_of(&dir)).unwrap_or_default();
    let stat_unit = |open: &mut Option<(OsString, Dir)>, unit: &Vec<PathBuf>| {
        let mut entry =
            EntryFacts { members: Vec::with_capacity(unit.len()), ..EntryFacts::default() };
        let mut folders = Vec::new();
        for path in unit {
            let mut stat = || -> io::Result<Metadata> {
                let (parent, name) =
                    path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
                let (_, dir) = match open.take().filter(|(its, _)| its == parent.as_os_str()) {
                    Some(same) => open.insert(same),
                    None => open.insert((parent.into(), Dir::open_exact(parent)?)),
                };
                let metadata = dir.metadata_of(name)?;
                if metadata.kind != FileKind::Folder {
                    entry.usage.add(sizer, dir, name, &metadata);
                }
                Ok(metadata)
            };
            match if_present(stat()) {
                Ok(Some(metadata)) => {
                    entry.members.push((path.clone(), metadata.identity()));
                    entry.modified = entry.modified.max(Some(metadata.modified));
                    folders.extend((metadata.kind == FileKind::Folder).then(|| path.clone()));
                    if guards
                        .processes
                        .as_ref()
                        .is_ok_and(|table| table.has_nameless_use(metadata.id))
                    {
                        entry.holds.push(Hold::new(
                            HoldKind::InUse,
                            "a process holds a lock on it",
                            "let that process finish",
                        ));
                    }
                    if guards.processes.as_ref().is_ok_and(|table| !table.covers(metadata.owner)) {
                        entry.holds.push(Hold::unknown(
                            "it belongs to another user, whose processes cannot be seen",
                        ));
                    }
                }
                Ok(None) if path.ancestors().skip(1).any(Path::is_symlink) => {
                    entry
                        .holds
                        .push(Hold::unknown(format!("{} would lie behind a link", quote(path))));
                }
                Ok(None) => entry.absent.push(path.clone()),
                Err(error) => entry.holds.push(Hold::unknown(cannot("read", path, &error))),
            }
        }
        (entry, folders)
    };
    let (mut entries, folders): (Vec<_>, Vec<_>) =
        units.par_iter().map_init(|| None, stat_unit).unzip();
    let is_spared = |folder: &Path, entry: gleaner_fs::Entry| {
        let below_root = || folder.strip_prefix(root).unwrap_or(folder);
        spared.iter().any(|patterns| {
            !patterns.is_empty()
                && patterns.matches(below_root(), below_root().iter().count(), entry)
        })
    };
    let mut findings = measure_keeping(&folders.concat(), &guards.keep, &is_spared).into_iter();
    for (entry, folders) in entries.iter_mut().zip(&folders) {
        for found in findings.by_ref().take(folders.len()) {
            entry.modified = entry.modified.max(found.newest);
            entry.holds.extend(found.unreadable.get().map(Hold::unknown));
            entry.holds.extend(found.mount.get().map(|point| {
                Hold::new(HoldKind::Mount, format!("{} is a mount", quote(point)), "unmount it")
            }));
            let nested = found
                .repositories
                .iter()
                .min()
                .map(|repository| format!("{} is a repository", quote(repository)));
            entry.holds.extend(nested.map(|detail| {
                Hold::new(HoldKind::NestedRepo, detail, "move or delete that repository")
            }));
            entry.holds.extend(found.kept.get().map(|(file, pattern)| kept(pattern, Some(file))));
            if let Some(file) = found.precious.get() {
                entry.protect(format!("a protect or skip pattern matches {}", quote(file)));
            }
            entry.usage.absorb(found.usage);
        }
        entry.size = entry.usage.allocated();
    }
    entries.retain(|entry| !entry.members.is_empty());
    entries
}

/// No rule of one bucket may take what another names, nor gleaner's own state. Entries that overlap are
/// held, and of two with one path, one is left.
fn hold_overlaps(stores: &mut [StoreFacts], state: &Path) {
    let mut members: Vec<(&[u8], (usize, usize))> = Vec::new();
    for (store, facts) in stores.iter().enumerate() {
        for (entry, its) in facts.entries.iter().enumerate() {
            members.extend(
                its.members
                    .iter()
                    .map(|(path, _)| (path.as_os_str().as_encoded_bytes(), (store, entry))),
            );
        }
    }
    members.sort();
    let mut overlapping: HashMap<(usize, usize), bool> = HashMap::new();
    for (position, &(path, owner)) in members.iter().enumerate() {
        for &(other_path, other) in
            members[position + 1..].iter().take_while(|(other, _)| other.starts_with(path))
        {
            if other != owner && matches!(other_path.get(path.len()), None | Some(b'/')) {
                overlapping.entry(owner).or_insert(false);
                let is_twin = |(store, entry): (usize, usize)| {
                    stores[store].entries[entry].path().as_os_str().as_encoded_bytes() == path
                };
                *overlapping.entry(other).or_insert(false) |= is_twin(owner) && is_twin(other);
            }
        }
    }
    for (store, facts) in stores.iter_mut().enumerate() {
        let may_hold_state = state.starts_with(&facts.root) || facts.root.starts_with(state);
        let mut number = 0;
        facts.entries.retain_mut(|entry| {
            let is_twin = overlapping.get(&(store, number)).copied();
            number += 1;
            if is_twin.is_some() {
                entry.protect("another entry or bucket names it, or a part of it");
            }
            if may_hold_state
                && entry
                    .members
                    .iter()
                    .any(|(path, _)| state.starts_with(path) || path.starts_with(state))
            {
                entry.protect("it is gleaner's own state");
            }
            is_twin != Some(true)
        });
    }
}
