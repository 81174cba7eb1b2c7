//! The facts that are read only for the outputs which nothing holds so far.

use std::collections::HashSet;
use std::path::PathBuf;

use rayon::prelude::*;

use crate::config::Context;
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::kinds::outputs::strays::oversize::OversizeMarks;
use crate::kinds::{OutputId, Survey, TreeId};
use crate::model::{Environment, Kind};
use crate::rebuild::missing;

impl Survey {
    /// The survey may have read a worktree's index without git. No output goes where git cannot.
    pub(crate) fn let_git_confirm_outputs(&mut self, env: &Environment) {
        let judge = if self.shortage.is_felt() { self.early_judge() } else { self.usual_judge() };
        let may_go = |&tree: &TreeId| {
            let facts = &self[tree];
            facts.tree.checkout().is_some_and(Checkout::is_linked)
                && !facts.outputs.is_empty()
                && judge.tree_holds(facts).is_empty()
        };
        let due: Vec<_> = self.tree_ids().filter(may_go).collect();
        let checkouts = due.iter().filter_map(|&tree| self[tree].tree.checkout());
        let repositories: HashSet<_> = checkouts.map(|it| it.common_dir.clone()).collect();
        let check = |it: PathBuf| (it.clone(), Git::in_git_dir(env, &it).check_refs());
        self.accepted = repositories.into_par_iter().map(check).collect();
        for tree in due {
            let doubted =
                self[tree].tree.checkout().filter(|it| self.accepted[&it.common_dir].is_err());
            if let Some(Err(error)) = doubted.map(|it| Git::in_checkout(env, it).try_the_index()) {
                self[tree].outputs.iter_mut().for_each(|it| it.tracked = Err(error.clone()));
            }
        }
    }

    pub(crate) fn examine_outputs(&mut self, context: &Context) {
        let marks = OversizeMarks::read(&context.env);
        for tree in self.tree_ids() {
            if self[tree].outputs.is_empty() || !self.judge().tree_holds(&self[tree]).is_empty() {
                continue;
            }
            for id in self.output_ids(tree) {
                self[id].large_strays =
                    marks.look_into(context, &self[tree].tree.path, &self[tree].outputs, &self[id]);
            }
            for id in self.outputs_asked_about(tree).collect::<Vec<_>>() {
                let (tree, output) = (&self[tree], &self[id]);
                if self.judge().output(tree, &[], output).is_reclaim() {
                    let steps = output.site(&tree.tree.path).plain_steps();
                    self[id].fallback = missing::fallback(&output.candidate.path, &tree.tree.path);
                    self[id].rebuild = steps.iter().map(ToString::to_string).collect();
                }
            }
        }
    }

    /// Those that are items of this run.
    pub(crate) fn outputs_asked_about(&self, tree: TreeId) -> impl Iterator<Item = OutputId> {
        let is_whole = self.inventory.covers(&self.scope, &self[tree].tree);
        self.output_ids(tree).filter(move |&output| {
            let path = &self[output].candidate.path;
            self.request.wants(Kind::Output)
                && (is_whole || self.scope.covers(path) || self.scope.reaches_into(path))
        })
    }
}
