//! What a run does for gleaner's own state: it finishes what a killed run began, forgets what is spent, and
//! keeps the attic small.

use std::cell::LazyCell;
use std::time::Duration;

use gleaner_fs::{Footprint, MountTable, TrashEntry};

use super::Run;
use super::plan::decision::Decision;
use crate::backup::attic::AtticRecord;
use crate::backup::catalogue::can_come_back;
use crate::backup::life::recover_shelf;
use crate::backup::shelf;
use crate::config::Context;
use crate::holds::leases::hook::HookLease;
use crate::holds::leases::registry;
use crate::holds::live_state::LiveState;
use crate::kinds::ItemId;
use crate::model::error::unless_full;
use crate::model::report::system_time;
use crate::model::{Environment, Error, Kind, Observer, Result, cannot};
use crate::state::clock::Clock;
use crate::state::hints;
use crate::state::journal::{self, Journal};
use crate::state::ledger::Ledger;
use crate::state::locks::HoldsLock;
use crate::state::skip_cache::SkipCondition;

/// Completes or takes back each removal that a killed run was in the middle of. Returns the errors and the
/// warnings. Call it with the run lock held, before the trash is deleted.
pub(super) fn recover(
    env: &Environment,
    observer: &dyn Observer,
) -> Result<(Vec<String>, Vec<String>)> {
    Ledger::open_existing(env)?;
    let unfinished = |error| Error::io("finish", &journal::file(env), &error);
    let mut warnings = Vec::from_iter(Journal::set_aside_if_damaged(env).map_err(unfinished)?);
    let mut errors = Journal::close(env).map_err(unfinished)?;
    let clock = Clock::read(env);
    clock.remember(env);
    AtticRecord::recover_all(env, &clock, &mut errors, &mut warnings);
    errors.extend(recover_shelf(env, observer));
    Ok((errors, warnings))
}

