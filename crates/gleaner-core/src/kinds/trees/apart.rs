//! Outputs that lie apart from any tree: where a setting of Cargo's puts them, or an agent has.
//!
//! Each becomes a tree that is nothing but that output, and is held for as long as a tree that is built there.
//! One that may be a main checkout's counts as a main checkout.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gleaner_fs::{Descent, Dir, FileKind, MountTable, TrashName, Visitor};

use super::inventory::Inventory;
use super::{Form, Origin, Tree};
use crate::config::Context;
use crate::kinds::cargo::folders::{UserSettings, built_from, workspaces_in};
use crate::kinds::entries::projects::{Volumes, Whereabouts};
use crate::model::Observer;
use crate::model::paths::{is_own, resolved};
use crate::pattern::Location;

/// How many levels are searched in a tool's own folder, and in the user's cache folder.
const DEPTHS: [usize; 2] = [6, 2];

/// Who builds in one folder.
#[derive(Debug, Default)]
pub(crate) struct Builders {
    pub(crate) trees: BTreeSet<PathBuf>,
    /// Those whose settings lead there.
    pub(crate) workspaces: BTreeSet<PathBuf>,
    pub(crate) is_open_to_all: bool,
}

impl Inventory {
    /// With `searches`, the tools' folders are searched too.
    pub(super) fn add_outputs_apart(
        &mut self,
        context: &Context,
        (searches, mounts): (bool, Option<&MountTable>),
        observer: &dyn Observer,
    ) {
        let Context { env, config } = context;
        let mut settings = UserSettings::read(env);
        for tree in self.trees.values().filter(|tree| !tree.is_loose()) {
            for workspace in workspaces_in(&tree.path) {
                for folder in settings.folders_of(&workspace) {
                    let builders = self.builders.entry(folder.path).or_default();
                    builders.trees.insert(tree.path.clone());
                    builders.workspaces.insert(workspace.clone());
                    builders.is_open_to_all |= folder.is_open_to_all;
                }
            }
        }
        // Each with whether its place alone shows it to be left over.
        let mut found = BTreeMap::new();
        found.extend(std::mem::take(&mut self.marked).into_iter().map(|path| (path, false)));
        // A repository's own setting leads gleaner nowhere that it would not look anyway.
        let is_in_reach = |path: &Path| {
            path.starts_with(env.home()) || self.roots.iter().any(|root| path.starts_with(root))
        };
        let named =
            self.builders.iter().filter(|(path, it)| it.is_open_to_all || is_in_reach(path));
        found.extend(named.map(|(path, _)| (path.clone(), false)));
        let of_tools = if searches { self.search_for_marks(context, observer) } else { Vec::new() };
        found.extend(of_tools.into_iter().map(|path| (path, true)));
        // A hash that no known workspace has may be that of any project on the machine.
        found.extend(settings.hashed_folders().into_iter().map(|path| (path, false)));

        let (mut volumes, mut has_found_any) = (None, false);
        for (path, mut is_left_over) in found {
            let is_marked = || {
                let opened = Dir::open_exact(&path).and_then(|dir| Ok((dir.list()?, dir)));
                opened.is_ok_and(|(listing, dir)| {
                    config.outputs.rule.by_marks(&dir, &listing).is_some()
                })
            };
            if self.tree_around(&path).is_some()
                || self.is_in_a_cache(&path)
                || !is_own(&path)
                || !is_marked()
            {
                continue;
            }
            let mut builders = self.builders.remove(&path).unwrap_or_default();
            let sources = built_from(&path);
            builders.is_open_to_all |= settings.unread.is_some() || sources.is_none();
            let mut is_of_a_stranger = false;
            for source in sources.into_iter().flatten() {
                let volumes = volumes.get_or_insert_with(|| Volumes::new(env, mounts));
                match (volumes.look_for(&source), self.tree_around(&source)) {
                    (Whereabouts::Gone, _) => is_left_over |= source.starts_with(env.home()),
                    (Whereabouts::Present | Whereabouts::InGit(_), Some(tree)) => {
                        builders.trees.insert(tree.path.clone());
                    }
                    _ => is_of_a_stranger = true,
                }
            }
            has_found_any = true;
            let is_checkout = |tree: &PathBuf| self.trees[tree].origin == Origin::Checkout;
            let is_residue = (is_left_over || !builders.trees.is_empty())
                && !builders.is_open_to_all
                && !is_of_a_stranger
                && !builders.trees.iter().any(is_checkout);
            let origin = if is_residue { Origin::Temp } else { Origin::Checkout };
            self.in_reach.insert(path.clone());
            self.builders.insert(path.clone(), builders);
            self.trees.insert(path.clone(), Tree { path, form: Form::Copy, origin, agent: None });
        }
        self.warnings.extend(volumes.and_then(|it| it.remember().err()).map(|it| it.to_string()));
        self.warnings.extend(settings.unread.filter(|_| has_found_any).map(|why| {
            format!("{why}; Cargo's build folders outside any tree count as a main checkout's")
        }));
    }

