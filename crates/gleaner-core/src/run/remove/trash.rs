//! Deletes the trash entries, after a last look for processes that have entered one.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;

use gleaner_fs::MountTable;

use super::Run;
use crate::backup::attic::AtticRecord;
use crate::holds::claims::Effect;
use crate::holds::leases::hook::HookLease;
use crate::holds::live_state::LiveState;
use crate::kinds::round::move_back;
use crate::model::observer::Watcher;
use crate::model::text::quote;
use crate::model::{Item, ItemError, Outcome, Stage, cannot};
use crate::state::clock::Clock;

impl Run<'_> {
    /// No lock keeps a process, or a hook, from entering between the last look and the burial. Once an item is
    /// moved aside none can, so one more look settles it. This is for the trash entries from number `first` on.
    pub(super) fn move_back_entered(&mut self, first: usize) {
        let mut moved = self.work.moved.split_off(first);
        if moved.is_empty() {
            return;
        }
        let processes = LiveState::read_processes();
        let leases = HookLease::current(&self.context.env).map_err(ItemError::from);
        let in_use = |path: &Path| match (&processes, &leases) {
            (Ok(table), Ok(leases)) => crate::holds::judge::in_use(table, path).or_else(|| {
                let within = leases.iter().filter(|lease| lease.folder().starts_with(path));
                within.map(HookLease::claim).find_map(|claim| match claim.effect {
                    Effect::Keeps(reason) => Some(reason.hold()),
                    Effect::Ended(_) => None,
                })
            }),
            (Err(item_error), _) => Some(item_error.hold()),
            (_, Err(error)) => Some(error.hold()),
        };
        // Whoever is in one output needs the tree's others too.
        let whole = |item: &Item| item.tree.clone().unwrap_or(item.path.clone());
        let mut entered = HashMap::new();
        for (index, trashed) in &moved {
            let whole = whole(&self.plan.entries[*index].item);
            entered.extend(
                in_use(&trashed.path()).or_else(|| in_use(&whole)).map(|hold| (whole, hold)),
            );
        }
        moved.retain(|(index, trashed)| {
            let item = &mut self.plan.entries[*index].item;
            let Some(hold) = entered.get(&whole(item)) else { return true };
            if item.outcome.is_none() {
                item.skip(hold);
            }
            move_back(trashed, item);
            false
        });
        self.work.moved.append(&mut moved);
    }

    /// Takes on what earlier runs left: their trash entries, and the attic records that have expired.
    pub(super) fn take_on_leftovers(&mut self) {
        // Afresh, since whoever is building something in a trash entry may have started during the survey.
        let (processes, mounts) =
            (LazyCell::new(LiveState::read_processes), LazyCell::new(MountTable::read));
        for trashed in std::mem::take(&mut self.survey.unfinished.trash) {
            let path = trashed.path();
            if processes.as_ref().is_ok_and(|table| table.use_within(&path).is_none())
                && mounts
                    .as_ref()
                    .is_ok_and(|table| !table.iter().any(|mount| mount.point.starts_with(&path)))
            {
                self.work.other_trash.push(trashed);
            } else {
                self.work.errors.push(cannot("finish deleting", &path, &"it is in use").into());
            }
        }
        let clock = Clock::read(&self.context.env);
        self.discard(|attic_record| attic_record.is_expired(&clock));
    }

    /// What could not be packed has stayed where it was, and half an attic record only takes room.
    pub(super) fn discard_half_packed(&mut self) {
        let number = self.number;
        self.discard(|attic_record| Some(attic_record.run()) == number && !attic_record.is_whole());
    }

    fn discard(&mut self, is_spent: impl Fn(&AtticRecord) -> bool) {
        for attic_record in AtticRecord::all(&self.context.env).into_iter().filter(is_spent) {
            match attic_record.discard(&self.context.env) {
                Ok(trashed) => self.work.other_trash.push(trashed),
                Err(error) => self.work.errors.push(format!("cannot empty the attic: {error}")),
            }
        }
    }

    pub(super) fn purge(&mut self) {
        let (moved, others) =
            (std::mem::take(&mut self.work.moved), std::mem::take(&mut self.work.other_trash));
        let trash: Vec<_> = moved.iter().map(|(_, trashed)| trashed).chain(&others).collect();
        if trash.is_empty() {
            return;
        }
        self.observer.stage(Stage::Deleting);
        let results = gleaner_fs::purge(&trash, &Watcher(self.observer));
        for (position, (trashed, result)) in trash.iter().zip(results).enumerate() {
            let item = moved.get(position).map(|(index, _)| &mut self.plan.entries[*index].item);
            let why = |error| {
                if self.observer.should_stop() {
                    format!(
                        "the run was stopped; the next deletes the rest, in {}",
                        quote(trashed.path())
                    )
                } else {
                    cannot("finish deleting", &trashed.path(), &error).into()
                }
            };
            // A host that starts stops its run by the clock, and what is moved aside has left its store.
            let is_left_to_the_next =
                self.survey.request.store.is_some() && self.observer.should_stop();
            match (item, result.or_else(|error| is_left_to_the_next.then_some(()).ok_or(error))) {
                (Some(item), Ok(())) => item.outcome = item.outcome.or(Some(Outcome::Removed)),
                (Some(item), Err(error)) => item.end(Outcome::Failed, why(error)),
                (None, result) => self.work.errors.extend(result.err().map(why)),
            }
        }
    }
}
