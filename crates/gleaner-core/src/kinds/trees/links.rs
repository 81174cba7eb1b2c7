//! Which trees something else depends on: by a link in another working copy, or by a
//! [reference](crate::holds::references).

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::io::ErrorKind::{PermissionDenied, TimedOut};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gleaner_fs::{Descent, Dir, FileKind, Visitor};

use super::Form;
use super::inventory::Inventory;
use crate::config::{Config, Context, Outputs};
use crate::disk::link::Link;
use crate::holds::references::{Pointer, Reference, References, Surroundings};
use crate::model::paths::{resolved, without_dots};
use crate::model::{Fault, Observer, cannot};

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
    pub(crate) failure: Option<Fault>,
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
        Context { env, config }: &Context,
        inventory: &Inventory,
        outputs: Vec<&Path>,
        known: &AlreadyRead,
        observer: &dyn Observer,
    ) -> Self {
        let passed = read_the_rest(config, inventory, known, observer);
        let References { found, warnings, failure } =
            References::read(env, config, &surroundings(inventory, outputs, &passed.outputs));
        let failure = failure.or(passed.failure);
        let mut incoming = Self { by_tree: HashMap::new(), warnings, failure };
        let mut followed = HashSet::new();
        let mut note = |reference: Reference, may_be_a_shortcut: bool| {
            let own = reference.origin.as_ref().and_then(|origin| inventory.tree_around(origin));
            let own = own.map(|tree| &tree.path);
            let is_link = matches!(reference.pointer, Pointer::Link(_));
            if !followed.insert((own, reference.target.clone(), is_link, may_be_a_shortcut)) {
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
            for (stop, tree) in
                stops.iter().filter_map(|stop| Some((stop, inventory.tree_around(stop)?)))
            {
                // A shortcut to a tree, from no working copy, depends on nothing in it.
                let is_shortcut = may_be_a_shortcut && own.is_none() && *stop == tree.path;
                if Some(&tree.path) != own && !is_shortcut {
                    incoming.by_tree.entry(tree.path.clone()).or_insert_with(|| reference.clone());
                }
            }
        };
        for tree in inventory.trees.values() {
            if let Form::Symlink(target) = &tree.form {
                note(Link { at: tree.path.clone(), target: target.clone() }.into(), false);
            }
        }
        for link in passed.links {
            note(link.into(), true);
        }
        for reference in found {
            note(reference, false);
        }
        incoming
    }
}

/// Every link and reference, wherever it leads, and why there may be more.
pub(crate) fn all_references(
    Context { env, config }: &Context,
    inventory: &Inventory,
    observer: &dyn Observer,
) -> (Vec<Reference>, Option<Fault>) {
    let passed = read_the_rest(config, inventory, &AlreadyRead::default(), observer);
    let References { found, failure, .. } =
        References::read(env, config, &surroundings(inventory, Vec::new(), &passed.outputs));
    let links = passed.links.into_iter().map(Reference::from);
    (links.chain(found).collect(), failure.or(passed.failure))
}

impl From<Link> for Reference {
    fn from(Link { at, target }: Link) -> Self {
        Self { origin: Some(at.clone()), pointer: Pointer::Link(at), target }
    }
}

fn surroundings<'a>(
    inventory: &'a Inventory,
    mut outputs: Vec<&'a Path>,
    more: &'a [PathBuf],
) -> Surroundings<'a> {
    outputs.extend(inventory.unread.iter().chain(more).map(PathBuf::as_path));
    let real = inventory.trees.values().filter(|tree| !matches!(tree.form, Form::Symlink(_)));
    let repositories = inventory.repositories.iter();
    Surroundings {
        checkouts: real.map(|tree| &*tree.path).collect(),
        repositories: repositories
            .map(|(git, its)| (&**git, its.main.as_deref().unwrap_or(git)))
            .collect(),
        outputs,
    }
}

#[derive(Default)]
struct Passed {
    /// Those that lead out of any working copy, or lie under the roots.
    links: Vec<Link>,
    /// What may be an output in the trees that no survey has read: the held ones of a pass, and those
    /// outside a run's PATHs. An environment there can point into a tree as well as any other.
    outputs: Vec<PathBuf>,
    /// A fault that may pass, such as an I/O error. Until it has, anything may be pointed at.
    failure: Option<Fault>,
}

fn read_the_rest(
    config: &Config,
    inventory: &Inventory,
    known: &AlreadyRead,
    observer: &dyn Observer,
) -> Passed {
    let unvisited = (inventory.trees.values())
        .filter(|tree| {
            !matches!(tree.form, Form::Symlink(_)) && !inventory.searched.contains(&tree.path)
        })
        .map(|tree| &tree.path);
    let folders = unvisited
        .chain(inventory.unread.iter().filter(|path| !inventory.trees.contains_key(*path)));
    let pending = folders
        .filter(|folder| {
            let tree = inventory.tree_around(folder).map(|tree| &tree.path);
            !tree.into_iter().chain([*folder]).any(|path| known.folders.contains(&**path))
        })
        .map(|folder| (folder.clone(), Place { path: folder.clone(), is_installed: false }));
    let (outputs, skipped) = (&config.outputs, &known.folders);
    let reader = Reader { outputs, inventory, skipped, observer, passed: Mutex::default() };
    gleaner_fs::walk(&reader, pending.collect());
    let mut passed = reader.passed.into_inner().unwrap();
    let seen = known.links.iter().copied().chain(&inventory.links);
    passed.links.extend(seen.filter(|link| !is_internal(inventory, link)).cloned());
    passed.links.sort();
    passed
}

fn is_internal(inventory: &Inventory, link: &Link) -> bool {
    let (own, reached) = (inventory.tree_around(&link.at), inventory.tree_around(&link.target));
    own.zip(reached)
        .is_some_and(|(own, reached)| own.path == reached.path && link.stays_in(&own.path))
}

/// Reads names and links only, with no `stat` of any file.
struct Reader<'a> {
    outputs: &'a Outputs,
    inventory: &'a Inventory,
    skipped: &'a HashSet<&'a Path>,
    observer: &'a dyn Observer,
    passed: Mutex<Passed>,
}

struct Place {
    path: PathBuf,
    /// It lies in installed software, where nothing is an output of its own.
    is_installed: bool,
}

impl Visitor for Reader<'_> {
    type Place = Place;

    fn visit(
        &self,
        Place { path, is_installed }: Place,
        folder: io::Result<&Dir>,
    ) -> Descent<Place> {
        let mut descent = Vec::new();
        let (dir, listing) = match folder.and_then(|dir| Ok((dir, dir.list()?))) {
            Ok(listed) => listed,
            Err(error) => {
                // What is closed to this user stays so, and must not stop every run.
                let is_lasting = gleaner_fs::leads_nowhere(&error)
                    || [PermissionDenied, TimedOut].contains(&error.kind());
                if !is_lasting {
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
            match entry.kind {
                FileKind::Symlink => {
                    let link = Link::read(dir, &path, entry.name)
                        .filter(|link| !is_internal(self.inventory, link));
                    self.passed.lock().unwrap().links.extend(link);
                }
                FileKind::Folder if entry.name != ".git" => {
                    let below = path.join(entry.name);
                    if !self.inventory.trees.contains_key(&below) && !self.skipped.contains(&*below)
                    {
                        descent.push((entry.name.to_owned(), Place { path: below, is_installed }));
                    }
                }
                _ => {}
            }
        }
        descent
    }
}
