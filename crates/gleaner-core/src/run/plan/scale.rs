//! The scale of cost. Where room is short, a plan takes what would be missed least, and no more than it needs.
//!
//! What has had its wait always goes. Then come the [`Step`]s in their order, and within one what has been
//! idle longest. A step lifts only a built-in wait, so every other hold stands.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use gleaner_fs::Footprint;

use super::Plan;
use super::decision::{Decision, Need, Spared, Status};
use super::judging::{going_scrap, in_tree};
use super::sizes::footprints;
use crate::disk::filesystems::filesystem_of;
use crate::kinds::caches::judge::{self as caches, Asker};
use crate::kinds::scraps::Sort;
use crate::kinds::shortage::{is_in_the_budget, taken_by};
use crate::kinds::{ItemId, Survey};
use crate::model::Proof;
use crate::model::report::timestamp;
use crate::model::sums::days_until;

/// A log waits for so long. A large one has only its store's grace.
const LOG_WAIT: Duration = Duration::from_hours(24);
const LARGE_LOG: u64 = 100_000_000;
/// `keep_free` is exceeded by this share of itself, so that passes do not nibble.
const MARGIN: u64 = 10;
/// If less than this share of what a disk lacks could go early, its trouble is not gleaner's.
const WORTH_WHILE: u64 = 10;

/// By what it costs the user.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    ProcessorTime,
    /// A slower next build, or old diagnostics.
    Convenience,
    Rebuild,
    Download,
    Restore,
}

impl Plan {
    /// Adds what is to go early. If somebody `has_agreed` to a plan, that says how much, so all is added.
    pub(super) fn climb(&mut self, survey: &Survey, has_agreed: bool) {
        if !survey.shortage.is_felt() {
            return;
        }
        let mut candidates = self.candidates(survey);
        let mounts = survey.live.mounts.as_ref().ok();
        for disk in 0..self.low_disks.len() {
            let low = self.low_disks[disk].clone();
            let is_there = |path: &std::path::Path| {
                filesystem_of(mounts, path) == filesystem_of(mounts, &low.mount)
            };
            let is_on_it = |id| is_there(survey.path(id));
            let is_open = |it: &&Decision| is_on_it(it.id) && !survey.was_taken_early(it.id);
            let open = self.with_their_prerequisites(survey, candidates.iter().filter(is_open));
            let own = if is_there(&survey.state_folder) { freed_anyway(survey) } else { 0 };
            let available =
                |count| low.available_bytes + own + self.gain(survey, &is_on_it, &open[..count]);
            let (before, missing) = (available(0), low.wanted_bytes.saturating_sub(available(0)));
            // Whoever names a PATH means it, however little is there.
            let is_meant = has_agreed || !survey.request.unattended && !survey.scope.0.is_empty();
            let is_out_of_reach =
                !is_meant && available(open.len()) - before < missing / WORTH_WHILE;
            let goal = low.wanted_bytes.saturating_add(low.wanted_bytes / MARGIN);
            let count = match missing {
                _ if has_agreed => open.len(),
                0 => 0,
                _ if is_out_of_reach => 0,
                _ => least(open.len(), |count| available(count) >= goal),
            };
            self.low_disks[disk].out_of_reach = is_out_of_reach && !open.is_empty();
            let taken = open[..count].iter().map(|it| it.id).collect();
            self.take(survey, &mut candidates, &taken, Need::KeepFree);
        }
        if let Some(budget) = survey.shortage.budget.filter(|_| survey.shortage.over_budget > 0) {
            // Like `du`, the budget counts shared blocks in each tree.
            let is_counted = |it: &&Decision| {
                it.proof() != Some(Proof::Duplicate)
                    && survey.tree_around(it.id).is_some_and(|tree| is_in_the_budget(&survey[tree]))
            };
            let open = self.with_their_prerequisites(survey, candidates.iter().filter(is_counted));
            let count = least(open.len(), |count| {
                !has_agreed && self.left_in_trees(survey, &open[..count]) <= budget
            });
            let taken = open[..count].iter().map(|it| it.id).collect();
            self.take(survey, &mut candidates, &taken, Need::Budget);
        }
        if let Some(goal) = survey.shortage.to_free {
            let open = self.with_their_prerequisites(survey, candidates.iter());
            let frees = |count| freed_anyway(survey) + self.gain(survey, &|_| true, &open[..count]);
            let count = least(open.len(), |count| !has_agreed && frees(count) >= goal);
            let taken = open[..count].iter().map(|it| it.id).collect();
            self.take(survey, &mut candidates, &taken, Need::Free);
        }
        if survey.request.brief {
            self.decisions.retain(|decision| !decision.is_within_limits());
        }
        self.fit_attic(survey);
    }

