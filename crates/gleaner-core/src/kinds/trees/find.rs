//! Finds the trees that a run is about, and says which of them may go whole.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

use rayon::prelude::*;

use super::inventory::Inventory;
use super::survey::{TreeFacts, survey as read_trees};
use super::{Tree, trash_folders_of};
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::kinds::judge::Judge;
use crate::kinds::{Reading, Survey};
use crate::model::reason::Unmanaged;
use crate::model::{Environment, Kind, Reason, Stage, trace};
use crate::state::arrivals;

impl Survey {
    pub(crate) fn find_trees(&mut self, Reading { context, observer }: Reading) {
        let Self { request, scope, policy, live, skip_cache, inventory, .. } = self;
        // Some stores lie in repositories. A host that starts, or a pass after a removal, does without those.
        let is_leisurely = !request.unattended && request.store.is_none();
        let mut arrived = HashMap::new();
        if is_leisurely
            || [Kind::Output, Kind::Tree, Kind::Branch].into_iter().any(|kind| request.wants(kind))
        {
            *inventory = Inventory::take(&context.env, &context.config, scope, live, observer);
            // Git dates a linked worktree when it makes or moves one.
            let is_linked = |tree: &&Tree| tree.checkout().is_some_and(Checkout::is_linked);
            let movable = inventory.trees.values().filter(|tree| !is_linked(tree));
            arrived = arrivals::of(&context.env, movable.map(|tree| &*tree.path));
        }
        let entered = scope.0.iter().filter_map(|path| inventory.tree_around(path));
        self.entered = entered.map(|tree| tree.path.clone()).collect();
        observer.stage(Stage::Measuring);
        self.began = Instant::now();
        let mut chosen = inventory.to_survey(scope, request.checkouts);
        chosen.retain(|_| request.must_find(Kind::Output) || request.must_find(Kind::Tree));
        for tree in &chosen {
            trace::read("tree", &tree.path);
        }
        let hasty = request.unattended.then_some(Judge { policy, live, trees: &[] });
        self.trees = read_trees(context, (live, skip_cache), inventory, &chosen, hasty, observer);
        for facts in &mut self.trees {
            facts.touched = facts.touched.max(arrived.get(&facts.tree.path).copied());
        }
        if !request.unattended && request.wants(Kind::Tree) {
            self.warnings.extend(inventory.stale_registrations(scope));
        }
        self.trees.par_iter_mut().filter(|_| request.wants(Kind::Tree)).for_each(|facts| {
            let TreeFacts { tree, never_goes, .. } = facts;
            never_goes.extend(inventory.why_it_stays(&context.config, tree));
            never_goes
                .retain(|reason| !(policy.all_trees && matches!(reason, Reason::HandMade(_))));
            facts.is_removable =
                never_goes.is_empty() && tree.checkout().is_some() && inventory.covers(scope, tree);
            facts.may_be_shelved =
                facts.is_removable || Inventory::is_left_behind(&context.config, tree);
            if !request.unattended && *never_goes == [Reason::Unmanaged(Unmanaged::Clone)] {
                never_goes
                    .extend(tree.checkout().and_then(|clone| unpushed_in(&context.env, clone)));
            }
        });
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
