//! An entry and its companions: which paths belong together, and how large and old they are.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gleaner_fs::{Dir, FileKind, Listing, Metadata, Sizer, as_name, as_path, bytes_of};
use rayon::prelude::*;

use super::facts::EntryFacts;
use super::find::Finder;
use crate::config::stores::Bucket;
use crate::disk::findings::Findings;
use crate::disk::measure::measure_keeping;
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::holds::live_state::LiveState;
use crate::model::error::if_present;
use crate::model::paths::{child, folder_of, read_if_present};
use crate::model::reason::Protection;
use crate::model::{Environment, Observer, Reason, Scope, cannot};
use crate::pattern::Patterns;

/// An entry's own path, and those that its companions would have.
#[derive(Debug, Default)]
pub(crate) struct Unit {
    pub(crate) entry: PathBuf,
    companions: Vec<PathBuf>,
    /// Further companions, which the listing of the entry's folder did not have.
    unlisted: Vec<PathBuf>,
}

impl Unit {
    pub(super) fn new(entry: PathBuf, companions: Vec<PathBuf>) -> Self {
        Self { entry, companions, unlisted: Vec::new() }
    }

    pub(super) fn meets(&self, scope: &Scope) -> bool {
        self.paths()
            .any(|path| scope.0.iter().any(|named| are_near(bytes_of(path), bytes_of(named))))
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.entry).chain(&self.companions).chain(&self.unlisted)
    }
}

/// Whether one of two paths may be, or lie in, the other.
pub(super) fn are_near(one: &[u8], other: &[u8]) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

pub(super) fn units(bucket: &Bucket, finder: &Finder, mut matches: Vec<Unit>) -> Vec<Unit> {
    // Of two that claim one companion, the same must get it on any disk.
    if !bucket.companions.is_empty() || bucket.id_after.is_some() {
        matches.par_sort_unstable_by(|a, b| a.entry.as_os_str().cmp(b.entry.as_os_str()));
    }
    let units = with_companions(bucket, finder, matches);
    match bucket.id_after {
        Some(separator) => joined_by_id(bucket, separator, units),
        None => units,
    }
}

/// A tool that names an entry by its id alone, and later gives it a fuller name in another folder,
/// leaves files under the first name and goes on reading them. So all of them are one unit.
fn joined_by_id(bucket: &Bucket, separator: char, units: Vec<Unit>) -> Vec<Unit> {
    let mut by_id: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for unit in units {
        let name = unit.entry.file_name().unwrap_or_default();
        let part = bucket.companions.iter().find_map(|companion| companion.part_of(name));
        let stem = part.or(unit.entry.file_stem()).unwrap_or_default().to_string_lossy();
        let id = stem.rsplit(separator).next().unwrap_or_default().to_owned();
        let (is_companion, is_bare) = (part.is_some(), id == stem);
        by_id.entry(id).or_default().push((is_companion, is_bare, unit));
    }
    let join = |mut family: Vec<(bool, bool, Unit)>| {
        let is_one = family.iter().any(|&(_, is_bare, _)| is_bare);
        // The record under its full name stands for them all.
        family.sort_by_key(|&(is_companion, is_bare, _)| (is_companion, is_bare));
        let mut units: Vec<_> = family.into_iter().map(|(_, _, unit)| unit).collect();
        if is_one {
            for other in units.split_off(1) {
                let new: Vec<_> = other
                    .paths()
                    .filter(|path| units[0].paths().all(|its| its != *path))
                    .cloned()
                    .collect();
                units[0].companions.extend(new);
            }
        }
        units
    };
    let mut units: Vec<_> = by_id.into_values().flat_map(join).collect();
    units.sort_by(|a, b| a.entry.as_os_str().cmp(b.entry.as_os_str()));
    units
}

