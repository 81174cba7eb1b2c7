//! Entries as the pipeline sees them. A group is one store, and a round takes entries of one store only.

use std::path::{Path, PathBuf};

use gleaner_fs::Usage;
use rayon::prelude::*;

use super::bulk::Bulk;
use super::facts::EntryFacts;
use super::judge::{Judgement, StoreJudge};
use super::kept_by::reasons_to_keep;
use super::projects::Whereabouts;
use super::survey::StoreFacts;
use crate::kinds::{
    ItemKind, Judged, LimitsMet, Planned, Prerequisites, Progress, Reading, Round, Subject, Survey,
    Turn,
};
use crate::model::paths::folder_of;
use crate::model::report::timestamp;
use crate::model::sums::LISTED;
use crate::model::threads::in_own_pool;
use crate::model::{Environment, Kind, Proof, Result, Verdict};
use crate::state::rest::Watch;

pub(crate) struct Entries;

impl ItemKind for Entries {
    fn kind(&self) -> Kind {
        Kind::Entry
    }

    fn find(&self, survey: &mut Survey, reading: Reading) {
        if survey.request.must_find(Kind::Entry) {
            let mut warnings = Vec::new();
            survey.stores = super::survey::survey(survey, reading, &mut warnings);
            survey.warnings.append(&mut warnings);
        }
    }

    fn claims<'s>(&self, survey: &'s Survey) -> Vec<&'s Path> {
        let of_store = |store: &'s StoreFacts| {
            store.entries.par_iter().flat_map_iter(EntryFacts::paths).filter(|path| {
                store.filled.iter().all(|folder| folder.as_os_str() != folder_of(path))
            })
        };
        in_own_pool(|| survey.stores.par_iter().flat_map(of_store).collect())
    }

    fn examine(&self, survey: &mut Survey, reading: Reading) {
        let trees = survey.trees.iter().filter(|facts| facts.contents.is_some());
        let progress = Progress {
            going_trees: trees.map(|facts| facts.tree.path.clone()).collect(),
            ..Progress::default()
        };
        let is_runnable =
            |store: &StoreFacts, entry: &EntryFacts| store.buckets[entry.bucket].is_runnable;
        let mut going = Vec::new();
        for (group, store) in survey.stores.iter().enumerate() {
            if store.buckets.iter().any(|bucket| bucket.is_runnable)
                && store.entries.iter().any(|entry| is_runnable(store, entry))
            {
                let planned = judge_store(survey, group, &progress).items.into_iter();
                going.extend(
                    planned
                        .filter(|it| {
                            it.item.goes() && is_runnable(store, &store.entries[it.subject.member])
                        })
                        .map(|it| it.subject),
                );
            }
        }
        let stores = going.iter().map(|it| (&survey.stores[it.group], it.member));
        let entries: Vec<_> = stores.map(|(store, entry)| (store, &store.entries[entry])).collect();
        for (subject, reason) in going.iter().zip(reasons_to_keep(&entries, survey, reading)) {
            survey.stores[subject.group].entries[subject.member].add_reasons(reason);
        }
    }

    fn trash_folders(&self, survey: &Survey, _: &Environment) -> Vec<PathBuf> {
        survey.stores.iter().map(|store| store.root.clone()).collect()
    }

    fn groups(&self, survey: &Survey) -> usize {
        survey.stores.len()
    }

    fn judge(&self, survey: &Survey, group: usize, progress: &Progress) -> Judged {
        // Most stores are empty, and not worth the threads.
        if survey.stores[group].entries.is_empty() {
            return Judged::default();
        }
        in_own_pool(|| judge_store(survey, group, progress))
    }

    fn watch(&self, survey: &Survey, group: usize, limits: &LimitsMet) -> Option<Watch> {
        let store = &survey.stores[group];
        let due = || store.next_due(survey.live.now, !limits.unmet.is_empty());
        store.watch.clone().map(|watch| watch.until(due()))
    }

    fn usages<'s>(&self, survey: &'s Survey, subject: Subject, usages: &mut Vec<&'s Usage>) {
        usages.push(&survey.stores[subject.group].entries[subject.member].usage);
    }

    fn prerequisites<'s>(&self, survey: &'s Survey, planned: &Planned) -> Prerequisites<'s> {
        let is_examined = |path: &&Path| {
            let found = survey.trees.binary_search_by(|facts| facts.tree.path.as_path().cmp(path));
            found.is_ok_and(|tree| survey.trees[tree].contents.is_some())
        };
        let tree = awaited_project(survey, planned)
            .and_then(|project| project.ancestors().find(is_examined));
        Prerequisites { paths: Vec::from_iter(tree), or_else: "its project is still there" }
    }

    fn cost(&self, survey: &Survey, planned: &Planned) -> u8 {
        match (planned.item.attic_bytes, awaited_project(survey, planned)) {
            (1.., _) => 4,
            (0, Some(_)) => 3,
            (0, None) => 0,
        }
    }

    fn turn(&self, survey: &Survey, planned: &Planned) -> Turn {
        let store = planned.subject.group;
        if self.cost(survey, planned) == 0 {
            Turn::DerivedEntries(store)
        } else {
            Turn::OtherEntries(store)
        }
    }

    fn save(&self, round: &mut Round) -> Result<()> {
        round.pack_up_history();
        Ok(())
    }

    fn read_again(&self, round: &mut Round) {
        round.ask_what_keeps_them_again();
    }

    fn judge_again(&self, round: &mut Round) {
        round.look_at_entries_again();
    }

    fn move_aside(&self, round: &mut Round) -> Result<()> {
        round.move_entries_aside();
        Ok(())
    }

    fn complete(&self, round: &mut Round) {
        round.close_journal();
    }

    fn record(&self, round: &mut Round) {
        round.forget_projects();
    }

    fn has_limits(&self) -> bool {
        true
    }
}

