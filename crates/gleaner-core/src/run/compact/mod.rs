//! Stores the same content in less room: identical files share their blocks, and Codex's old
//! conversations are compressed. Neither loses anything, so nothing needs a backup.

mod codex_threads;
mod compress;
pub(super) mod share;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use codex_threads::Thread;
use compress::Codec;

use super::Run;
use super::plan::Plan;
use super::plan::decision::{End, Status};
use crate::config::Context;
use crate::disk::duplicates::{self, Duplicate};
use crate::holds::live_state::LiveState;
use crate::holds::self_check;
use crate::kinds::entries::judge::StoreJudge;
use crate::kinds::pointers::Pointers;
use crate::kinds::{ItemId, Reading, Saving, Survey, Unfinished};
use crate::model::threads::in_own_pool;
use crate::model::{
    Action, Hold, HoldKind, ItemError, Observer, Proof, Reason, Report, Result, Stage, Verdict,
};
use crate::state::locks::StateLock;

/// After this long, processes, pins and leases are read again.
const FRESH: Duration = Duration::from_secs(1);

/// A plan to compact, with what is to be done to each item that is pending in it.
pub(crate) struct CompactionPlan {
    survey: Survey,
    plan: Plan,
    jobs: BTreeMap<ItemId, Job>,
}

enum Job {
    Share(Vec<Duplicate>),
    Compress(Thread),
}

/// For each item of the plan, what forbids compacting it.
type Forbidden = BTreeMap<ItemId, Vec<Hold>>;

/// Most holds are against losing something, which cannot happen here.
fn forbids(hold: &Hold) -> bool {
    use HoldKind::{InUse, Mount, Pinned, Running, Unknown};
    matches!(hold.kind, Running | InUse | Pinned | Mount | Unknown)
}

impl CompactionPlan {
    /// The survey is of outputs and entries, and sums nothing.
    pub(crate) fn new(mut survey: Survey, reading: Reading) -> Self {
        let mut plan = Plan::new(&survey, None);
        let describer = plan.describer(&survey);
        let forbidding = |it| {
            describer.verdict(it).holds().iter().filter(|hold| forbids(hold)).cloned().collect()
        };
        let mut holds: Forbidden =
            plan.decisions.iter().map(|it| (it.id, forbidding(it))).collect();
        reading.observer.stage(Stage::Comparing);
        let mut jobs = in_own_pool(|| find_threads(&survey, &mut holds, reading));
        in_own_pool(|| find_duplicates(&survey, &mut jobs, &mut holds, reading.observer));
        plan.decisions.retain_mut(|decision| {
            let holds = holds.remove(&decision.id).unwrap_or_default();
            let (proof, files, bytes) = match jobs.get(&decision.id) {
                Some(Job::Compress(thread)) => (Proof::Compressible, 1, thread.saves),
                Some(Job::Share(all)) => {
                    (Proof::Duplicate, all.len(), all.iter().map(|it| it.saves).sum())
                }
                None => (Proof::Duplicate, 0, 0),
            };
            decision.status = Status::from(Verdict::of(proof, holds));
            survey.savings.extend((files > 0).then_some((decision.id, Saving { files, bytes })));
            files > 0 || !decision.is_pending()
        });
        jobs.retain(|&id, _| plan[id].is_pending());
        // It finishes no other run's work, and meets no limit.
        (plan.action, survey.unfinished, survey.attic.expired_bytes) =
            (Action::Compact, Unfinished::default(), 0);
        plan.stores.values_mut().for_each(|store| store.unmet.clear());
        Self { survey, plan, jobs }
    }

    pub(crate) fn report(&self, context: &Context) -> Report {
        self.plan.report(context, &self.survey, &|_| true)
    }

    pub(crate) fn run(self, context: &Context, observer: &dyn Observer) -> Result<Report> {
        let lock = StateLock::Run.wait_for(&context.env, observer)?;
        let context = Context { env: context.env.clone().holding(Some(lock)), ..context.clone() };
        // Sharing loses nothing, whoever has the file open. Compressing deletes the original.
        let compresses = self.jobs.values().any(|job| matches!(job, Job::Compress(_)));
        let unproven = compresses.then(|| self_check::run(&context.env).err()).flatten();
        let (mut run, mut stage, mut looked) =
            (Run::of(context, self.survey, self.plan, observer), None, None);
        let mut batch = Vec::new();
        for (id, job) in self.jobs {
            let next = if let Job::Share(_) = job { Stage::Sharing } else { Stage::Compressing };
            if stage.replace(next) != Some(next) {
                observer.stage(next);
            }
            let (end, saving) = match (run.hold_on(id, &mut looked), job) {
                (Some(hold), _) => (End::skipped(hold), run.survey.savings[&id]),
                (None, Job::Share(all)) => share::share(&all, observer),
                (None, Job::Compress(_)) if observer.should_stop() => {
                    (End::Stopped, run.survey.savings[&id])
                }
                (None, Job::Compress(_)) if let Some(error) = &unproven => {
                    (End::skipped(error.hold()), run.survey.savings[&id])
                }
                (None, Job::Compress(thread)) => {
                    if !thread.fits(&batch) {
                        run.compress(&std::mem::take(&mut batch), &mut looked);
                    }
                    batch.push((id, thread));
                    continue;
                }
            };
            run.plan[id].end(end);
            run.survey.savings.insert(id, saving);
        }
        run.compress(&batch, &mut looked);
        Ok(run.finish())
    }
}

