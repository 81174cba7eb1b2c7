//! The one pass over every tree: it finds the outputs, and sizes and ages everything on the way.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use gleaner_fs::{
    Descent, Dir, Entry, FileKind, Listing, Metadata, ProcessTable, Sizer, Visitor, bytes_of,
};

use super::Tree;
use super::images::is_disk_image;
use crate::config::manifest::Rule;
use crate::config::{Config, Trees};
use crate::disk::findings::{Findings, Owner};
use crate::disk::link::Link;
use crate::git::index_file::Seen;
use crate::git::layout::{Checkout, has_dot_git, is_git_dir};
use crate::kinds::caches::survey::Site;
use crate::kinds::outputs::Candidate;
use crate::kinds::outputs::precious::Level;
use crate::model::error::if_present;
use crate::model::paths::child;
use crate::model::{ItemError, Observer, cannot};
use crate::pattern::KeepPattern;

/// A tree that is being read.
pub(super) struct TreeWalk<'a> {
    pub(super) tree: &'a Tree,
    pub(super) device: u64,
    pub(super) sizer: Sizer,
    /// It lies in a temp folder, where only the user's own files may go.
    pub(super) is_shared: bool,
    pub(super) keep: Vec<&'a KeepPattern>,
    pub(super) body: Mutex<Findings>,
    pub(super) outputs: Mutex<Vec<Arc<Region>>>,
    /// Anything in it that is newer than this holds it, so the rest need not be read.
    pub(super) enough_after: Option<SystemTime>,
    pub(super) is_cut_short: AtomicBool,
}

pub(super) struct Region {
    pub(super) candidate: Candidate,
    pub(super) findings: Mutex<Findings>,
}

impl<'a> TreeWalk<'a> {
    pub(super) fn new(
        tree: &'a Tree,
        (root, device): (&Dir, u64),
        is_shared: bool,
        keep: &'a [KeepPattern],
        enough_after: Option<SystemTime>,
    ) -> Self {
        Self {
            tree,
            device,
            sizer: Sizer::for_filesystem_of(root),
            is_shared,
            keep: keep.iter().filter(|pattern| pattern.may_match_below(&tree.path)).collect(),
            body: Mutex::default(),
            outputs: Mutex::default(),
            enough_after,
            is_cut_short: AtomicBool::new(false),
        }
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.is_cut_short.load(Ordering::Relaxed)
    }

    /// Starts a walk at `path`, which is not taken for an output by its name.
    pub(super) fn start(
        &'a self,
        path: &Path,
        owner: Owner,
        seek: Seek,
    ) -> (PathBuf, Position<'a>) {
        let role = Role::Source { owner, seek, rules: Vec::new() };
        (path.to_owned(), Position { reading: self, path: path.to_owned(), role })
    }

    /// What the walks since the last call found.
    pub(super) fn take(&self) -> (Findings, Vec<(Candidate, Findings)>) {
        let regions = std::mem::take(&mut *self.outputs.lock().unwrap());
        let finished =
            regions.into_iter().map(|region| Arc::into_inner(region).expect("the walk is over"));
        let outputs =
            finished.map(|region| (region.candidate, region.findings.into_inner().unwrap()));
        (std::mem::take(&mut *self.body.lock().unwrap()), outputs.collect())
    }
}

pub(super) struct Position<'a> {
    pub(super) reading: &'a TreeWalk<'a>,
    pub(super) path: PathBuf,
    pub(super) role: Role,
}

/// Which outputs are looked for at and below a folder.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Seek {
    All,
    /// Git has shown a folder here to be no output, so its marks mean nothing.
    Named,
    /// It is installed software, or a repository that no index answers for.
    Nothing,
}

pub(super) enum Role {
    /// Not in an output, but it becomes one if its contents satisfy one of `rules`.
    Source { owner: Owner, seek: Seek, rules: Vec<Arc<Rule>> },
    Output {
        region: Arc<Region>,
        depth: usize,
        in_git_dir: bool,
        /// The tool filled this folder from packages or sources.
        is_copied: bool,
    },
}

/// Whether a folder is a working copy of another version control system.
fn is_of_another_system(listing: &Listing) -> bool {
    listing.iter().any(|it| matches!(bytes_of(it.name), b".hg" | b".svn" | b".jj" | b".bzr"))
}

pub(super) struct Walker<'a> {
    pub(super) config: &'a Config,
    pub(super) processes: Option<&'a ProcessTable>,
    /// Whether a path is the root of a tree, which is then read by itself or not at all.
    pub(super) is_tree: &'a (dyn Fn(&Path) -> bool + Sync),
    pub(super) caches: &'a [Site],
    pub(super) user: u32,
    pub(super) observer: &'a dyn Observer,
}

impl<'a> Visitor for Walker<'a> {
    type Position = Position<'a>;

