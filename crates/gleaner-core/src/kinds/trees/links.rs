//! Which trees something else depends on: by a link in another working copy, or by a
//! [reference](crate::holds::references).

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gleaner_fs::{Descent, Dir, FileKind, Visitor};

use super::inventory::Inventory;
use super::outskirts::{LONGEST_FOLDER, Outskirts};
use super::{Form, Tree};
use crate::config::{Context, Outputs};
use crate::disk::link::Link;
use crate::holds::references::remembered::{Remembered, Targets};
use crate::holds::references::{Pointer, Reference, References, StartFolders, is_permanent};
use crate::model::paths::{resolved, without_dots};
use crate::model::{ItemError, Observer, cannot};
use crate::pattern::{KeepPattern, NameGlob};

/// As many links in a row as the kernel follows.
const HOPS: usize = 40;

/// Each place that following `path` passes through, and where it ends.
fn stops(path: &Path) -> Vec<PathBuf> {
    let mut stops = Vec::new();
    let mut target = path.to_owned();
    for _ in 0..HOPS {
        stops.push(without_dots(&target));
        let Some(step) = target.parent().zip(target.file_name()) else { break };
        let (folder, name) = (resolved(step.0), step.1);
        stops.push(folder.join(name));
        let Ok(next) = folder.join(name).read_link() else { break };
        target = folder.join(next);
    }
    stops.push(resolved(path));
    stops
}

/// What points into the trees.
#[derive(Default)]
pub(crate) struct Incoming {
    /// For each tree, one such thing.
    pub(crate) by_tree: HashMap<PathBuf, Reference>,
    pub(crate) warnings: BTreeSet<String>,
    /// Why there may be more.
    pub(crate) failure: Option<ItemError>,
}

/// Folders whose links need not be read.
#[derive(Default)]
pub(crate) struct AlreadyRead<'a> {
    pub(crate) folders: HashSet<&'a Path>,
    /// The links in them.
    pub(crate) links: Vec<&'a Link>,
}

impl Incoming {
    /// `outputs` are those of the trees that were surveyed.
    pub(crate) fn find(
        context @ Context { env, config }: &Context,
        inventory: &Inventory,
        outputs: Vec<&Path>,
        known: &AlreadyRead,
        keep: &[KeepPattern],
        observer: &dyn Observer,
    ) -> Self {
        let passed = read_the_rest(context, inventory, known, observer);
        let References { found, warnings, failure } =
            References::read(env, config, &surroundings(inventory, outputs, &passed));
        let failure = failure.or(passed.failure);
        let mut incoming = Self { by_tree: HashMap::new(), warnings, failure };
        let mut followed = HashSet::new();
        // One for each tree and each folder that points into it, since a folder is closed as a whole.
        let mut holding = BTreeMap::new();
        let mut note = |reference: Reference, may_be_a_shortcut: bool| {
            let own = reference.origin.as_ref().and_then(|origin| inventory.tree_around(origin));
            let own = own.map(|tree| &tree.path);
            let is_link = matches!(reference.pointer, Pointer::Link(_));
            let folder = reference.pointer.path().and_then(Path::parent).map(Path::to_owned);
            // Many files name the same path, but each folder's hold has to be remembered.
            let its_own = inventory.tree_around(&reference.target).and(folder.clone());
            let key = (own, reference.target.clone(), is_link, may_be_a_shortcut, its_own);
            if !followed.insert(key) {
                return;
            }
            let exists = || !matches!(reference.target.try_exists(), Ok(false));
            let parent_exists = || reference.target.parent().is_some_and(Path::exists);
            let stops = match is_link {
                true if !exists() => return,
                // Most words of a text are no paths, and are not worth following.
                false if !parent_exists() => vec![without_dots(&reference.target)],
                _ => stops(&reference.target),
            };
            for stop in &stops {
                let Some(tree) = inventory.tree_around(stop) else { continue };
                // A shortcut to a tree, from no working copy, depends on nothing in it.
                let is_shortcut = may_be_a_shortcut && own.is_none() && *stop == tree.path;
                if Some(&tree.path) != own && !is_shortcut {
                    incoming.by_tree.entry(tree.path.clone()).or_insert_with(|| reference.clone());
                    let key = (&tree.path, folder.clone());
                    holding.entry(key).or_insert_with(|| reference.clone());
                }
            }
        };
        for tree in inventory.trees.values() {
            if let Form::Symlink(target) = &tree.form {
                note(Link { at: tree.path.clone(), target: target.clone() }.into(), false);
            }
        }
        for link in passed.links {
            // The user who keeps a shortcut means what it leads to.
            let is_kept = keep.iter().any(|pattern| pattern.covers(&link.at));
            note(link.into(), !is_kept);
        }
        let remembered = Remembered::read(env, Targets::Trees);
        let standing = remembered.iter().flat_map(Remembered::standing);
        let outlying = passed.outlying.into_iter().map(Reference::from);
        for reference in found.into_iter().chain(outlying).chain(standing) {
            note(reference, false);
        }
        match remembered {
            _ if incoming.failure.is_some() => {}
            Err(error) => incoming.failure = Some(error),
            Ok(_) if observer.should_stop() => {}
            Ok(remembered) => remembered.replace(holding.values()),
        }
        incoming
    }
}

