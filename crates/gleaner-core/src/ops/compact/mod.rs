//! Stores the same content in less room: identical files share their blocks, and Codex's old
//! conversations are compressed. Neither loses anything, so nothing needs a backup.

mod codex_threads;
mod compress;
pub(crate) mod duplicates;
mod share;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use codex_threads::Thread;
use duplicates::Duplicate;
use share::share;

use super::Gleaner;
use crate::holds::live_state::LiveState;
use crate::holds::self_check;
use crate::kinds::entries::judge::StoreJudge;
use crate::kinds::pointers::Pointers;
use crate::kinds::{Reading, Subject, Survey};
use crate::model::text::count;
use crate::model::threads::in_own_pool;
use crate::model::{
    Action, Error, Hold, HoldKind, Holds, Item, Kind, Mode, Observer, Proof, Reason, Report,
    Request, Result, Stage, Totals, Verdict,
};
use crate::run::plan::Plan;
use crate::run::plan::disks::Disks;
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
    work: Vec<(Subject, Work)>,
    /// When the live state were last read again.
    looked: Option<Instant>,
}

enum Work {
    Share(Vec<Duplicate>),
    Compress(Thread),
}

/// Most holds are against losing something, which cannot happen here.
fn forbids(hold: &Hold) -> bool {
    use HoldKind::{InUse, Mount, Pinned, Running, Unknown};
    matches!(hold.kind, Running | InUse | Pinned | Mount | Unknown)
}

impl Gleaner {
    /// Finds the identical files and the old conversations among the outputs and entries that `request`
    /// is about. Changes nothing.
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
        let reading = Reading { context: &self.context(), observer };
        let mut threads = in_own_pool(|| find_threads(&survey, &items, &mut holds, reading));
        let mut found = in_own_pool(|| find(&survey.live, &items, &threads, &mut holds, observer));
        if observer.should_stop() {
            return Err(Error::stopped());
        }
        let (mut work, mut next) = (Vec::new(), holds.into_iter().enumerate());
        items.retain_mut(|item| {
            let Some((index, holds)) = next.next() else { return false };
            let its = match threads.remove(&index) {
                Some(thread) => Work::Compress(thread),
                None => Work::Share(found.remove(&index).unwrap_or_default()),
            };
            item.due = None;
            let has_news = describe(item, holds, &its);
            work.extend(has_news.then_some((subjects[index], its)));
            has_news
        });
        (report.action, report.totals) = (Action::Compact, Totals::default());
        report.stores.iter_mut().for_each(|store| store.unmet.clear());
        let mut compaction = Compaction {
            gleaner: self,
            survey,
            plan: report.with_items(items),
            work,
            looked: None,
        };
        compaction.plan.disks = compaction.disks().describe();
        Ok(compaction)
    }
}

/// By item. Adds a hold to each that Codex's own settings keep plain, or that something points at by the
/// name which it would lose.
fn find_threads(
    survey: &Survey,
    items: &[Item],
    holds: &mut [Vec<Hold>],
    reading @ Reading { observer, .. }: Reading,
) -> HashMap<usize, Thread> {
    let mut threads = HashMap::new();
    for home in survey.stores.iter().filter(|store| store.name == "codex").map(|store| &store.root)
    {
        let is_open = |&(index, item): &(usize, &Item)| {
            holds[index].is_empty() && item.path.starts_with(home) && !observer.should_stop()
        };
        let found: Vec<_> = (items.par_iter().enumerate().filter(is_open))
            .filter_map(|(index, item)| Some((index, Thread::find(item, home, survey.live.now)?)))
            .collect();
        let refusal = codex_threads::refusal(home);
        let pointers =
            LazyCell::new(|| Pointers::read(survey, reading).and(codex_threads::links_in(home)));
        for (index, thread) in found {
            let file = items[index].path.as_os_str();
            let reason =
                refusal.clone().or_else(|| pointers.find(|end, _| end.as_os_str() == file));
            holds[index].extend(reason.as_ref().map(Reason::hold));
            threads.insert(index, thread);
        }
    }
    threads
}

