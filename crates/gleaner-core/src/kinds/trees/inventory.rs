//! Every repository and working copy that can be found.
//!
//! It is always taken whole, even when PATHs narrow a run: what holds a tree may lie anywhere, and
//! naming a tree must not hide that.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::unseen::Unseen;
use super::{Form, Origin, Tree};
use crate::config::Config;
use crate::disk::link::Link;
use crate::kinds::caches::survey::Site;
use crate::model::reason::Unmanaged;
use crate::model::text::quote;
use crate::model::{Reason, Scope};

#[derive(Debug, Default)]
pub(crate) struct Repository {
    pub(crate) main: Option<PathBuf>,
    pub(crate) worktrees: Vec<PathBuf>,
    /// The worktrees that it lists, unlocked, where there is nothing.
    pub(crate) vanished: Vec<PathBuf>,
    /// If it is bare: those of its worktrees that serve as its main checkout.
    pub(crate) stand_ins: Vec<PathBuf>,
    /// It lies under the roots or in a place. Otherwise only one of its worktrees led here.
    pub(crate) in_reach: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Inventory {
    pub(crate) trees: BTreeMap<PathBuf, Tree>,
    /// The trees that a run with no PATH considers.
    pub(super) in_reach: HashSet<PathBuf>,
    /// The folders that sessions registered.
    pub(super) registered: HashSet<PathBuf>,
    /// For each linked worktree, the common git folder that lists it.
    pub(super) listed_by: HashMap<PathBuf, PathBuf>,
    /// By common git folder.
    pub(crate) repositories: BTreeMap<PathBuf, Repository>,
    /// The main checkouts that the search read, their links, and the folders it passed over.
    pub(super) searched: HashSet<PathBuf>,
    pub(super) links: Vec<Link>,
    pub(super) unread: Vec<PathBuf>,
    /// The folders in which it saw a file that is a reference wherever it lies.
    pub(super) with_sought_files: Vec<PathBuf>,
    /// The folders under the roots that the search could not read.
    pub(crate) unseen: Vec<Unseen>,
    /// The shared caches, which are no part of any tree or output.
    pub(crate) caches: Vec<Site>,
    /// The outputs that the search found outside any tree and any temp folder.
    pub(super) marked: Vec<PathBuf>,
    /// The folders in a temp folder that the search left out, since they are a store's.
    pub(super) entries_in_temp: Vec<PathBuf>,
    /// By the folder that they build in, where that is not their own `target`.
    pub(crate) builders: HashMap<PathBuf, super::apart::Builders>,
    pub(crate) roots: Vec<PathBuf>,
    pub(crate) places: Vec<PathBuf>,
    /// The folder below which each place's trees lie, before the first wildcard.
    pub(super) place_tops: Vec<PathBuf>,
    pub(crate) warnings: Vec<String>,
    /// For the last looks of the same run.
    pub(crate) visited: super::discover::memory::Visited,
    /// No search was made, so it may lack repositories and has no links.
    pub(crate) is_recalled: bool,
}

impl Inventory {
    /// The innermost working copy at or above `path`.
    pub(crate) fn tree_around(&self, path: &Path) -> Option<&Tree> {
        path.ancestors().find_map(|above| self.trees.get(above))
    }

    pub(crate) fn covers_repository(&self, scope: &Scope, common_dir: &Path) -> bool {
        self.repositories.get(common_dir).is_some_and(|repository| {
            let places = [Some(common_dir), repository.main.as_deref()];
            repository.in_reach && places.into_iter().flatten().any(|path| scope.covers(path))
        })
    }

    /// Whether the run is about all of this tree.
    pub(crate) fn covers(&self, scope: &Scope, tree: &Tree) -> bool {
        let by_repository = |common_dir: &PathBuf| self.covers_repository(scope, common_dir);
        let is_named = !scope.0.is_empty() || self.in_reach.contains(&tree.path);
        (is_named && scope.covers(&tree.path))
            || self.listed_by.get(&tree.path).is_some_and(by_repository)
    }

    /// Why a tree never goes whole. `None` is a linked worktree that an agent made, and keeps no index
    /// of and no report in; or a link or a broken worktree, whose form holds it anyway.
    pub(crate) fn why_it_stays(&self, config: &Config, tree: &Tree) -> Option<Reason> {
        let sort = match (&tree.form, &tree.agent) {
            (Form::Symlink(_) | Form::Broken(_), _) => return None,
            _ if tree.origin == Origin::Checkout => Unmanaged::MainCheckout,
            (Form::Copy, _) => Unmanaged::PlainFolder,
            (Form::Orphan { common_dir }, _) => {
                Unmanaged::Orphan { tree: tree.path.clone(), common_dir: common_dir.clone() }
            }
            (Form::Stranded { common_dir }, _) => Unmanaged::Stranded(common_dir.clone()),
            (Form::Git(checkout), _) if !checkout.is_linked() => Unmanaged::Clone,
            (Form::Git(_), Some(agent)) if config.agent[agent].remove_trees => return None,
            (Form::Git(_), Some(agent)) => Unmanaged::IndexedBy(config.title_of(agent).into()),
            (Form::Git(_), None) if self.registered.contains(&tree.path) => return None,
            (Form::Git(_), None) => return Some(Reason::HandMade(tree.path.clone())),
        };
        Some(Reason::Unmanaged(sort))
    }

