//! Trees as the pipeline sees them. A group is one tree, whose only member is the tree itself.
//!
//! A tree goes only after its outputs, and its registration with git goes only once it is moved aside.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gleaner_fs::Usage;
use rayon::prelude::*;

use super::inventory::Inventory;
use super::shelving::Estimate;
use super::survey::{TreeFacts, survey as read_trees};
use super::{Tree, shelving, trash_folders_of, unpushed};
use crate::backup::attic::contents::AtticContents;
use crate::disk::measure::{Purpose, measure_watched};
use crate::git::layout::Checkout;
use crate::kinds::judge::Judge;
use crate::kinds::round::{Packed, move_back};
use crate::kinds::{
    AtticShare, ItemKind, Judged, Planned, Prerequisites, Progress, Reading, Round, Subject,
    Survey, Turn, idle,
};
use crate::model::reason::Unmanaged;
use crate::model::report::timestamp;
use crate::model::threads::in_own_pool;
use crate::model::{
    Environment, Hold, Holds, Item, Kind, Outcome, Reason, Result, Stage, Verdict, cannot, trace,
};
use crate::state::arrivals;

/// After a survey that took longer than this, every file's date is read again even for an output.
const FRESH: Duration = Duration::from_secs(1);

pub(crate) struct Trees;

impl ItemKind for Trees {
    fn kind(&self) -> Kind {
        Kind::Tree
    }

