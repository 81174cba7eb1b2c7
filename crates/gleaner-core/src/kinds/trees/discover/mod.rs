//! Finds every tree and repository, in this order: the agents' places, a search of the roots and temp
//! folders, the folders that sessions have registered, and the worktrees of each repository found so far.
//!
//! A tree may be found in several ways. The first variant of [`Origin`] that applies counts.

pub(crate) mod memory;
mod places;
mod search;
mod temp;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use gleaner_fs::{FileKind, Listing, MountTable};

use memory::Search;
use search::RepositorySearch;
use temp::TempArea;

use super::inventory::{Inventory, Repository};
use super::{Form, Origin, Tree, unseen};
use crate::config::Config;
use crate::git::layout::{
    Checkout, main_checkout, registered_root, registered_worktrees, stand_in_checkouts,
    vanished_worktrees,
};
use crate::holds::live_state::LiveState;
use crate::kinds::entries::projects::{Volumes, Whereabouts};
use crate::model::paths::{is_own, resolved};
use crate::model::{Environment, ItemError, Observer, Scope, cannot, trace};
use crate::pattern::Location;
use crate::state::lease::Lease;

/// A folder that changed this lately can change again within the same tick of its date.
const TICK: Duration = Duration::from_secs(2);

impl Inventory {
    pub(crate) fn take(
        env: &Environment,
        config: &Config,
        (scope, search): (&Scope, Search),
        live: &LiveState,
        observer: &dyn Observer,
    ) -> Self {
        let unseen = unseen::probe_guarded_folders(env);
        let named = config.roots.iter().flat_map(|root| root.paths(env));
        let roots: Vec<_> = named.map(|root| resolved(&root)).collect();
        let caches = crate::kinds::caches::survey::locate(env, config);
        let temp = TempArea::new(env, config, &roots, &caches);
        let inventory = Self { unseen, caches, roots, ..Self::default() };
        let mut discovery = Discovery { env, config, temp, subfolders: BTreeSet::new(), inventory };
        discovery.add_places();
        discovery.search((scope, search), live.mounts.as_ref().ok(), observer);
        let registered: BTreeSet<_> =
            live.leases().iter().flat_map(Lease::registered_trees).collect();
        for path in &registered {
            discovery.add_session_checkout(path);
        }
        discovery.add_worktrees();
        discovery.claim_sibling_places();
        discovery.find_stranded(live.mounts.as_ref().ok());
        for path in &registered {
            discovery.add_session_folder(path);
        }
        discovery.inventory.places.iter().for_each(|place| trace::read("place", place));
        discovery.inventory.roots.iter().for_each(|root| trace::read("root", root));
        discovery.inventory.registered = registered.into_iter().collect();
        discovery.inventory.entries_in_temp = discovery.temp.entries;
        discovery.inventory
    }
}

fn is_project(config: &Config, folder: &Path) -> bool {
    Listing::of(folder).map_or(true, |listing| config.outputs.rule.is_project(&listing))
}

/// An inventory while it is being taken.
struct Discovery<'a> {
    env: &'a Environment,
    config: &'a Config,
    temp: TempArea,
    /// The folders in main checkouts in which an agent may have been started, and made its place.
    subfolders: BTreeSet<PathBuf>,
    inventory: Inventory,
}

