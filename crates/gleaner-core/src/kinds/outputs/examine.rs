//! The facts that are read only for the outputs which nothing holds so far.

use crate::config::Context;
use crate::kinds::outputs::strays::oversize::OversizeMarks;
use crate::kinds::{OutputId, Survey, TreeId};
use crate::model::Kind;
use crate::rebuild::missing;

impl Survey {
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
