//! Collects one store and lists what is left, for a tool that loads its own records when it starts.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::Gleaner;
use crate::config::stores::Store;
use crate::kinds::Survey;
use crate::model::schema_parts::Moment;
use crate::model::text::lossy;
use crate::model::{
    Error, ErrorKind, Found, Item, Kind, Mode, Observer, Outcome, Report, Request, Result, Scope,
    Stage,
};
use crate::run::Run;
use crate::run::plan::Plan;
use crate::run::plan::decision::End;
use crate::run::rewrite::Rewritten;

/// An entry that is still there after its store was collected.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Survivor {
    /// Where it is.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// The files that belong to it.
    #[serde(serialize_with = "lossy::list")]
    pub companions: Vec<PathBuf>,
    /// Its bucket.
    pub bucket: String,
    /// When it was last used.
    #[schemars(with = "Option<Moment>")]
    pub last_active: Option<Timestamp>,
    /// What it takes on the disk, with its companions.
    pub bytes: u64,
}

/// The result of [`Gleaner::boot_store`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Boot {
    /// What was removed, and what was kept.
    #[serde(flatten)]
    pub receipt: Report,
    /// The newest first.
    pub survivors: Vec<Survivor>,
    /// What dropping repeated members has saved.
    pub rewritten: Rewritten,
    /// The time ran out. What was due and could not be removed by then is among the survivors.
    pub timed_out: bool,
}

/// How [`Gleaner::boot_store`] collects a store.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct BootOptions {
    /// Only so many survivors are listed.
    pub newest: Option<usize>,
    /// Nothing is changed. The result is a plan, with the entries that would be left.
    pub dry_run: bool,
    /// Waiting and removing stop in time to return within this. The store is always listed whole.
    pub timeout: Option<Duration>,
    /// The receipt may be [`summed`](Request::summed), which keeps the memory low.
    pub summed: bool,
}

impl From<Option<usize>> for BootOptions {
    fn from(newest: Option<usize>) -> Self {
        Self { newest, ..Self::default() }
    }
}

impl Gleaner {
    /// Collects one store, its history included, and returns the entries that are left, from the
    /// same scan. Where the store has `drop_repeats`, they are rewritten first. The `options` may be
    /// just a [`BootOptions::newest`].
    ///
    /// ```
    /// # use gleaner_core::{Environment, Gleaner};
    /// # let sandbox = gleaner_testkit::Sandbox::new();
    /// # sandbox.write_config("[store.app]\nroot = '~/app'\n[store.app.bucket.records]\nentries = '*.json'\nttl = '90d'");
    /// # sandbox.folder("app").write("old.json", "{}").age(100).write("new.json", "{}");
    /// # let env = Environment::new(sandbox.variables(), sandbox.home().into(), std::time::SystemTime::now)?;
    /// let gleaner = Gleaner::open(env, None)?;
    /// let boot = gleaner.boot_store("app", Some(50), &())?;
    /// let records: Vec<_> = boot.survivors.iter().map(|record| std::fs::read(&record.path)).collect();
    /// assert_eq!(records.len(), 1);
    /// # Ok::<(), gleaner_core::Error>(())
    /// ```
    pub fn boot_store(
        &self,
        store: &str,
        options: impl Into<BootOptions>,
        observer: &dyn Observer,
    ) -> Result<Boot> {
        let options = options.into();
        // The last tenth is for finishing the step that is under way, and for the receipt.
        let at = options.timeout.and_then(|time| Instant::now().checked_add(time / 10 * 9));
        let deadline = Deadline { observer, at };
        let settings = self.store(store)?;
        let request = Request {
            only: vec![Kind::Entry],
            history: true,
            summed: options.summed,
            store: Some(store.to_owned()),
            keeps_to_the_waits: true,
            ..Request::default()
        };
        let (mut receipt, rewritten, timed_out) = if options.dry_run {
            (self.scan(&request, observer)?, Rewritten::default(), false)
        } else {
            self.collect((store, settings), &request, &deadline)?
        };
        if timed_out {
            receipt.warnings.push("the time ran out, so the rest is left for the next run".into());
        }
        let survivors = survivors(&receipt, options.newest, timed_out);
        Ok(Boot { receipt, survivors, rewritten, timed_out })
    }

