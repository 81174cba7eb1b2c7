//! A run: from the facts of a survey to a receipt.
//!
//! 1. [`Survey::take`] reads the facts.
//! 2. [`plan`] decides on each item. A dry run ends there, with a [`report`].
//! 3. [`remove`] takes the items that are to go. `compact` has [`compact`] in its place, and `store boot`
//!    goes on to [`rewrite`] the records that are left.
//! 4. [`Run::finish`] measures what the disks gave back, and logs the receipt.
//!
//! Lock order: first the run lock, for the whole run; then the holds lock, for each last look.

pub(crate) mod compact;

pub(crate) mod plan;
pub(crate) mod remove;
mod report;
pub(crate) mod rewrite;
mod upkeep;

use std::sync::Arc;

use plan::Plan;
use plan::consent::Consent;
use plan::decision::End;
use remove::notes::NotedOutputs;

use crate::config::Context;
use crate::disk::filesystems::Disks;
use crate::kinds::{ItemId, Survey, Unfinished};
use crate::model::error::unless_full;
use crate::model::{Action, Item, Mode, Observer, Report, Request, Result, Stage};
use crate::state::ledger::Ledger;
use crate::state::locks::StateLock;

pub(crate) struct Run<'a> {
    /// Its environment holds the run lock.
    context: Context,
    observer: &'a dyn Observer,
    survey: Survey,
    plan: Plan,
    /// Nobody has agreed to a particular plan or set a goal, so another entry may go for one that stays.
    may_refill: bool,
    /// The filesystems on which something goes, and the free space of each at the start.
    disks: (Disks, Vec<Option<u64>>),
    /// Its number in the log, once that could be written.
    number: Option<i64>,
    /// How many batches of summed entries the log has for good.
    logged_batches: u32,
    notes: NotedOutputs,
    /// The records that `store boot` has made shorter. They are in the log, and not in the receipt.
    rewritten: Vec<Item>,
    /// Failures that belong to no item.
    errors: Vec<String>,
}

impl<'a> Run<'a> {
    /// Takes the run lock, finishes what a killed run has left, and makes a plan from a fresh survey.
    pub(crate) fn begin(
        context: &Context,
        request: &Request,
        consent: Option<&Consent>,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let env = &context.env;
        let scope = Consent::scope(consent, request, env)?;
        let lock = unless_full(if request.unattended {
            StateLock::Run.acquire_now(env)
        } else {
            StateLock::Run.wait_for(env, observer)
        })?;
        let context = Context { env: env.clone().holding(lock), ..context.clone() };
        let (errors, mut warnings) = upkeep::recover(&context.env, observer)?;
        let mut survey = Survey::take(&context, request, scope.clone(), observer)?;
        let mut plan = Plan::new(&survey, consent);
        if survey.inventory.is_recalled && plan.has_pending() {
            drop((plan, survey));
            let request = Request { recalls_the_search: false, ..request.clone() };
            survey = Survey::take(&context, &request, scope, observer)?;
            plan = Plan::new(&survey, consent);
        }
        survey.warnings.append(&mut warnings);
        let has_work = !survey.unfinished.trash.is_empty() || plan.has_pending();
        if has_work && let Err(error) = survey.live.self_check(&context.env) {
            drop(plan);
            Arc::get_mut(&mut survey.live).expect("only a plan shares it").processes = Err(error);
            // Somebody may be at work in the trash, too.
            survey.unfinished = Unfinished::default();
            plan = Plan::new(&survey, consent);
        }
        plan.add_offers(&mut survey, &context.config);
        let may_refill = consent.is_none() && !survey.shortage.is_felt();
        Ok(Self { may_refill, errors, ..Self::of(context, survey, plan, observer) })
    }

