//! Finds the bytes that no other item accounts for, and splits them into pieces.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::OtherFacts;
use super::split::{LARGE, Part, choose, families};
use super::walk::{Claimed, Contents, Node, walk};
use crate::config::Context;
use crate::kinds::entries::facts::EntryFacts;
use crate::kinds::entries::survey::StoreFacts;
use crate::kinds::trees::Origin;
use crate::kinds::{Reading, Survey};
use crate::model::paths::folder_of;
use crate::model::reason::Whose;
use crate::model::{Environment, Kind, Reason, Scope, trace};

impl Survey {
    /// Also sizes what the walk of each tree has passed over, such as a clone's `.git`, and adds that
    /// to its tree. Nobody reads a pass's report, so a pass does this only to find leaks on a short disk.
    pub(crate) fn find_others(&mut self, Reading { context, observer }: Reading) {
        let seeks_leaks = self.request.wants(Kind::Scrap)
            && (!self.shortage.low_disks.is_empty() || self.shortage.to_free.is_some());
        if self.request.unattended && !seeks_leaks {
            return;
        }
        let filled = self.stores.iter().flat_map(|store| &store.filled);
        let mut claimed = Claimed {
            paths: self.claimed_paths().into_iter().map(Path::as_os_str).collect(),
            contents_of: filled.map(|folder| folder.as_os_str()).collect(),
        };
        let folders = if self.request.wants(Kind::Other) || seeks_leaks {
            folders(context)
        } else {
            Folders::new()
        };
        let mut starts = starts(&context.env, &folders, &self.scope);
        starts.retain(|start| !claimed.covers(start));
        claimed.paths.insert(context.env.home().as_os_str());

        let trees = (0..).zip(&self.trees).filter(|(_, it)| it.tree.origin != Origin::Checkout);
        let (trees, passed_over): (Vec<usize>, Vec<_>) = trees
            .flat_map(|(tree, it)| it.body.passed_over.iter().map(move |path| (tree, &**path)))
            .unzip();
        let roots: Vec<_> = starts.iter().map(PathBuf::as_path).chain(passed_over).collect();
        for root in &roots {
            trace::read("folder", root);
        }
        let nodes = walk(context, &roots, &claimed, None, observer);
        let look_alikes = if seeks_leaks { look_alikes(&nodes, starts.len()) } else { Vec::new() };
        let whose = |path: &Path| match path.ancestors().find_map(|above| folders.get(above)) {
            Some(Some(tool)) => Whose::Tool((*tool).into()),
            _ => Whose::Temp,
        };
        let mut found = pieces(nodes, &whose, starts.len());
        if self.request.looks_around && self.request.wants(Kind::Other) && self.is_urgent() {
            claimed
                .paths
                .extend(folders.keys().chain(self.inventory.trees.keys()).map(|it| it.as_os_str()));
            let elsewhere = super::elsewhere::size(context, &self.scope, &claimed, observer);
            found.extend(elsewhere.into_iter().map(|piece| (None, piece)));
        }
        self.look_alikes = look_alikes;
        for (passed_over, piece) in found {
            match passed_over {
                Some(position) => self.trees[trees[position]].body.usage.absorb(piece.usage),
                None if self.request.unattended => {}
                None => self.others.push(piece),
            }
        }
        self.others.sort_by(|a, b| a.path.cmp(&b.path));
    }

    /// The files and folders whose bytes the items of the other kinds account for.
    fn claimed_paths(&self) -> Vec<&Path> {
        fn of_store(store: &StoreFacts) -> impl ParallelIterator<Item = &Path> {
            let paths = store.entries.par_iter().flat_map_iter(EntryFacts::paths);
            paths.filter(|path| {
                store.filled.iter().all(|folder| folder.as_os_str() != folder_of(path))
            })
        }
        let mut paths: Vec<_> = self.stores.par_iter().flat_map(of_store).collect();
        let trees = self.trees.iter().filter(|facts| self.is_about(facts));
        paths.extend(trees.map(|facts| &*facts.tree.path));
        paths.extend(self.caches.iter().flat_map(|facts| &facts.site.parts).map(PathBuf::as_path));
        paths
    }
}