    /// Whether it is a clone or an orphan that lies where only residue does, and that no agent keeps track of.
    pub(crate) fn is_left_behind(config: &Config, tree: &Tree) -> bool {
        let is_allowed = match &tree.agent {
            Some(agent) => config.agent[agent].remove_trees,
            // The user's own places lose only their outputs.
            None => tree.origin != Origin::Place,
        };
        is_allowed
            && match &tree.form {
                Form::Git(checkout) => !checkout.is_linked() && tree.origin != Origin::Checkout,
                Form::Orphan { .. } => true,
                _ => false,
            }
    }

    /// A warning for each repository that lists worktrees whose folders are gone.
    pub(crate) fn stale_registrations(&self, scope: &Scope) -> impl Iterator<Item = String> {
        let covered = self
            .repositories
            .iter()
            .filter(|(common_dir, _)| self.covers_repository(scope, common_dir));
        covered.filter_map(|(common_dir, Repository { main, vanished, .. })| {
            let first = quote(vanished.iter().min()?);
            let which = match vanished.len() {
                1 => format!("the worktree {first}, whose folder is gone"),
                many => format!("{many} worktrees whose folders are gone, such as {first}"),
            };
            Some(format!(
                "git still lists {which}. If that is for good, and no commit of a detached HEAD there is needed, run: git -C {} worktree prune",
                quote(main.as_ref().unwrap_or(common_dir))
            ))
        })
    }

    /// The folders between a tree and the top of its place, the nearest first.
    pub(crate) fn parents_in_place<'t>(&self, tree: &'t Tree) -> impl Iterator<Item = &'t Path> {
        let tops = self.place_tops.iter().filter(|top| tree.path.starts_with(top));
        let top = tops.max().filter(|_| tree.origin == Origin::Place);
        tree.path
            .ancestors()
            .skip(1)
            .take_while(move |above| top.is_some_and(|top| above != top && above.starts_with(top)))
    }

    /// The checkouts that outlive the worktrees of a repository.
    pub(crate) fn main_checkouts(&self, common_dir: &Path) -> Vec<&Path> {
        let repository = self.repositories.get(common_dir).into_iter();
        repository
            .flat_map(|its| its.stand_ins.iter().chain(&its.main))
            .map(|path| &**path)
            .collect()
    }

    /// The trees to read: those that the run is about, and those whose state bears on them.
    pub(crate) fn to_survey(&self, scope: &Scope, checkouts: bool) -> Vec<&Tree> {
        let entered = scope.0.iter().filter_map(|path| self.tree_around(path));
        let mut pending: Vec<_> = (self.trees.values().filter(|tree| self.covers(scope, tree)))
            .chain(entered)
            .filter(|tree| {
                tree.origin != Origin::Checkout || (checkouts && self.in_reach.contains(&tree.path))
            })
            .collect();
        let mut chosen = BTreeMap::new();
        while let Some(tree) = pending.pop() {
            if chosen.insert(&tree.path, tree).is_none() {
                let related = self.trees_inside(&tree.path).chain(self.dependants_of(tree));
                let is_needed = |other: &&Tree| {
                    other.origin != Origin::Checkout
                        || tree.is_loose() && tree.origin == Origin::Checkout
                };
                pending.extend(related.filter(is_needed));
            }
        }
        chosen.into_values().collect()
    }

    pub(crate) fn trees_inside<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Tree> {
        use std::ops::Bound::{Excluded, Unbounded};
        let after = self.trees.range::<Path, _>((Excluded(path), Unbounded)).map(|(_, tree)| tree);
        after.take_while(move |tree| tree.path.starts_with(path))
    }

    /// The linked worktrees of a tree that is itself their repository, and the trees that are built in an output.
    pub(crate) fn dependants_of<'a>(
        &'a self,
        tree: &Tree,
    ) -> impl Iterator<Item = &'a Tree> + use<'a> {
        let clone = tree.checkout().filter(|checkout| !checkout.is_linked());
        let repository = clone.and_then(|checkout| self.repositories.get(&checkout.common_dir));
        let builders = self.builders.get(&tree.path).filter(|_| tree.is_loose());
        let builders =
            builders.into_iter().flat_map(|it| &it.trees).filter_map(|path| self.trees.get(path));
        // What lies in a temp folder is temporary, even if a main checkout is built there.
        let is_temporary = tree.origin == Origin::Temp;
        let worktrees = repository.into_iter().flat_map(|repository| &repository.worktrees);
        (worktrees.filter_map(|path| self.trees.get(path)))
            .chain(builders.filter(move |it| !is_temporary || it.origin != Origin::Checkout))
    }
}
