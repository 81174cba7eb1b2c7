//! Records how each unattended pass ended, so that a later command can say that it failed.
//!
//! A pass that is killed cannot write anything. So each pass begins by writing a file in `passes/`
//! that says it was killed, and holds a lock on that file while it lives. When it ends, it deletes
//! the file, or replaces the text with its real failure. Any file there that is not locked is
//! therefore a failed pass. A good pass over everything deletes those.
//!
//! A pass locks only its own file, before it takes any lock of the library. The locks of other
//! passes are only tried. A record that cannot be written, as on a full disk, never stops a pass.

use std::io::{self, Seek, Write};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::time::Instant;

use gleaner_core::internal::StateDir;
use gleaner_core::internal::units::format_size;
use gleaner_core::text::{count, inert, quote};
use gleaner_core::{Environment, ErrorKind, Item, LowDisk, Report, Result};
use gleaner_fs::{Lock, MoreMetadata};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::failure;
use crate::log_file::{LogFile, shortened};

const SIZE_LIMIT: u64 = 64 << 10;

/// A failed pass, as it is stored and as `gleaner log --json` shows it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PassFailure {
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub began: Timestamp,
    pub reason: String,
    /// The path of the log file.
    pub log: String,
}

/// The latest failed pass, unless a good one has come since. This writes nothing.
pub fn last_failure(env: &Environment) -> Option<PassFailure> {
    let read = |(path, _lock): (PathBuf, Lock)| {
        serde_json::from_slice::<PassFailure>(&gleaner_fs::read_bounded(&path, SIZE_LIMIT).ok()?)
            .ok()
    };
    ended_passes(&StateDir::of(env).passes()).filter_map(read).max_by_key(|failure| failure.began)
}

/// The files that no living pass holds, each with a shared lock on it.
fn ended_passes(folder: &Path) -> impl Iterator<Item = (PathBuf, Lock)> + use<> {
    folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
        let path = Some(entry.path()).filter(|path| path.extension() == Some("json".as_ref()))?;
        let lock = Lock::try_shared(gleaner_fs::open_regular(&path).ok()?).ok()??;
        Some((path, lock))
    })
}

/// The record of a pass that is under way.
pub struct PassRecord<'a> {
    log: &'a LogFile,
    folder: PathBuf,
    path: PathBuf,
    lock: Option<Lock>,
    began: Timestamp,
    stopwatch: Instant,
}

impl<'a> PassRecord<'a> {
    pub fn begin(env: &Environment, log: &'a LogFile) -> Self {
        let (began, folder) =
            (Timestamp::try_from(env.now()).unwrap_or_default(), StateDir::of(env).passes());
        let path =
            folder.join(format!("{:020}-{}.json", began.as_microsecond(), std::process::id()));
        let _ = gleaner_fs::create_private_folder(&folder);
        // Another pass may take the new file for an ended one, and delete it before it is locked.
        let is_linked = |lock: &Lock| lock.file().metadata().is_ok_and(|file| file.links() > 0);
        let lock = (0..3).find_map(|_| Lock::acquire(&path).ok().filter(is_linked));
        let record = Self { log, folder, path, lock, began, stopwatch: Instant::now() };
        let _ = record.store("it was killed before it could finish");
        // Otherwise, passes that are killed every time would each leave a file.
        record.forget_earlier_failures(1);
        log.write("pass began");
        record
    }

    /// Makes the pass, and records how it ended. `covers_everything` is false for a pass over the
    /// stores alone or over some PATHs, whose success does not show that an earlier failure is fixed.
    pub fn follow(
        self,
        covers_everything: bool,
        pass: impl FnOnce() -> Result<Option<Report>>,
    ) -> Result<Option<Report>> {
        let result = match catch_unwind(AssertUnwindSafe(pass)) {
            Ok(result) => result,
            Err(panic) => {
                self.failed("it panicked, which is a bug in gleaner");
                resume_unwind(panic)
            }
        };
        match &result {
            Ok(Some(receipt)) => self.finished(receipt, covers_everything),
            Ok(None) => self.ended("gave way to another gleaner"),
            Err(error) if error.kind() == ErrorKind::Interrupted => self.ended("was stopped"),
            Err(error) => self.failed(&error.to_string()),
        }
        result
    }

