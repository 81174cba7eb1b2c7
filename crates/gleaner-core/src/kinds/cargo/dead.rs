//! Proves which files in a Cargo target no build of its workspace, as that stands, would use.
//!
//! A unit's hash covers its package's version, its compiler and the hashes of its dependencies. So it is dead if
//!
//! - the lockfile no longer has its version or its commit;
//! - its compiler is no longer installed;
//! - it is the workspace's own, and since the lockfile last changed Cargo has built the very same thing under
//!   another hash, or with other dependencies. Only a new version or manifest explains that;
//! - or one of its dependencies is dead.
//!
//! A date never makes a unit dead: a build with nothing to do leaves no trace.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{FileKind, Stamp};
use serde::Deserialize;

use super::units::{Source, Unit, folders_in, profiles_in, units_in};
use crate::rebuild::notes::{entries, text_of};

/// File times are coarser than the clock.
const SLACK: Duration = Duration::from_millis(50);

/// Files that go together, or not at all.
pub(crate) struct DeadFiles {
    pub(crate) files: Vec<PathBuf>,
    /// When they, and all that is dead and was built on them, had been replaced.
    pub(crate) since: SystemTime,
}

/// A `Cargo.lock`, as it was read.
pub(crate) struct Lockfile {
    pub(crate) path: PathBuf,
    pub(crate) stamp: Stamp,
    packages: HashMap<String, Vec<Package>>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    source: Option<String>,
}

impl Lockfile {
    pub(crate) fn of(workspace: &Path) -> Option<Self> {
        #[derive(Deserialize)]
        struct Text {
            package: Vec<Package>,
        }
        let path = workspace.join("Cargo.lock");
        let file = gleaner_fs::stat(&path).ok().filter(|it| it.kind == FileKind::File)?;
        let mut packages = HashMap::<_, Vec<_>>::new();
        for package in toml::from_str::<Text>(&text_of(&path)).ok()?.package {
            packages.entry(package.name.clone()).or_default().push(package);
        }
        Some(Self { path, stamp: Stamp::from(&file), packages })
    }

    fn named(&self, unit: &Unit) -> &[Package] {
        self.packages.get(&unit.package).map_or(&[], Vec::as_slice)
    }

    fn has_dropped(&self, unit: &Unit) -> bool {
        let mut locked =
            self.named(unit).iter().filter_map(|it| Some((&it.version, it.source.as_ref()?)));
        match &unit.source {
            Source::Registry(own) => {
                !locked.any(|(version, source)| version == own && !source.starts_with("git+"))
            }
            Source::Git(commit) => {
                !locked.any(|(_, source)| source.contains(&format!("#{commit}")))
            }
            Source::Path | Source::Script => false,
        }
    }

    fn is_own(&self, unit: &Unit) -> bool {
        unit.source == Source::Path && matches!(self.named(unit), [Package { source: None, .. }])
    }

    /// Whether it is from somewhere that the lockfile says nothing about, as the standard library is.
    fn is_foreign(&self, unit: &Unit) -> bool {
        unit.source == Source::Path && self.named(unit).is_empty()
    }
}

/// `compilers` gives those that are installed, if that can be known.
pub(crate) fn find<'c>(
    target: &Path,
    lockfile: &Lockfile,
    compilers: impl FnOnce() -> Option<&'c HashSet<u64>>,
) -> Vec<DeadFiles> {
    let profiles = profiles_in(target);
    let units: Vec<_> = profiles.iter().flat_map(|profile| units_in(profile)).collect();
    // A build that went by another lockfile shows that the target is not this workspace's alone.
    if units
        .iter()
        .any(|it| lockfile.has_dropped(it) && it.started > lockfile.stamp.modified + SLACK)
    {
        return Vec::new();
    }
    let graph = Graph::of(&units);
    let is_dead = graph.dead(lockfile, &uninstalled(&units, compilers));
    let since = graph.replaced(&is_dead, lockfile.stamp.modified);
    let mut dead: Vec<_> = (units.iter().zip(since))
        .map(|(unit, since)| Some(DeadFiles { files: unit.files.clone(), since: since? }))
        .collect();
    let mut superseded = Vec::new();
    for profile in &profiles {
        for cache in
            folders_in(&profile.join("incremental")).filter_map(|it| Incremental::read(&it))
        {
            let authors: Vec<_> =
                (0..units.len()).filter(|&it| cache.is_of(profile, &units[it])).collect();
            match authors.iter().all(|&it| is_dead[it]).then(|| authors.first()).flatten() {
                Some(&unit) => {
                    dead[unit].iter_mut().for_each(|it| it.files.insert(0, cache.folder.clone()));
                }
                None => superseded.extend(cache.superseded()),
            }
        }
    }
    dead.into_iter().flatten().chain(superseded).collect()
}