    fn find(&self, survey: &mut Survey, Reading { context, observer }: Reading) {
        let Survey { request, scope, policy, live, rests, inventory, .. } = survey;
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
        survey.entered = entered.map(|tree| tree.path.clone()).collect();
        observer.stage(Stage::Measuring);
        survey.began = Instant::now();
        let mut chosen = inventory.to_survey(scope, request.checkouts);
        chosen.retain(|_| request.must_find(Kind::Output) || request.must_find(Kind::Tree));
        for tree in &chosen {
            trace::read("tree", &tree.path);
        }
        let hasty = request.unattended.then_some(Judge { policy, live, trees: &[] });
        survey.trees = read_trees(context, (live, rests), inventory, &chosen, hasty, observer);
        for facts in &mut survey.trees {
            facts.touched = facts.touched.max(arrived.get(&facts.tree.path).copied());
        }
        if !request.unattended && request.wants(Kind::Tree) {
            survey.warnings.extend(inventory.stale_registrations(scope));
        }
        survey.trees.par_iter_mut().filter(|_| request.wants(Kind::Tree)).for_each(|facts| {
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
                    .extend(tree.checkout().and_then(|clone| unpushed::of(&context.env, clone)));
            }
        });
    }

    fn claims<'s>(&self, survey: &'s Survey) -> Vec<&'s Path> {
        let about = survey.trees.iter().filter(|facts| survey.is_about(facts));
        about.map(|facts| &*facts.tree.path).collect()
    }

    fn examine(&self, survey: &mut Survey, reading: Reading) {
        survey.examine_trees(reading);
    }

    fn trash_folders(
        &self,
        Survey { inventory, scope, .. }: &Survey,
        env: &Environment,
    ) -> Vec<PathBuf> {
        let trees = inventory.to_survey(scope, true);
        let repositories =
            inventory.repositories.keys().filter(|key| inventory.covers_repository(scope, key));
        let temp = env.temp_folders().iter().filter(|temp| scope.covers(temp));
        trees
            .iter()
            .flat_map(|tree| trash_folders_of(env, tree))
            .chain(repositories.chain(temp).cloned())
            .chain(
                shelving::round::trash_folders(env)
                    .filter(|trash_folder| scope.covers(trash_folder)),
            )
            .collect()
    }

    fn groups(&self, survey: &Survey) -> usize {
        survey.trees.len()
    }

    fn judge(&self, survey: &Survey, group: usize, _: &Progress) -> Judged {
        let (judge, facts) = (survey.judge(), &survey.trees[group]);
        let is_item = survey.is_about(facts)
            && !(facts.is_one_output() && survey.request.wants(Kind::Output));
        let verdict = is_item.then(|| judge.tree_holds(facts)).and_then(|mut holds| {
            if facts.is_removable || facts.needs_the_shelf() {
                Some(judge.whole_tree(facts, &holds))
            } else {
                holds.extend(facts.never_goes.iter().map(Reason::hold));
                Holds::of(holds).map(Verdict::Keep)
            }
        });
        let describe = |verdict| {
            let mut item = in_tree(judge, facts, Item::new(Kind::Tree, &facts.tree.path, verdict));
            item.identity = facts.root.map(|root| root.identity().to_string());
            let idle = || idle(judge.last_active(facts), survey.live.now);
            match &facts.estimate {
                Some(Ok(Estimate { bytes, summary, .. })) if item.is_shelved() => {
                    (item.detail, item.shelf_bytes) =
                        (format!("{}; the shelf gets {summary}", idle()), *bytes);
                }
                _ if item.verdict.is_reclaim() => {
                    item.detail =
                        format!("{}; git and the main checkout hold all that is in it", idle());
                }
                _ => {
                    item.goes_with = judge.option_that_it_lacks(facts).map(Into::into);
                    item.shelf_bytes = facts.shelf_forecast.unwrap_or(0);
                }
            }
            Planned { subject: Subject { group, member: 0 }, item }
        };
        verdict.map(describe).into_iter().collect()
    }

    /// Where outputs are no items of their own, they count as part of their tree.
    fn usages<'s>(&self, survey: &'s Survey, subject: Subject, usages: &mut Vec<&'s Usage>) {
        let regions = if survey.request.wants(Kind::Output) { 1 } else { usize::MAX };
        usages.extend(
            survey.trees[subject.group].regions().take(regions).map(|region| &region.usage),
        );
    }

    fn attic_share(&self, survey: &Survey, planned: &Planned) -> AtticShare {
        if planned.item.is_shelved() {
            return AtticShare { shelved: planned.item.shelf_bytes, ..AtticShare::default() };
        }
        let contents = survey.trees[planned.subject.group].contents.as_ref();
        contents
            .map(|its| AtticShare {
                moved: its.copied_bytes(),
                added: its.history_bytes,
                shelved: 0,
            })
            .unwrap_or_default()
    }

    fn prerequisites<'s>(&self, survey: &'s Survey, planned: &Planned) -> Prerequisites<'s> {
        let outputs = survey.trees[planned.subject.group].outputs.iter();
        let own_items = outputs.filter(|_| survey.request.wants(Kind::Output));
        let paths = own_items.map(|output| &*output.candidate.path).collect();
        Prerequisites { paths, or_else: "an output in it stays" }
    }

    fn cost(&self, _: &Survey, _: &Planned) -> u8 {
        2
    }

    fn turn(&self, _: &Survey, _: &Planned) -> Turn {
        Turn::TreesAndBranches
    }

    fn save(&self, round: &mut Round) -> Result<()> {
        round.take_notes(Kind::Tree);
        round.shelve_strays(Kind::Tree);
        // First, since the attic records may take the last of the room.
        round.work.noted.write(&round.context.env, round.plan)?;
        round.pack_up_repositories();
        // After those, whose hard links would change a file's stamp.
        round.shelve_trees();
        Ok(())
    }

    fn read_again(&self, round: &mut Round) {
        round.read_trees_again(Kind::Tree);
        round.check_shelved_trees();
        round.check_strays_again(Kind::Tree);
    }

    fn judge_again(&self, round: &mut Round) {
        round.judge_in_trees_again(Kind::Tree, |judge, facts, holds, _| {
            judge.whole_tree(facts, holds)
        });
    }

    fn move_aside(&self, round: &mut Round) -> Result<()> {
        for index in round.pending(Kind::Tree) {
            match round.survey.trees[round.plan[index].subject.group].root {
                Some(root) if !round.observer.should_stop() => {
                    round.move_folder_aside(index, root.identity());
                }
                _ => round.plan[index].item.skip_as_stopped(),
            }
        }
        Ok(())
    }

    fn complete(&self, round: &mut Round) {
        let mut packed = std::mem::take(&mut round.work.packed);
        for packed in &mut packed {
            round.unregister(packed);
        }
        round.work.packed = packed;
        round.unregister_shelved_trees();
    }

    /// Also leaves restore notes, and removes the folders that a tree has left empty in its place, such as
    /// Codex's `a1b2`.
    fn record(&self, round: &mut Round) {
        round.unshelve_trees_that_stayed();
        round.unshelve_what_stayed();
        let Survey { inventory, trees, live, .. } = &*round.survey;
        let is_unused = |folder: &&Path| {
            live.processes.as_ref().is_ok_and(|table| table.use_within(folder).is_none())
        };
        let mut removed: Vec<(&Path, Vec<_>)> = Vec::new();
        for Planned { subject, item } in round.due.iter().map(|&index| &round.plan[index]) {
            if item.kind == Kind::Tree && item.outcome == Some(Outcome::Removed) {
                let parents = inventory.parents_in_place(&trees[subject.group].tree);
                removed.push((&item.path, parents.take_while(is_unused).collect()));
            }
        }
        super::restore_notes::put_up(round.context, &removed);
        removed
            .into_iter()
            .flat_map(|(_, parents)| parents)
            .for_each(gleaner_fs::remove_own_folder);
    }
}