    /// `context` holds the run lock.
    fn of(context: Context, survey: Survey, plan: Plan, observer: &'a dyn Observer) -> Self {
        let disks = plan.disks(&survey);
        let free = disks.settled_free();
        Self {
            context,
            observer,
            survey,
            plan,
            may_refill: false,
            disks: (disks, free),
            number: None,
            logged_batches: 0,
            notes: NotedOutputs::default(),
            rewritten: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// Those of these items that are yet to go. In a run that has been stopped, none is.
    fn pending(&mut self, ids: &[ItemId]) -> Vec<ItemId> {
        let mut pending: Vec<_> =
            ids.iter().copied().filter(|&id| self.plan[id].is_pending()).collect();
        if !pending.is_empty() && self.observer.should_stop() {
            pending.drain(..).for_each(|id| self.plan[id].end(End::Stopped));
        }
        pending
    }

    /// Written before anything goes, so that a run which is killed has still said what it took. Returns its number.
    fn log_intent(&mut self) -> Result<i64> {
        // On a full disk the run began without it. Another would take this one's backups for a dead run's.
        let env = &self.context.env;
        if env.run_lock.get().is_none() {
            let _ = env.run_lock.set(StateLock::Run.acquire_now(env)?);
        }
        self.notes.write(env, &self.plan)?;
        if let Some(number) = self.number {
            return Ok(number);
        }
        let report =
            self.plan.report(&self.context, &self.survey, &|decision| decision.proof().is_some());
        let errors = self.errors.clone();
        let intent = Report {
            mode: Mode::Receipt,
            interrupted: true,
            shortfall: None,
            offers: Vec::new(),
            errors,
            ..report
        };
        Ok(*self.number.insert(Ledger::open(env)?.record_run(env, None, &intent)?))
    }

    /// Logs these summed entries, in the place of what the log had for their batch.
    fn log_batch(&self, run: i64, ids: &[ItemId]) -> Result<()> {
        let describer = self.plan.describer(&self.survey);
        let item = |&id| {
            describer.item(
                &self.plan[id],
                self.plan[id].footprint_alone(&self.survey).unwrap_or_default(),
            )
        };
        let items: Vec<_> = ids.iter().map(item).collect();
        Ledger::open(&self.context.env)?.record_batch(
            run,
            self.logged_batches,
            &Vec::from_iter(&items),
        )
    }

    pub(crate) fn finish(mut self) -> Report {
        let Self { context, observer, survey, plan, number, .. } = self;
        let env = &context.env;
        observer.stage(Stage::Settling);
        let freed = self.disks.0.freed_since(&self.disks.1);
        // A host boots its store at every start, and a pass comes every few minutes. Neither is an event.
        let is_routine = survey.request.store.is_some() || plan.action != Action::Apply;
        // Before the receipt, what `restore` must know of each output.
        let noted = self.notes.write(env, &plan);
        plan.trace(&survey, plan::decision::Decision::has_ended);
        let is_untouched =
            number.is_none() && survey.request.unattended && survey.attic.expired_bytes == 0;
        let attic = if is_untouched { survey.attic } else { crate::backup::attic::summary(env) };
        let mut receipt = Report {
            mode: Mode::Receipt,
            attic,
            interrupted: observer.should_stop(),
            ..plan.into_report(&context, survey)
        };
        receipt.errors.append(&mut self.errors);
        receipt.totals.freed_bytes = Some(freed);
        let is_eventful =
            receipt.has_work() || receipt.action == Action::Compact && receipt.has_failures();
        if is_routine && number.is_none() && !is_eventful {
            return receipt;
        }
        let own_items = receipt.items.len();
        receipt.items.append(&mut self.rewritten);
        let log = |ledger: Ledger| {
            // A batch that could not be logged in the end is among the receipt's own items.
            number.map_or(Ok(()), |run| ledger.forget_batches_from(run, self.logged_batches))?;
            ledger.record_run(env, number, &receipt)
        };
        match noted.and_then(|()| Ledger::open(env)).and_then(log) {
            Ok(number) => receipt.run = Some(number.to_string()),
            Err(error) => receipt.errors.push(format!("this receipt is not in the log: {error}")),
        }
        receipt.items.truncate(own_items);
        receipt
    }
}
