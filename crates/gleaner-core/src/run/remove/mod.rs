//! Removes the items of a plan, a [batch](Batch) at a time.
//!
//! Each step of a removal is a type, which only the step before it can make:
//!
//! | Type | Means | Made in |
//! |---|---|---|
//! | [`Saved`](back_up::Saved) | its backup is on the disk, and verified | [`back_up`] |
//! | [`Reread`](last_look::Reread) | its files have been read again, which may take long | [`last_look`] |
//! | [`Checked`](last_look::Checked) | nothing holds it, and the holds lock keeps it so | [`last_look`] |
//! | [`Aside`](move_aside::Aside) | it lies in a trash folder, and no process has entered it | [`move_aside`] |
//!
//! Moving aside takes a moment and can be taken back. Deleting may take minutes and comes last, so no
//! verdict grows stale meanwhile, and whenever the process dies, each item is whole or absent.

mod back_up;
mod branches;
mod delete;
mod last_look;
mod move_aside;
pub(super) mod notes;
pub(super) mod prune;
mod repositories;
mod strays;
mod trees;

use std::collections::{HashMap, HashSet};

use gleaner_fs::TrashEntry;

use super::Run;
use super::plan::decision::{Cause, End};
use super::plan::order::{Batch, Phase};
use crate::backup::life::Backup;
use crate::kinds::outputs::strays::FoundStrays;
use crate::kinds::{ItemId, OutputId};
use crate::model::Result;
use crate::model::error::unless_full;

/// What the removal of one batch has begun, and [`Run::delete`] has to finish.
#[derive(Default)]
struct Removal {
    /// Each with the items that it is for, in their order.
    backups: Vec<(Backup, Vec<ItemId>)>,
    /// What the search found in each output, for the last look to compare with.
    strays: HashMap<OutputId, FoundStrays>,
    /// The items that may lack only the room that the others will leave, and why they fail if none does.
    waiting: HashMap<ItemId, Cause>,
    /// The items that have left their place, or may have. The others need no backup.
    left: HashSet<ItemId>,
    /// The branches about which git has not answered in time.
    unsettled: HashSet<ItemId>,
    /// What is to be deleted, each with the item that it is part of.
    trash: Vec<(Option<ItemId>, TrashEntry)>,
    /// The items that are not moved aside, since another program or the kernel makes them smaller.
    in_place: Vec<ItemId>,
}

impl Run<'_> {
    pub(crate) fn remove_all(&mut self) -> Result<()> {
        self.tidy_up()?;
        let (mut queue, mut over_its_limits) = (self.plan.batches(&self.survey), None);
        while let Some(batch) = queue.pop_front() {
            let is_followed = queue.front().is_some_and(|next| next.phase == Phase::Outputs);
            match self.remove(&batch, is_followed) {
                Ok(()) => {}
                // With no receipt so far, the error is all there is to say.
                Err(error) if batch.phase == Phase::Outputs && self.number.is_none() => {
                    return Err(error);
                }
                Err(error) => {
                    let pending = self.plan.decisions.iter_mut().filter(|it| it.is_pending());
                    pending.for_each(|it| it.end(End::failed(Cause::RunFailed(error.clone()))));
                }
            }
            let stayed = batch.ids.iter().find(|&&id| !self.plan[id].goes());
            over_its_limits = stayed.and_then(|id| Some(id.entry()?.store)).or(over_its_limits);
            // What found no room is tried again, now that the others have made some.
            let waiting = self.pending(&batch.ids);
            if let Some(next) = queue.front_mut().filter(|_| is_followed) {
                next.ids.splice(..0, waiting);
            } else if !waiting.is_empty() {
                queue.push_front(Batch { ids: waiting, is_summed: false, ..batch });
            }
            let is_through = |&mut store: &mut _| {
                queue.front().is_none_or(|it| it.phase != Phase::DerivedEntries(store))
            };
            if let Some(store) = over_its_limits.take_if(is_through)
                && self.may_refill
                && !self.observer.should_stop()
            {
                self.plan.refill(&self.survey, store);
                queue = self.plan.batches(&self.survey);
            }
        }
        self.tidy_attic();
        Ok(())
    }

    /// If it `is_followed` by more outputs, those may make the room that one of its own lacks.
    fn remove(&mut self, batch: &Batch, is_followed: bool) -> Result<()> {
        self.plan.skip_dependants(&self.survey, &batch.ids);
        let ids = self.pending(&batch.ids);
        if ids.is_empty() {
            return Ok(());
        }
        if let Some(run) = unless_full(self.log_intent())?.filter(|_| batch.is_summed) {
            unless_full(self.log_batch(run, &ids))?;
        }
        let mut removal = Removal::default();
        let taken = self.take(&ids, &mut removal);
        removal.waiting.retain(|_, _| !is_followed);
        self.delete(&ids, removal);
        if batch.is_summed {
            self.log_summed(&ids);
        }
        taken
    }

    /// The steps of one removal, up to the deleting.
    fn take(&mut self, ids: &[ItemId], removal: &mut Removal) -> Result<()> {
        for saved in self.back_up(ids, removal)? {
            let (reread, lock) = saved.read_again(self, removal)?;
            let checked = reread.check_again(self, &lock);
            let aside = checked.move_aside(self, removal)?;
            aside.commit(self, removal);
        }
        Ok(())
    }

    /// Logs the entries of a summed batch that were removed. The others become items of their own, for the
    /// receipt to log; and so do all if this fails.
    fn log_summed(&mut self, ids: &[ItemId]) {
        let removed: Vec<_> = ids
            .iter()
            .copied()
            .filter(|&id| self.plan[id].has_ended() && self.plan[id].goes())
            .collect();
        let is_logged = self.number.is_some_and(|run| self.log_batch(run, &removed).is_ok());
        self.logged_batches += u32::from(is_logged);
        for &id in ids {
            self.plan[id].is_summed = is_logged && removed.binary_search(&id).is_ok();
        }
    }
}
