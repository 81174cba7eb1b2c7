//! The steps of one round, which are the same for every kind.

use super::Run;
use crate::config::Context;
use crate::holds::live_state::LiveState;
use crate::kinds::round::Packed;
use crate::kinds::{self, ItemKind, Round};
use crate::model::Result;
use crate::model::error::unless_full;
use crate::run::plan::skip_dependants;
use crate::state::locks::StateLock;

impl Run<'_> {
    pub(super) fn remove(&mut self, due: &[usize]) -> Result<()> {
        skip_dependants(&mut self.plan.entries, &self.survey);
        let mut kinds = Vec::from(kinds::ALL);
        kinds.retain(|kind| {
            self.round(due).skip_if_stopped(kind.kind());
            !self.round(due).pending(kind.kind()).is_empty()
        });
        if !kinds.is_empty() {
            self.take_the_steps(&kinds, due)?;
        }
        let mut entries = due.iter().map(|&index| &self.plan.entries[index]);
        if let Some(stayed) = entries.find(|entry| !entry.item.goes() && entry.kind().has_limits())
        {
            self.short_of_its_limits = Some((stayed.item.kind, stayed.subject.group));
        }
        Ok(())
    }

    fn take_the_steps(&mut self, kinds: &[&dyn ItemKind], due: &[usize]) -> Result<()> {
        unless_full(self.record_intent())?;
        // Packing a long history takes git minutes, and a run that is stopped has no use for the result.
        let context =
            &Context { env: self.context.env.clone().for_saving(), ..self.context.clone() };
        context.env.git_timeout.following(self.observer, || {
            kinds.iter().try_for_each(|kind| kind.save(&mut Round { context, ..self.round(due) }))
        })?;

        let holds_lock = StateLock::Holds.acquire(&self.context.env);
        // A disk that had room for an attic record has room for the lock's file.
        let holds_lock =
            if self.work.packed.is_empty() { unless_full(holds_lock)? } else { Some(holds_lock?) };
        for &kind in kinds {
            self.take(kind, due)?;
        }
        drop(holds_lock);

        for Packed { attic_record, record, .. } in std::mem::take(&mut self.work.packed) {
            match attic_record.settle(&self.context.env, record) {
                Ok(trashed) => self.work.other_trash.extend(trashed),
                Err(error) => self.work.errors.push(error.into()),
            }
        }
        self.purge();
        for kind in kinds {
            kind.hand_over(&mut self.round(due));
            kind.record(&mut self.round(due));
        }
        Ok(())
    }

    /// The last look and the burial. Call it with the holds lock held.
    fn take(&mut self, kind: &dyn ItemKind, due: &[usize]) -> Result<()> {
        skip_dependants(&mut self.plan.entries, &self.survey);
        if !self.round(due).pending(kind.kind()).is_empty() {
            kind.read_again(&mut self.round(due));
            self.survey.live = LiveState::read(&self.context.env, &self.context.config).into();
            self.round(due).skip_if_stopped(kind.kind());
            kind.judge_again(&mut self.round(due));
        }
        // Another kind's items may be past the point at which they could be moved back.
        let completed = self.work.moved.len();
        kind.move_aside(&mut self.round(due))?;
        self.move_back_entered(completed);
        kind.complete(&mut self.round(due));
        Ok(())
    }

    fn round<'r>(&'r mut self, due: &'r [usize]) -> Round<'r> {
        let Self { context, observer, survey, plan, number, work, .. } = self;
        Round {
            context,
            observer: *observer,
            survey,
            plan: &mut plan.entries,
            due,
            run: *number,
            work,
        }
    }
}
