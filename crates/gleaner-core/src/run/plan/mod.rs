//! Turns a survey into items, each with its verdict and its true size. Nothing is read here.
//!
//! Once the judges have spoken, a plan only shrinks: to what fits in the attic, to what the user has
//! agreed to, and to what `--free` or `keep_free` needs. An item never goes without its prerequisites.

pub(crate) mod attic_cap;
pub(crate) mod batches;
pub(crate) mod consent;
pub(crate) mod disks;
pub(crate) mod goal;
mod rests;
pub(crate) mod sizes;
pub(crate) mod summary;

use std::collections::{HashMap, HashSet};

use consent::Consent;

use crate::kinds::entries::bulk::Bulk;
use crate::kinds::entries::survey::joined;
use crate::kinds::{self, ItemKind, Judged, LimitsMet, Planned, Prerequisites, Progress, Survey};
use crate::model::{Item, Kind, Outcome, trace};

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) entries: Vec<Planned>,
    /// Of the stores that have too many entries for all to be items.
    bulks: Vec<Bulk>,
    /// For each group of each kind, how it stands against its limits.
    limits: HashMap<(Kind, usize), LimitsMet>,
    /// What was agreed to, but not found.
    lost: Vec<Item>,
    /// The same for the entries that were agreed to as part of a sum.
    lost_from_sums: usize,
}

impl Plan {
    /// A plan in which each entry is an item.
    pub(crate) fn new(survey: &Survey, consent: Option<&Consent>) -> Self {
        Self::make(survey, consent, false)
    }

    /// A plan that leaves most of a large store in a bulk, if the request lets it.
    pub(crate) fn summed(survey: &Survey, consent: Option<&Consent>) -> Self {
        Self::make(survey, consent, survey.request.summed)
    }

    fn make(survey: &Survey, consent: Option<&Consent>, may_sum: bool) -> Self {
        let mut plan = Self::default();
        for kind in kinds::ALL.into_iter().filter(|kind| survey.request.wants(kind.kind())) {
            let progress = Progress { may_sum, ..plan.progress() };
            for group in 0..kind.groups(survey) {
                let Judged { items, bulk, limits } = kind.judge(survey, group, &progress);
                plan.entries = joined([std::mem::take(&mut plan.entries), items].into_iter());
                plan.bulks.extend(bulk);
                plan.limits.insert((kind.kind(), group), limits);
            }
            // Before the next kind, whose items may depend on these.
            plan.fit_attic(survey);
        }
        // A report lists each tree's outputs straight after that tree.
        let in_trees = plan.entries.partition_point(|entry| entry.item.tree.is_some());
        plan.entries[..in_trees].sort_by_key(|entry| entry.subject.group);
        if let Some(consent) = consent {
            consent.narrow(&mut plan, survey);
            plan.lost.retain(|item| survey.request.wants(item.kind));
            skip_dependants(&mut plan.entries, survey);
        }
        plan.measure(survey);
        if let Some(goal) = survey.request.free {
            plan.stop_at(survey, goal);
        }
        if let Some(pressure) = &survey.request.pressure {
            plan.stop_when_relieved(survey, pressure);
        }
        plan.entries.iter().for_each(|entry| trace::decision(&entry.item));
        for bulk in plan.bulks.iter().filter(|_| trace::is_followed()) {
            bulk.items(survey).for_each(|item| trace::decision(&item));
        }
        plan
    }

    /// Judges a group again, without the items that this run has removed or failed to.
    pub(crate) fn refill(&mut self, survey: &Survey, kind: &dyn ItemKind, group: usize) {
        let own = self.entries.iter().enumerate();
        let own =
            own.filter(|(_, entry)| (entry.item.kind, entry.subject.group) == (kind.kind(), group));
        let known: HashMap<_, _> =
            own.map(|(index, entry)| (entry.subject.member, index)).collect();
        let tried = known.iter().map(|(&member, &index)| (member, &self.entries[index].item));
        let tried = tried.filter(|(_, item)| item.outcome.is_some());
        let own_bulk = self.bulks.iter().position(|bulk| bulk.group == group);
        let bulk = own_bulk.map(|position| &self.bulks[position]);
        let removed = bulk.into_iter().flat_map(Bulk::removed).map(|member| (member, true));
        let mut went = Vec::new();
        for (member, has_gone) in tried.map(|(member, item)| (member, item.goes())).chain(removed) {
            went.resize(went.len().max(member + 1), None);
            went[member] = Some(has_gone);
        }
        let Judged { items, bulk, limits } =
            kind.judge(survey, group, &Progress { went, bulk, ..self.progress() });
        if let Some((position, bulk)) = own_bulk.zip(bulk) {
            self.bulks[position] = bulk;
        }
        for fresh in items {
            match known.get(&fresh.subject.member) {
                Some(&index) if self.entries[index].item.outcome.is_some() => {}
                Some(&index) => self.entries[index] = fresh,
                None => self.entries.push(fresh),
            }
        }
        self.limits.insert((kind.kind(), group), limits);
        self.fit_attic(survey);
    }

    fn progress(&self) -> Progress<'static> {
        let items = self.entries.iter().map(|entry| &entry.item);
        let trees = items.filter(|item| item.kind == Kind::Tree && item.goes());
        Progress {
            going_trees: trees.map(|item| item.path.clone()).collect(),
            ..Progress::default()
        }
    }

    /// This is due again whenever the plan is narrowed.
    pub(crate) fn measure(&mut self, survey: &Survey) {
        sizes::measure(&mut self.entries, survey);
    }
}

/// Skips each item that has a prerequisite which stays after all.
pub(super) fn skip_dependants(entries: &mut [Planned], survey: &Survey) {
    let going =
        entries.iter().map(|entry| &entry.item).filter(|item| item.tree.is_some() && item.goes());
    let mut going: HashSet<_> = going.map(|item| item.path.clone()).collect();
    // A tree is listed before whatever depends on it, so one pass is enough.
    for entry in entries.iter_mut().filter(|entry| entry.is_pending()) {
        let Prerequisites { paths, or_else } = entry.kind().prerequisites(survey, entry);
        if paths.iter().any(|path| !going.contains(*path)) {
            entry.item.end(Outcome::Skipped, or_else);
            if entry.item.tree.is_some() {
                going.remove(&entry.item.path);
            }
        }
    }
}
