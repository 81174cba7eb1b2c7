//! Passes that nobody watches, for hooks and the watcher. They ask the same judge as `apply`, but
//! never wait, read no more than it takes to see that a thing stays, and log only what they did.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::Gleaner;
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
    /// If a pass over all kinds leaves a disk below `keep_free`, it goes on with shorter waits. That is
    /// a second run in the log, and the receipt that is returned covers both.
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
            self.keep_free(&mut receipt, &[], observer);
        }
        Ok(Some(receipt))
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
    let Some(mut receipt) = gleaner.pass(request, observer)? else { return Ok(None) };
    if !receipt.interrupted {
        gleaner.keep_free(&mut receipt, paths, observer);
    }
    Ok(Some(receipt))
}