impl Discovery<'_> {
    fn add_session_checkout(&mut self, path: &Path) {
        let Some(root) = Checkout::root_around(path) else { return };
        let (form, origin) = match Form::at(root) {
            Some(Form::Git(checkout)) if !checkout.is_linked() => {
                (Form::Git(checkout), Origin::Checkout)
            }
            Some(form @ (Form::Git(_) | Form::Broken(_))) => (form, Origin::Worktree),
            _ => return,
        };
        self.add_found(root, form, origin, true);
    }

    /// A folder in a working copy is part of that, whatever a session calls it.
    fn add_session_folder(&mut self, path: &Path) {
        if self.inventory.tree_around(path).is_none() && matches!(Form::at(path), Some(Form::Copy))
        {
            self.add_found(path, Form::Copy, Origin::Registered, true);
        }
    }

    /// Adds a tree that was found outside any agent's place.
    fn add_found(&mut self, path: &Path, form: Form, origin: Origin, in_reach: bool) {
        self.add(Tree { path: path.into(), form, origin, agent: None }, in_reach);
    }

    fn add(&mut self, mut tree: Tree, in_reach: bool) {
        if self.env.is_temp(&tree.path) && !is_own(&tree.path) {
            return;
        }
        let is_in_temp = self.temp.is_only_temporary(&tree.path);
        if is_in_temp && tree.origin == Origin::Checkout {
            tree.origin = Origin::Temp;
        }
        if is_in_temp || tree.origin == Origin::Place {
            tree.form = tree.form.or_orphan();
        }
        if let Some(checkout) = tree.checkout() {
            let repository =
                self.inventory.repositories.entry(checkout.common_dir.clone()).or_default();
            if checkout.is_linked() {
                repository.main =
                    repository.main.take().or(main_checkout(&checkout.common_dir).map(Into::into));
            } else {
                repository.main = Some(tree.path.clone());
                // Nobody looks at the branches of a clone in a temp folder, and they take no room.
                repository.in_reach |= in_reach && tree.origin != Origin::Temp;
            }
            if checkout.is_submodule() && tree.origin != Origin::Place {
                return;
            }
        }
        // The home is full of installed software, whatever git or a pattern calls it.
        if self.env.home().starts_with(&tree.path) {
            return;
        }
        if in_reach {
            self.inventory.in_reach.insert(tree.path.clone());
        }
        // An added profile takes no tree from another profile, or from a place of the user's.
        let is_added = tree.agent.as_ref().is_some_and(|name| self.config.agent[name].is_added);
        if tree.origin == Origin::Worktree || is_added {
            let below_root = tree.path.strip_prefix("/").unwrap_or(&tree.path);
            let mut profiles = self.config.agent.iter();
            let marked =
                profiles.find(|(_, profile)| profile.marks.covers(below_root, FileKind::Folder));
            tree.agent = marked.map(|(name, _)| name.clone()).or(tree.agent.filter(|_| is_added));
        }
        match self.inventory.trees.get(&tree.path) {
            Some(known) if is_added && known.origin == Origin::Place => {}
            Some(known)
                if (known.origin, known.agent.is_none()) <= (tree.origin, tree.agent.is_none()) => {
            }
            _ => drop(self.inventory.trees.insert(tree.path.clone(), tree)),
        }
    }

    fn search(
        &mut self,
        (scope, how): (&Scope, Search),
        mounts: Option<&MountTable>,
        observer: &dyn Observer,
    ) {
        let home = self.env.home();
        for root in self.inventory.roots.iter().filter(|_| scope.0.is_empty()) {
            if let Err(error) = gleaner_fs::Dir::open(root) {
                self.inventory.warnings.push(cannot("search", root, &error).into());
            }
        }
        for root in self.config.roots.iter().filter(|root| root.starts(self.env).is_empty()) {
            let warning = cannot("search", root.text.as_ref(), &Location::UNSET);
            self.inventory.warnings.push(warning.into());
        }
        // A search that began inside a working copy would take what is installed there for projects.
        let starts: BTreeSet<_> = (self.inventory.roots.iter().chain(&scope.0))
            .filter(|path| self.inventory.tree_around(path).is_none())
            .map(|path| {
                let is_shared = self.temp.has(path);
                let root = if is_shared {
                    Checkout::own_root_around(path)
                } else {
                    Checkout::root_around(path)
                };
                root.filter(|root| !home.starts_with(root)).unwrap_or(path)
            })
            .chain(self.temp.folders.iter().map(PathBuf::as_path))
            .map(Path::to_owned)
            .collect();
        let remote =
            mounts.into_iter().flat_map(MountTable::iter).filter(|mount| mount.is_remote());
        let barriers = (starts
            .iter()
            .chain(self.inventory.trees.keys())
            .chain(&self.temp.excluded)
            .cloned())
        .chain(remote.map(|mount| mount.point.clone()))
        .chain(self.inventory.unseen.iter().map(|unseen| unseen.folder.clone()))
        .chain(if let Search::After(earlier) = how { earlier.still_barren() } else { Vec::new() })
        .collect();
        let will_search_again =
            self.env.run_lock.get().is_some() && !matches!(how, Search::After(_));
        let places = self.repository_places();
        let search = RepositorySearch {
            home,
            outputs: &self.config.outputs,
            temp: &self.temp,
            place_names: places.filter_map(|(_, place)| place.text.split('/').next()).collect(),
            sought: self.config.sought_files(),
            barriers,
            observer,
            settled_before: will_search_again.then(|| self.env.now() - TICK),
            found: Mutex::default(),
        };
        let recalled =
            matches!(how, Search::Recalled).then(|| memory::recall(self.env, &starts)).flatten();
        self.inventory.is_recalled = recalled.is_some();
        let found = recalled.unwrap_or_else(|| {
            let found = search.run(&Vec::from_iter(starts.clone()));
            if matches!(how, Search::ForThePasses | Search::Recalled) && !observer.should_stop() {
                memory::remember(self.env, &starts, &found);
            }
            found
        });
        self.inventory.visited = found.visited;

        for (checkout, hidden) in found.checkouts {
            let (path, common_dir) = (checkout.root.clone(), checkout.common_dir.clone());
            let origin = if checkout.is_linked() { Origin::Worktree } else { Origin::Checkout };
            // A clone in a hidden folder is likely some tool's, but its worktrees still count.
            let in_reach = origin == Origin::Worktree || !hidden;
            self.add_found(&path, Form::Git(checkout), origin, in_reach);
            if origin == Origin::Checkout {
                let is_asked_for =
                    !self.temp.has(&path) || (!scope.0.is_empty() && scope.covers(&path));
                self.inventory.repositories.entry(common_dir).or_default().in_reach |= is_asked_for;
                self.inventory.searched.insert(path);
            }
        }
        // In a temp folder that people may also work in, an output counts only if it has no project around it.
        let is_left_over =
            |path: &PathBuf| self.temp.is_only_temporary(path) || !is_project(self.config, path);
        for path in found.loose.into_iter().filter(is_left_over).collect::<Vec<_>>() {
            self.add_found(&path, Form::Copy, Origin::Temp, true);
        }
        self.subfolders = found.subfolders;
        for (path, reason) in found.broken_worktrees {
            self.add_found(&path, Form::Broken(reason), Origin::Worktree, true);
        }
        for common_dir in found.bare {
            let in_reach = !self.temp.has(&common_dir);
            self.inventory.repositories.entry(common_dir).or_default().in_reach |= in_reach;
        }
        self.inventory.links = found.links;
        self.inventory.marked = found.marked;
        self.inventory.unread = found.unread;
        self.inventory.with_sought_files = found.with_sought_files;
        let Inventory { unseen, roots, .. } = &mut self.inventory;
        unseen.extend(found.unseen);
        // A root has its own warning.
        unseen.retain(|its| {
            !roots.contains(&its.folder) && roots.iter().any(|root| its.folder.starts_with(root))
        });
        unseen.sort_by(|one, other| one.folder.cmp(&other.folder));
        unseen.dedup_by(|one, other| one.folder == other.folder);
    }

    /// Adds what each repository leads to. That can be further repositories, hence the loop.
    fn add_worktrees(&mut self) {
        let mut done = HashSet::new();
        loop {
            let repositories = self.inventory.repositories.keys();
            let pending: Vec<_> =
                repositories.filter(|&key| !done.contains(key)).cloned().collect();
            if pending.is_empty() {
                return;
            }
            for common_dir in pending {
                self.add_worktrees_of(&common_dir);
                done.insert(common_dir);
            }
        }
    }

    fn add_worktrees_of(&mut self, common_dir: &Path) {
        let Repository { main, in_reach, .. } = &self.inventory.repositories[common_dir];
        let (main, in_reach) = (main.clone(), *in_reach);
        if let Some(path) = main.clone()
            && let Some(form @ Form::Git(_)) = Form::at(&path)
        {
            self.add_found(&path, form, Origin::Checkout, false);
        }
        let mut worktrees = registered_worktrees(common_dir).unwrap_or_else(|error| {
            let reason = cannot("list the worktrees of", common_dir, &error);
            // One of them may be held, so their main checkout must be held too.
            if let Some(tree) = main.as_ref().and_then(|path| self.inventory.trees.get_mut(path)) {
                tree.form = Form::Broken(reason.clone());
            }
            self.inventory.warnings.push(reason.into());
            Vec::new()
        });
        self.add_places_in(main.as_deref(), &worktrees, in_reach);
        let listed = worktrees.len();
        worktrees.retain(|path| self.add_registered(common_dir, path, in_reach));
        let vanished =
            if worktrees.len() < listed { vanished_worktrees(common_dir) } else { Vec::new() };
        let mut stand_ins = stand_in_checkouts(common_dir);
        // An agent may have the default branch out too, in a place of its own.
        stand_ins.retain(|path| {
            let tree = self.inventory.trees.get_mut(path).filter(|_| worktrees.contains(path));
            let own = tree.filter(|tree| tree.origin != Origin::Place && tree.agent.is_none());
            own.map(|tree| tree.origin = Origin::Checkout).is_some()
        });
        let repository = self.inventory.repositories.entry(common_dir.to_owned()).or_default();
        (repository.worktrees, repository.stand_ins) = (worktrees, stand_ins);
        repository.vanished = vanished;
    }

    /// Adds a worktree that a repository lists, and says whether it is there.
    fn add_registered(&mut self, common_dir: &Path, path: &Path, in_reach: bool) -> bool {
        let known = self.inventory.trees.get(path).map(|tree| tree.form.clone());
        let form = match known.or_else(|| Form::at(path)) {
            None => return false,
            // The entry is stale, and something else has taken the path.
            Some(Form::Git(checkout)) if checkout.common_dir != common_dir => return false,
            Some(Form::Copy) => Form::Broken(ItemError::LostDotGit(common_dir.into())),
            Some(form) => form,
        };
        if let Some(known) = self.inventory.trees.get_mut(path) {
            known.form = form.clone();
        }
        self.add_found(path, form, Origin::Worktree, in_reach);
        self.inventory.listed_by.insert(path.to_owned(), common_dir.to_owned());
        true
    }

    /// Tells the broken worktrees whose record is gone from those that `git worktree repair` can fix. Call
    /// it when all repositories are known, since one of them may be the missing one, moved.
    fn find_stranded(&mut self, mounts: Option<&MountTable>) {
        let mut volumes = None;
        for tree in self.inventory.trees.values_mut() {
            let Form::Broken(ItemError::NoRepositoryAt(admin)) = &tree.form else { continue };
            let admins = admin.parent().filter(|admins| admins.ends_with("worktrees"));
            let Some(common_dir) = admins.and_then(Path::parent) else { continue };
            let record = admin.strip_prefix(common_dir).unwrap_or(admin);
            let mut known = self.inventory.repositories.keys();
            let volumes = volumes.get_or_insert_with(|| Volumes::new(self.env, mounts));
            if !known.any(|repository| lacks_its_worktree(&repository.join(record)))
                && volumes.look_for(admin) == Whereabouts::Gone
            {
                tree.form = Form::Stranded { common_dir: common_dir.into() };
            }
        }
    }
}

/// Whether `admin` is the record of a worktree that does not lead back to it.
fn lacks_its_worktree(admin: &Path) -> bool {
    let checkout = registered_root(admin).ok().and_then(|root| Checkout::at(&root).ok().flatten());
    admin.exists() && checkout.is_none_or(|checkout| checkout.git_dir != admin)
}
