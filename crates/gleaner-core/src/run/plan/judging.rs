//! Asks each kind's judge about the items that a run is about.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use super::decision::{Decision, Status};
use super::{Plan, StorePlan};
use crate::kinds::caches::judge::Asker;
use crate::kinds::entries::survey::StoreFacts;
use crate::kinds::judge::Judge;
use crate::kinds::{
    BranchId, EntryId, ItemId, RepositoryId, ScrapId, StoreId, Survey, TreeId, caches,
};
use crate::model::sums::LISTED;
use crate::model::{Action, Kind, Verdict};

impl Plan {
    /// Only the stores that are `wanted` are judged.
    pub(super) fn judge(survey: &Survey, is_wanted: &dyn Fn(&StoreFacts) -> bool) -> Self {
        let wants = |kind| survey.request.wants(kind);
        let mut plan = Self {
            action: if survey.request.unattended { Action::Unattended } else { Action::Apply },
            decisions: survey
                .tree_ids()
                .flat_map(|tree| in_tree(survey, survey.judge(), tree))
                .collect(),
            live: survey.live.clone(),
            stores: BTreeMap::new(),
            lost: Vec::new(),
            lost_from_sums: 0,
            low_disks: survey.shortage.low_disks.clone(),
            offers: Vec::new(),
        };
        // Branches and entries may depend on which trees go.
        plan.fit_attic(survey);
        for repository in survey.repository_ids().filter(|_| wants(Kind::Branch)) {
            plan.decisions.extend(plan.branches(survey, repository));
        }
        for store in survey.store_ids().filter(|&id| wants(Kind::Entry) && is_wanted(&survey[id])) {
            plan.judge_store(survey, store, &[]);
        }
        plan.fit_attic(survey);
        for cache in survey.cache_ids().filter(|_| wants(Kind::Cache)) {
            let (verdict, active) = (
                caches::judge::verdict(&survey[cache], survey, Asker::of(&survey.request)),
                survey[cache].findings.newest,
            );
            plan.decisions.push(Decision::new(ItemId::Cache(cache), verdict, active));
        }
        for other in survey.other_ids().filter(|_| wants(Kind::Other)) {
            plan.decisions.push(Decision::new(
                ItemId::Other(other),
                survey[other].verdict(),
                survey[other].modified,
            ));
        }
        for scrap in survey.scrap_ids().filter(|_| wants(Kind::Scrap)) {
            plan.decisions.extend(going_scrap(survey, scrap, false));
        }
        plan
    }

    /// A scrap is no item unless it goes, or if the output around it goes anyway.
    pub(super) fn drop_needless_scraps(&mut self, survey: &Survey) {
        let is_needless = |it: &&Decision| {
            it.proof().is_none() || survey.host(it.id).is_some_and(|host| self.goes(host))
        };
        let scraps = self.decisions.iter().rev().take_while(|it| it.id.scrap().is_some());
        let needless: Vec<_> = scraps.filter(is_needless).map(|it| it.id).collect();
        if !needless.is_empty() {
            self.decisions.retain(|it| it.id.scrap().is_none() || !needless.contains(&it.id));
        }
    }

    /// Judges a store again without the entries that this run has removed or failed to, so that the next
    /// oldest makes up for what has stayed.
    pub(crate) fn refill(&mut self, survey: &Survey, store: StoreId) {
        let mut went = vec![None; survey[store].entries.len()];
        self.decisions.retain(|decision| {
            let Some(entry) = decision.id.entry().filter(|entry| entry.store == store) else {
                return true;
            };
            went[entry.position()] = decision.has_ended().then(|| decision.goes());
            decision.has_ended()
        });
        self.judge_store(survey, store, &went);
        self.decisions.sort_unstable_by_key(|decision| decision.id);
        self.fit_attic(survey);
    }

    /// For `gleaner remove`: leaves only the trees that were named, and with each that goes its outputs and
    /// its branch.
    pub(super) fn narrow_to_the_named(&mut self, survey: &Survey) {
        let is_named = |tree: TreeId| survey.scope.0.contains(&survey[tree].tree.path);
        let going: Vec<_> =
            survey.tree_ids().filter(|&it| is_named(it) && self.goes(ItemId::Tree(it))).collect();
        self.decisions.retain(|decision| match decision.id {
            ItemId::Tree(tree) => is_named(tree),
            ItemId::Output(output) => going.contains(&output.tree),
            _ => going
                .iter()
                .any(|&tree| decision.prerequisites(survey).contains(&ItemId::Tree(tree))),
        });
    }