/// Every link and reference, wherever it leads, and why there may be more.
pub(crate) fn all_references(
    context @ Context { env, config }: &Context,
    inventory: &Inventory,
    observer: &dyn Observer,
) -> (Vec<Reference>, Option<ItemError>) {
    let passed = read_the_rest(context, inventory, &AlreadyRead::default(), observer);
    let References { found, failure, .. } =
        References::read(env, config, &surroundings(inventory, Vec::new(), &passed));
    let links = passed.links.into_iter().chain(passed.outlying).map(Reference::from);
    (links.chain(found).collect(), failure.or(passed.failure))
}

fn surroundings<'a>(
    inventory: &'a Inventory,
    mut outputs: Vec<&'a Path>,
    passed: &'a Passed,
) -> StartFolders<'a> {
    outputs.extend(inventory.unread.iter().chain(&passed.outputs).map(PathBuf::as_path));
    let real = inventory.trees.values().filter(|tree| !matches!(tree.form, Form::Symlink(_)));
    let repositories = inventory.repositories.iter();
    let repositories = repositories.map(|(git, its)| (&**git, its.main.as_deref().unwrap_or(git)));
    let checkouts: Vec<_> = real.map(|tree| &*tree.path).collect();
    let seen = inventory.with_sought_files.iter().chain(&passed.with_sought_files);
    StartFolders {
        // A tree that the survey has walked is not searched again.
        with_sought_files: seen.map(PathBuf::as_path).chain(checkouts.iter().copied()).collect(),
        checkouts,
        repositories: repositories.collect(),
        outputs,
    }
}

#[derive(Default)]
struct Passed {
    /// Those that lead out of any working copy, or lie under the roots.
    links: Vec<Link>,
    /// Those in the [outskirts](super::outskirts), where even a link to a tree's top is no mere shortcut.
    outlying: Vec<Link>,
    /// What may be an output in the trees that no survey has read: the held ones of a pass, and those
    /// outside a run's PATHs. An environment there can point into a tree as well as any other.
    outputs: Vec<PathBuf>,
    with_sought_files: Vec<PathBuf>,
    /// A fault that may pass, such as an I/O error. Until it has, anything may be pointed at.
    failure: Option<ItemError>,
}

fn read_the_rest(
    context: &Context,
    inventory: &Inventory,
    known: &AlreadyRead,
    observer: &dyn Observer,
) -> Passed {
    let outskirts = Outskirts::of(context, inventory);
    let is_unvisited = |tree: &&Tree| {
        !matches!(tree.form, Form::Symlink(_)) && !inventory.searched.contains(&tree.path)
    };
    let unvisited = inventory.trees.values().filter(is_unvisited).map(|tree| &tree.path);
    let unread = inventory.unread.iter().filter(|path| !inventory.trees.contains_key(*path));
    let is_new = |folder: &&PathBuf| {
        let tree = inventory.tree_around(folder).map(|tree| &tree.path);
        !tree.into_iter().chain([*folder]).any(|path| known.folders.contains(&**path))
    };
    let pending = unvisited.chain(unread).filter(is_new).chain(&outskirts.hidden).map(|path| {
        let levels = inventory.tree_around(path).is_none().then(|| outskirts.levels_below(path));
        let is_installed = levels.is_some();
        (path.clone(), SearchedForLinks { path: path.clone(), is_installed, levels })
    });
    let (outputs, skipped, outskirts) = (&context.config.outputs, &known.folders, &outskirts);
    let (sought, passed) = (context.config.sought_files(), Mutex::default());
    let reader = LinkSearch { outputs, sought, inventory, outskirts, skipped, observer, passed };
    gleaner_fs::walk(&reader, pending.collect());
    let mut passed = reader.passed.into_inner().unwrap();
    let seen = known.links.iter().copied().chain(&inventory.links);
    passed.links.extend(seen.filter(|link| !is_internal(inventory, link)).cloned());
    passed.links.sort();
    passed.outlying.sort();
    passed
}

