//! Which trees other working copies link into.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use gleaner_fs::{Descent, Dir, FileKind, Visitor};

use super::Form;
use super::inventory::Inventory;
use crate::environment::{resolved, without_dots};
use crate::{Environment, Observer};

/// As many links in a row as the kernel follows.
const HOPS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Link {
    pub(crate) at: PathBuf,
    /// Absolute, but otherwise as it is written.
    target: PathBuf,
}

impl Link {
    pub(super) fn read(dir: &Dir, folder: &Path, name: &OsStr) -> Option<Self> {
        let written = dir.read_link(name).ok()?;
        // `folder` has no link in it, so a leading `..` can be worked out. A later one cannot.
        let is_dots = |part: &Component| matches!(part, Component::ParentDir | Component::CurDir);
        let leading: PathBuf = written.components().take_while(is_dots).collect();
        let target = without_dots(&folder.join(leading))
            .join(written.components().skip_while(is_dots).collect::<PathBuf>());
        Some(Self { at: folder.join(name), target })
    }

    /// Whether it can leave `folder` only by way of another link in it, which then speaks for itself.
    pub(super) fn stays_in(&self, folder: &Path) -> bool {
        self.target.starts_with(folder)
            && self.target.components().all(|part| part != Component::ParentDir)
    }

    /// Each place that following the link passes through, and where it ends.
    fn stops(&self) -> Vec<PathBuf> {
        let mut stops = Vec::new();
        let mut target = self.target.clone();
        for _ in 0..HOPS {
            stops.push(without_dots(&target));
            let Some(step) = target.parent().zip(target.file_name()) else { break };
            let (folder, name) = (resolved(step.0), step.1);
            stops.push(folder.join(name));
            let Ok(next) = folder.join(name).read_link() else { break };
            target = folder.join(next);
        }
        stops.push(resolved(&self.target));
        stops
    }
}

/// For each tree that another working copy links into, one such link.
///
/// `walked` are the trees whose links are in `known`. The other working copies are read now.
pub(crate) fn incoming<'a>(
    env: &Environment,
    inventory: &'a Inventory,
    walked: &HashSet<&Path>,
    known: impl Iterator<Item = &'a Link>,
    observer: &dyn Observer,
) -> HashMap<PathBuf, Link> {
    let unvisited = (inventory.trees.values())
        .filter(|tree| {
            !matches!(tree.form, Form::Symlink(_)) && !inventory.searched.contains(&tree.path)
        })
        .map(|tree| &tree.path);
    let folders = unvisited
        .chain(inventory.unread.iter().filter(|path| !inventory.trees.contains_key(*path)));
    let pending = folders
        .filter(|folder| {
            inventory.tree_around(folder).is_none_or(|tree| !walked.contains(&*tree.path))
        })
        .map(|folder| (folder.clone(), folder.clone()));
    let reader = Reader { inventory, observer, links: Mutex::default() };
    gleaner_fs::walk(&reader, pending.collect());
    let mut links = reader.links.into_inner().unwrap();
    links.extend(
        known.chain(&inventory.links).filter(|link| !is_internal(inventory, link)).cloned(),
    );
    links.extend(in_program_folders(env));
    links.sort();

    let mut incoming = HashMap::new();
    for tree in inventory.trees.values() {
        if let Form::Symlink(target) = &tree.form
            && let Some(reached) = inventory.tree_around(target)
        {
            incoming.insert(
                reached.path.clone(),
                Link { at: tree.path.clone(), target: target.clone() },
            );
        }
    }
    let mut followed = HashSet::new();
    for link in &links {
        let own = inventory.tree_around(&link.at).map(|tree| &tree.path);
        if followed.insert((own, &link.target)) && !matches!(link.target.try_exists(), Ok(false)) {
            let stops = link.stops();
            for (stop, tree) in
                stops.iter().filter_map(|stop| Some((stop, inventory.tree_around(stop)?)))
            {
                // A shortcut to a tree, from no working copy, depends on nothing in it.
                if Some(&tree.path) != own && (own.is_some() || *stop != tree.path) {
                    incoming.entry(tree.path.clone()).or_insert_with(|| link.clone());
                }
            }
        }
    }
    incoming
}

/// The links among the user's own programs, such as one to a tool that was built in a tree.
fn in_program_folders(env: &Environment) -> Vec<Link> {
    let mut links = Vec::new();
    // A pass may have been started with another PATH than the user's own.
    let usual = [".local/bin", ".cargo/bin", "bin"].map(|folder| env.home().join(folder));
    let folders = std::env::split_paths(env.variable("PATH").unwrap_or_default()).chain(usual);
    for folder in
        folders.filter(|folder| folder.starts_with(env.home())).map(|folder| resolved(&folder))
    {
        let Ok(dir) = Dir::open_exact(&folder) else { continue };
        let listing = dir.list().unwrap_or_default();
        let symlinks = listing.iter().filter(|entry| entry.kind == FileKind::Symlink);
        links.extend(symlinks.filter_map(|entry| Link::read(&dir, &folder, entry.name)));
    }
    links
}

fn is_internal(inventory: &Inventory, link: &Link) -> bool {
    let (own, reached) = (inventory.tree_around(&link.at), inventory.tree_around(&link.target));
    own.zip(reached)
        .is_some_and(|(own, reached)| own.path == reached.path && link.stays_in(&own.path))
}

/// Reads names and links only, with no `stat` of any file.
struct Reader<'a> {
    inventory: &'a Inventory,
    observer: &'a dyn Observer,
    links: Mutex<Vec<Link>>,
}

impl Visitor for Reader<'_> {
    type Place = PathBuf;

    fn visit(&self, path: PathBuf, folder: io::Result<&Dir>) -> Descent<PathBuf> {
        let mut descent = Vec::new();
        let Ok((dir, listing)) = folder.and_then(|dir| Ok((dir, dir.list()?))) else {
            return descent;
        };
        self.observer.advanced(listing.iter().count() as u64);
        for entry in listing.iter().take_while(|_| !self.observer.should_stop()) {
            match entry.kind {
                FileKind::Symlink => {
                    let link = Link::read(dir, &path, entry.name)
                        .filter(|link| !is_internal(self.inventory, link));
                    self.links.lock().unwrap().extend(link);
                }
                FileKind::Folder if entry.name != ".git" => {
                    let below = path.join(entry.name);
                    if !self.inventory.trees.contains_key(&below) {
                        descent.push((entry.name.to_owned(), below));
                    }
                }
                _ => {}
            }
        }
        descent
    }
}
