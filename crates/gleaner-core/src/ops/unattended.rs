//! Passes that nobody watches, for hooks and the watcher. They ask the same judge as `apply`, but
//! never wait, read no more than it takes to see that a thing stays, and log only what they did.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::MountTable;

use super::Gleaner;
use crate::disk::filesystems::filesystem_of;
use crate::kinds::shortage::back_off;
use crate::model::text::quote;
use crate::model::units::format_size;
use crate::model::{Environment, Error, ErrorKind, Kind, Observer, Report, Request, Result};
use crate::state::StateDir;
use crate::state::date_file::DateFile;

/// How often a pass is due.
pub const PASS_INTERVAL: Duration = Duration::from_mins(5);

/// Proving a whole tree reads all its files, and asking a forge counts against a rate limit.
const THOROUGH_INTERVAL: Duration = Duration::from_hours(1);

/// Whether no pass has begun within the last five minutes. Whoever is told so is expected to make one.
pub fn claim_pass(env: &Environment) -> bool {
    DateFile(StateDir::of(env).last_pass()).claim(env, PASS_INTERVAL)
}

impl Gleaner {
    /// Makes one pass over the kinds of item in `only`, or all if that is empty. `None` means that
    /// another gleaner is at work.
    ///
    /// Whole trees are examined, and forges asked, at most once an hour. In the receipt, a kept item
    /// may lack some of its holds and of its size. In between those passes, what is large and has not
    /// changed is not read at all. The receipt is [`summed`](Request::summed).
    ///
    /// A pass over all kinds also takes things early, once the config has `keep_free` or `trees.budget`.
    pub fn collect_unattended(
        &self,
        only: &[Kind],
        observer: &dyn Observer,
    ) -> Result<Option<Report>> {
        let thorough = DateFile(StateDir::of(&self.env).last_thorough_pass());
        let is_thorough = thorough.is_older_than(&self.env, THOROUGH_INTERVAL);
        let mut request = Request {
            only: only.into(),
            offline: !is_thorough,
            skips_unchanged: !is_thorough,
            recalls_the_search: !is_thorough,
            keeps_to_the_waits: !only.is_empty(),
            ..Request::default()
        };
        if only.is_empty() && !is_thorough {
            request.only = vec![Kind::Output, Kind::Branch, Kind::Entry];
        }
        let Some(mut receipt) = self.pass(request, observer)? else { return Ok(None) };
        if only.is_empty() && !receipt.interrupted {
            DateFile(StateDir::of(&self.env).last_pass()).set(&self.env);
            if is_thorough {
                thorough.set(&self.env);
            }
            self.back_off_if_in_vain(&mut receipt);
            let warned = self.warn_of(&receipt.all_low_disks, observer);
            receipt.warnings.extend(warned.err().map(|error| error.to_string()));
        }
        Ok(Some(receipt))
    }

    /// Backs off from each disk that is still short, if nothing is left to take there or what went gave little
    /// back. If another program has only used up the room, it does not.
    fn back_off_if_in_vain(&self, receipt: &mut Report) {
        let mounts = LazyCell::new(|| MountTable::read().ok());
        for low in &receipt.low_disks {
            let is_there = |path: &Path| {
                filesystem_of(mounts.as_ref(), path) == filesystem_of(mounts.as_ref(), &low.mount)
            };
            let now = receipt
                .disks
                .iter()
                .find(|disk| is_there(&disk.mount))
                .map(|disk| disk.available_bytes);
            let went = receipt.items.iter().filter(|item| item.goes() && is_there(&item.path));
            let forecast: u64 = went.map(|item| item.bytes + item.snapshot_bytes).sum();
            let Some(now) = now.filter(|&now| now < low.wanted_bytes) else { continue };
            let why = if low.out_of_reach {
                "all that could go early is under a tenth of that"
            } else if low.available_bytes + forecast < low.wanted_bytes {
                "nothing more may go there"
            } else if now < low.available_bytes + forecast / 2 {
                "what went has given little back"
            } else {
                continue;
            };
            back_off(&self.context(), low).set(&self.env);
            receipt.warnings.push(format!(
                "the disk at {} is still {} short of keep_free, and {why}; passes keep to their usual waits for an hour",
                quote(&low.mount),
                format_size(low.wanted_bytes - now),
            ));
        }
    }

    /// `None` means that another gleaner is at work.
    fn pass(&self, request: Request, observer: &dyn Observer) -> Result<Option<Report>> {
        let request = Request { unattended: true, brief: true, summed: true, ..request };
        match self.apply(&request, None, observer) {
            Err(error) if error.kind() == ErrorKind::Busy => Ok(None),
            receipt => receipt.map(Some),
        }
    }
}

/// When a pass over everything last began or ended.
pub fn last_pass(gleaner: &Gleaner) -> Option<SystemTime> {
    DateFile(StateDir::of(&gleaner.env).last_pass()).date()
}

/// Makes one pass over what lies under `paths`, and the worktrees of the repositories there. It
/// always examines whole trees, and does not put off the next pass over everything.
pub fn collect_unattended_in(
    gleaner: &Gleaner,
    paths: &[PathBuf],
    observer: &dyn Observer,
) -> Result<Option<Report>> {
    if paths.is_empty() {
        return Err(Error::usage("no path was given to collect in"));
    }
    let may_ask = DateFile(StateDir::of(&gleaner.env).last_narrow_inquiry())
        .claim(&gleaner.env, THOROUGH_INTERVAL);
    let request = Request { paths: paths.into(), offline: !may_ask, ..Request::default() };
    gleaner.pass(request, observer)
}