/// A compiler that is out of sight may well be installed. So none counts as gone unless the one that
/// was used last is in sight.
fn uninstalled<'c>(
    units: &[Unit],
    compilers: impl FnOnce() -> Option<&'c HashSet<u64>>,
) -> HashSet<u64> {
    let used: HashSet<_> = units.iter().map(|it| it.settings.rustc).collect();
    let last = units.iter().max_by_key(|it| it.ended).filter(|_| used.len() > 1);
    let installed =
        last.and_then(|last| compilers().filter(|all| all.contains(&last.settings.rustc)));
    installed.map(|installed| &used - installed).unwrap_or_default()
}

struct Graph<'u> {
    units: &'u [Unit],
    /// For each unit, by their positions. One that has been rebuilt since, or cannot be told, is left out.
    dependencies: Vec<Vec<usize>>,
    dependants: Vec<Vec<usize>>,
}

impl<'u> Graph<'u> {
    fn of(units: &'u [Unit]) -> Self {
        let mut by_hash = HashMap::new();
        for (position, unit) in units.iter().enumerate() {
            by_hash.entry(unit.hash).and_modify(|it| *it = None).or_insert(Some(position));
        }
        let find = |unit: &Unit| {
            unit.dependencies.iter().filter_map(|(_, hash)| *by_hash.get(hash)?).collect()
        };
        let dependencies: Vec<Vec<_>> = units.iter().map(find).collect();
        let mut dependants = vec![Vec::new(); units.len()];
        for (position, own) in dependencies.iter().enumerate() {
            for &dependency in own {
                dependants[dependency].push(position);
            }
        }
        Self { units, dependencies, dependants }
    }

