//! Reads again what may have changed since the survey, asks the judge again, and skips what is held
//! now. Call it with the gate held.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::Run;
use crate::disk::measure::{Purpose, measure};
use crate::git::refs::checked_out;
use crate::holds::guards::Guards;
use crate::model::report::timestamp;
use crate::model::{Kind, Outcome};
use crate::pipeline::plan::{Planned, Subject};

/// After a survey that took longer than this, every file's date is read again even for an output.
const FRESH: Duration = Duration::from_secs(1);

impl Run<'_> {
    pub(super) fn last_look(&mut self, kind: Kind) {
        self.plan.drop_dependants(&self.survey);
        let going = self.going_of(kind);
        if going.is_empty() {
            return;
        }
        let subjects = || going.iter().map(|&index| self.plan.entries[index].subject);
        let trees: BTreeSet<_> = subjects().filter_map(Subject::tree).collect();
        if !trees.is_empty() {
            let paths = going.iter().map(|&index| &*self.plan.entries[index].item.path);
            self.survey.find_links_again(self.context, paths.collect(), self.observer);
        }
        if kind == Kind::Tree || self.survey.began.elapsed() > FRESH {
            let paths: Vec<_> =
                trees.iter().map(|&tree| self.survey.trees[tree].tree.path.clone()).collect();
            for (&tree, found) in trees.iter().zip(measure(&paths, Purpose::Activity)) {
                self.survey.trees[tree].body.absorb_activity(found);
            }
        }
        for &tree in &trees {
            self.survey.trees[tree].look_again();
        }
        for repository in subjects().filter_map(Subject::repository).collect::<BTreeSet<_>>() {
            let facts = &mut self.survey.repositories[repository];
            facts.checked_out = checked_out(&self.context.env, &facts.common_dir);
        }
        self.survey.guards = Guards::read(&self.context.env, &self.context.config);

        let judge = self.survey.judge();
        let shared: HashMap<_, _> = trees
            .into_iter()
            .map(|tree| (tree, judge.tree_holds(&self.survey.trees[tree])))
            .collect();
        for index in going {
            let Planned { subject, item } = &mut self.plan.entries[index];
            let verdict = match *subject {
                Subject::Output { tree, output } => {
                    let facts = &self.survey.trees[tree];
                    judge.output(facts, &shared[&tree], &facts.outputs[output])
                }
                Subject::Entry { .. } => continue,
                Subject::Tree { tree, .. } => {
                    judge.whole_tree(&self.survey.trees[tree], &shared[&tree])
                }
                Subject::Branch { repository, branch } => {
                    let facts = &self.survey.repositories[repository];
                    judge.branch(facts, &facts.branches[branch], &|_| false)
                }
            };
            let is_changed = |tree: usize| {
                judge.last_active(&self.survey.trees[tree]).map(timestamp) != item.last_active
            };
            if let Some(hold) = verdict.holds().first() {
                item.skip(hold);
            } else if subject.tree().is_some_and(is_changed) {
                item.end(Outcome::Skipped, "it was changed after the survey");
            }
        }
    }
}
