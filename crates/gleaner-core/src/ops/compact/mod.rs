//! Stores identical files once, by letting them share their blocks.
//!
//! The kernel compares two files and shares their blocks in one step, and changes neither content
//! nor date. So a plan cannot go stale in a way that loses anything, and nothing needs a way back.

pub(crate) mod duplicates;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use duplicates::Duplicate;

use super::Gleaner;
use crate::holds::guards::Guards;
use crate::kinds::entries::judge::StoreJudge;
use crate::kinds::{Subject, Survey};
use crate::model::error::if_present;
use crate::model::text::count;
use crate::model::threads::in_own_pool;
use crate::model::{
    Action, Error, Hold, HoldKind, Holds, Item, Kind, Mode, Observer, Outcome, Proof, Reason,
    Report, Request, Result, Stage, Totals, Verdict, cannot,
};
use crate::pipeline::plan::Plan;
use crate::pipeline::plan::disks::Disks;
use crate::state::ledger::Ledger;
use crate::state::locks::StateLock;

/// After this long, processes, pins and leases are read again.
const FRESH: Duration = Duration::from_secs(1);

/// A plan to compact, which [`Self::run`] carries out.
pub struct Compaction<'a> {
    gleaner: &'a Gleaner,
    survey: Survey,
    plan: Report,
    /// For each of the plan's items.
    work: Vec<(Subject, Vec<Duplicate>)>,
}

/// Most holds are against losing something, which cannot happen here.
fn forbids(hold: &Hold) -> bool {
    use HoldKind::{InUse, Mount, Pinned, Running, Unknown};
    matches!(hold.kind, Running | InUse | Pinned | Mount | Unknown)
}

impl Gleaner {
    /// Finds the identical files in the outputs and entries that `request` is about. Changes nothing.
    pub fn plan_compaction(
        &self,
        request: &Request,
        observer: &dyn Observer,
    ) -> Result<Compaction<'_>> {
        let only = [Kind::Output, Kind::Entry].into_iter().filter(|&kind| request.wants(kind));
        let request = Request { only: only.collect(), free: None, ..request.clone() };
        if request.only.is_empty() {
            return Err(Error::usage("only outputs and entries can be compacted"));
        }
        let survey =
            Survey::take(&self.context(), &request, request.scope(&self.env, None)?, observer)?;
        let plan = Plan::new(&survey, None);
        let subjects: Vec<_> = plan.entries.iter().map(|entry| entry.subject).collect();
        let mut report = plan.into_report(&self.context(), &survey);
        let mut items = std::mem::take(&mut report.items);

        observer.stage(Stage::Comparing);
        let mut holds: Vec<Vec<_>> = (items.iter())
            .map(|item| item.verdict.holds().iter().filter(|hold| forbids(hold)).cloned().collect())
            .collect();
        let mut found = in_own_pool(|| find(&survey.guards, &items, &mut holds, observer));
        if observer.should_stop() {
            return Err(Error::stopped());
        }
        let (mut work, mut next) = (Vec::new(), holds.into_iter().enumerate());
        items.retain_mut(|item| {
            let Some((index, holds)) = next.next() else { return false };
            let duplicates = found.remove(&index).unwrap_or_default();
            item.due = None;
            let has_news = describe(item, holds, &duplicates);
            work.extend(has_news.then_some((subjects[index], duplicates)));
            has_news
        });
        (report.action, report.totals) = (Action::Compact, Totals::default());
        report.stores.iter_mut().for_each(|store| store.unmet.clear());
        let mut compaction =
            Compaction { gleaner: self, survey, plan: report.with_items(items), work };
        compaction.plan.disks = compaction.disks().describe();
        Ok(compaction)
    }
}

/// By item. Adds a hold to each that lies on a filesystem which cannot do this.
fn find(
    guards: &Guards,
    items: &[Item],
    holds: &mut [Vec<Hold>],
    observer: &dyn Observer,
) -> HashMap<usize, Vec<Duplicate>> {
    let mut filesystems: BTreeMap<_, Vec<(usize, Vec<&Path>)>> = BTreeMap::new();
    for (index, item) in items.iter().enumerate().filter(|(index, _)| holds[*index].is_empty()) {
        let mount = guards.mounts.as_ref().ok().and_then(|mounts| mounts.containing(&item.path));
        let paths = std::iter::once(&item.path).chain(&item.companions).map(|path| &**path);
        filesystems
            .entry(mount.map(|mount| &mount.filesystem))
            .or_default()
            .push((index, paths.collect()));
    }
    let is_kept = |file: &Path| guards.keep.iter().any(|pattern| pattern.covers(file));
    let mut found: HashMap<usize, Vec<Duplicate>> = HashMap::new();
    for on_one in filesystems.values() {
        let mut samples =
            on_one.chunks(1).flat_map(|item| duplicates::files_in(item, &is_kept, observer));
        if samples
            .find_map(|file| file.open().ok())
            .is_some_and(|file| !gleaner_fs::can_share_extents(&file))
        {
            for (index, _) in on_one {
                holds[*index].push(Reason::CannotShareBlocks.hold());
            }
            continue;
        }
        for duplicate in
            duplicates::among(duplicates::files_in(on_one, &is_kept, observer), observer)
        {
            found.entry(duplicate.copy.item).or_default().push(duplicate);
        }
    }
    found
}