    fn tree_goes(&self, survey: &Survey, path: &Path) -> bool {
        survey.tree_at(path).is_some_and(|tree| self.goes(ItemId::Tree(tree)))
    }

    fn branches(&self, survey: &Survey, repository: RepositoryId) -> Vec<Decision> {
        let (judge, facts) = (survey.judge(), &survey[repository]);
        let goes = |tree: &Path| self.tree_goes(survey, tree);
        let decide = |id: BranchId| {
            let branch = &survey[id];
            let is_asked =
                !branch.only_with_tree || facts.uses_of(&branch.name).any(|used| goes(&used.root));
            is_asked.then(|| {
                let active = judge.branch_last_active(facts, branch);
                Decision::new(ItemId::Branch(id), judge.branch(facts, branch, &goes), Some(active))
            })
        };
        survey.branch_ids(repository).filter_map(decide).collect()
    }

    /// `went` says of each entry that the run has tried to remove whether it went. Those get no new decision.
    fn judge_store(&mut self, survey: &Survey, store: StoreId, went: &[Option<bool>]) {
        let goes = |project: &Path| project.ancestors().any(|above| self.tree_goes(survey, above));
        let judgement = survey.judge_store(store, &goes, went);
        let is_mentioned = |entry: &EntryId| {
            let is_tried = went.get(entry.position()).is_some_and(Option::is_some);
            let verdict = judgement.verdicts[entry.position()];
            let is_brief = survey.request.brief
                && !(survey.shortage.is_felt() && survey.bucket(*entry).goes_early);
            verdict.is_some_and(|(it, _)| !(is_tried || is_brief && it.is_within_limits()))
        };
        let (mentioned, first) =
            (survey.entry_ids(store).filter(is_mentioned), self.decisions.len());
        self.decisions
            .reserve_exact(mentioned.clone().count() + survey.caches.len() + survey.others.len());
        for entry in mentioned {
            let Some((verdict, active)) = judgement.verdicts[entry.position()] else { continue };
            let status = verdict.proof().map_or(Status::EntryKept(verdict), Status::Pending);
            self.decisions.push(Decision::new(ItemId::Entry(entry), status, Some(active)));
        }
        if survey.request.summed {
            sum_all_but_the_largest(survey, &mut self.decisions[first..]);
        }
        let (live, unmet, within_limits) =
            (survey.live.clone(), judgement.unmet, judgement.within_limits);
        self.stores.insert(store, StorePlan { live, unmet, within_limits });
    }
}

pub(super) fn going_scrap(survey: &Survey, scrap: ScrapId, is_early: bool) -> Option<Decision> {
    let verdict = survey.judge_scrap(scrap, is_early).filter(Verdict::is_reclaim)?;
    Some(Decision::new(ItemId::Scrap(scrap), verdict, survey[scrap].since))
}

/// The decisions on a tree and on its outputs.
pub(super) fn in_tree(survey: &Survey, judge: Judge, tree: TreeId) -> Vec<Decision> {
    let (facts, wants) = (&survey[tree], |kind| survey.request.wants(kind));
    if !survey.is_about(facts) {
        return Vec::new();
    }
    let (holds, active) = (judge.tree_holds(facts), judge.last_active(facts));
    let whole = if !wants(Kind::Tree) || facts.is_one_output() && wants(Kind::Output) {
        None
    } else {
        judge.tree(facts, &holds)
    };
    let whole = whole.map(|verdict| Decision::new(ItemId::Tree(tree), verdict, active));
    let outputs = survey.outputs_asked_about(tree).map(|output| {
        Decision::new(ItemId::Output(output), judge.output(facts, &holds, &survey[output]), active)
    });
    whole.into_iter().chain(outputs).collect()
}

/// An entry can be in a sum only if nothing else in a plan depends on it: it needs no room in the attic, waits
/// for no tree, and shares no hard link.
fn sum_all_but_the_largest(survey: &Survey, decisions: &mut [Decision]) {
    let size_if_plain = |(position, decision): (u32, &Decision)| {
        let (entry, bucket) = decision.id.entry().map(|id| (&survey[id], survey.bucket(id)))?;
        let is_plain = !(bucket.is_history && decision.goes() || bucket.is_runnable)
            && entry.project().is_none()
            && entry.usage.alone().is_some();
        is_plain.then(|| (Reverse(entry.size()), position))
    };
    let mut plain: Vec<_> = (0..).zip(&*decisions).filter_map(size_if_plain).collect();
    if plain.len() > LISTED {
        plain.select_nth_unstable(LISTED);
        plain[LISTED..]
            .iter()
            .for_each(|&(_, position)| decisions[position as usize].is_summed = true);
    }
}