impl Run<'_> {
    /// Before anything is removed. On a full disk, this makes the first room.
    pub(super) fn tidy_up(&mut self) -> Result<()> {
        let context @ Context { env, config } = &self.context;
        if self.survey.may_fill_the_skip_cache() && self.survey.live.blind_spots().is_empty() {
            self.fill_skip_cache();
        }
        let lock = HoldsLock::unless_full(env, true)?;
        unless_full(self.forget_what_is_spent())?;
        drop(lock);
        if self.survey.request.store.is_none() && env.run_lock.get().is_some() {
            crate::kinds::trees::restore_notes::take_down_spent(context);
            self.survey.warnings.extend(shelf::history::tend(env, shelf::limit(env, config)));
        }
        let clock = Clock::read(env);
        let mut trash = self.unused_trash();
        trash.extend(self.discard_from_attic(|record| record.is_expired(&clock)));
        self.delete_own(trash);
        Ok(())
    }

    /// After the removals.
    pub(super) fn tidy_attic(&mut self) {
        // What could not be packed has stayed where it was, and half a backup only takes room.
        let number = self.number;
        let mut trash =
            self.discard_from_attic(|record| Some(record.run) == number && !record.is_whole());
        // A host that is starting has no time for that.
        if self.survey.request.store.is_none() {
            trash.extend(self.compress_attic());
        }
        self.delete_own(trash);
    }

    /// Lets later passes skip each large tree, repository and store in which this one has nothing to take.
    fn fill_skip_cache(&self) {
        let (survey, describer) = (&self.survey, self.plan.describer(&self.survey));
        let skip = |skip_condition: Option<SkipCondition>, is_in_it: &dyn Fn(ItemId) -> bool| {
            let Some(skip_condition) = skip_condition else { return };
            let decisions = self.plan.decisions.iter().filter(|decision| is_in_it(decision.id));
            if !decisions.clone().any(Decision::goes) {
                let listed = decisions.filter(|decision| !decision.is_summed);
                let due =
                    listed.filter_map(|it| describer.item(it, Footprint::default()).due).min();
                skip_condition.until(due.map(system_time)).store(&self.context);
            }
        };
        for tree in survey.tree_ids().filter(|_| survey.request.wants(Kind::Output)) {
            skip(
                survey[tree].skip_condition(&self.context.env),
                &|id| matches!(id, ItemId::Output(output) if output.tree == tree),
            );
        }
        for repository in survey.repository_ids().filter(|_| survey.request.wants(Kind::Branch)) {
            skip(survey[repository].skip_condition(survey.judge()), &|id| {
                id.branch().is_some_and(|it| it.repository == repository)
            });
        }
        for (&store, plan) in &self.plan.stores {
            let due = || survey[store].next_due(survey.live.now, !plan.unmet.is_empty());
            let skip_condition = survey[store]
                .skip_condition
                .clone()
                .map(|skip_condition| skip_condition.until(due()));
            skip(skip_condition, &|id| id.entry().is_some_and(|it| it.store == store));
        }
    }

    fn forget_what_is_spent(&self) -> Result<()> {
        let (state, now) = (self.context.env.state_folder(), self.context.env.now());
        for folder in ["", "examined", "memory", "hooks/running", "hooks/ended"] {
            gleaner_fs::sweep_drafts(&state.join(folder), now - Duration::from_hours(1));
        }
        hints::forget_the_old(&self.context.env);
        crate::state::finished::forget_the_old(&self.context.env);
        // Forgetting cannot be undone, so it goes by the time that is sure.
        let env = self.context.env.clone().at(Clock::read(&self.context.env).earliest());
        let context = &Context { env, ..self.context.clone() };
        // What keeps the leases from being read is in the receipt already.
        let _ = HookLease::collect(&context.env, &context.config);
        let Some(ledger) = Ledger::open_existing(&self.context.env)? else { return Ok(()) };
        registry::collect(
            context,
            &ledger,
            self.survey.request.older_than,
            can_come_back(&context.env),
        )?;
        crate::rebuild::missing::forget_spent(context, &ledger)
    }

    /// What earlier runs have moved aside and not deleted, unless somebody is using it.
    fn unused_trash(&mut self) -> Vec<TrashEntry> {
        // Afresh, since whoever is building something in there may have started during the survey.
        let (processes, mounts) =
            (LazyCell::new(LiveState::read_processes), LazyCell::new(MountTable::read));
        let mut trash = std::mem::take(&mut self.survey.unfinished.trash);
        trash.retain(|trashed| {
            let path = trashed.path();
            let is_unused = processes.as_ref().is_ok_and(|table| table.use_within(&path).is_none())
                && mounts
                    .as_ref()
                    .is_ok_and(|table| !table.iter().any(|mount| mount.point.starts_with(&path)));
            self.errors.extend(
                (!is_unused).then(|| cannot("finish deleting", &path, &"it is in use").to_string()),
            );
            is_unused
        });
        trash
    }

    fn discard_from_attic(&mut self, is_spent: impl Fn(&AtticRecord) -> bool) -> Vec<TrashEntry> {
        let spent = AtticRecord::all(&self.context.env).into_iter().filter(is_spent);
        let mut complain = |error| self.errors.push(format!("cannot empty the attic: {error}"));
        spent
            .filter_map(|record| record.discard(&self.context.env).map_err(&mut complain).ok())
            .collect()
    }

    /// Compresses the history in the attic, and returns the plain copies. For this run's own entries, what
    /// that saves is all that they have freed.
    fn compress_attic(&mut self) -> Vec<TrashEntry> {
        let (env, mut plain) = (&self.context.env, Vec::new());
        for record in AtticRecord::all(env).iter().filter(|_| !self.observer.should_stop()) {
            let Ok(Some(contents)) = record.contents() else { continue };
            match record.compress(env, &contents, self.observer) {
                Ok(Some((trashed, sizes))) => {
                    plain.push(trashed);
                    self.survey.compressed.extend(sizes);
                }
                Ok(None) => {}
                Err(_) if self.observer.should_stop() => {}
                Err(error) => {
                    self.survey.warnings.push(format!("cannot compress the attic: {error}"));
                }
            }
        }
        plain
    }

    fn delete_own(&mut self, trash: Vec<TrashEntry>) {
        self.purge(&trash.into_iter().map(|trashed| (None, trashed)).collect::<Vec<_>>());
    }
}
