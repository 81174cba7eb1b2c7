//! Entries as the pipeline sees them. A group is one store, and a round takes entries of one store only.

use super::kept_by::references_into;
use super::projects::Whereabouts;
use super::survey::{EntryFacts, StoreFacts};
use crate::kinds::entries::judge::{Judgement, StoreJudge, within_limits};
use crate::kinds::{
    ItemKind, Judged, LimitsMet, Planned, Prerequisites, Progress, Reading, Round, Subject, Survey,
    Turn, idle,
};
use crate::model::paths::folder_of;
use crate::model::report::timestamp;
use crate::model::text::quote;
use crate::model::threads::in_own_pool;
use crate::model::units::{format_age, format_size};
use crate::model::{Environment, Item, Kind, Proof, Result, Verdict};
use gleaner_fs::Usage;
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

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
            let members =
                store.entries.iter().flat_map(|entry| &entry.members).map(|(path, _)| &**path);
            members.filter(|path| {
                store.filled.iter().all(|folder| folder.as_os_str() != folder_of(path))
            })
        };
        survey.stores.iter().flat_map(of_store).collect()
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
            if store.entries.iter().any(|entry| is_runnable(store, entry)) {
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
        let entries: Vec<_> =
            going.iter().map(|it| &survey.stores[it.group].entries[it.member]).collect();
        for (subject, reason) in going.iter().zip(references_into(&entries, survey, reading)) {
            survey.stores[subject.group].entries[subject.member].reasons.extend(reason);
        }
    }

    fn yards(&self, survey: &Survey, _: &Environment) -> Vec<PathBuf> {
        survey.stores.iter().map(|store| store.root.clone()).collect()
    }

    fn groups(&self, survey: &Survey) -> usize {
        survey.stores.len()
    }

    fn judge(&self, survey: &Survey, group: usize, progress: &Progress) -> Judged {
        in_own_pool(|| judge_store(survey, group, progress))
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
        round.look_for_references_again();
    }

    fn judge_again(&self, round: &mut Round) {
        round.look_at_entries_again();
    }

    fn bury(&self, round: &mut Round) -> Result<()> {
        round.bury_entries();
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
    let Judgement { verdicts, unmet } =
        StoreJudge::new(facts, &survey.guards).judge(&goes, &progress.went);
    let is_whole = survey.scope.covers(&facts.root);
    let is_in_scope =
        |path: &Path| is_whole || survey.scope.covers(path) || survey.scope.reaches_into(path);
    let within: Vec<_> = (facts.entries.iter().zip(&verdicts))
        .filter(|(entry, (verdict, _))| verdict.is_none() && is_in_scope(entry.path()))
        .map(|(entry, &(_, last_used))| (entry, last_used))
        .collect();
    let within = facts.sum_by_day(&within, timestamp(survey.guards.now));
    let describe = |(entry, (verdict, last_used)): (usize, (Option<Verdict>, SystemTime))| {
        let its = &facts.entries[entry];
        let due = match &verdict {
            Some(Verdict::Reclaim(_)) => None,
            kept => facts.due(its, kept.as_ref().map_or(&[], Verdict::holds), last_used),
        };
        let verdict = verdict.unwrap_or_else(|| Verdict::keep_for(within_limits(), Vec::new()));
        let bucket = &facts.buckets[its.bucket];
        let mut item = Item::new(Kind::Entry, its.path(), verdict);
        if let Verdict::Reclaim(proof) = item.verdict {
            let why = match (proof, &its.project) {
                (Proof::Orphaned, Some((project, _))) => {
                    format!("its project {} is gone, or goes in this run", quote(project))
                }
                (Proof::Superseded, _) => "its tool no longer uses this version".to_owned(),
                (Proof::Expired, _) => format!(
                    "its bucket keeps {}",
                    format_age(bucket.limits.ttl.unwrap_or_default())
                ),
                (Proof::OverCap, _) => {
                    format!("its bucket is over {}", format_size(bucket.limits.cap.unwrap_or(0)))
                }
                _ => format!("its store is over {}", format_size(facts.budget.unwrap_or(0))),
            };
            item.detail = format!("{}; {why}", idle(Some(last_used), survey.guards.now));
            item.identity = Some(its.members[0].1.to_string());
            item.attic_bytes = if bucket.is_history { its.size.max(1) } else { 0 };
        }
        (item.store, item.bucket) = (Some(facts.name.clone()), Some(bucket.name.clone()));
        item.companions = its.members[1..].iter().map(|(path, _)| path.clone()).collect();
        (item.last_active, item.due) = (Some(timestamp(last_used)), due);
        Planned { subject: Subject { group, member: entry }, item }
    };
    let mut described: Vec<_> = if survey.request.brief {
        let telling =
            verdicts.into_iter().enumerate().filter(|(_, (verdict, _))| verdict.is_some());
        telling.collect::<Vec<_>>().into_par_iter().map(describe).collect()
    } else {
        verdicts.into_par_iter().enumerate().map(describe).collect()
    };
    described.retain(|entry| is_in_scope(&entry.item.path));
    Judged { items: described, limits: LimitsMet { unmet, within } }
}

/// The project of a cache that is an orphan only once this run has removed that project.
fn awaited_project<'s>(
    survey: &'s Survey,
    Planned { subject, item }: &Planned,
) -> Option<&'s Path> {
    let (project, found) = survey.stores[subject.group].entries[subject.member].project.as_ref()?;
    (item.verdict == Verdict::Reclaim(Proof::Orphaned) && *found == Whereabouts::Present)
        .then_some(project)
}