fn with_companions(bucket: &Bucket, finder: &Finder, matches: Vec<Unit>) -> Vec<Unit> {
    if bucket.companions.is_empty() || matches.is_empty() {
        return matches;
    }
    let (root, mut neighbours) = (finder.root, Neighbours::default());
    let mut unit = |entry: PathBuf, part: Option<&OsStr>| {
        let (mut companions, mut unlisted) = (Vec::<PathBuf>::new(), Vec::new());
        let (folder, name) = (folder_of(&entry), name_of(&entry));
        let stem = Path::new(name).file_stem().unwrap_or_default();
        for companion in &bucket.companions {
            let filled =
                companion.filled(part.unwrap_or(if companion.by_stem { stem } else { name }));
            let member = child(if companion.from_root { root } else { folder.as_ref() }, &filled);
            let below_root = bytes_of(&member)
                .strip_prefix(bytes_of(root))
                .and_then(|it| it.strip_prefix(b"/"))
                .map_or(&*member, as_path);
            let known = || companions.iter().chain(&unlisted).chain([&entry]);
            if known().all(|it| it.as_os_str() != member.as_os_str())
                && (bucket.skip.is_empty() || !bucket.skip.covers(below_root, FileKind::Folder))
            {
                let is_absent = !companion.from_root && neighbours.lack(finder, folder, &filled);
                if is_absent { &mut unlisted } else { &mut companions }.push(member);
            }
        }
        Unit { entry, companions, unlisted }
    };
    // A companion can match the entries' pattern too, and can outlive its entry.
    let part_of = |path: &Path| {
        bucket.companions.iter().find_map(|it| it.part_of(name_of(path))).map(OsString::from)
    };
    let (companions, own): (Vec<_>, Vec<_>) =
        matches.into_iter().map(|found| found.entry).partition(|path| part_of(path).is_some());
    let mut units: Vec<_> = own.into_iter().map(|entry| unit(entry, None)).collect();
    let mut taken: HashSet<_> =
        units.iter().filter(|_| !companions.is_empty()).flat_map(Unit::paths).cloned().collect();
    for path in companions {
        // Its entry may be there after all, as a link or under a name that is skipped.
        let has_entry = |part: &OsString| {
            let extension = path.extension().unwrap_or_default();
            let entry = path.with_file_name(part).with_added_extension(extension);
            entry != path && entry.symlink_metadata().is_ok()
        };
        if let Some(part) = part_of(&path).filter(|part| !taken.contains(&path) && !has_entry(part))
        {
            let members = unit(path, Some(&part));
            taken.extend(members.paths().cloned());
            units.push(members);
        }
    }
    units
}

fn name_of(path: &Path) -> &OsStr {
    as_name(&bytes_of(path)[folder_of(path).len() + 1..])
}

/// The names that were listed in one folder, in lower case. Most companions are absent, and to ask for each
/// takes as long as to measure the entries.
#[derive(Default)]
struct Neighbours {
    folder: OsString,
    names: Option<foldhash::HashSet<OsString>>,
}

impl Neighbours {
    /// Only the filesystem knows how it spells other letters.
    fn lack(&mut self, finder: &Finder, folder: &OsStr, name: &OsStr) -> bool {
        if self.folder != folder {
            let names = |listing: &Listing| {
                listing
                    .iter()
                    .map(|it| it.name.is_ascii().then(|| it.name.to_ascii_lowercase()))
                    .collect()
            };
            *self = Self {
                folder: folder.into(),
                names: finder.listed(folder.as_ref()).and_then(names),
            };
        }
        name.is_ascii()
            && !name.as_encoded_bytes().contains(&b'/')
            && self.names.as_ref().is_some_and(|all| !all.contains(&name.to_ascii_lowercase()))
    }
}

/// Sizes and dates the units of one bucket.
pub(super) struct Measurer<'a> {
    pub(super) env: &'a Environment,
    pub(super) root: &'a Path,
    pub(super) live: &'a LiveState,
    /// A unit with something of these in it is protected.
    pub(super) spared: &'a [&'a Patterns],
    /// The trees below the root. Each is an item of its own, and holds the unit that it lies in.
    pub(super) trees: Vec<&'a Path>,
    /// The bucket's `clones`.
    pub(super) has_clones: bool,
    pub(super) observer: &'a dyn Observer,
}

