//! Removes the entries of stores.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{Grave, Identity};

use super::burial::exhume;
use super::{Run, unless_full};
use crate::holds::guards::Guards;
use crate::kinds::entries::judge::StoreJudge;
use crate::kinds::entries::projects::{Volumes, Whereabouts};
use crate::kinds::entries::survey::EntryFacts;
use crate::kinds::entries::units::measure_units;
use crate::model::Reason;
use crate::model::cannot;
use crate::model::error::is_full;
use crate::model::{Item, Kind, Outcome, Proof, Result, Verdict};
use crate::pipeline::plan::{Planned, Subject};
use crate::state::attic::Parcel;
use crate::state::journal::Journal;
use crate::state::ledger::Ledger;
use crate::state::locks::StateLock;

/// Which entries are due.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Due {
    /// Those that need no way back, and wait for no tree.
    AtOnce,
    All,
}

fn paths(entry: &EntryFacts) -> Vec<PathBuf> {
    entry.members.iter().map(|(path, _)| path.clone()).collect()
}

fn is_in_place((path, own): &(PathBuf, Identity)) -> bool {
    crate::state::graves::is_in_place(path, &own.to_string())
}

/// Buries all the members, or none.
fn bury_unit<'m>(
    members: &'m [(PathBuf, Identity)],
    yards: &[PathBuf],
    item: &mut Item,
) -> Result<Vec<Grave>, (&'m Path, io::Error)> {
    let mut graves = Vec::new();
    for (path, identity) in members {
        match Grave::bury(path, *identity, yards) {
            Ok(grave) => graves.push(grave),
            Err(error) => {
                for grave in &graves {
                    exhume(grave, item);
                }
                return Err((path, error));
            }
        }
    }
    Ok(graves)
}

