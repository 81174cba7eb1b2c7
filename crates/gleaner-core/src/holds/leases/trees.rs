//! A session's trees, which it may name before they exist, and gain while it runs.
//!
//! A lease always holds by path. It also *registers* the folder that it finds there, which can make
//! that folder an item. So a folder that was yet to be made is registered only while the session
//! shows signs of life: a later one of that name may be someone else's.

use std::path::{Path, PathBuf};

use gleaner_fs::{Dir, real_path};

use crate::git::layout::Checkout;
use crate::holds::claims::Target;
use crate::model::Environment;
use crate::model::paths::resolved;
use crate::state::ledger::sessions::{Lease, LeasedTree};

/// The common git folder of the working copy that `folder` lies in.
pub(crate) fn repository_around(env: &Environment, folder: &Path) -> Option<PathBuf> {
    let root = Checkout::root_around(folder).filter(|root| !env.home().starts_with(root))?;
    Some(Checkout::at(root).ok()??.common_dir)
}

impl LeasedTree {
    /// The folder that is at `path` now.
    pub(crate) fn found(env: &Environment, path: &Path) -> std::io::Result<Self> {
        let path = real_path(path)?;
        let identity = Dir::open_exact(&path)?.metadata()?.identity().to_string();
        Ok(Self { repository: repository_around(env, &path), identity, path })
    }

    /// Whether it still is the folder that was registered, and not a later one of that name.
    fn is_registered(&self) -> bool {
        gleaner_fs::stat(&self.path)
            .is_ok_and(|found| found.identity().to_string() == self.identity)
    }

    pub(super) fn target(&self) -> Target {
        // A link may have appeared on the way to a folder that was yet to be made.
        let path = if self.identity.is_empty() { resolved(&self.path) } else { self.path.clone() };
        // Work in a main checkout says nothing about the agents' trees that lie inside it.
        let is_main = Checkout::at(&path).is_ok_and(|its| its.is_some_and(|its| !its.is_linked()));
        if is_main { Target::At(path) } else { Target::Below(path) }
    }

    /// The folder that was registered, if it is no longer at its path.
    pub(super) fn moved(&self) -> Option<Target> {
        (!self.identity.is_empty() && !self.is_registered())
            .then(|| Target::Folder(self.identity.clone()))
    }
}

impl Lease {
    /// The first of its trees, in which its check runs.
    pub(crate) fn tree(&self) -> Option<&Path> {
        self.tree_identity.as_ref().map(|_| self.folder.as_path())
    }

    pub(crate) fn trees(&self) -> Vec<LeasedTree> {
        let first = self.tree_identity.clone().map(|identity| LeasedTree {
            path: self.folder.clone(),
            identity,
            repository: self.repository.clone(),
        });
        first.into_iter().chain(self.more_trees.iter().cloned()).collect()
    }

    pub(crate) fn registered_trees(&self) -> impl Iterator<Item = PathBuf> + use<> {
        self.trees().into_iter().filter(LeasedTree::is_registered).map(|tree| tree.path)
    }

    /// The repositories in which its branches may be.
    pub(crate) fn repositories(&self) -> impl Iterator<Item = &PathBuf> {
        self.repository
            .iter()
            .chain(self.more_trees.iter().filter_map(|tree| tree.repository.as_ref()))
    }

    /// Adds a tree, or replaces the one with its path.
    pub(crate) fn gain(&mut self, tree: LeasedTree) {
        // The branches that it had without a tree stay those of the repository that it began in.
        let may_be_first = self.branches.is_empty()
            || self.repository.is_none()
            || tree.repository.is_none()
            || tree.repository == self.repository;
        let known = self.more_trees.iter().position(|its| its.path == tree.path);
        match known {
            Some(index) => self.more_trees[index] = tree,
            None if self.tree().map_or(may_be_first, |first| first == tree.path) => {
                self.set_first(tree);
            }
            None => self.more_trees.push(tree),
        }
    }

    /// Registers the trees that have been made since they were named.
    pub(crate) fn adopt_new_trees(&mut self, env: &Environment) {
        self.adopt_where(env, |tree| tree.identity.is_empty());
    }

    /// Registers the folder that is now at the path of each tree that `is_new`.
    pub(crate) fn adopt_where(&mut self, env: &Environment, is_new: impl Fn(&LeasedTree) -> bool) {
        let adopted = |tree: &LeasedTree| {
            (is_new(tree) && !env.home().starts_with(&tree.path))
                .then(|| LeasedTree::found(env, &tree.path).ok())
                .flatten()
        };
        if let Some(first) = self.tree().and_then(|_| adopted(self.trees().first()?)) {
            self.set_first(first);
        }
        for tree in &mut self.more_trees {
            if let Some(found) = adopted(tree) {
                *tree = found;
            }
        }
    }

    fn set_first(&mut self, tree: LeasedTree) {
        (self.folder, self.tree_identity) = (tree.path, Some(tree.identity));
        self.repository = tree.repository;
    }
}
