//! Carries out a plan that was made from a fresh survey.
//!
//! Items go in rounds, in the order of their [`Turn`]. Every round takes the same steps: save the
//! backup, take the holds lock, read and judge again, bury, look for processes once more, release the
//! gate, delete. Burying takes a moment and deleting may take minutes, so no verdict grows stale
//! during the deleting, and whenever the process dies, each item is whole or absent.
//!
//! Lock order: first the run lock, for the whole run; then, in each round, the holds lock.
//! Whoever adds a hold takes the holds lock too.

mod round;
mod trash;

use std::collections::HashMap;
use std::sync::Arc;

use super::plan::Plan;
use super::plan::batches::Batch;
use super::plan::consent::Consent;
use crate::backup::attic::AtticRecord;
use crate::backup::catalogue::can_come_back;
use crate::backup::shelf;
use crate::config::Context;
use crate::holds::leases::hook::HookLease;
use crate::holds::leases::registry;
use crate::kinds::round::Work;
use crate::kinds::{Survey, Turn, Unfinished};
use crate::model::error::unless_full;
use crate::model::{
    Action, Error, Item, Kind, Mode, Observer, Outcome, Report, Request, Result, Stage, trace,
};
use crate::state::clock::Clock;
use crate::state::journal;
use crate::state::journal::Journal;
use crate::state::ledger::Ledger;
use crate::state::locks::StateLock;
use crate::state::memory;

pub(crate) fn apply(
    context: &Context,
    request: &Request,
    consent: Option<&Consent>,
    observer: &dyn Observer,
) -> Result<Report> {
    let env = &context.env;
    let scope = request.scope(env, consent)?;
    let lock = unless_full(if request.unattended {
        StateLock::Run.acquire_now(env)
    } else {
        StateLock::Run.wait_for(env, observer)
    })?;
    let context = &Context { env: env.clone().holding(lock), ..context.clone() };
    let env = &context.env;
    Ledger::open_existing(env)?;
    let unfinished = |error| Error::io("finish", &journal::file(env), &error);
    let mut warnings = Vec::from_iter(Journal::set_aside_if_damaged(env).map_err(unfinished)?);
    let mut errors = Journal::close(env).map_err(unfinished)?;
    let clock = Clock::read(env);
    clock.remember(env);
    AtticRecord::recover_all(env, &clock, &mut errors, &mut warnings);
    errors.extend(crate::kinds::trees::shelving::round::recover(env, observer));
    let mut survey = Survey::take(context, request, scope, observer)?;
    survey.warnings.append(&mut warnings);
    let mut plan = Plan::summed(&survey, consent);
    let has_work = !survey.unfinished.trash.is_empty() || plan.has_pending();
    if has_work && let Err(item_error) = survey.live.self_check(env) {
        drop(plan);
        Arc::get_mut(&mut survey.live).expect("only a plan shares them").processes =
            Err(item_error);
        // Somebody may be at work in a trash entry, too.
        survey.unfinished = Unfinished::default();
        plan = Plan::summed(&survey, consent);
    }
    if survey.may_note_rests() && survey.live.blind_spots().is_empty() {
        plan.note_rests(context, &survey);
    }
    let mut run = Run {
        context,
        observer,
        survey,
        plan,
        may_grow: consent.is_none() && request.free.is_none() && request.pressure.is_none(),
        number: None,
        batch: None,
        batches: 0,
        short_of_its_limits: None,
        work: Work { errors, ..Work::default() },
    };

    let disks = run.plan.disks_touched(&run.survey);
    let before = disks.settled_free();
    run.tidy_state()?;
    if request.store.is_none() && env.run_lock.get().is_some() {
        crate::kinds::trees::restore_notes::take_down_spent(context);
        run.survey.warnings.extend(shelf::history::tend(env, shelf::limit(env, &context.config)));
    }
    run.take_on_leftovers();
    run.purge();
    run.remove_all()?;
    run.discard_half_packed();
    // A host that is starting has no time for that.
    if request.store.is_none() {
        run.compress_attic();
    }
    run.purge();
    observer.stage(Stage::Settling);
    let freed = disks.freed_since(&before);
    Ok(run.finish(freed))
}

struct Run<'a> {
    context: &'a Context,
    observer: &'a dyn Observer,
    survey: Survey,
    plan: Plan,
    /// Nobody has agreed to a particular plan, or set a goal.
    may_grow: bool,
    /// Its number in the log, once that could be written.
    number: Option<i64>,
    /// The entries that this round has taken from a store's bulk, and how many batches there have been.
    batch: Option<Batch>,
    batches: u32,
    /// A group in which something could not be removed, so that another may have to go instead.
    short_of_its_limits: Option<(Kind, usize)>,
    work: Work,
}