impl Measurer<'_> {
    /// A unit that has vanished is left out. So is the rest, once the run is stopped.
    pub(super) fn measure(&self, mut units: Vec<Unit>) -> Vec<EntryFacts> {
        /// So many are measured between two looks at the observer.
        const AT_ONCE: usize = 16_384;
        let mut entries = Vec::with_capacity(units.len());
        for some in units.chunks_mut(AT_ONCE).take_while(|_| !self.observer.should_stop()) {
            self.measure_some(some, &mut entries);
            self.observer.advanced(some.len() as u64);
        }
        entries.retain(|entry| !entry.has_vanished());
        entries
    }

    /// Empties each unit, and adds its entry to `entries`.
    fn measure_some(&self, units: &mut [Unit], entries: &mut Vec<EntryFacts>) {
        let &Self { root, live, spared, observer, .. } = self;
        let sizer =
            Dir::open_exact(root).map(|dir| Sizer::for_filesystem_of(&dir)).unwrap_or_default();
        let start = || Stat { sizer, live, folders: Vec::new() };
        let (before, to_walk) = (entries.len(), Mutex::new(Vec::new()));
        let each = units.par_iter_mut().with_max_len(512).enumerate();
        entries.par_extend(each.map_init(start, |stat, (position, unit)| {
            let (entry, folders) = stat.unit(std::mem::take(unit));
            if !folders.is_empty() {
                let folders = folders.into_iter().map(|it| (before + position, it));
                to_walk.lock().unwrap().extend(folders);
            }
            entry
        }));
        let (owners, folders): (Vec<_>, Vec<_>) = to_walk.into_inner().unwrap().into_iter().unzip();
        let is_spared = |folder: &Path, entry: gleaner_fs::Entry| {
            let below_root = || folder.strip_prefix(root).unwrap_or(folder);
            spared.iter().any(|patterns| {
                !patterns.is_empty()
                    && patterns.matches(below_root(), below_root().iter().count(), entry)
            })
        };
        let findings = measure_keeping(&folders, &live.keep, &is_spared, &self.trees, observer);
        for (entry, found) in owners.into_iter().zip(findings) {
            self.absorb(&mut entries[entry], found);
        }
    }

    fn absorb(&self, entry: &mut EntryFacts, found: Findings) {
        entry.modified = entry.modified.max(found.newest);
        let work_in = |clone| self.has_clones.then(|| work_in(self.env, clone)).flatten();
        let clones = found.repositories.iter().map(|clone| (clone, work_in(clone)));
        let clones = clones.filter(|(_, work)| work.is_some() || !self.has_clones);
        let nested = clones.chain(found.passed_over.iter().map(|tree| (tree, None))).min();
        let (kept, precious) = (found.kept.get().cloned(), found.precious.get().cloned());
        let foreign = found.foreign.get().filter(|_| self.env.is_temp(self.root));
        let reasons = [
            found.unreadable.get().cloned().map(Reason::Unread),
            found.mount.get().cloned().map(Reason::HasMount),
            found.immutable.get().cloned().map(Reason::Immutable),
            foreign.cloned().map(Reason::AnotherUsersFolder),
            nested.map(|(repository, work)| Reason::Nested {
                repository: repository.clone(),
                work: work.map(Into::into),
            }),
            kept.map(|(file, pattern)| Reason::KeepPattern { pattern, part: Some(file) }),
            precious.map(|file| Reason::Protected(Protection::Pattern(Some(file)))),
        ];
        entry.add_reasons(reasons.into_iter().flatten());
        entry.usage.absorb(found.usage);
    }
}

/// Looks at the members themselves. Most lie in the same folders as those of the unit before.
struct Stat<'a> {
    sizer: Sizer,
    live: &'a LiveState,
    /// The latest few.
    folders: Vec<(OsString, Parent)>,
}

/// The folder that a member would lie in.
enum Parent {
    /// With whether it is immutable.
    Open(Dir, bool),
    Absent {
        is_behind_a_link: bool,
    },
}

