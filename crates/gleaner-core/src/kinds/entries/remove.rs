//! Removes the entries of one store. An entry and its companions go together or not at all: the
//! journal lists them first, so that the next run can put back a unit that was only half moved aside.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{Identity, TrashEntry};

use crate::backup::attic::AtticRecord;
use crate::kinds::entries::facts::EntryFacts;
use crate::kinds::entries::judge::StoreJudge;
use crate::kinds::entries::kept_by::reasons_to_keep;
use crate::kinds::entries::projects::{Volumes, Whereabouts};
use crate::kinds::entries::units::Measurer;
use crate::kinds::round::{Packed, move_back};
use crate::kinds::{Reading, Round};
use crate::model::error::is_full;
use crate::model::threads::in_own_pool;
use crate::model::{Item, Outcome, Proof, Reason, Result, Stage, Verdict, cannot};
use crate::state::journal::Journal;
use crate::state::ledger::Ledger;

fn is_in_place((path, own): (&Path, Identity)) -> bool {
    crate::state::trash::is_in_place(path, &own.to_string())
}

/// Buries all the members, or none.
fn move_unit_aside<'m>(
    entry: &'m EntryFacts,
    trash_folders: &[PathBuf],
    item: &mut Item,
) -> Result<Vec<TrashEntry>, (&'m Path, io::Error)> {
    let mut trash = Vec::new();
    for (path, identity) in entry.members() {
        match TrashEntry::move_aside(path, identity, trash_folders) {
            Ok(trashed) => trash.push(trashed),
            Err(error) => {
                for trashed in &trash {
                    move_back(trashed, item);
                }
                return Err((path, error));
            }
        }
    }
    Ok(trash)
}