/// By item, apart from the `threads`. Adds a hold to each that lies on a filesystem which cannot do this.
fn find(
    live: &LiveState,
    items: &[Item],
    threads: &HashMap<usize, Thread>,
    holds: &mut [Vec<Hold>],
    observer: &dyn Observer,
) -> HashMap<usize, Vec<Duplicate>> {
    let mut filesystems: BTreeMap<_, Vec<(usize, Vec<&Path>)>> = BTreeMap::new();
    let is_open =
        |(index, _): &(usize, _)| holds[*index].is_empty() && !threads.contains_key(index);
    for (index, item) in items.iter().enumerate().filter(is_open) {
        let mount = live.mounts.as_ref().ok().and_then(|mounts| mounts.containing(&item.path));
        let paths = std::iter::once(&item.path).chain(&item.companions).map(|path| &**path);
        filesystems
            .entry(mount.map(|mount| &mount.filesystem))
            .or_default()
            .push((index, paths.collect()));
    }
    let is_kept = |file: &Path| live.keep.iter().any(|pattern| pattern.covers(file));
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
fn describe(item: &mut Item, holds: Vec<Hold>, work: &Work) -> bool {
    (item.rebuild, item.attic_bytes) = (Vec::new(), 0);
    if let Some(holds) = Holds::of(holds) {
        item.detail.clone_from(&holds.first().detail);
        item.verdict = Verdict::Keep(holds);
        return true;
    }
    (item.shared_bytes, item.snapshot_bytes) = (0, 0);
    match work {
        Work::Share(duplicates) => {
            item.verdict = Verdict::Reclaim(Proof::Duplicate);
            item.detail = format!("{} with an identical copy", count(duplicates.len(), "file"));
            item.bytes = duplicates.iter().map(|duplicate| duplicate.saves).sum();
            !duplicates.is_empty()
        }
        Work::Compress(thread) => {
            item.verdict = Verdict::Reclaim(Proof::Compressible);
            "an old conversation, which Codex also reads compressed".clone_into(&mut item.detail);
            item.bytes = thread.saves;
            true
        }
    }
}

impl Compaction<'_> {
    /// What [`Self::run`] would do.
    pub fn plan(&self) -> &Report {
        &self.plan
    }

    fn disks(&self) -> Disks {
        let going = self.plan.items.iter().filter(|item| item.goes());
        Disks::of(
            self.survey.live.mounts.as_ref().ok(),
            going.map(|item| (&*item.path, item.bytes)),
        )
    }

    fn hold_on(&mut self, kind: Kind, Subject { group, member }: Subject) -> Option<Hold> {
        if self.looked.is_none_or(|looked| looked.elapsed() > FRESH) {
            self.survey.live = LiveState::read(&self.gleaner.env, &self.gleaner.config).into();
            self.looked = Some(Instant::now());
        }
        let Survey { trees, stores, live, .. } = &self.survey;
        let judge = self.survey.judge();
        let holds = if kind == Kind::Output {
            let tree = &trees[group];
            judge.output(tree, &judge.tree_holds(tree), &tree.outputs[member]).holds().to_vec()
        } else {
            StoreJudge::new(&stores[group], live).holds(&stores[group].entries[member]).0
        };
        holds.into_iter().find(forbids)
    }

    /// Returns the receipt. An item that has come into use since the plan was made is skipped.
    pub fn run(mut self, observer: &dyn Observer) -> Result<Report> {
        let env = &self.gleaner.env;
        let _run_lock = StateLock::Run.wait_for(env, observer)?;
        // Sharing loses nothing, whoever has the file open. Compressing deletes the original.
        let compresses = self.work.iter().any(|(_, work)| matches!(work, Work::Compress(_)));
        let unproven = compresses.then(|| self_check::run(env).err()).flatten();
        let disks = self.disks();
        let before = disks.settled_free();
        let mut stage = None;
        let mut items = std::mem::take(&mut self.plan.items);
        for (item, (subject, work)) in
            items.iter_mut().zip(std::mem::take(&mut self.work)).filter(|(item, _)| item.goes())
        {
            let next = if let Work::Share(_) = work { Stage::Sharing } else { Stage::Compressing };
            if stage.replace(next) != Some(next) {
                observer.stage(next);
            }
            let kind = item.kind;
            match (self.hold_on(kind, subject), work) {
                (Some(hold), _) => item.skip(&hold),
                (None, Work::Share(duplicates)) => share(item, &duplicates, observer),
                (None, Work::Compress(_)) if observer.should_stop() => item.skip_as_stopped(),
                (None, Work::Compress(_)) if let Some(item_error) = &unproven => {
                    item.skip(&item_error.hold());
                }
                (None, Work::Compress(thread)) => {
                    thread.compress(item, env.now(), || self.hold_on(kind, subject), observer);
                }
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