/// Turns an item of a scan into one of a compaction, and says whether there is anything to say of it.
fn describe(item: &mut Item, holds: Vec<Hold>, duplicates: &[Duplicate]) -> bool {
    (item.rebuild, item.attic_bytes) = (Vec::new(), 0);
    if let Some(holds) = Holds::of(holds) {
        item.detail.clone_from(&holds.first().detail);
        item.verdict = Verdict::Keep(holds);
        return true;
    }
    item.verdict = Verdict::Reclaim(Proof::Duplicate);
    item.detail = format!("{} with an identical copy", count(duplicates.len(), "file"));
    (item.bytes, item.shared_bytes) = (duplicates.iter().map(|duplicate| duplicate.saves).sum(), 0);
    !duplicates.is_empty()
}

impl Compaction<'_> {
    /// What [`Self::run`] would do.
    pub fn plan(&self) -> &Report {
        &self.plan
    }

    fn disks(&self) -> Disks {
        let going = self.plan.items.iter().filter(|item| item.goes());
        Disks::of(
            self.survey.guards.mounts.as_ref().ok(),
            going.map(|item| (&*item.path, item.bytes)),
        )
    }

    fn hold_on(&self, kind: Kind, Subject { group, member }: Subject) -> Option<Hold> {
        let Survey { trees, stores, guards, .. } = &self.survey;
        let judge = self.survey.judge();
        let holds = if kind == Kind::Output {
            let tree = &trees[group];
            judge.output(tree, &judge.tree_holds(tree), &tree.outputs[member]).holds().to_vec()
        } else {
            StoreJudge::new(&stores[group], guards).holds(&stores[group].entries[member]).0
        };
        holds.into_iter().find(forbids)
    }

    /// Returns the receipt. An item that has come into use since the plan was made is skipped.
    pub fn run(mut self, observer: &dyn Observer) -> Result<Report> {
        let Gleaner { env, config, .. } = self.gleaner;
        let _collector = StateLock::Collector.wait_for(env, observer)?;
        let disks = self.disks();
        let before = disks.settled_free();
        observer.stage(Stage::Sharing);
        let mut looked: Option<Instant> = None;
        let mut items = std::mem::take(&mut self.plan.items);
        for (item, (subject, duplicates)) in
            items.iter_mut().zip(std::mem::take(&mut self.work)).filter(|(item, _)| item.goes())
        {
            if looked.is_none_or(|looked| looked.elapsed() > FRESH) {
                self.survey.guards = Guards::read(env, config);
                looked = Some(Instant::now());
            }
            match self.hold_on(item.kind, subject) {
                Some(hold) => item.skip(&hold),
                None => share(item, &duplicates, observer),
            }
        }
        observer.stage(Stage::Settling);
        let mut receipt = self.plan.with_items(items);
        receipt.totals.freed_bytes = Some(disks.freed_since(&before));
        (receipt.mode, receipt.disks, receipt.interrupted) =
            (Mode::Receipt, disks.describe(), observer.should_stop());
        if !receipt.has_work() && !receipt.has_failures() {
            return Ok(receipt);
        }
        match Ledger::open(env).and_then(|ledger| ledger.record_run(env, None, &receipt)) {
            Ok(number) => receipt.run = Some(number.to_string()),
            Err(error) => {
                receipt.errors.push(format!("this receipt is not in the log: {error}"));
            }
        }
        Ok(receipt)
    }
}

fn share(item: &mut Item, duplicates: &[Duplicate], observer: &dyn Observer) {
    // A file that has gone, or differs by now, is passed over.
    let share_one = |Duplicate { original, copy, saves }: &Duplicate| {
        let files = original.open().and_then(|original| Ok((original, copy.open()?)));
        let shared = if_present(files).and_then(|files| match files {
            Some((original, open))
                if [&original, &open]
                    .iter()
                    .all(|file| file.metadata().is_ok_and(|now| now.len() == copy.length)) =>
            {
                gleaner_fs::share_extents(&original, &open, copy.length)
            }
            _ => Ok(false),
        });
        observer.advanced(1);
        shared
            .map(|is_shared| is_shared.then_some(*saves))
            .map_err(|error| cannot("share the blocks of", &copy.path(), &error))
    };
    let results: Vec<_> = in_own_pool(|| {
        duplicates.par_iter().filter(|_| !observer.should_stop()).map(share_one).collect()
    });
    let saved: Vec<u64> = results.iter().flatten().flatten().copied().collect();
    item.bytes = saved.iter().sum();
    match results.into_iter().find_map(Result::err) {
        Some(why) => item.end(Outcome::Failed, why),
        None if !saved.is_empty() => {
            item.end(Outcome::Compacted, format!("{} now stored once", count(saved.len(), "file")));
        }
        None if observer.should_stop() => item.end(Outcome::Skipped, "the run was stopped"),
        None => item.end(Outcome::Skipped, "it was changed after the plan was made"),
    }
}