    fn finished(self, receipt: &Report, covers_everything: bool) {
        receipt.warnings.iter().for_each(|warning| self.log.write(&format!("warning: {warning}")));
        failure::causes(receipt).for_each(|cause| self.log.write(&format!("error: {cause}")));
        self.log.write(&summary(receipt));
        match failure::incomplete(failure::causes(receipt)) {
            Some(error) => self.failed(&error.to_string()),
            None if receipt.interrupted => self.ended("was stopped"),
            None => {
                if covers_everything {
                    self.forget_earlier_failures(0);
                }
                self.ended("ended");
            }
        }
    }

    /// Ends a pass that did not fail.
    fn ended(self, how: &str) {
        let _ = gleaner_fs::remove_own_file(&self.path);
        self.log.write(&format!("pass {how} after {:.1?}", self.stopwatch.elapsed()));
    }

    pub fn failed(self, reason: &str) {
        if self.store(reason).is_ok() {
            self.forget_earlier_failures(0);
        }
        self.log.write(&format!("pass failed after {:.1?}: {reason}", self.stopwatch.elapsed()));
    }

    /// Writes in place: a new file would not have the lock, and might find no room.
    fn store(&self, reason: &str) -> io::Result<()> {
        let mut file = self.lock.as_ref().ok_or(io::ErrorKind::NotFound)?.file();
        let (reason, log) = (shortened(&inert(reason)), self.log.path().to_string_lossy().into());
        let json = serde_json::to_vec(&PassFailure { began: self.began, reason, log })?;
        file.rewind()?;
        file.write_all(&json)?;
        file.set_len(json.len() as u64)
    }

    fn forget_earlier_failures(&self, keep_newest: usize) {
        let mut ended: Vec<_> = ended_passes(&self.folder).collect();
        ended.sort_by(|(one, _), (other, _)| other.cmp(one));
        for (path, _) in ended.iter().skip(keep_newest) {
            let _ = gleaner_fs::remove_own_file(path);
        }
    }
}

/// "Removed 3 items and freed 1.2 GB; gleaner log 7 lists them."
pub fn summary(receipt: &Report) -> String {
    let removed =
        count(receipt.items.iter().filter(|item| item.goes()).map(Item::count).sum(), "item");
    let freed = format_size(receipt.totals.freed_bytes.unwrap_or(0));
    let log = receipt.run.as_ref().map(|run| format!("; gleaner log {} lists them", inert(run)));
    let why = shortened_waits(receipt).map(|why| format!(" {why}"));
    format!(
        "Removed {removed} and freed {freed}{}.{}",
        log.unwrap_or_default(),
        why.unwrap_or_default()
    )
}

/// The sentence for a run that found a disk below `keep_free`, or the worktrees over their budget.
pub fn shortened_waits(receipt: &Report) -> Option<String> {
    let describe = |disk: &LowDisk| {
        let (free, wanted) = (format_size(disk.available_bytes), format_size(disk.wanted_bytes));
        format!(
            "the disk at {} had {free} free, and keep_free asks for {wanted}",
            quote(&disk.mount)
        )
    };
    let over = Some(receipt.totals.over_budget_bytes).filter(|&bytes| bytes > 0);
    let over =
        over.map(|bytes| format!("the worktrees were {} over trees.budget", format_size(bytes)));
    let causes: Vec<_> = receipt.low_disks.iter().map(describe).chain(over).collect();
    (!causes.is_empty()).then(|| format!("Room was short: {}.", causes.join("; ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No input is known to make the real program panic.
    #[test]
    fn a_panic_is_a_failure_and_its_message_is_logged() {
        let sandbox = gleaner_testkit::Sandbox::new();
        let clock = || std::time::UNIX_EPOCH;
        let env = Environment::new(sandbox.variables(), sandbox.home().into(), clock).unwrap();
        let log = LogFile::new(&env);
        log.record_panics();
        let pass = || PassRecord::begin(&env, &log).follow(true, || panic!("out of bounds"));
        assert!(catch_unwind(AssertUnwindSafe(pass)).is_err());
        drop(std::panic::take_hook());
        assert!(last_failure(&env).unwrap().reason.contains("panicked"));
        assert!(std::fs::read_to_string(log.path()).unwrap().contains("out of bounds"));
    }
}