    fn dead(&self, lockfile: &Lockfile, uninstalled: &HashSet<u64>) -> Vec<bool> {
        let has_no_compiler = |unit: &Unit| uninstalled.contains(&unit.settings.rustc);
        let is_needed =
            self.reached(&self.dependencies, |it| lockfile.is_foreign(it) && !has_no_compiler(it));
        let changed = lockfile.stamp.modified;
        let mut current = HashMap::<_, Vec<_>>::new();
        let sort =
            |it: &'u Unit| (&it.profile, &it.package, &it.kind, &it.settings, it.is_by_clippy);
        for unit in self.units.iter().filter(|it| lockfile.is_own(it) && it.started >= changed) {
            current.entry(sort(unit)).or_default().push(unit);
        }
        let packages =
            |unit: &Unit| unit.dependencies.iter().map(|it| it.0).collect::<HashSet<_>>();
        let is_superseded = |unit: &'u Unit| {
            let supersedes = |new: &&Unit| {
                new.dependencies == unit.dependencies || packages(new) != packages(unit)
            };
            lockfile.is_own(unit)
                && unit.started.max(unit.ended) < changed
                && current.get(&sort(unit)).is_some_and(|all| all.iter().any(supersedes))
        };
        let is_dead = self.reached(&self.dependants, |it| {
            lockfile.has_dropped(it) || has_no_compiler(it) || is_superseded(it)
        });
        is_dead
            .into_iter()
            .zip(is_needed)
            .map(|(is_dead, is_needed)| is_dead && !is_needed)
            .collect()
    }

    /// For each unit, whether it is a start, or `edges` lead to it from one.
    fn reached(&self, edges: &[Vec<usize>], is_start: impl Fn(&'u Unit) -> bool) -> Vec<bool> {
        let mut pending: Vec<_> =
            (0..self.units.len()).filter(|&it| is_start(&self.units[it])).collect();
        let mut is_reached = vec![false; self.units.len()];
        while let Some(unit) = pending.pop() {
            if !std::mem::replace(&mut is_reached[unit], true) {
                pending.extend(&edges[unit]);
            }
        }
        is_reached
    }

    /// For each dead unit, when it was replaced. That is never before its dependants were: without it, nothing
    /// would show any more that those are dead. What has no replacement counts from `otherwise`.
    fn replaced(&self, is_dead: &[bool], otherwise: SystemTime) -> Vec<Option<SystemTime>> {
        let mut live = HashMap::<_, Vec<_>>::new();
        for (unit, _) in self.units.iter().zip(is_dead).filter(|(_, is_dead)| !**is_dead) {
            live.entry((&unit.package, &unit.kind)).or_default().push(unit.first_built);
        }
        let mut pending: Vec<_> = (0..self.units.len())
            .filter(|&it| is_dead[it])
            .map(|position| {
                let unit = &self.units[position];
                let later = live.get(&(&unit.package, &unit.kind)).into_iter().flatten();
                let replacement = later.filter(|&&born| born > unit.first_built).min().copied();
                let last_resort = self.dependants[position].is_empty().then_some(otherwise);
                (replacement.or(last_resort).map_or(unit.ended, |it| it.max(unit.ended)), position)
            })
            .collect();
        // The latest is taken first, and hands its date down.
        pending.sort_unstable();
        let mut since = vec![None; self.units.len()];
        while let Some((date, unit)) = pending.pop() {
            if is_dead[unit] && since[unit].is_none() {
                since[unit] = Some(date);
                pending.extend(self.dependencies[unit].iter().map(|&it| (date, it)));
            }
        }
        since
    }
}

/// What rustc keeps for one unit in `incremental`. It begins each build from the latest finished session.
struct Incremental {
    folder: PathBuf,
    /// The finished ones with their dates, the latest last. Never empty.
    sessions: Vec<(SystemTime, PathBuf)>,
}

impl Incremental {
    /// `None` if anything in it is not rustc's.
    fn read(folder: &Path) -> Option<Self> {
        let is_rustcs = |(name, kind): &(String, FileKind)| {
            let extension = name.rsplit_once('.').map(|(_, it)| it);
            *kind == FileKind::File
                && matches!(extension, Some("o" | "bin" | "bc" | "dwo" | "rmeta"))
        };
        let mut sessions = Vec::new();
        for (name, kind) in entries(folder) {
            let (start, session) =
                (name.strip_prefix("s-")?.split('-').next()?, folder.join(&name));
            if kind != FileKind::Folder {
                name.strip_suffix(".lock")?;
            } else if !entries(&session).iter().all(is_rustcs) {
                return None;
            } else if !name.ends_with("-working") {
                let began = u64::from_str_radix(start, 36).ok()?;
                sessions.push((began, gleaner_fs::stat(&session).ok()?.modified, session));
            }
        }
        sessions.sort_unstable();
        let sessions: Vec<_> = sessions.into_iter().map(|(_, date, path)| (date, path)).collect();
        (!sessions.is_empty()).then(|| Self { folder: folder.into(), sessions })
    }

    fn latest(&self) -> SystemTime {
        self.sessions[self.sessions.len() - 1].0
    }

    /// Its name has a hash that Cargo does not record, so only the crate's name and the time can tell.
    fn is_of(&self, profile: &Path, unit: &Unit) -> bool {
        let name = self.folder.file_name().and_then(|name| name.to_str()?.rsplit_once('-'));
        name.is_some_and(|(name, _)| name == unit.crate_name)
            && unit.profile == profile
            && (unit.started..=unit.ended).contains(&self.latest())
    }

    fn superseded(&self) -> Option<DeadFiles> {
        let files: Vec<_> =
            self.sessions.iter().rev().skip(1).map(|(_, path)| path.clone()).collect();
        (!files.is_empty()).then(|| DeadFiles { files, since: self.latest() })
    }
}
