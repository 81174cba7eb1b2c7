//! Carries out a plan that was made from a fresh survey.
//!
//! Every item is buried first, which takes a moment, and only then deleted, which may take minutes.
//! So no verdict grows stale during the deleting, and whenever the process dies, each item is whole
//! or absent. Lock order: the collector's lock for the whole run; then the gate, which whoever adds
//! a hold also takes, from the last look at the holds until the last burial.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use gleaner_fs::{Grave, PurgeWatcher};

use crate::Reclaimed;
use crate::error::cannot;
use crate::guards::Guards;
use crate::ledger::{Ledger, StateLock};
use crate::measure::{Purpose, measure};
use crate::plan::{Entry, Plan, Subject};
use crate::report::timestamp;
use crate::sessions::registry;
use crate::survey::Survey;
use crate::text::quote;
use crate::{
    Consent, ErrorKind, Gleaner, Hold, Item, Mode, Observer, Outcome, Report, Request, Result,
    Stage, graves, trees,
};

/// After a survey that took longer than this, every file's date is read again before the burial.
const FRESH: Duration = Duration::from_secs(1);

pub(crate) fn apply(
    gleaner: &Gleaner,
    request: &Request,
    consent: Option<&Consent>,
    observer: &dyn Observer,
) -> Result<Report> {
    let env = &gleaner.env;
    let scope = request.scope(env, consent)?;
    let _collector =
        unless_full(StateLock::Collector.acquire(env, || observer.stage(Stage::Waiting)))?;
    Ledger::open_existing(env)?;
    let survey = Survey::take(gleaner, request, scope, observer)?;
    let plan = Plan::new(&survey, request, consent);
    let mut run = Run {
        gleaner,
        request,
        observer,
        survey,
        plan,
        number: None,
        buried: Vec::new(),
        errors: Vec::new(),
    };

    let disks = run.plan.disks_touched(&run.survey);
    let before = disks.settled_free();
    run.bury()?;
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
    gleaner: &'a Gleaner,
    request: &'a Request,
    observer: &'a dyn Observer,
    survey: Survey,
    plan: Plan,
    number: Option<i64>,
    /// By index in the plan.
    buried: Vec<(usize, Grave)>,
    errors: Vec<String>,
}

