//! Finds the trees that a run is about, and says which of them may go whole.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rayon::prelude::*;

use super::discover::memory::Search;
use super::inventory::Inventory;
use super::survey::{TreeFacts, survey as read_trees};
use super::{Origin, Tree, trash_folders_of};
use crate::config::Context;
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::kinds::cargo::folders::workspaces_in;
use crate::kinds::judge::Judge;
use crate::kinds::policy::Policy;
use crate::kinds::shortage::Shortage;
use crate::kinds::{Reading, Survey};
use crate::model::reason::Unmanaged;
use crate::model::text::quote;
use crate::model::{Environment, Error, Kind, Reason, Request, Result, Scope, Stage, trace};
use crate::state::skip_cache::SkipCache;
use crate::state::{arrivals, finished};

impl Survey {
    pub(crate) fn find_trees(
        &mut self,
        reading @ Reading { context, observer }: Reading,
    ) -> Result<()> {
        let warned = self.warnings.len();
        let Self { request, scope, live, skip_cache, inventory, shortage, .. } = self;
        // Some stores lie in repositories. A host that starts, or a pass after a removal, does without those.
        let is_leisurely = !request.unattended && request.store.is_none();
        let mut arrived = HashMap::new();
        if is_leisurely
            || [Kind::Output, Kind::Tree, Kind::Branch, Kind::Scrap]
                .into_iter()
                .any(|kind| request.wants(kind))
        {
            let search = match request.unattended && scope.0.is_empty() {
                true if request.recalls_the_search => Search::Recalled,
                true => Search::ForThePasses,
                false => Search::Whole,
            };
            *inventory =
                Inventory::take(&context.env, &context.config, (scope, search), live, observer);
            inventory.add_outputs_apart(
                context,
                (!request.skips_unchanged, live.mounts.as_ref().ok()),
                observer,
            );
            // Git dates a linked worktree when it makes or moves one.
            let is_linked = |tree: &&Tree| tree.checkout().is_some_and(Checkout::is_linked);
            let movable = inventory.trees.values().filter(|tree| !is_linked(tree));
            arrived = arrivals::of(&context.env, movable.map(|tree| &*tree.path));
        }
        if request.removes {
            scope.0.iter().try_for_each(|path| check_is_a_tree(inventory, path))?;
        }
        *shortage =
            Shortage::of_disks(context, request, (inventory, scope), live, &mut self.warnings);
        if inventory.is_recalled && !shortage.low_disks.is_empty() {
            request.recalls_the_search = false;
            self.warnings.truncate(warned);
            return self.find_trees(reading);
        }
        let entered = scope.0.iter().filter_map(|path| inventory.tree_around(path));
        self.entered = entered.map(|tree| tree.path.clone()).collect();
        observer.stage(Stage::Measuring);
        self.began = Instant::now();
        let may_trim = !request.keeps_to_the_waits && shortage.is_felt();
        let checkouts = request.looks_into_checkouts() || may_trim;
        let mut chosen = inventory.to_survey(scope, checkouts);
        // Which tree goes early depends on all of them.
        if let Some(name) =
            request.branch.as_ref().filter(|_| shortage.budget.is_none() && !shortage.is_felt())
        {
            let may_have_it = |tree: &&Tree| {
                tree.checkout().is_some_and(|it| {
                    let branch = Git::in_checkout(&context.env, it).current_branch();
                    branch.map_or(true, |own| {
                        own.is_some_and(|own| own.to_lowercase() == name.to_lowercase())
                    })
                })
            };
            let users =
                Scope(chosen.drain(..).filter(may_have_it).map(|it| it.path.clone()).collect());
            chosen.extend(
                (!users.0.is_empty())
                    .then(|| inventory.to_survey(&users, checkouts))
                    .into_iter()
                    .flatten(),
            );
        }
        chosen.retain(|_| request.must_find(Kind::Output) || request.must_find(Kind::Tree));
        for tree in &chosen {
            trace::read("tree", &tree.path);
        }
        if shortage.is_felt() {
            *skip_cache = SkipCache::default();
        }
        let policy = &Policy::new(&context.config, request, false).if_all_are_finished();
        // A budget needs the size of every tree. On a short disk, and in Cargo's targets, even a tree in use has scraps.
        let is_hasty = request.unattended && shortage.budget.is_none() && !shortage.is_felt();
        let may_have_dead_files = |tree: &Tree| {
            request.wants(Kind::Scrap)
                && (inventory.builders.contains_key(&tree.path)
                    || !workspaces_in(&tree.path).is_empty())
        };
        let judge = Judge { policy, live, trees: &[] };
        let hasty = |tree: &Tree| (is_hasty && !may_have_dead_files(tree)).then_some(judge);
        self.trees = read_trees(context, (live, skip_cache), inventory, &chosen, &hasty, observer);
        for facts in &mut self.trees {
            facts.touched = facts.touched.max(arrived.get(&facts.tree.path).copied());
        }
        shortage
            .measure_trees(self.trees.iter().filter(|facts| inventory.covers(scope, &facts.tree)));
        if request.unattended && shortage.is_felt() {
            request.only.clear();
        }
        if !request.unattended && request.wants(Kind::Tree) {
            self.warnings.extend(inventory.stale_registrations(scope));
        }
        self.trees.par_iter_mut().for_each(|facts| {
            facts.called_finished = finished::since(&context.env, &facts.tree.path);
            facts.sort_out(context, request, (inventory, scope));
        });
        Ok(())
    }