/// Fills in what a tree and its outputs have in common.
pub(crate) fn in_tree(judge: Judge, facts: &TreeFacts, mut item: Item) -> Item {
    item.tree = Some(facts.tree.path.clone());
    item.last_active = judge.last_active(facts).map(timestamp);
    item.session = judge.standing(facts).session;
    item
}

impl Round<'_> {
    /// For the round's trees, or the trees of its outputs: links, dates and locks.
    pub(crate) fn read_trees_again(&mut self, kind: Kind) {
        let going: Vec<_> = self.pending(kind).into_iter().map(|index| &self.plan[index]).collect();
        let trees: BTreeSet<_> = going.iter().map(|planned| planned.subject.group).collect();
        let paths = going.iter().map(|planned| &*planned.item.path);
        in_own_pool(|| self.survey.find_links_again(self.context, paths.collect(), self.observer));
        if kind == Kind::Tree || self.survey.began.elapsed() > FRESH {
            let paths: Vec<_> =
                trees.iter().map(|&tree| self.survey.trees[tree].tree.path.clone()).collect();
            for (&tree, found) in
                trees.iter().zip(measure_watched(&paths, Purpose::Activity, self.observer))
            {
                self.survey.trees[tree].body.absorb_activity(found);
            }
        }
        for tree in trees {
            self.survey.trees[tree].look_again();
        }
    }

    /// `verdict` gets an item's tree, the holds on all of that tree, and the item's number in it.
    pub(crate) fn judge_in_trees_again(
        &mut self,
        kind: Kind,
        verdict: impl Fn(Judge, &TreeFacts, &[Hold], usize) -> Verdict,
    ) {
        let (judge, mut of_tree) = (self.survey.judge(), HashMap::new());
        for index in self.pending(kind) {
            let Planned { subject, item } = &mut self.plan[index];
            let facts = &self.survey.trees[subject.group];
            let holds = of_tree.entry(subject.group).or_insert_with(|| judge.tree_holds(facts));
            if let Some(hold) = verdict(judge, facts, holds, subject.member).holds().first() {
                item.skip(hold);
            } else if judge.last_active(facts).map(timestamp) != item.last_active {
                item.end(Outcome::Skipped, "it was changed after the survey");
            }
        }
    }

    /// Takes each moved aside tree's registration too, and strikes the other trees from the record.
    fn unregister(&mut self, packed: &mut Packed) {
        let AtticContents { trees, common_dir, .. } = &mut packed.record;
        trees.retain(|tree| {
            let Some(position) = self
                .work
                .moved
                .iter()
                .position(|(index, _)| self.plan[*index].item.path == *tree.path)
            else {
                // One that could not be moved back still needs its backup.
                let mut items = packed.items.iter().map(|&index| &self.plan[index].item);
                return items
                    .any(|item| item.path == *tree.path && item.outcome == Some(Outcome::Failed))
                    && !tree.is_in_place();
            };
            let unregistered =
                tree.unregister(common_dir).map(|trashed| self.work.other_trash.extend(trashed));
            if let Err(error) = &unregistered {
                let (index, trashed) = self.work.moved.remove(position);
                let item = &mut self.plan[index].item;
                item.end(Outcome::Failed, cannot("remove", &tree.admin, error));
                move_back(&trashed, item);
                return !tree.is_in_place();
            }
            true
        });
    }
}