fn parts(nodes: &[Node]) -> Vec<Part<'_>> {
    let parts = nodes.iter().map(|Node { parent, name, is_file, own }| Part {
        parent: *parent,
        name,
        is_file: *is_file,
        bytes: own.usage.gross(),
    });
    parts.collect()
}

/// The node's root, and its path.
fn place_of(nodes: &[Node], node: usize) -> (usize, PathBuf) {
    let way: Vec<_> = std::iter::successors(Some(node), |&node| nodes[node].parent).collect();
    (way[way.len() - 1], way.iter().rev().map(|&node| &nodes[node].name).collect())
}

/// Those below the first `own` roots.
fn look_alikes(nodes: &[Node], own: usize) -> Vec<Vec<PathBuf>> {
    let families = families(&parts(nodes)).into_iter().filter(|it| place_of(nodes, it[0]).0 < own);
    families
        .map(|family| family.into_iter().map(|node| place_of(nodes, node).1).collect())
        .collect()
}

/// Each piece, and unless it lies below one of the first `own` roots, the number of its root among the rest.
pub(super) fn pieces(
    mut nodes: Vec<Node>,
    whose: &dyn Fn(&Path) -> Whose,
    own: usize,
) -> Vec<(Option<usize>, OtherFacts)> {
    let mut named = choose(&parts(&nodes));
    let mut contents: BTreeMap<usize, Contents> = BTreeMap::new();
    let mut owners = Vec::with_capacity(nodes.len());
    for (index, node) in nodes.iter_mut().enumerate() {
        let above = node.parent.filter(|_| !named.contains_key(&index));
        let owner = above.map_or(index, |above| owners[above]);
        contents.entry(owner).or_default().absorb(std::mem::take(&mut node.own));
        owners.push(owner);
    }
    let piece = |(index, Contents { usage, files, modified, unreadable }): (usize, Contents)| {
        let ((root, path), doubt) =
            (place_of(&nodes, index), unreadable.get().cloned().map(Reason::Unread));
        // The folders that merely lead to other items are not worth a line.
        if root < own && files == 0 && doubt.is_none() && usage.gross() < LARGE {
            return None;
        }
        let reason =
            Reason::Unclaimed { whose: whose(&path), files, alike: named.remove(&index).flatten() };
        Some((root.checked_sub(own), OtherFacts { path, usage, modified, reason, doubt }))
    };
    contents.into_iter().filter_map(piece).collect()
}

/// Each folder, or single file, with the tool that it belongs to. A temp folder has none.
type Folders<'a> = BTreeMap<PathBuf, Option<&'a str>>;

/// The folders in which every byte is accounted for.
fn folders(Context { env, config }: &Context) -> Folders<'_> {
    let of_tools =
        config.folders_of_tools(env).into_iter().map(|(folder, tool)| (folder, Some(tool)));
    of_tools.chain(env.temp_folders().iter().map(|temp| (temp.clone(), None))).collect()
}

/// Where to start so as to read all of `folders` that is within `scope`. None of these lies in another,
/// unless it is on a filesystem of its own.
fn starts(env: &Environment, folders: &Folders, scope: &Scope) -> Vec<PathBuf> {
    let mut narrowed = BTreeSet::new();
    for (folder, tool) in folders {
        let is_in_it =
            |named: &&PathBuf| named.starts_with(folder) && (tool.is_some() || env.is_temp(named));
        narrowed
            .extend(scope.0.iter().filter(is_in_it).chain(scope.covers(folder).then_some(folder)));
    }
    let device = |path: &Path| gleaner_fs::stat(path).ok().map(|found| found.id.device);
    let mut starts: Vec<PathBuf> = Vec::new();
    for path in narrowed {
        let Some(own) = device(path) else { continue };
        let is_reached_from = |outer: &PathBuf| {
            path.starts_with(outer)
                && env.is_temp(path) == env.is_temp(outer)
                && device(outer) == Some(own)
        };
        if !starts.iter().any(is_reached_from) {
            starts.push(path.clone());
        }
    }
    starts
}