    fn visit(&self, mut place: Position<'a>, folder: io::Result<&Dir>) -> Descent<Position<'a>> {
        if self.observer.should_stop() || place.reading.is_cut_short() {
            return Vec::new();
        }
        let mut found = Findings::default();
        let descent =
            folder.and_then(|dir| self.read(&mut place, dir, &mut found)).unwrap_or_else(|error| {
                found.unreadable.note(cannot("read", &place.path, &error));
                Vec::new()
            });
        if place.reading.enough_after.is_some_and(|moment| found.newest > Some(moment)) {
            place.reading.is_cut_short.store(true, Ordering::Relaxed);
        }
        self.observer.sized(&place.reading.tree.path, found.usage.gross());
        let findings = match &place.role {
            Role::Source { .. } => &place.reading.body,
            Role::Output { region, .. } => &region.findings,
        };
        findings.lock().unwrap().absorb(found);
        descent
    }
}

/// One folder, open and listed.
struct OpenFolder<'f, 'a> {
    place: &'f Position<'a>,
    dir: &'f Dir,
    listing: &'f Listing,
    /// If it lies in an output.
    level: Option<Level<'f>>,
}

impl<'a> Walker<'a> {
    fn read(
        &self,
        place: &mut Position<'a>,
        dir: &Dir,
        found: &mut Findings,
    ) -> io::Result<Descent<Position<'a>>> {
        let metadata = dir.metadata()?;
        let is_root = place.path.as_os_str() == place.reading.tree.path.as_os_str();
        let is_mount = !is_root && metadata.leaves(place.reading.device);
        let listing = if is_mount { Listing::default() } else { dir.list()? };
        // A mount is not read, and never goes. So its name is enough to show it as an output that is held.
        if let (Role::Source { rules, seek, .. }, false) = (&mut place.role, is_mount) {
            rules.retain(|rule| rule.accepts_contents(&place.path, dir, &listing));
            if rules.is_empty() && *seek == Seek::All && (!is_root || place.reading.tree.is_loose())
            {
                rules.extend(self.config.outputs.rule.by_marks(dir, &listing));
            }
        }
        let cache = self.caches.iter().find(|its| its.folder.as_os_str() == place.path.as_os_str());
        match cache {
            Some(cache) => found.shared_cache.note(cache.folder.clone()),
            None => Self::open_region(place, &metadata, &listing),
        }
        // Nothing can be moved out of an immutable folder either.
        if matches!(place.role, Role::Output { depth: 0, .. })
            && dir.metadata_of("..".as_ref())?.is_immutable
        {
            found.immutable.note(place.path.parent().unwrap_or(&place.path).into());
        }
        if cache.is_some_and(Site::is_whole_folder) {
            return Ok(Vec::new());
        }
        if is_mount {
            found.mount.note(place.path.clone());
            return Ok(Vec::new());
        }
        if is_root && listing.kind_of(".git").is_none() && is_of_another_system(&listing) {
            found.unreadable.note(ItemError::OtherVersionControl);
        }
        if !is_root && !Self::enter_repository(place, dir, &listing, found) {
            found.passed_over.push(place.path.clone());
            return Ok(Vec::new());
        }
        found.usage.add_folder(place.reading.sizer, &metadata);
        found
            .folder_sums
            .extend(matches!(place.role, Role::Source { .. }).then_some(metadata.id.inode));
        self.note_state(&metadata, || place.path.clone(), found);
        if metadata.owner != self.user && (place.reading.is_shared || !dir.is_writable()) {
            found.foreign.note(place.path.clone());
        }

        let folder = OpenFolder { place, dir, listing: &listing, level: self.level(place) };
        let mut descent = Vec::new();
        let mut count = 0;
        for entry in listing.iter() {
            count += 1;
            if cache.is_some_and(|its| its.parts.contains(&its.folder.join(entry.name))) {
                continue;
            }
            // Git's own housekeeping is no activity in the tree.
            if entry.name == ".git"
                && entry.kind == FileKind::Folder
                && matches!(place.role, Role::Source { .. })
            {
                found.passed_over.push(place.path.join(entry.name));
                continue;
            }
            self.note_name(&folder, entry, found);
            if entry.kind == FileKind::Folder {
                let below = self.below(&folder, entry, found);
                descent.extend(below.map(|below| (entry.name.to_owned(), below)));
            } else {
                self.note_file(&folder, entry, found)?;
            }
        }
        found.files = count;
        self.observer.advanced(count);
        Ok(descent)
    }

    /// Turns a folder whose evidence is complete into the top of an output.
    fn open_region(place: &mut Position, metadata: &Metadata, listing: &Listing) {
        let Role::Source { owner, rules, .. } = &mut place.role else { return };
        let rules = std::mem::take(rules);
        let Some(candidate) = Candidate::new(&place.path, rules, owner, metadata, listing) else {
            return;
        };
        let region = Arc::new(Region { candidate, findings: Mutex::default() });
        place.reading.outputs.lock().unwrap().push(Arc::clone(&region));
        place.role = Role::Output { region, depth: 0, in_git_dir: false, is_copied: false };
    }