    /// The folders in which a run that was killed may have left a tree or an output that it had moved aside.
    pub(crate) fn trash_folders_of_trees(&self, env: &Environment) -> Vec<PathBuf> {
        let Self { inventory, scope, .. } = self;
        let mut folders: Vec<_> = inventory
            .to_survey(scope, true)
            .iter()
            .flat_map(|tree| trash_folders_of(env, tree))
            .collect();
        folders.extend(
            inventory
                .repositories
                .keys()
                .filter(|key| inventory.covers_repository(scope, key))
                .cloned(),
        );
        let others =
            env.temp_folders().iter().cloned().chain(crate::backup::life::trash_folders(env));
        folders.extend(others.filter(|folder| scope.covers(folder)));
        folders
    }
}

impl TreeFacts {
    /// Notes whether it is of a sort that may go whole.
    fn sort_out(
        &mut self,
        Context { env, config }: &Context,
        request: &Request,
        (inventory, scope): (&Inventory, &Scope),
    ) {
        let (tree, is_named) = (&self.tree, request.removes && scope.0.contains(&self.tree.path));
        let reason = inventory.why_it_stays(config, tree);
        self.is_hand_made = matches!(reason, Some(Reason::HandMade(_)));
        if !request.wants(Kind::Tree) {
            return;
        }
        self.never_goes.extend(reason.filter(|reason| match reason {
            Reason::HandMade(_) => false,
            Reason::Unmanaged(Unmanaged::IndexedBy(_)) => !is_named,
            _ => true,
        }));
        self.is_removable = self.never_goes.is_empty()
            && tree.checkout().is_some()
            && inventory.covers(scope, tree);
        self.may_be_shelved =
            self.is_removable || is_named || Inventory::is_left_behind(config, tree);
        if !request.unattended && self.never_goes == [Reason::Unmanaged(Unmanaged::Clone)] {
            self.never_goes.extend(tree.checkout().and_then(|clone| unpushed_in(env, clone)));
        }
    }
}

/// For a PATH of `gleaner remove`.
fn check_is_a_tree(inventory: &Inventory, path: &Path) -> Result<()> {
    let name = quote(path);
    match inventory.tree_around(path) {
        Some(tree) if tree.origin == Origin::Checkout => {
            let is = if tree.path == path { "is" } else { "lies in" };
            Err(Error::conflict(format!(
                "{name} {is} a main checkout, and gleaner never removes one"
            )))
        }
        Some(tree) if tree.path == path => Ok(()),
        Some(tree) => Err(Error::usage(format!("{name} is only a part of a tree"))
            .with_hint(format!("to remove all of it: gleaner remove {}", quote(&tree.path)))),
        None => Err(Error::usage(format!("{name} is no worktree"))
            .with_hint(format!("gleaner {name} shows what lies there"))),
    }
}

/// What a clone has that its remotes do not, so that its owner can decide about it.
fn unpushed_in(env: &Environment, clone: &Checkout) -> Option<Reason> {
    let asked = ["rev-list", "--count", "--ignore-missing", "--branches", "HEAD", "refs/stash"];
    let answer =
        Git::in_checkout(env, clone).call(asked).args(["--not", "--remotes", "--"]).output();
    match answer {
        Ok(text) => {
            let commits = String::from_utf8_lossy(&text).trim().parse().ok()?;
            (commits > 0).then_some(Reason::Unpushed(commits))
        }
        Err(error) => Some(Reason::Unread(error)),
    }
}
