//! Carries out a plan that was made from a fresh survey.
//!
//! Items go in rounds, in the order of their [`Turn`]. Every round takes the same steps: save the
//! way back, take the gate, read and judge again, bury, look for processes once more, release the
//! gate, delete. Burying takes a moment and deleting may take minutes, so no verdict grows stale
//! during the deleting, and whenever the process dies, each item is whole or absent.
//!
//! Lock order: first the collector's lock, for the whole run; then, in each round, the gate.
//! Whoever adds a hold takes the gate too.

mod graves;
mod round;

use std::collections::HashMap;

use super::plan::Plan;
use super::plan::consent::Consent;
use crate::config::Context;
use crate::holds::leases::hook::HookLease;
use crate::holds::leases::registry;
use crate::kinds::round::Work;
use crate::kinds::{Survey, Turn, Unfinished};
use crate::model::error::unless_full;
use crate::model::{Action, Error, Observer, Outcome, Report, Request, Result, Stage, trace};
use crate::state::attic::Parcel;
use crate::state::clock::Clock;
use crate::state::journal;
use crate::state::journal::Journal;
use crate::state::ledger::Ledger;
use crate::state::locks::StateLock;

pub(crate) fn apply(
    context: &Context,
    request: &Request,
    consent: Option<&Consent>,
    observer: &dyn Observer,
) -> Result<Report> {
    let env = &context.env;
    let scope = request.scope(env, consent)?;
    let lock = unless_full(if request.unattended {
        StateLock::Collector.acquire_now(env)
    } else {
        StateLock::Collector.wait_for(env, observer)
    })?;
    let context = &Context { env: env.clone().holding(lock), ..context.clone() };
    let env = &context.env;
    Ledger::open_existing(env)?;
    let unfinished = |error| Error::io("finish", &journal::file(env), &error);
    let mut warnings = Vec::from_iter(Journal::set_aside_if_damaged(env).map_err(unfinished)?);
    let mut errors = Journal::close(env).map_err(unfinished)?;
    let clock = Clock::read(env);
    clock.remember(env);
    Parcel::recover_all(env, &clock, &mut errors, &mut warnings);
    errors.extend(crate::kinds::trees::shelving::round::recover(env));
    let mut survey = Survey::take(context, request, scope, observer)?;
    survey.warnings.append(&mut warnings);
    let mut plan = Plan::new(&survey, consent);
    let has_work =
        !survey.unfinished.graves.is_empty() || plan.entries.iter().any(|it| it.item.goes());
    if has_work && !survey.guards.pass_self_check(env) {
        // Somebody may be at work in a grave, too.
        survey.unfinished = Unfinished::default();
        plan = Plan::new(&survey, consent);
    }
    let mut run = Run {
        context,
        observer,
        survey,
        plan,
        may_grow: consent.is_none() && request.free.is_none() && request.pressure.is_none(),
        number: None,
        work: Work { errors, ..Work::default() },
    };

    let disks = run.plan.disks_touched(&run.survey);
    let before = disks.settled_free();
    run.tidy_state()?;
    if request.store.is_none() && env.collector.get().is_some() {
        crate::kinds::trees::signposts::take_down_spent(context);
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
        }
        Ok(())
    }

    /// The pending items whose turn is the earliest, by index in the plan.
    fn next_round(&self) -> Option<(Turn, Vec<usize>)> {
        let pending = self.plan.entries.iter().enumerate().filter(|(_, entry)| entry.is_pending());
        let turns = pending.map(|(index, entry)| (index, entry.kind().turn(&self.survey, entry)));
        let next = turns.clone().map(|(_, turn)| turn).min()?;
        Some((next, turns.filter(|(_, turn)| *turn == next).map(|(index, _)| index).collect()))
    }

    fn tidy_state(&self) -> Result<()> {
        let _gate = unless_full(StateLock::Gate.acquire(&self.context.env))?;
        unless_full(self.forget_what_is_spent()).map(drop)
    }

    fn forget_what_is_spent(&self) -> Result<()> {
        let (state, now) = (self.context.env.state_folder(), self.context.env.now());
        for folder in ["", "examined", "hooks/running", "hooks/ended"] {
            gleaner_fs::sweep_drafts(&state.join(folder), now - std::time::Duration::from_hours(1));
        }
        // Forgetting cannot be undone, so it goes by the time that is sure.
        let env = self.context.env.clone().at(Clock::read(&self.context.env).earliest());
        let context = &Context { env, ..self.context.clone() };
        // What keeps the leases from being read is in the receipt already.
        let _ = HookLease::collect(&context.env, &context.config);
        let Some(ledger) = Ledger::open_existing(&self.context.env)? else { return Ok(()) };
        registry::collect(context, &ledger, self.survey.request.older_than)?;
        crate::kinds::outputs::missing::forget_spent(context, &ledger)
    }

    /// Written before anything goes, so that a run which is killed has still said what it took.
    fn record_intent(&mut self) -> Result<i64> {
        // On a full disk the run began without it. Another would take this one's parcels for a dead run's.
        let env = &self.context.env;
        if env.collector.get().is_none() {
            let _ = env.collector.set(StateLock::Collector.acquire_now(env)?);
        }
        if let Some(number) = self.number {
            return self.work.noted.write(&self.context.env, &self.plan.entries).map(|()| number);
        }
        let intent = Report { interrupted: true, ..self.receipt() };
        self.record(&intent)
    }

    /// Writes the receipt, after what `restore` must know of each output.
    fn record(&mut self, receipt: &Report) -> Result<i64> {
        self.work.noted.write(&self.context.env, &self.plan.entries)?;
        let ledger = Ledger::open(&self.context.env)?;
        Ok(*self.number.insert(ledger.record_run(&self.context.env, self.number, receipt)?))
    }

    fn receipt(&mut self) -> Report {
        self.plan.measure(&self.survey);
        let mut receipt = self.plan.receipt(self.context, &self.survey);
        receipt.errors.clone_from(&self.work.errors);
        if self.survey.request.unattended {
            receipt.action = Action::Unattended;
        }
        receipt
    }

    /// Compresses the history in the attic. For this run's own entries, what that saves is all that
    /// they have freed.
    fn compress_attic(&mut self) {
        let env = &self.context.env;
        let mut sizes = HashMap::new();
        for parcel in Parcel::all(env).iter().filter(|_| !self.observer.should_stop()) {
            let Ok(Some(record)) = parcel.record() else { continue };
            match parcel.compress(env, &record) {
                Ok(Some((grave, packed))) => {
                    self.work.other_graves.push(grave);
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

    fn finish(mut self, freed: u64) -> Report {
        let mut receipt = self.receipt();
        receipt.items.iter().filter(|item| item.outcome.is_some()).for_each(trace::decision);
        receipt.totals.freed_bytes = Some(freed);
        receipt.attic = crate::state::attic::summary(&self.context.env);
        receipt.interrupted = self.observer.should_stop();
        // A host boots its store at every start, and a pass comes every few minutes. Neither is an event.
        let is_routine = self.survey.request.store.is_some() || self.survey.request.unattended;
        if is_routine && self.number.is_none() && !receipt.has_work() {
            return receipt;
        }
        match self.record(&receipt) {
            Ok(number) => receipt.run = Some(number.to_string()),
            Err(error) => receipt.errors.push(format!("this receipt is not in the log: {error}")),
        }
        receipt
    }
}