impl Round<'_> {
    /// The round's store, and each of its entries by index in the plan and in the store.
    fn entries(&self) -> (usize, Vec<(usize, usize)>) {
        let entries = self.due.iter().map(|&index| (index, self.plan[index].subject.member));
        (self.plan[self.due[0]].subject.group, entries.collect())
    }

    fn is_orphan(&self, index: usize) -> bool {
        self.plan[index].item.verdict == Verdict::Reclaim(Proof::Orphaned)
    }

    pub(super) fn pack_up_history(&mut self) {
        let (store, going) = self.entries();
        let facts = &self.survey.stores[store];
        let going = going.into_iter().map(|(index, entry)| (index, &facts.entries[entry]));
        let history = going.filter(|(_, entry)| facts.buckets[entry.bucket].is_history);
        let (items, units): (Vec<_>, Vec<_>) =
            history.map(|(index, entry)| (index, entry.paths().map(Into::into).collect())).unzip();
        if items.is_empty() {
            return;
        }
        let run = self.run.ok_or(io::ErrorKind::StorageFull.into());
        let (env, observer) = (&self.context.env, self.observer);
        observer.stage(Stage::Saving);
        match run.and_then(|run| AtticRecord::of_history(env, run, &facts.root, &units, observer)) {
            Ok((attic_record, record)) => {
                self.work.packed.push(Packed { attic_record, record, items });
            }
            Err(error) => items.into_iter().for_each(|index| self.lack_a_backup(index, &error)),
        }
    }

    /// Also strikes the history that has stayed from its attic record's record.
    pub(super) fn close_journal(&mut self) {
        let unclosed = |error| vec![format!("cannot close the journal: {error}")];
        self.work.errors.extend(Journal::close(&self.context.env).unwrap_or_else(unclosed));
        let (store, going) = self.entries();
        let item = |index: usize| &self.plan[index].item;
        for Packed { record, .. } in &mut self.work.packed {
            let has_left = |&&(index, entry): &&(usize, usize)| match item(index).outcome {
                // One that could not be moved back still needs its backup.
                Some(Outcome::Failed) => {
                    !self.survey.stores[store].entries[entry].members().all(is_in_place)
                }
                outcome => outcome == Some(Outcome::Removed),
            };
            let unlinked = going.iter().filter(has_left).map(|&(index, _)| item(index));
            let moved = self.work.moved.iter().map(|&(index, _)| item(index));
            let taken: HashSet<_> = moved.chain(unlinked).map(|item| &*item.path).collect();
            record.entries.retain(|entry| taken.contains(&*entry.members[0]));
        }
    }

    /// A project that is gone needs no memory of where it was mounted. If this fails, a row stays.
    pub(super) fn forget_projects(&self) {
        let (store, going) = self.entries();
        let orphans = going
            .iter()
            .filter(|&&(index, _)| self.is_orphan(index) && self.plan[index].item.goes());
        let projects =
            orphans.filter_map(|&(_, entry)| self.survey.stores[store].entries[entry].project());
        if let Ok(Some(ledger)) = Ledger::open_existing(&self.context.env) {
            let _ = ledger.forget_mounts(projects.map(|(project, _)| &**project));
        }
    }

    pub(super) fn ask_what_keeps_them_again(&mut self) {
        let (store, mut going) = self.entries();
        let facts = &self.survey.stores[store];
        going.retain(|&(_, entry)| facts.buckets[facts.entries[entry].bucket].is_runnable);
        let entries: Vec<_> =
            going.iter().map(|&(_, entry)| (facts, &facts.entries[entry])).collect();
        let reading = Reading { context: self.context, observer: self.observer };
        let reasons = in_own_pool(|| reasons_to_keep(&entries, self.survey, reading));
        for ((_, entry), reason) in going.into_iter().zip(reasons) {
            self.survey.stores[store].entries[entry].add_reasons(reason);
        }
    }

    /// The round's entries as they are now, with what their tool says of them now.
    fn read_entries_again(&self) -> Vec<EntryFacts> {
        let (store, going) = self.entries();
        let (env, facts) = (&self.context.env, &self.survey.stores[store]);
        let mut fresh = Vec::new();
        for (number, bucket) in self.context.config.store[&facts.name].bucket.values().enumerate() {
            let mut units = Vec::new();
            for &(_, entry) in
                going.iter().filter(|&&(_, entry)| facts.entries[entry].bucket == number)
            {
                units.push(facts.entries[entry].unit());
            }
            let paths: Vec<_> = units.iter().map(|unit| &*unit.entry).collect();
            let mut in_use = super::current::reasons(env, bucket, &facts.root, &paths);
            let measurer = Measurer {
                env,
                root: &facts.root,
                live: &self.survey.live,
                spared: &[],
                trees: Vec::new(),
                has_clones: bucket.clones,
                observer: self.observer,
            };
            fresh.extend(measurer.measure(units).into_iter().map(|mut entry| {
                let reasons = in_use.remove(entry.path()).unwrap_or_default();
                entry.add_reasons(reasons);
                entry
            }));
        }
        fresh
    }

    pub(super) fn look_at_entries_again(&mut self) {
        let (store, going) = self.entries();
        let env = &self.context.env;
        let (facts, live) = (&self.survey.stores[store], &self.survey.live);
        let fresh = in_own_pool(|| self.read_entries_again());
        let fresh: HashMap<_, _> = fresh.iter().map(|entry| (entry.path(), entry)).collect();
        let (judge, mut volumes) =
            (StoreJudge::new(facts, live), Volumes::new(env, live.mounts.as_ref().ok()));
        for (index, entry) in going {
            let (entry, is_orphan) = (&facts.entries[entry], self.is_orphan(index));
            let item = &mut self.plan[index].item;
            let now = fresh
                .get(entry.path())
                .filter(|now| now.modified == entry.modified && now.members().eq(entry.members()));
            match now.map(|now| {
                [judge.holds(entry).0, now.reasons().iter().map(Reason::hold).collect()].concat()
            }) {
                _ if item.outcome.is_some() => {}
                _ if self.observer.should_stop() => item.skip_as_stopped(),
                None => item.end(Outcome::Skipped, "it was changed after the survey"),
                Some(holds) if !holds.is_empty() => item.skip(&holds[0]),
                Some(_)
                    if is_orphan
                        && entry.project().is_some_and(|(project, _)| {
                            volumes.look_for(project) != Whereabouts::Gone
                        }) =>
                {
                    item.end(Outcome::Skipped, "its project is still there");
                }
                Some(_) => {}
            }
        }
    }

    pub(super) fn move_entries_aside(&mut self) {
        let (store, going) = self.entries();
        let (env, facts) = (&self.context.env, &self.survey.stores[store]);
        let trash_folders = [env.state_folder(), facts.root.clone()];
        // With no room even for this, making room matters more than a crash at just this moment.
        let _ = Journal::open(
            env,
            &trash_folders,
            going.iter().map(|&(_, entry)| facts.entries[entry].members()),
        );
        let (mut crowded_out, mut has_made_room) = (Vec::new(), false);
        for (index, entry) in going {
            let (item, entry) = (&mut self.plan[index].item, &facts.entries[entry]);
            if item.outcome.is_none() && self.observer.should_stop() {
                item.skip_as_stopped();
            }
            if item.outcome.is_some() {
                continue;
            }
            match move_unit_aside(entry, &trash_folders, item) {
                Ok(trash) => {
                    self.work.moved.extend(trash.into_iter().map(|trashed| (index, trashed)));
                    has_made_room = true;
                }
                // It could not be moved back, and says so.
                Err(_) if item.outcome.is_some() => {}
                Err((path, error)) if !is_full(&error) => {
                    item.end(Outcome::Failed, cannot("remove", path, &error));
                }
                // A rename can need a block, and unlinking one file needs none.
                Err(_)
                    if let [(path, identity)] = entry.members().collect::<Vec<_>>()[..]
                        && gleaner_fs::unlink_file(path, identity).is_ok() =>
                {
                    (item.outcome, has_made_room) = (Some(Outcome::Removed), true);
                }
                Err((path, error)) => crowded_out.push((index, cannot("remove", path, &error))),
            }
        }
        // What found no room for its name is tried again, once the others have been deleted.
        for (index, why) in crowded_out.into_iter().filter(|_| !has_made_room) {
            self.plan[index].item.end(Outcome::Failed, why);
        }
    }
}
