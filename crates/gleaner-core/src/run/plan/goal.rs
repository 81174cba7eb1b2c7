//! `--free` and `keep_free`: each takes the items that would be missed least, and no more of them than
//! its goal needs.

use std::cmp::Reverse;
use std::collections::HashMap;

use gleaner_fs::Footprint;

use super::Plan;
use super::decision::{Decision, Spared};
use super::sizes::footprints;
use crate::kinds::Survey;
use crate::model::pressure::{Pressure, Step};
use crate::run::disks::filesystem_of;

impl Plan {
    /// Keeps what is not needed to free `goal` bytes.
    pub(super) fn stop_at(&mut self, survey: &Survey, goal: u64) {
        let going = self.cheapest_first(survey, |decision| decision.cost(survey));
        let freed_anyway = survey.unfinished.bytes + survey.attic.expired_bytes;
        self.spare_beyond(survey, &going, goal.saturating_sub(freed_anyway), Spared::GoalReached);
    }

    /// The judge has let go all that is past the shortest waits. This takes from that step by step, on each
    /// disk until it has enough, and keeps the rest.
    pub(super) fn stop_when_relieved(&mut self, survey: &Survey, pressure: &Pressure) {
        let mounts = survey.live.mounts.as_ref().ok();
        let mut by_disk: HashMap<_, Vec<_>> = HashMap::new();
        for position in self.cheapest_first(survey, |decision| self.step(survey, decision)) {
            let decision = &self.decisions[position];
            let filesystem =
                self.step(survey, decision).and(filesystem_of(mounts, survey.path(decision.id)));
            by_disk.entry(filesystem).or_default().push(position);
        }
        for (filesystem, going) in by_disk {
            let low = filesystem.and_then(|_| {
                pressure.disks.iter().find(|low| filesystem_of(mounts, &low.mount) == filesystem)
            });
            let missing = low.map_or(0, |low| low.wanted_bytes.saturating_sub(low.available_bytes));
            self.spare_beyond(survey, &going, missing, Spared::EnoughFree);
        }
    }

    /// On a disk that is below `keep_free`, the first step that lets this item go.
    pub(crate) fn step(&self, survey: &Survey, decision: &Decision) -> Option<Step> {
        let idle = self.live.now.duration_since(decision.last_active?).ok()?;
        survey.request.pressure.as_ref()?.step(decision.id.kind(), idle)
    }

    /// The positions of what goes. Of equal `cost`, what has been idle longest is missed least, and then the largest.
    fn cheapest_first<Cost: Ord>(
        &self,
        survey: &Survey,
        cost: impl Fn(&Decision) -> Cost,
    ) -> Vec<usize> {
        let going = self.sized(survey).enumerate().filter(|(_, (decision, _))| decision.goes());
        let mut going: Vec<_> = going
            .map(|(position, (it, size))| {
                (cost(it), it.last_active, Reverse(size.in_the_end()), position)
            })
            .collect();
        going.sort_unstable();
        going.into_iter().map(|(.., position)| position).collect()
    }

    /// Takes as many of `going`, from the first on, as it takes to free `goal` bytes, and spares the others.
    /// What snapshots still have counts, or with Time Machine on no goal would ever be met.
    fn spare_beyond(&mut self, survey: &Survey, going: &[usize], goal: u64, why: Spared) {
        let frees = |count: usize| {
            let taken = going[..count].iter().map(|&position| &self.decisions[position]);
            footprints(survey, taken).map(Footprint::in_the_end).sum::<u64>()
        };
        let needed =
            (0..going.len()).collect::<Vec<_>>().partition_point(|&count| frees(count) < goal);
        going[needed..].iter().for_each(|&position| self.decisions[position].spare(why));
    }
}

#[cfg(test)]
mod tests {
    use gleaner_fs::Footprint;

    use super::*;
    use crate::config::{Context, layers};
    use crate::model::{Environment, Kind, Request, Scope};

    #[test]
    fn what_snapshots_have_counts_toward_a_goal_and_what_clones_have_does_not() {
        let sandbox = gleaner_testkit::Sandbox::new();
        let shop = sandbox.repository("code/shop");
        shop.finished_worktree(".codex/worktrees/a/shop");
        shop.finished_worktree(".codex/worktrees/b/shop");
        let now =
            sandbox.folder("").write("now", "").join("now").metadata().unwrap().modified().unwrap();
        let env =
            Environment::new(sandbox.variables(), sandbox.home().into(), move || now).unwrap();
        let context = Context { config: layers::load(&env, None).unwrap().0.into(), env };
        let request = Request { free: Some(1_500), only: vec![Kind::Output], ..Request::default() };
        for (may_be_cloned, expected) in [(false, (2, 2_000, None)), (true, (4, 0, Some(1_500)))] {
            let mut survey = Survey::take(&context, &request, Scope::default(), &()).unwrap();
            for output in survey.trees.iter_mut().flat_map(|tree| &mut tree.outputs) {
                output.findings.usage = Footprint::on_apfs(1_000, 0, may_be_cloned).into();
            }
            let plan = Plan::new(&survey, None).into_report(&context, survey);
            let going = plan.items.iter().filter(|item| item.goes()).count();
            let missing = plan.shortfall.map(|short| short.bytes);
            assert_eq!((going, plan.totals.snapshot_bytes, missing), expected);
            assert_eq!(plan.totals.forecast(), 0);
        }
    }
}