impl Run<'_> {
    fn remove_all(&mut self) -> Result<()> {
        while let Some((turn, due)) = self.next_round() {
            match self.remove(&due) {
                Ok(()) => {}
                // With no receipt so far, the error is all there is to say.
                Err(error) if turn == Turn::Outputs && self.number.is_none() => return Err(error),
                Err(error) => {
                    for entry in self.plan.entries.iter_mut().filter(|entry| entry.is_pending()) {
                        entry.item.end(Outcome::Failed, format!("it stays: {error}"));
                    }
                }
            }
            self.end_batch();
            self.refill();
        }
        Ok(())
    }

    fn next_round(&mut self) -> Option<(Turn, Vec<usize>)> {
        if self.observer.should_stop() {
            self.plan.skip_bulks_as_stopped();
        }
        let listed = self.earliest_pending();
        self.batch = self.plan.take_batch(&self.survey, listed.as_ref().map(|(turn, _)| *turn));
        if self.batch.is_some() { self.earliest_pending() } else { listed }
    }

    /// Logs what the batch has removed. If that fails, its entries stay items, for the receipt to log.
    fn end_batch(&mut self) {
        let Some(batch) = self.batch.take() else { return };
        let removed = |outcome| outcome == Some(Outcome::Removed);
        if self.record_batch(batch, removed).is_ok() {
            self.plan.put_back(batch);
            self.batches += 1;
        }
    }

    /// Takes the place of what the log had for this batch.
    fn record_batch(&self, batch: Batch, is_logged: fn(Option<Outcome>) -> bool) -> Result<()> {
        let run = self.number.ok_or_else(|| Error::failed("the run is not in the log"))?;
        let items = self.plan.items_of(batch).filter(|item| is_logged(item.outcome));
        Ledger::open(&self.context.env)?.record_batch(run, self.batches, &items.collect::<Vec<_>>())
    }

    /// What could not be removed leaves a limit unmet, so the next oldest follows.
    fn refill(&mut self) {
        let is_through = |(_, group): &mut (Kind, usize)| !self.plan.has_pending_bulk(*group);
        if let Some((kind, group)) = self.short_of_its_limits.take_if(is_through)
            && self.may_grow
            && !self.observer.should_stop()
        {
            self.plan.refill(&self.survey, crate::kinds::of(kind), group);
        }
    }

    /// The pending items whose turn is the earliest, by index in the plan.
    fn earliest_pending(&self) -> Option<(Turn, Vec<usize>)> {
        let pending = self.plan.entries.iter().enumerate().filter(|(_, entry)| entry.is_pending());
        let turns = pending.map(|(index, entry)| (index, entry.kind().turn(&self.survey, entry)));
        let next = turns.clone().map(|(_, turn)| turn).min()?;
        Some((next, turns.filter(|(_, turn)| *turn == next).map(|(index, _)| index).collect()))
    }

    fn tidy_state(&self) -> Result<()> {
        let _holds_lock = unless_full(StateLock::Holds.acquire(&self.context.env))?;
        unless_full(self.forget_what_is_spent()).map(drop)
    }

    fn forget_what_is_spent(&self) -> Result<()> {
        let (state, now) = (self.context.env.state_folder(), self.context.env.now());
        for folder in ["", "examined", "memory", "hooks/running", "hooks/ended"] {
            gleaner_fs::sweep_drafts(&state.join(folder), now - std::time::Duration::from_hours(1));
        }
        memory::forget_the_old(&self.context.env);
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

    /// Written before anything goes, so that a run which is killed has still said what it took.
    fn record_intent(&mut self) -> Result<()> {
        // On a full disk the run began without it. Another would take this one's attic records for a dead run's.
        let env = &self.context.env;
        if env.run_lock.get().is_none() {
            let _ = env.run_lock.set(StateLock::Run.acquire_now(env)?);
        }
        self.work.noted.write(env, &self.plan.entries)?;
        if self.number.is_none() {
            self.plan.measure(&self.survey);
            let mut intent = self.plan.intent(self.context, &self.survey, self.batch);
            (intent.action, intent.errors) = (self.action(), self.work.errors.clone());
            self.number = Some(Ledger::open(env)?.record_run(env, None, &intent)?);
        }
        self.batch.map_or(Ok(()), |batch| self.record_batch(batch, |_| true))
    }

    fn action(&self) -> Action {
        if self.survey.request.unattended { Action::Unattended } else { Action::Apply }
    }

    /// Compresses the history in the attic. For this run's own entries, what that saves is all that
    /// they have freed.
    fn compress_attic(&mut self) {
        let env = &self.context.env;
        let mut sizes = HashMap::new();
        for attic_record in AtticRecord::all(env).iter().filter(|_| !self.observer.should_stop()) {
            let Ok(Some(record)) = attic_record.contents() else { continue };
            match attic_record.compress(env, &record, self.observer) {
                Ok(Some((trashed, packed))) => {
                    self.work.other_trash.push(trashed);
                    sizes.extend(packed);
                }
                Ok(None) => {}
                Err(_) if self.observer.should_stop() => {}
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

    fn finish(mut self, freed: u64) -> Report {
        let (env, action) = (&self.context.env, self.action());
        // A host boots its store at every start, and a pass comes every few minutes. Neither is an event.
        let is_routine = self.survey.request.store.is_some() || self.survey.request.unattended;
        // Before the receipt, what `restore` must know of each output.
        let noted = self.work.noted.write(env, &self.plan.entries);
        self.plan.measure(&self.survey);
        let mut receipt =
            self.plan.into_summed_report(self.context, &Arc::new(self.survey), Mode::Receipt);
        let ended = receipt.items.iter().filter(|it| it.outcome.is_some() && trace::is_followed());
        ended.flat_map(Item::parts).flatten().for_each(|item| trace::decision(&item));
        (receipt.action, receipt.errors) = (action, self.work.errors);
        receipt.totals.freed_bytes = Some(freed);
        receipt.attic = crate::backup::attic::summary(env);
        receipt.interrupted = self.observer.should_stop();
        if is_routine && self.number.is_none() && !receipt.has_work() {
            return receipt;
        }
        let record = |ledger: Ledger| {
            // A batch that could not be logged in the end is among the receipt's own items.
            self.number.map_or(Ok(()), |run| ledger.forget_batches_from(run, self.batches))?;
            ledger.record_run(env, self.number, &receipt)
        };
        match noted.and_then(|()| Ledger::open(env)).and_then(record) {
            Ok(number) => receipt.run = Some(number.to_string()),
            Err(error) => receipt.errors.push(format!("this receipt is not in the log: {error}")),
        }
        receipt
    }
}