    /// Also says whether the time ran out.
    fn collect(
        &self,
        (name, store): (&str, &Store),
        request: &Request,
        deadline: &Deadline,
    ) -> Result<(Report, Rewritten, bool)> {
        let context = self.context();
        // A listing needs no lock, so with a time limit there is one whatever becomes of the run.
        let take = |_| Survey::take(&context, request, Scope::default(), deadline.observer);
        let listing = deadline.at.map(take).transpose()?.map(|it| (Plan::new(&it, None), it));
        let has_work = listing.as_ref().is_none_or(|(plan, survey)| {
            store.drop_repeats
                || plan.has_pending()
                || survey.unfinished.bytes + survey.attic.expired_bytes > 0
        });
        let begun = if has_work {
            Run::begin(&context, request, None, deadline)
        } else {
            Err(Error::stopped())
        };
        match (begun, listing) {
            (Ok(mut run), _) => {
                run.remove_all()?;
                let may_rewrite = store.drop_repeats && !deadline.should_stop();
                let rewritten =
                    if may_rewrite { run.drop_repeats(name, store) } else { Rewritten::default() };
                let mut receipt = run.finish();
                let timed_out = receipt.interrupted && deadline.has_passed();
                receipt.interrupted &= !timed_out;
                Ok((receipt, rewritten, timed_out))
            }
            (Err(error), Some((mut plan, survey)))
                if !has_work || error.kind() == ErrorKind::Interrupted && deadline.has_passed() =>
            {
                plan.decisions.iter_mut().for_each(|decision| decision.end(End::TimedOut));
                let mut receipt =
                    Report { mode: Mode::Receipt, ..plan.into_report(&context, survey) };
                receipt.totals.freed_bytes = Some(0);
                Ok((receipt, Rewritten::default(), has_work))
            }
            (Err(error), _) => Err(error),
        }
    }
}

/// Stops a run when its time is up, as a caller's own request to stop would.
struct Deadline<'a> {
    observer: &'a dyn Observer,
    at: Option<Instant>,
}

impl Deadline<'_> {
    /// Whether the time alone is what stops the run.
    fn has_passed(&self) -> bool {
        self.should_stop() && !self.observer.should_stop()
    }
}

impl Observer for Deadline<'_> {
    fn stage(&self, stage: Stage) {
        self.observer.stage(stage);
    }

    fn advanced(&self, files: u64) {
        self.observer.advanced(files);
    }

    fn found(&self, found: Found) {
        self.observer.found(found);
    }

    fn sized(&self, path: &Path, bytes: u64) {
        self.observer.sized(path, bytes);
    }

    fn running(&self, command: &str) {
        self.observer.running(command);
    }

    fn should_stop(&self) -> bool {
        self.at.is_some_and(|at| Instant::now() >= at) || self.observer.should_stop()
    }
}

/// After a run that `timed_out`, another collector may have removed some of what was listed.
fn survivors(receipt: &Report, newest: Option<usize>, timed_out: bool) -> Vec<Survivor> {
    let is_left =
        |item: &&Item| !item.verdict.is_reclaim() || item.outcome == Some(Outcome::Skipped);
    let describe = |item: Cow<Item>| {
        let Item { path, companions, bucket, last_active, bytes, shared_bytes, .. } =
            item.into_owned();
        let (bucket, bytes) = (bucket.unwrap_or_default(), bytes + shared_bytes);
        Survivor { path, companions, bucket, last_active, bytes }
    };
    let newest_first = |a: &Survivor, b: &Survivor| {
        b.last_active.cmp(&a.last_active).then_with(|| a.path.as_os_str().cmp(b.path.as_os_str()))
    };
    let (mut left, newest) = (Vec::new(), newest.unwrap_or(usize::MAX));
    for item in receipt.items.iter().filter(is_left).flat_map(Item::parts).flatten() {
        left.push(describe(item));
        // Most of a large store is never among the newest.
        if left.len() / 2 > newest && !timed_out {
            left.select_nth_unstable_by(newest, newest_first);
            left.truncate(newest);
        }
    }
    left.sort_unstable_by(newest_first);
    let present = left.into_iter().filter(|it| !timed_out || it.path.symlink_metadata().is_ok());
    present.take(newest).collect()
}