    /// The decisions that would let kept items go early, the cheapest first.
    fn candidates(&self, survey: &Survey) -> Vec<Decision> {
        let is_held = |id| {
            self.position(id).is_some_and(|at| matches!(self.decisions[at].status, Status::Held(_)))
        };
        let in_trees =
            survey.tree_ids().flat_map(|tree| in_tree(survey, survey.early_judge(), tree));
        let others = self.decisions.iter().filter_map(
            |&Decision { id, last_active, ref status, .. }| {
                let status = match (id, status) {
                    (ItemId::Entry(entry), Status::EntryKept(verdict))
                        if verdict.is_free() && survey.bucket(entry).goes_early =>
                    {
                        let idle = self.live.now.duration_since(last_active?).ok()?;
                        (idle >= LOG_WAIT || survey[entry].size() > LARGE_LOG)
                            .then_some(Status::Pending(Proof::Expired))?
                    }
                    (ItemId::Cache(cache), Status::Held(_)) => {
                        caches::verdict(&survey[cache], survey, Asker::ShortDisk).into()
                    }
                    _ => return None,
                };
                Some(Decision::new(id, status, last_active))
            },
        );
        let scraps = survey.scrap_ids().filter(|&it| !self.goes(ItemId::Scrap(it)));
        let scraps = scraps.filter_map(|it| going_scrap(survey, it, true));
        let mut candidates: Vec<_> = in_trees
            .filter(|it| is_held(it.id))
            .chain(others)
            .chain(scraps)
            .filter(Decision::goes)
            .collect();
        candidates.sort_by_cached_key(|&Decision { id, last_active, .. }| {
            let step = match id {
                ItemId::Scrap(scrap)
                    if matches!(survey[scrap].sort, Sort::Dead { .. } | Sort::Duplicates(_)) =>
                {
                    Step::ProcessorTime
                }
                ItemId::Entry(_) | ItemId::Scrap(_) => Step::Convenience,
                ItemId::Output(_) => Step::Rebuild,
                ItemId::Cache(_) => Step::Download,
                _ => Step::Restore,
            };
            let size: u64 = survey.usages(id).map(gleaner_fs::Usage::gross).sum();
            (step, survey.was_taken_early(id), last_active, Reverse(size), id)
        });
        candidates
    }

