//! Carries out a plan that was made from a fresh survey.
//!
//! Items go in rounds: outputs, derived entries, trees and branches, and then the other entries. What
//! needs no way back goes first, which on a full disk makes room for the attic. In each round, all are
//! buried, which takes a moment, and only then deleted, which may take minutes. So no verdict grows
//! stale during the deleting, and whenever the process dies, each item is whole or absent.
//!
//! Lock order: the collector's lock for the whole run; then, in each round, the gate, which whoever
//! adds a hold also takes, from the last look at the holds until the last burial.

pub(crate) mod burial;
pub(crate) mod entries;
pub(crate) mod last_look;
pub(crate) mod notes;
pub(crate) mod pack_up;
pub(crate) mod undoable;

use gleaner_fs::Grave;

use entries::Due;

use super::plan::Plan;
use super::plan::consent::Consent;
use super::survey::Survey;
use crate::config::Context;
use crate::holds::leases::hook::HookLease;
use crate::holds::leases::registry;
use crate::model::{
    Action, Error, ErrorKind, Kind, Observer, Outcome, Report, Request, Result, Stage,
};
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
    let mut survey = Survey::take(context, request, scope, observer)?;
    survey.warnings.append(&mut warnings);
    let plan = Plan::new(&survey, request, consent);
    let mut run = Run {
        context,
        request,
        observer,
        survey,
        plan,
        may_grow: consent.is_none() && request.free.is_none(),
        number: None,
        noted: notes::Noted::default(),
        buried: Vec::new(),
        rubble: Vec::new(),
        errors,
    };

    let disks = run.plan.disks_touched(&run.survey);
    let before = disks.settled_free();
    run.remove_regenerable()?;
    run.gather_rubble();
    run.purge();
    if let Err(error) = run.remove_the_rest() {
        for index in run.going() {
            run.plan.entries[index].item.end(Outcome::Failed, format!("it stays: {error}"));
        }
    }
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

/// A full disk is when gleaner is needed most, so it goes on without what it cannot write yet.
fn unless_full<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::DiskFull => Ok(None),
        other => other.map(Some),
    }
}

struct Run<'a> {
    context: &'a Context,
    request: &'a Request,
    observer: &'a dyn Observer,
    survey: Survey,
    plan: Plan,
    /// Nobody has agreed to a particular plan, or set a goal.
    may_grow: bool,
    /// Its number in the log, once that could be written.
    number: Option<i64>,
    noted: notes::Noted,
    /// What waits to be purged, by index in the plan.
    buried: Vec<(usize, Grave)>,
    /// Graves that belong to no item.
    rubble: Vec<Grave>,
    errors: Vec<String>,
}

impl Run<'_> {
    /// The entries that are still to go.
    fn going(&self) -> Vec<usize> {
        (0..self.plan.entries.len()).filter(|&index| self.is_pending(index)).collect()
    }

    fn is_pending(&self, index: usize) -> bool {
        let item = &self.plan.entries[index].item;
        item.verdict.is_reclaim() && item.outcome.is_none()
    }

    fn going_of(&self, kind: Kind) -> Vec<usize> {
        self.going()
            .into_iter()
            .filter(|&index| self.plan.entries[index].item.kind == kind)
            .collect()
    }

    fn remove_the_rest(&mut self) -> Result<()> {
        // These found no room for their names, until the first ones were deleted.
        while !self.going_of(Kind::Output).is_empty() {
            self.remove_regenerable()?;
            self.purge();
        }
        unless_full(self.write_notes())?;
        self.remove_entries(Due::AtOnce)?;
        self.take_notes(Kind::Tree);
        self.remove_undoable()?;
        self.purge();
        self.remove_entries(Due::All)
    }

    fn remove_regenerable(&mut self) -> Result<()> {
        self.take_notes(Kind::Output);
        let _gate = unless_full(StateLock::Gate.acquire(&self.context.env))?;
        unless_full(self.tidy_state())?;
        if !self.going_of(Kind::Output).is_empty() {
            self.last_look(Kind::Output);
            unless_full(self.record_intent())?;
            self.bury(Kind::Output);
        }
        Ok(())
    }

    fn tidy_state(&self) -> Result<()> {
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
        registry::collect(context, &ledger, self.request.older_than)?;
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
            return self.write_notes().map(|()| number);
        }
        let intent = Report { interrupted: true, ..self.receipt() };
        self.record(&intent)
    }

    /// Writes the receipt, after what `restore` must know of each output.
    fn record(&mut self, receipt: &Report) -> Result<i64> {
        self.write_notes()?;
        let ledger = Ledger::open(&self.context.env)?;
        Ok(*self.number.insert(ledger.record_run(&self.context.env, self.number, receipt)?))
    }

    fn receipt(&mut self) -> Report {
        self.plan.measure(&self.survey);
        let mut receipt = self.plan.receipt(self.context, &self.survey);
        receipt.errors.clone_from(&self.errors);
        if self.request.unattended {
            receipt.action = Action::Unattended;
        }
        receipt
    }

    fn finish(mut self, freed: u64) -> Report {
        let mut receipt = self.receipt();
        receipt.totals.freed_bytes = Some(freed);
        receipt.attic = crate::state::attic::summary(&self.context.env);
        receipt.interrupted = self.observer.should_stop();
        // A host boots its store at every start, and a pass comes every few minutes. Neither is an event.
        let is_routine = self.request.store.is_some() || self.request.unattended;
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
