//! Finds the bytes that no other item accounts for, and splits them into pieces.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::OtherFacts;
use super::folders::{self, Folders};
use super::split::{LARGE, Part, choose};
use super::walk::{Claimed, Contents, Node, walk};
use crate::kinds::entries::facts::EntryFacts;
use crate::kinds::entries::survey::StoreFacts;
use crate::kinds::trees::Origin;
use crate::kinds::{Reading, Survey};
use crate::model::paths::folder_of;
use crate::model::{Kind, Reason, trace};

impl Survey {
    /// Also sizes what the walk of each tree has passed over, such as a clone's `.git`, and adds that
    /// to its tree. Nobody reads a pass's report, so a pass does neither.
    pub(crate) fn find_others(&mut self, Reading { context, observer }: Reading) {
        if self.request.unattended {
            return;
        }
        let filled = self.stores.iter().flat_map(|store| &store.filled);
        let mut claimed = Claimed {
            paths: self.claimed_paths().into_iter().map(Path::as_os_str).collect(),
            contents_of: filled.map(|folder| folder.as_os_str()).collect(),
        };
        let folders =
            if self.request.wants(Kind::Other) { folders::all(context) } else { Folders::new() };
        let mut starts = folders::starts(&context.env, &folders, &self.scope);
        starts.retain(|start| !claimed.covers(start));
        claimed.paths.insert(context.env.home().as_os_str());

        let trees = self
            .trees
            .iter()
            .enumerate()
            .filter(|(_, facts)| facts.tree.origin != Origin::Checkout);
        let (trees, passed_over): (Vec<_>, Vec<_>) = trees
            .flat_map(|(tree, facts)| {
                facts.body.passed_over.iter().map(move |path| (tree, &**path))
            })
            .unzip();
        let roots: Vec<_> = starts.iter().map(PathBuf::as_path).chain(passed_over).collect();
        for root in &roots {
            trace::read("folder", root);
        }
        for (root, piece) in
            pieces(walk(context, &roots, &claimed, observer), &folders, starts.len())
        {
            match root.checked_sub(starts.len()) {
                Some(position) => self.trees[trees[position]].body.usage.absorb(piece.usage),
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
        paths.extend(
            self.trees.iter().filter(|facts| self.is_about(facts)).map(|facts| &*facts.tree.path),
        );
        paths.extend(self.caches.iter().flat_map(|facts| &facts.site.parts).map(PathBuf::as_path));
        paths
    }
}

/// Each piece with the number of its root. The first `own` roots lie in `folders`.
fn pieces(mut nodes: Vec<Node>, folders: &Folders, own: usize) -> Vec<(usize, OtherFacts)> {
    let parts: Vec<_> = nodes
        .iter()
        .map(|Node { parent, name, is_file, own }| Part {
            parent: *parent,
            name,
            is_file: *is_file,
            bytes: own.usage.gross(),
        })
        .collect();
    let mut named = choose(&parts);
    let mut contents: BTreeMap<usize, Contents> = BTreeMap::new();
    let mut owners = Vec::with_capacity(nodes.len());
    for (index, node) in nodes.iter_mut().enumerate() {
        let owner = node
            .parent
            .filter(|_| !named.contains_key(&index))
            .map_or(index, |above| owners[above]);
        contents.entry(owner).or_default().absorb(std::mem::take(&mut node.own));
        owners.push(owner);
    }
    let piece = |(index, Contents { usage, files, modified, unreadable }): (usize, Contents)| {
        let way: Vec<_> = std::iter::successors(Some(index), |&node| nodes[node].parent).collect();
        let (root, doubt) = (way[way.len() - 1], unreadable.get().cloned().map(Reason::Unread));
        // The folders that merely lead to other items are not worth a line.
        if root < own && files == 0 && doubt.is_none() && usage.gross() < LARGE {
            return None;
        }
        let path: PathBuf = way.iter().rev().map(|&node| &nodes[node].name).collect();
        let tool = path
            .ancestors()
            .find_map(|above| folders.get(above))
            .copied()
            .flatten()
            .map(Into::into);
        let alike = named.remove(&index).flatten();
        Some((
            root,
            OtherFacts {
                path,
                usage,
                modified,
                reason: Reason::Unclaimed { tool, files, alike },
                doubt,
            },
        ))
    };
    contents.into_iter().filter_map(piece).collect()
}