/// A store's entries within the run's scope, and the limits that it cannot meet.
fn judge_store(survey: &Survey, group: usize, progress: &Progress) -> Judged {
    let facts = &survey.stores[group];
    let goes =
        |project: &Path| project.ancestors().any(|above| progress.going_trees.contains(above));
    let judge = StoreJudge::new(facts, &survey.live);
    let Judgement { rulings, unmet } = judge.judge(&goes, &progress.went);
    let (scope, is_whole) = (&survey.scope, survey.scope.covers(&facts.root));
    let is_in_scope = |entry: &EntryFacts| {
        is_whole || scope.covers(entry.path()) || scope.reaches_into(entry.path())
    };
    let within = (facts.entries.par_iter().zip(&rulings))
        .filter(|(entry, ruling)| ruling.is_within_limits() && is_in_scope(entry))
        .map(|(entry, ruling)| (entry, ruling.last_active));
    let within = facts.sum_by_day(within, timestamp(survey.live.now));

    let bulk = match progress.bulk {
        Some(bulk) => Some(bulk.judged_again(survey, &rulings)),
        None if progress.may_sum && rulings.len() > LISTED => {
            Bulk::of(survey, group, &rulings, is_in_scope)
        }
        None => None,
    };
    let is_listed = |&entry: &usize| {
        let is_unmentioned = survey.request.brief && rulings[entry].is_within_limits();
        !is_unmentioned
            && !bulk.as_ref().is_some_and(|bulk| bulk.has(entry))
            && is_in_scope(&facts.entries[entry])
    };
    let describe = |member: usize| Planned {
        subject: Subject { group, member },
        item: judge.describe(&facts.entries[member], rulings[member]),
    };
    let listed: Vec<_> = (0..rulings.len()).into_par_iter().filter(is_listed).collect();
    let items = listed.into_par_iter().map(describe).collect();
    Judged { items, bulk, limits: LimitsMet { unmet, within } }
}

/// The project of a cache that is an orphan only once this run has removed that project.
fn awaited_project<'s>(
    survey: &'s Survey,
    Planned { subject, item }: &Planned,
) -> Option<&'s Path> {
    let (project, found) = survey.stores[subject.group].entries[subject.member].project()?;
    (item.verdict == Verdict::Reclaim(Proof::Orphaned) && *found == Whereabouts::Present)
        .then_some(project)
}