    /// Those of `candidates` whose prerequisites go, or come before them.
    fn with_their_prerequisites<'c>(
        &self,
        survey: &Survey,
        candidates: impl Iterator<Item = &'c Decision>,
    ) -> Vec<&'c Decision> {
        let mut earlier = HashSet::new();
        let is_possible = |it: &&Decision| {
            it.prerequisites(survey).iter().all(|&id| self.goes(id) || earlier.contains(&id))
                && earlier.insert(it.id)
        };
        candidates.filter(is_possible).collect()
    }

    /// What the items that count give back, if `early` go beside those of the plan. What snapshots still have
    /// counts, or with Time Machine on no goal would ever be met.
    fn gain(&self, survey: &Survey, counts: &dyn Fn(ItemId) -> bool, early: &[&Decision]) -> u64 {
        let due = self.decisions.iter().filter(|it| it.goes() && counts(it.id));
        // A kept cache is sized as what nothing else links to, which is what such a tool will drop.
        let early = early.iter().map(|&it| match it.id {
            ItemId::Cache(cache) if survey[cache].drops_unlinked => &self[it.id],
            _ => it,
        });
        footprints(survey, due.chain(early)).map(Footprint::in_the_end).sum()
    }

    /// What the linked worktrees take, if `early` go beside the items of the plan.
    pub(in crate::run) fn left_in_trees(&self, survey: &Survey, early: &[&Decision]) -> u64 {
        let early: HashSet<_> = early.iter().map(|it| it.id).collect();
        let stays = |id: &ItemId| !self.goes(*id) && !early.contains(id);
        let is_left = |&tree: &_| {
            let facts: &crate::kinds::trees::survey::TreeFacts = &survey[tree];
            is_in_the_budget(facts)
                && survey.inventory.covers(&survey.scope, &facts.tree)
                && stays(&ItemId::Tree(tree))
        };
        let left = taken_by(survey.tree_ids().filter(is_left).flat_map(|tree| {
            let outputs = survey.output_ids(tree).filter(|&it| stays(&ItemId::Output(it)));
            outputs.map(|it| &survey[it].findings.usage).chain([&survey[tree].body.usage])
        }));
        let trimmed = survey.scrap_ids().filter(|&it| {
            !stays(&ItemId::Scrap(it))
                && survey[it]
                    .output()
                    .is_some_and(|output| is_left(&output.tree) && stays(&ItemId::Output(output)))
        });
        left.saturating_sub(trimmed.map(|it| survey[it].findings.usage.freed()).sum())
    }

    fn take(
        &mut self,
        survey: &Survey,
        candidates: &mut Vec<Decision>,
        taken: &HashSet<ItemId>,
        need: Need,
    ) {
        for Decision { id, status, last_active, .. } in
            candidates.extract_if(.., |it| taken.contains(&it.id))
        {
            if let Some((entry, active)) = id.entry().zip(last_active) {
                let (was_within_limits, now) =
                    (self[id].is_within_limits(), timestamp(self.live.now));
                let day = |due: Option<_>| due.map(|due| days_until(due, now));
                let own = day(survey[entry.store].due(&survey[entry], &[], active));
                let store = self.stores.get_mut(&entry.store).expect("it has been judged");
                if let Some(sum) = store
                    .within_limits
                    .iter_mut()
                    .find(|sum| was_within_limits && day(sum.due) == own)
                {
                    sum.entries -= 1;
                    sum.bytes = sum.bytes.saturating_sub(survey[entry].usage.freed());
                }
                store.within_limits.retain(|sum| sum.entries > 0);
                store.unmet.clear();
            }
            let decision = Decision { early: Some(need), ..Decision::new(id, status, last_active) };
            match self.decisions.binary_search_by_key(&id, |it| it.id) {
                Ok(at) => {
                    self.decisions[at] =
                        Decision { is_summed: self.decisions[at].is_summed, ..decision }
                }
                Err(at) => self.decisions.insert(at, decision),
            }
        }
    }

    /// Keeps what is not needed to free `goal` bytes, if what has had its wait is enough.
    pub(super) fn stop_at(&mut self, survey: &Survey, goal: u64) {
        let going = self.sized(survey).enumerate().filter(|(_, (decision, _))| decision.goes());
        let mut going: Vec<_> = going
            .map(|(position, (it, size))| {
                (
                    it.early.is_some(),
                    it.cost(survey),
                    it.last_active,
                    Reverse(size.in_the_end()),
                    position,
                )
            })
            .collect();
        going.sort_unstable();
        let frees = |count: usize| {
            let taken = going[..count].iter().map(|&(.., position)| &self.decisions[position]);
            freed_anyway(survey) + footprints(survey, taken).map(Footprint::in_the_end).sum::<u64>()
        };
        let needed = least(going.len(), |count| frees(count) >= goal);
        going[needed..]
            .iter()
            .for_each(|&(.., position)| self.decisions[position].spare(Spared::GoalReached));
    }
}

fn freed_anyway(survey: &Survey) -> u64 {
    survey.unfinished.bytes + survey.attic.expired_bytes
}

/// The least count that `is_enough`, or else `most`.
fn least(most: usize, is_enough: impl Fn(usize) -> bool) -> usize {
    (0..most).collect::<Vec<_>>().partition_point(|&count| !is_enough(count))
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