    /// A fresh inventory takes those over from an earlier one, so that it sees what points into them.
    pub(super) fn add_loose_trees_of(&mut self, earlier: &Self) {
        for tree in earlier.trees.values().filter(|tree| tree.is_loose()) {
            self.trees.entry(tree.path.clone()).or_insert_with(|| tree.clone());
        }
    }

    fn is_in_a_cache(&self, path: &Path) -> bool {
        self.caches.iter().any(|cache| path.starts_with(&cache.folder))
    }

    fn search_for_marks(&self, context: &Context, observer: &dyn Observer) -> Vec<PathBuf> {
        let Context { env, config } = context;
        let of_tools = config
            .folders_of_tools(env)
            .into_keys()
            .chain(self.entries_in_temp.clone())
            .map(|folder| (folder, DEPTHS[0]));
        let caches =
            Location::new("{cache}").paths(env).into_iter().map(|it| (resolved(&it), DEPTHS[1]));
        let starts: BTreeMap<_, _> = caches.chain(of_tools).collect();
        let starts: Vec<_> =
            starts.into_iter().filter(|(path, _)| !env.temp_folders().contains(path)).collect();
        let known = self.trees.keys().chain(self.caches.iter().map(|it| &it.folder));
        let barriers =
            known.chain(starts.iter().map(|(path, _)| path)).cloned().chain([env.home().into()]);
        let search =
            MarkSearch { context, barriers: barriers.collect(), observer, found: Mutex::default() };
        gleaner_fs::walk(&search, starts.into_iter().map(|it| (it.0.clone(), it)).collect());
        search.found.into_inner().unwrap()
    }
}

struct MarkSearch<'a> {
    context: &'a Context,
    barriers: HashSet<PathBuf>,
    observer: &'a dyn Observer,
    found: Mutex<Vec<PathBuf>>,
}

impl Visitor for MarkSearch<'_> {
    /// A folder, and how many more levels are searched.
    type Position = (PathBuf, usize);

    fn visit(
        &self,
        (path, room): Self::Position,
        dir: io::Result<&Dir>,
    ) -> Descent<Self::Position> {
        let Context { env, config } = self.context;
        // Where a folder's links count its subfolders, this spares listing a store's many files.
        let has_folders =
            |dir: &&Dir| dir.metadata().is_ok_and(|it| it.links != 2 && !it.mount_root);
        let Some(dir) = dir.ok().filter(has_folders).filter(|_| !self.observer.should_stop())
        else {
            return Vec::new();
        };
        let (listing, outputs) = (dir.list().unwrap_or_default(), &config.outputs);
        if outputs.rule.by_marks(dir, &listing).is_some() {
            self.found.lock().unwrap().push(path);
            return Vec::new();
        }
        // A project in a tool's folder is installed software, such as a plugin, and runs from what it has built.
        let is_installed = listing.kind_of(".git").is_some()
            || !env.is_temp(&path)
                && !self.barriers.contains(&path)
                && outputs.rule.is_project(&listing)
            || listing.iter().any(|it| outputs.signs_of_plugins.matches_entry(it));
        let folders = listing.iter().filter(|it| {
            it.kind == FileKind::Folder
                && !outputs.installed.matches_entry(*it)
                && !TrashName::matches(it.name)
        });
        let below = folders
            .filter(|_| room > 0 && !is_installed)
            .map(|it| (it.name.to_owned(), path.join(it.name)));
        below
            .filter(|(_, path)| !self.barriers.contains(path))
            .map(|(name, path)| (name, (path, room - 1)))
            .collect()
    }
}