    /// Notes a repository at `place`, and says whether what lies there belongs to this tree.
    fn enter_repository(
        place: &mut Position,
        dir: &Dir,
        listing: &Listing,
        found: &mut Findings,
    ) -> bool {
        let has_dot_git = has_dot_git(dir, listing);
        let is_bare = is_git_dir(listing);

        if matches!(place.role, Role::Output { in_git_dir: true, .. })
            || !(has_dot_git || is_bare || is_of_another_system(listing))
        {
            return true;
        }
        found.repositories.push(place.path.clone());
        match &mut place.role {
            Role::Output { in_git_dir, .. } => *in_git_dir = is_bare,
            Role::Source { owner, .. } if has_dot_git => {
                *owner = Some(place.path.as_path().into());
                let stands_alone = |nested: Checkout| {
                    nested.is_linked()
                        || !(nested.is_submodule() || place.reading.tree.owns_clones())
                };
                return !Checkout::at(&place.path).ok().flatten().is_some_and(stands_alone);
            }
            // No index says what such a repository tracks.
            Role::Source { seek, .. } => *seek = Seek::Nothing,
        }
        true
    }

    fn level<'l>(&'l self, place: &'l Position) -> Option<Level<'l>> {
        let Role::Output { region, depth, is_copied, .. } = &place.role else { return None };
        let (output, settings) = (&region.candidate, &self.config.outputs);
        let position = (output.relative(&place.path), *depth);
        Some(Level::new(settings, (&output.rules, output.name()), position, *is_copied))
    }

    fn note_name(&self, folder: &OpenFolder, entry: Entry, found: &mut Findings) {
        let OpenFolder { place, dir, level, .. } = folder;
        let path = || place.path.join(entry.name);
        if let Some(pattern) = place.reading.keep.iter().find(|pattern| pattern.matches(&path())) {
            found.kept.note((path(), pattern.text.clone()));
        }
        if entry.kind == FileKind::Symlink {
            return;
        }
        if let Role::Source { owner, .. } = &place.role {
            let Trees { images, possible_images, .. } = &self.config.trees;
            if images.matches_entry(entry)
                || (entry.kind == FileKind::File
                    && possible_images.matches_entry(entry)
                    && is_disk_image(dir, entry.name).unwrap_or(true))
            {
                found.images.push((path(), owner.clone()));
            }
        }
        if let Some(level) = level {
            if level.is_precious(entry) {
                found.precious.note(path());
            }
            if level.is_lock(entry) {
                found.lock_files.push(path());
            }
        }
    }

    fn note_file(&self, folder: &OpenFolder, entry: Entry, found: &mut Findings) -> io::Result<()> {
        let OpenFolder { place, dir, .. } = folder;
        // A file that has just vanished moved its folder's mtime, so read that again.
        let Some(metadata) = if_present(dir.metadata_of(entry.name))? else {
            found.saw(dir.metadata()?.written());
            return Ok(());
        };
        if metadata.leaves(place.reading.device) {
            found.mount.note(place.path.join(entry.name));
            return Ok(());
        }
        found.usage.add(place.reading.sizer, dir, entry.name, &metadata);
        if let Some(sum) = found.folder_sums.first_mut().filter(|_| metadata.kind == FileKind::File)
        {
            Seen::from(&metadata).add_to(sum);
        }
        self.note_state(&metadata, || place.path.join(entry.name), found);
        if place.reading.is_shared && metadata.owner != self.user {
            found.foreign.note(place.path.join(entry.name));
        }
        if metadata.kind == FileKind::Symlink {
            let leads_out = |link: &Link| match &place.role {
                Role::Output { region, .. } => !link.stays_in(&region.candidate.path),
                Role::Source { .. } => true,
            };
            found.links.extend(Link::read(dir, &place.path, entry.name).filter(leads_out));
        }
        Ok(())
    }

    fn note_state(&self, metadata: &Metadata, path: impl Fn() -> PathBuf, found: &mut Findings) {
        found.saw(metadata.written());
        if self.processes.is_some_and(|table| table.has_nameless_use(metadata.id)) {
            found.busy.note(path());
        }
        if metadata.is_immutable {
            found.immutable.note(path());
        }
    }

    fn below(
        &self,
        folder: &OpenFolder<'_, 'a>,
        entry: Entry,
        found: &mut Findings,
    ) -> Option<Position<'a>> {
        let path = child(&folder.place.path, entry.name);
        if (self.is_tree)(&path) {
            found.repositories.push(path);
            return None;
        }
        let role = match &folder.place.role {
            Role::Output { region, depth, in_git_dir, .. } => Role::Output {
                region: Arc::clone(region),
                depth: depth + 1,
                in_git_dir: *in_git_dir || entry.name == ".git",
                is_copied: folder.level.as_ref().is_some_and(|its| its.holds_copies_in(entry)),
            },
            Role::Source { owner, seek, .. } => {
                let outputs = &self.config.outputs;
                let rules = match seek {
                    Seek::Nothing => Vec::new(),
                    _ => outputs.rule.candidates(entry.name, folder.listing),
                };
                let seek =
                    if outputs.installed.matches_entry(entry) { Seek::Nothing } else { *seek };
                Role::Source { owner: owner.clone(), seek, rules }
            }
        };
        Some(Position { reading: folder.place.reading, path, role })
    }
}