impl Run<'_> {
    fn going(&self) -> Vec<usize> {
        (0..self.plan.entries.len()).filter(|&index| self.plan.entries[index].item.goes()).collect()
    }

    fn bury(&mut self) -> Result<()> {
        let env = &self.gleaner.env;
        let _gate = unless_full(StateLock::Gate.acquire(env, || {}))?;
        unless_full(self.tidy_ledger())?;
        if self.going().is_empty() {
            return Ok(());
        }
        self.look_again();
        // Written first, so that a run which is killed has still said what it took.
        let intent = Report { interrupted: true, ..self.receipt() };
        self.number = unless_full(self.record(&intent, &self.going()))?;

        for index in self.going() {
            let entry = &mut self.plan.entries[index];
            let Subject::Output { tree, output } = entry.subject else { continue };
            if self.observer.should_stop() {
                entry.item.end(Outcome::Skipped, "the run was stopped");
                continue;
            }
            let facts = &self.survey.trees[tree];
            let candidate = &facts.outputs[output].candidate;
            match Grave::bury(&candidate.path, candidate.identity, &graves::yards(env, &facts.tree))
            {
                Ok(grave) => self.buried.push((index, grave)),
                Err(error) => {
                    let changed = error.kind() == std::io::ErrorKind::NotFound;
                    let outcome = if changed { Outcome::Skipped } else { Outcome::Failed };
                    entry.item.end(outcome, cannot("remove", &candidate.path, &error));
                }
            }
        }
        self.exhume_entered();
        Ok(())
    }

    fn tidy_ledger(&self) -> Result<()> {
        let Some(ledger) = Ledger::open_existing(&self.gleaner.env)? else { return Ok(()) };
        registry::collect(self.gleaner, &ledger, self.request.older_than)?;
        self.gleaner.collect_reclaimed(&ledger)
    }

    /// Writes the receipt, and what `restore` must know of the outputs among `entries`.
    fn record(&self, receipt: &Report, entries: &[usize]) -> Result<i64> {
        let reclaimed = |&index: &usize| {
            let Entry { subject: Subject::Output { tree, output }, item } =
                &self.plan.entries[index]
            else {
                return None;
            };
            let facts = &self.survey.trees[*tree];
            let candidate = &facts.outputs[*output].candidate;
            Some(Reclaimed {
                path: candidate.path.clone(),
                tree: facts.tree.path.clone(),
                rule: candidate.rule().name.clone(),
                marks: candidate.marks.clone(),
                bytes: item.bytes,
                removed: receipt.created,
                attempted: false,
            })
        };
        let ledger = Ledger::open(&self.gleaner.env)?;
        ledger.add_reclaimed(&entries.iter().filter_map(reclaimed).collect::<Vec<_>>())?;
        ledger.record_run(self.number, receipt)
    }

    /// Reads again what may have changed since the survey, and skips what is held now.
    fn look_again(&mut self) {
        let going = self.going();
        let trees: BTreeSet<_> =
            going.iter().map(|&index| self.plan.entries[index].subject.tree()).collect();
        if self.survey.began.elapsed() > FRESH {
            let paths: Vec<_> =
                trees.iter().map(|&tree| self.survey.trees[tree].tree.path.clone()).collect();
            for (&tree, found) in trees.iter().zip(measure(&paths, Purpose::Activity)) {
                self.survey.trees[tree].body.absorb_activity(found);
            }
        }
        for &tree in &trees {
            self.survey.trees[tree].look_again();
        }
        self.survey.guards = Guards::read(&self.gleaner.env, &self.gleaner.config);
        let judge = self.survey.judge();
        let tree_holds: HashMap<_, _> = trees
            .into_iter()
            .map(|tree| (tree, judge.tree_holds(&self.survey.trees[tree])))
            .collect();
        for index in going {
            let entry = &mut self.plan.entries[index];
            let Subject::Output { tree, output } = entry.subject else { continue };
            let facts = &self.survey.trees[tree];
            if let Some(hold) =
                judge.output(facts, &tree_holds[&tree], &facts.outputs[output]).holds().first()
            {
                skip(&mut entry.item, hold);
            } else if judge.last_active(facts).map(timestamp) != entry.item.last_active {
                entry.item.end(Outcome::Skipped, "it was changed after the survey");
            }
        }
    }

    /// No lock keeps a process from entering between the last look and the burial. Once an item is
    /// buried none can, so one more look settles it.
    fn exhume_entered(&mut self) {
        let processes = Guards::read_processes();
        let in_use = |path: &Path| match &processes {
            Ok(table) => trees::judge::in_use(table, path),
            Err(reason) => Some(Hold::unknown(reason)),
        };
        // Whoever is in one output needs the tree's others too.
        let mut entered = HashMap::new();
        for (index, grave) in &self.buried {
            let tree = self.plan.entries[*index].subject.tree();
            let hold = in_use(&grave.path()).or_else(|| in_use(&self.survey.trees[tree].tree.path));
            entered.extend(hold.map(|hold| (tree, hold)));
        }
        self.buried.retain(|(index, grave)| {
            let Entry { subject, item } = &mut self.plan.entries[*index];
            let Some(hold) = entered.get(&subject.tree()) else { return true };
            match grave.exhume(&item.path) {
                Ok(()) => skip(item, hold),
                Err(error) => {
                    let why = cannot(
                        "move back",
                        &grave.spare().unwrap_or_else(|_| grave.path()),
                        &error,
                    );
                    item.end(Outcome::Failed, format!("{}, and gleaner {why}", hold.detail));
                }
            }
            false
        });
    }

    fn purge(&mut self) {
        struct Watcher<'a>(&'a dyn Observer);
        impl PurgeWatcher for Watcher<'_> {
            fn removed(&self, entries: u64) {
                self.0.advanced(entries);
            }
            fn should_stop(&self) -> bool {
                self.0.should_stop()
            }
        }

        self.observer.stage(Stage::Deleting);
        let is_idle = |grave: &&Grave| {
            self.survey
                .guards
                .processes
                .as_ref()
                .is_ok_and(|table| table.use_within(&grave.path()).is_none())
                && self.survey.guards.mount_within(&grave.path()).is_none()
        };
        let (unfinished, busy): (Vec<_>, Vec<_>) =
            self.survey.unfinished.graves.iter().partition(is_idle);
        self.errors.extend(
            busy.iter().map(|grave| cannot("finish deleting", &grave.path(), &"it is in use")),
        );
        let graves: Vec<_> = self.buried.iter().map(|(_, grave)| grave).chain(unfinished).collect();
        let results = gleaner_fs::purge(&graves, &Watcher(self.observer));
        for (position, (grave, result)) in graves.iter().zip(results).enumerate() {
            let item =
                self.buried.get(position).map(|(index, _)| &mut self.plan.entries[*index].item);
            match (item, result) {
                (Some(item), Ok(())) => item.outcome = Some(Outcome::Removed),
                (Some(item), Err(_)) if self.observer.should_stop() => {
                    let why = format!(
                        "the run was stopped; the next deletes the rest, in {}",
                        quote(grave.path())
                    );
                    item.end(Outcome::Failed, why);
                }
                (Some(item), Err(error)) => {
                    item.end(
                        Outcome::Failed,
                        format!(
                            "it is out of the tree, but gleaner {}",
                            cannot("empty", &grave.path(), &error)
                        ),
                    );
                }
                (None, Err(error)) => {
                    self.errors.push(cannot("finish deleting", &grave.path(), &error));
                }
                (None, Ok(())) => {}
            }
        }
    }

    fn receipt(&mut self) -> Report {
        self.plan.measure(&self.survey);
        let mut receipt = self.plan.report(self.gleaner, &self.survey, Mode::Receipt);
        receipt.errors.clone_from(&self.errors);
        receipt
    }

    fn finish(mut self, freed: u64) -> Report {
        let mut receipt = self.receipt();
        receipt.totals.freed_bytes = Some(freed);
        receipt.interrupted = self.observer.should_stop();
        // On a full disk nothing could be written beforehand.
        let unrecorded: Vec<_> =
            self.buried.iter().map(|(index, _)| *index).filter(|_| self.number.is_none()).collect();
        match self.record(&receipt, &unrecorded) {
            Ok(number) => receipt.run = Some(number.to_string()),
            Err(error) => receipt.errors.push(format!("this receipt is not in the log: {error}")),
        }
        receipt
    }
}

fn skip(item: &mut Item, hold: &Hold) {
    item.end(Outcome::Skipped, format!("{}: {}", hold.kind, hold.detail));
}
