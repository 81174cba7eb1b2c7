//! Collects one store and lists what is left, for a tool that loads its own records when it starts.

mod backup;
mod deadline;
pub(crate) mod drafts;
pub(crate) mod exchange;
pub(crate) mod repeats;
pub(crate) mod rewrite;

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use deadline::Deadline;
use rewrite::Rewritten;

use super::Gleaner;
use crate::kinds::Survey;
use crate::model::schema_parts::Moment;
use crate::model::text::lossy;
use crate::model::{
    ErrorKind, Item, Kind, Mode, Observer, Outcome, Report, Request, Result, Scope,
};
use crate::run::plan::Plan;
use crate::run::plan::decision::End;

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
            // The rewriting goes through the receipt's items.
            summed: options.summed && !settings.drop_repeats,
            store: Some(store.to_owned()),
            ..Request::default()
        };
        let mut rewritten = Rewritten::default();
        let (mut receipt, mut timed_out) = if options.dry_run {
            (self.scan(&request, observer)?, false)
        } else if at.is_some() {
            self.collect_until(&request, &deadline)?
        } else {
            (self.apply(&request, None, observer)?, false)
        };
        if settings.drop_repeats && !options.dry_run && !timed_out {
            match self.drop_repeats((store, settings), &mut receipt, &deadline) {
                Ok(done) => rewritten = done,
                Err(error) if error.kind() == ErrorKind::Interrupted && deadline.has_passed() => {}
                Err(error) => receipt.warnings.push(error.to_string()),
            }
            timed_out = deadline.has_passed();
        }
        if timed_out {
            receipt.warnings.push("the time ran out, so the rest is left for the next run".into());
        }
        let survivors = survivors(&receipt, options.newest, timed_out);
        Ok(Boot { receipt, survivors, rewritten, timed_out })
    }

    /// The receipt, and whether the time ran out. A listing comes first, which needs no lock, so that
    /// there is one whatever becomes of the run.
    fn collect_until(&self, request: &Request, deadline: &Deadline) -> Result<(Report, bool)> {
        let context = self.context();
        let survey = Survey::take(&context, request, Scope::default(), deadline.observer)?;
        let mut plan = Plan::new(&survey, None);
        let has_work =
            plan.has_pending() || survey.unfinished.bytes + survey.attic.expired_bytes > 0;
        match has_work.then(|| self.apply(request, None, deadline)) {
            Some(Ok(mut receipt)) => {
                let timed_out = receipt.interrupted && deadline.has_passed();
                receipt.interrupted &= !timed_out;
                return Ok((receipt, timed_out));
            }
            Some(Err(error))
                if error.kind() != ErrorKind::Interrupted || !deadline.has_passed() =>
            {
                return Err(error);
            }
            Some(Err(_)) | None => {}
        }
        plan.decisions.iter_mut().for_each(|decision| decision.end(End::TimedOut));
        let mut listing = Report { mode: Mode::Receipt, ..plan.into_report(&context, survey) };
        listing.totals.freed_bytes = Some(0);
        Ok((listing, has_work))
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