fn is_internal(inventory: &Inventory, link: &Link) -> bool {
    let (own, reached) = (inventory.tree_around(&link.at), inventory.tree_around(&link.target));
    own.zip(reached)
        .is_some_and(|(own, reached)| own.path == reached.path && link.stays_in(&own.path))
}

/// Reads names and links only, with no `stat` of any file.
struct LinkSearch<'a> {
    outputs: &'a Outputs,
    sought: Vec<&'a NameGlob>,
    inventory: &'a Inventory,
    outskirts: &'a Outskirts,
    skipped: &'a HashSet<&'a Path>,
    observer: &'a dyn Observer,
    passed: Mutex<Passed>,
}

struct SearchedForLinks {
    path: PathBuf,
    /// It lies in installed software, where nothing is an output of its own.
    is_installed: bool,
    /// In the outskirts: how many more are read below it.
    levels: Option<usize>,
}

impl Visitor for LinkSearch<'_> {
    type Position = SearchedForLinks;

    fn visit(&self, at: SearchedForLinks, folder: io::Result<&Dir>) -> Descent<SearchedForLinks> {
        let SearchedForLinks { path, is_installed, levels } = at;
        let mut descent = Vec::new();
        let is_huge = |dir: &&Dir| dir.metadata().is_ok_and(|its| its.length > LONGEST_FOLDER);
        if levels.is_some() && folder.as_ref().is_ok_and(is_huge) {
            return descent;
        }
        let (dir, listing) = match folder.and_then(|dir| Ok((dir, dir.list()?))) {
            Ok(listed) => listed,
            Err(error) => {
                if !is_permanent(&error) {
                    self.passed.lock().unwrap().failure = Some(cannot("read", &path, &error));
                }
                return descent;
            }
        };
        let (name, rules) = (path.file_name().unwrap_or_default(), &self.outputs.rule);
        if !is_installed && (rules.has_name(name) || rules.by_marks(dir, &listing).is_some()) {
            self.passed.lock().unwrap().outputs.push(path.clone());
        }
        let is_installed = is_installed || self.outputs.installed.matches_folder(name);
        self.observer.advanced(listing.iter().count() as u64);
        for entry in listing.iter().take_while(|_| !self.observer.should_stop()) {
            if entry.kind != FileKind::Folder && self.sought.iter().any(|it| it.matches(entry.name))
            {
                self.passed.lock().unwrap().with_sought_files.push(path.clone());
            }
            match entry.kind {
                FileKind::Symlink => {
                    let link = Link::read(dir, &path, entry.name)
                        .filter(|link| !is_internal(self.inventory, link));
                    let Passed { links, outlying, .. } = &mut *self.passed.lock().unwrap();
                    if levels.is_some() { outlying } else { links }.extend(link);
                }
                FileKind::Folder if entry.name != ".git" => {
                    let below = path.join(entry.name);
                    if !self.inventory.trees.contains_key(&below)
                        && !self.skipped.contains(&*below)
                        && levels.is_none_or(|left| left > 0 && self.outskirts.has(&below))
                    {
                        let levels =
                            levels.map(|left| self.outskirts.levels_below(&below).min(left - 1));
                        let next = SearchedForLinks { path: below, is_installed, levels };
                        descent.push((entry.name.to_owned(), next));
                    }
                }
                _ => {}
            }
        }
        descent
    }
}