impl Run<'_> {
    fn compress(&mut self, batch: &[(ItemId, Thread)], looked: &mut Option<Instant>) {
        if batch.is_empty() {
            return;
        }
        let (now, observer) = (self.context.env.now(), self.observer);
        let ends = codex_threads::compress(batch, now, |id| self.hold_on(id, looked), observer);
        for (&(id, _), (end, saving)) in batch.iter().zip(ends) {
            self.plan[id].end(end);
            self.survey.savings.insert(id, saving);
        }
    }

    /// The last look at an item that is to be compacted. `looked` is when the live state was last read for one.
    fn hold_on(&mut self, id: ItemId, looked: &mut Option<Instant>) -> Option<Hold> {
        if looked.is_none_or(|looked| looked.elapsed() > FRESH) {
            self.survey.live = LiveState::read(&self.context.env, &self.context.config).into();
            *looked = Some(Instant::now());
        }
        let (survey, judge) = (&self.survey, self.survey.judge());
        let holds = match id {
            ItemId::Output(output) => {
                let tree = &survey[output.tree];
                judge.output(tree, &judge.tree_holds(tree), &survey[output]).holds().to_vec()
            }
            ItemId::Entry(entry) => {
                StoreJudge::new(&survey[entry.store], &survey.live).holds(&survey[entry]).0
            }
            _ => unreachable!("only outputs and entries are compacted"),
        };
        holds.into_iter().find(forbids)
    }
}

/// Adds a hold to each thread that Codex's own settings keep plain, or that something points at by the
/// name which it would lose.
fn find_threads(survey: &Survey, holds: &mut Forbidden, reading: Reading) -> BTreeMap<ItemId, Job> {
    let mut jobs = BTreeMap::new();
    for store in survey.store_ids().filter(|&store| survey[store].name == "codex") {
        let home = &survey[store].root;
        let sessions =
            survey.entry_ids(store).filter(|&entry| survey.bucket(entry).name == "sessions");
        let is_open = |id: &ItemId| holds.get(id).is_some_and(Vec::is_empty);
        let open: Vec<_> = sessions.map(ItemId::Entry).filter(is_open).collect();
        let found: Vec<_> = (open.into_par_iter().filter(|_| !reading.observer.should_stop()))
            .map_init(Codec::default, |codec, id| {
                Some((id, Thread::find(survey.path(id), home, survey.live.now, codec)?))
            })
            .flatten_iter()
            .collect();
        let refusal = codex_threads::refusal(home);
        let pointers = LazyCell::new(|| {
            codex_threads::links_in(home).map(|links| Pointers::read(survey, reading).and(links))
        });
        for (id, thread) in found {
            let file = survey.path(id).as_os_str();
            let reason = refusal.clone().or_else(|| match &*pointers {
                Ok(pointers) => pointers.find(|end, _| end.as_os_str() == file),
                Err(error) => {
                    Some(Reason::Unread(ItemError::UnreadReference(error.clone().into())))
                }
            });
            holds.entry(id).or_default().extend(reason.as_ref().map(Reason::hold));
            jobs.insert(id, Job::Compress(thread));
        }
    }
    jobs
}

/// Among the items that have no job yet. Adds a hold to each that lies on a filesystem which cannot do this.
fn find_duplicates(
    survey: &Survey,
    jobs: &mut BTreeMap<ItemId, Job>,
    holds: &mut Forbidden,
    observer: &dyn Observer,
) {
    let live = &survey.live;
    let mut filesystems: BTreeMap<_, Vec<(ItemId, Vec<&Path>)>> = BTreeMap::new();
    for (&id, _) in holds.iter().filter(|(id, holds)| holds.is_empty() && !jobs.contains_key(id)) {
        let mount = live.mounts.as_ref().ok().and_then(|mounts| mounts.containing(survey.path(id)));
        let paths = std::iter::once(survey.path(id)).chain(survey.companions(id));
        let on_it = filesystems.entry(mount.map(|mount| &mount.filesystem)).or_default();
        on_it.push((id, paths.collect()));
    }
    let mut found: HashMap<ItemId, Vec<Duplicate>> = HashMap::new();
    for on_one in filesystems.into_values() {
        let (ids, paths): (Vec<_>, Vec<_>) = on_one.into_iter().unzip();
        let Some(duplicates) = duplicates::find(&paths, &live.keep, None, observer) else {
            holds.extend(ids.into_iter().map(|id| (id, vec![Reason::CannotShareBlocks.hold()])));
            continue;
        };
        for duplicate in duplicates {
            found.entry(ids[duplicate.copy.item]).or_default().push(duplicate);
        }
    }
    jobs.extend(found.into_iter().map(|(id, duplicates)| (id, Job::Share(duplicates))));
}