impl Stat<'_> {
    /// Also returns the members that are folders, which are still to be walked.
    fn unit(&mut self, unit: Unit) -> (EntryFacts, Vec<PathBuf>) {
        let mut entry = EntryFacts::default();
        let mut folders = Vec::new();
        unit.unlisted.into_iter().for_each(|path| entry.add_absent(path));
        for path in std::iter::once(unit.entry).chain(unit.companions) {
            match if_present(self.member(&path, &mut entry)) {
                Ok(Some(metadata)) => {
                    folders.extend((metadata.kind == FileKind::Folder).then(|| path.clone()));
                    entry.add_member(path, metadata.identity());
                }
                Ok(None)
                    if matches!(
                        self.parent(folder_of(&path)),
                        Ok(Parent::Absent { is_behind_a_link: true })
                    ) =>
                {
                    entry.add_reasons([Reason::BehindLink(path)]);
                }
                Ok(None) => entry.add_absent(path),
                Err(error) => entry.add_reasons([Reason::Unread(cannot("read", &path, &error))]),
            }
        }
        (entry, folders)
    }

    fn parent(&mut self, folder: &OsStr) -> io::Result<&Parent> {
        /// A worker must not need many descriptors.
        const OPEN: usize = 4;
        let known = self.folders.iter().position(|(its, _)| its == folder);
        if known.is_none() {
            let path = Path::new(if folder.is_empty() { "/".as_ref() } else { folder });
            let opened =
                Dir::open_exact(path).and_then(|dir| Ok((dir.metadata()?.is_immutable, dir)));
            let parent = match if_present(opened)? {
                Some((is_immutable, dir)) => Parent::Open(dir, is_immutable),
                None => Parent::Absent { is_behind_a_link: path.ancestors().any(Path::is_symlink) },
            };
            self.folders.truncate(OPEN - 1);
            self.folders.insert(0, (folder.into(), parent));
        }
        Ok(&self.folders[known.unwrap_or(0)].1)
    }

    fn member(&mut self, path: &Path, entry: &mut EntryFacts) -> io::Result<Metadata> {
        let (sizer, live, parent) = (self.sizer, self.live, folder_of(path));
        let name = name_of(path);
        let Parent::Open(dir, is_fixed) = self.parent(parent)? else {
            return Err(io::ErrorKind::NotFound.into());
        };
        entry.add_reasons(is_fixed.then(|| Reason::Immutable(parent.into())));
        let metadata = dir.metadata_of(name)?;
        if metadata.kind != FileKind::Folder {
            entry.usage.add(sizer, dir, name, &metadata);
            entry.add_reasons(metadata.is_immutable.then(|| Reason::Immutable(path.into())));
        }
        entry.modified = entry.modified.max(Some(metadata.written()));
        if let Ok(processes) = &live.processes {
            let is_locked = processes.has_nameless_use(metadata.id);
            entry.add_reasons(is_locked.then_some(Reason::FileLock(None)));
            entry.add_reasons((!processes.covers(metadata.owner)).then_some(Reason::AnotherUsers));
        }
        Ok(metadata)
    }
}

const REFLOG_LIMIT: u64 = 16 << 20;

/// Whether someone has worked in a repository that a tool cloned into one of its entries.
/// Git is asked only where it must be: there can be hundreds of clones, and many were never finished.
fn work_in(env: &Environment, clone: &Path) -> Option<&'static str> {
    let dot_git = clone.join(".git");
    if dot_git.is_symlink() {
        return None;
    }
    let Ok(Some(checkout)) = Checkout::at(clone) else {
        return dot_git.is_file().then_some("it may be a linked worktree");
    };
    let has = |name: &str| checkout.git_dir.join(name).exists();
    if checkout.is_linked() || has("worktrees") {
        return Some("it is, or has, a linked worktree");
    }
    let is_plain = |line: &str| line.contains("\tclone: ") || line.contains("\tcheckout: ");
    let is_as_cloned = |log: Option<Vec<u8>>| {
        String::from_utf8_lossy(&log.unwrap_or_default()).lines().all(is_plain)
    };
    let reflog = read_if_present(&checkout.git_dir.join("logs/HEAD"), REFLOG_LIMIT);
    let git = Git::in_checkout(env, &checkout);
    let is_untouched =
        git.has_plain_refs() && !has("logs/refs/stash") && reflog.is_ok_and(is_as_cloned);
    let has_commits = !is_untouched && git.has_commits_of_its_own() != Ok(false);
    has_commits.then_some("it may have commits of its own")
}