impl Run<'_> {
    pub(super) fn remove_entries(&mut self, due: Due) -> Result<()> {
        for store in 0..self.survey.stores.len() {
            loop {
                let going = self.due_in(store, due);
                if going.is_empty() {
                    break;
                }
                self.remove_from(store, &going)?;
                // What could not be removed leaves a limit unmet, so the next oldest follows.
                let fell_short =
                    going.iter().any(|&(index, _)| !self.plan.entries[index].item.goes());
                if fell_short && self.may_grow && !self.observer.should_stop() {
                    self.plan.judge_again(&self.survey, store);
                }
            }
        }
        Ok(())
    }

    /// By index in the plan, and in the store.
    fn due_in(&self, store: usize, due: Due) -> Vec<(usize, usize)> {
        let facts = &self.survey.stores[store];
        let place = |index: usize| match self.plan.entries[index].subject {
            Subject::Entry { store: its, entry } if its == store => Some((index, entry)),
            _ => None,
        };
        let is_due = |&(index, entry): &(usize, usize)| {
            let Planned { subject, item } = &self.plan.entries[index];
            let waits = subject.awaited_project(&self.survey, item).is_some();
            due == Due::All || !(waits || facts.buckets[facts.entries[entry].bucket].is_history)
        };
        self.going_of(Kind::Entry).into_iter().filter_map(place).filter(is_due).collect()
    }

    fn is_orphan(&self, index: usize) -> bool {
        self.plan.entries[index].item.verdict == Verdict::Reclaim(Proof::Orphaned)
    }

    fn remove_from(&mut self, store: usize, going: &[(usize, usize)]) -> Result<()> {
        let env = &self.context.env;
        let run = unless_full(self.record_intent())?;
        let facts = &self.survey.stores[store];
        let history: Vec<_> = going
            .iter()
            .filter(|(_, entry)| facts.buckets[facts.entries[*entry].bucket].is_history)
            .collect();
        let mut packed = None;
        if !history.is_empty() {
            let units: Vec<_> =
                history.iter().map(|(_, entry)| paths(&facts.entries[*entry])).collect();
            let run = run.ok_or(std::io::Error::from(std::io::ErrorKind::StorageFull));
            match run.and_then(|run| Parcel::of_history(env, run, &facts.root, &units)) {
                Ok(parcel) => packed = Some(parcel),
                Err(error) => {
                    for (index, _) in history {
                        self.plan.entries[*index].item.fail_for_want_of_a_way_back(&error);
                    }
                }
            }
        }
        let gate = unless_full(StateLock::Gate.acquire(env))?;
        self.look_at_entries_again(store, going);
        self.bury_entries(store, going);
        drop(gate);
        if let Some((parcel, mut record)) = packed {
            let item = |index: usize| &self.plan.entries[index].item;
            let has_left = |&&(index, entry): &&(usize, usize)| match item(index).outcome {
                // One that could not be moved back still needs its way back.
                Some(Outcome::Failed) => {
                    !self.survey.stores[store].entries[entry].members.iter().all(is_in_place)
                }
                outcome => outcome == Some(Outcome::Removed),
            };
            let unlinked = going.iter().filter(has_left).map(|&(index, _)| item(index));
            let buried = self.buried.iter().map(|&(index, _)| item(index));
            let taken: HashSet<_> = buried.chain(unlinked).map(|item| &*item.path).collect();
            record.entries.retain(|entry| taken.contains(&*entry.members[0]));
            match parcel.settle(env, record) {
                Ok(grave) => self.rubble.extend(grave),
                Err(fault) => self.errors.push(fault.into()),
            }
        }
        self.purge();
        self.forget_projects(store, going);
        Ok(())
    }

    /// A project that is gone needs no memory of where it was mounted. If this fails, a row stays.
    fn forget_projects(&self, store: usize, going: &[(usize, usize)]) {
        let orphans = going
            .iter()
            .filter(|&&(index, _)| self.is_orphan(index) && self.plan.entries[index].item.goes());
        let projects = orphans
            .filter_map(|&(_, entry)| self.survey.stores[store].entries[entry].project.as_ref());
        if let Ok(Some(ledger)) = Ledger::open_existing(&self.context.env) {
            let _ = ledger.forget_mounts(projects.map(|(project, _)| &**project));
        }
    }

    fn look_at_entries_again(&mut self, store: usize, going: &[(usize, usize)]) {
        let env = &self.context.env;
        self.survey.guards = Guards::read(env, &self.context.config);
        let (facts, guards) = (&self.survey.stores[store], &self.survey.guards);
        let units: Vec<_> = going.iter().map(|&(_, entry)| facts.entries[entry].unit()).collect();
        let fresh = measure_units(units, &facts.root, guards, &[]);
        let fresh: HashMap<_, _> = fresh.iter().map(|entry| (entry.path(), entry)).collect();
        let (judge, mut volumes) =
            (StoreJudge::new(facts, guards), Volumes::new(env, guards.mounts.as_ref().ok()));
        for &(index, entry) in going {
            let (entry, is_orphan) = (&facts.entries[entry], self.is_orphan(index));
            let item = &mut self.plan.entries[index].item;
            let now = fresh
                .get(entry.path())
                .filter(|now| (&now.members, now.modified) == (&entry.members, entry.modified));
            match now.map(|now| {
                [judge.holds(entry).0, now.reasons.iter().map(Reason::hold).collect()].concat()
            }) {
                _ if item.outcome.is_some() => {}
                None => item.end(Outcome::Skipped, "it was changed after the survey"),
                Some(holds) if !holds.is_empty() => item.skip(&holds[0]),
                Some(_)
                    if is_orphan
                        && entry.project.as_ref().is_some_and(|(project, _)| {
                            volumes.look_for(project) != Whereabouts::Gone
                        }) =>
                {
                    item.end(Outcome::Skipped, "its project is still there");
                }
                Some(_) => {}
            }
        }
    }

    fn bury_entries(&mut self, store: usize, going: &[(usize, usize)]) {
        let (env, facts) = (&self.context.env, &self.survey.stores[store]);
        let yards = [env.state_folder(), facts.root.clone()];
        // With no room even for this, making room matters more than a crash at just this moment.
        let _ = Journal::open(
            env,
            &yards,
            going.iter().map(|&(_, entry)| &*facts.entries[entry].members),
        );
        let (mut crowded_out, mut has_made_room) = (Vec::new(), false);
        for &(index, entry) in going {
            let (item, entry) = (&mut self.plan.entries[index].item, &facts.entries[entry]);
            if item.outcome.is_none() && self.observer.should_stop() {
                item.skip_as_stopped();
            }
            if item.outcome.is_some() {
                continue;
            }
            match bury_unit(&entry.members, &yards, item) {
                Ok(graves) => {
                    self.buried.extend(graves.into_iter().map(|grave| (index, grave)));
                    has_made_room = true;
                }
                // It could not be moved back, and says so.
                Err(_) if item.outcome.is_some() => {}
                Err((path, error)) if !is_full(&error) => {
                    item.end(Outcome::Failed, cannot("remove", path, &error));
                }
                // A rename can need a block, and unlinking one file needs none.
                Err(_)
                    if let [(path, identity)] = &entry.members[..]
                        && gleaner_fs::unlink_file(path, *identity).is_ok() =>
                {
                    (item.outcome, has_made_room) = (Some(Outcome::Removed), true);
                }
                Err((path, error)) => crowded_out.push((index, cannot("remove", path, &error))),
            }
        }
        // What found no room for its name is tried again, once the others have been deleted.
        for (index, why) in crowded_out.into_iter().filter(|_| !has_made_room) {
            self.plan.entries[index].item.end(Outcome::Failed, why);
        }
        self.exhume_entered();
        let unclosed = |error| vec![format!("cannot close the journal: {error}")];
        self.errors.extend(Journal::close(env).unwrap_or_else(unclosed));
    }

    /// Compresses the history in the attic. For this run's own entries, what that saves is all that
    /// they have freed.
    pub(super) fn compress_attic(&mut self) {
        let env = &self.context.env;
        let mut sizes = HashMap::new();
        for parcel in Parcel::all(env).iter().filter(|_| !self.observer.should_stop()) {
            let Ok(Some(record)) = parcel.record() else { continue };
            match parcel.compress(env, &record) {
                Ok(Some((grave, packed))) => {
                    self.rubble.push(grave);
                    sizes.extend(packed);
                }
                Ok(None) => {}
                Err(error) => {
                    self.survey.warnings.push(format!("cannot compress the attic: {error}"));
                }
            }
        }
        for entry in self.plan.entries.iter_mut().filter(|entry| entry.item.attic_bytes > 0) {
            entry.item.attic_bytes =
                sizes.get(&entry.item.path).copied().unwrap_or(entry.item.attic_bytes);
        }
    }
}
