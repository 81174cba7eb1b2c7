//! Passes that nobody watches, for hooks and the watcher. They ask the same judge as `apply`, but
//! never wait, read no more than it takes to see that a thing stays, and log only what they did.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use gleaner_fs::Lock;

use super::Gleaner;
use crate::model::{Environment, Error, ErrorKind, Kind, Observer, Report, Request, Result};

/// How often a pass is due.
pub const PASS_INTERVAL: Duration = Duration::from_mins(5);

/// Proving a whole tree reads all its files, and asking a forge counts against a rate limit.
const THOROUGH_INTERVAL: Duration = Duration::from_hours(1);

/// A file whose date says when something was last begun.
pub(super) struct Stamp(PathBuf);

impl Stamp {
    pub(super) fn new(env: &Environment, name: &str) -> Self {
        Self(env.state_folder().join(name))
    }

    pub(super) fn date(&self) -> Option<SystemTime> {
        self.0.metadata().and_then(|file| file.modified()).ok()
    }

    pub(super) fn is_older_than(&self, env: &Environment, interval: Duration) -> bool {
        let age = self.date().and_then(|set| env.now().duration_since(set).ok());
        age.is_none_or(|age| age >= interval)
    }

    /// Says whether `interval` has passed, and if so starts it again. Of many who ask at once, one
    /// is told yes. A stamp that cannot be written, as on a full disk, is always due.
    fn claim(&self, env: &Environment, interval: Duration) -> bool {
        if !self.is_older_than(env, interval) {
            return false;
        }
        let _ = gleaner_fs::create_private_folder(&env.state_folder());
        let turn = Lock::try_acquire(&self.0.with_extension("lock"));
        if matches!(turn, Ok(None)) || !self.is_older_than(env, interval) {
            return false;
        }
        self.set(env);
        true
    }

    pub(super) fn set(&self, env: &Environment) {
        let mut options = std::fs::File::options();
        let file = options.read(true).write(true).create(true).truncate(false).open(&self.0);
        let _ = file.and_then(|file| file.set_modified(env.now()));
    }
}

/// Whether no pass has begun within the last five minutes. Whoever is told so is expected to make one.
pub fn claim_pass(env: &Environment) -> bool {
    Stamp::new(env, "last-pass").claim(env, PASS_INTERVAL)
}

impl Gleaner {
    /// Makes one pass over the kinds of item in `only`, or all if that is empty. `None` means that
    /// another collector is at work.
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
        let thorough = Stamp::new(&self.env, "last-thorough-pass");
        let is_thorough = thorough.is_older_than(&self.env, THOROUGH_INTERVAL);
        let mut request = Request {
            only: only.into(),
            offline: !is_thorough,
            skips_the_resting: !is_thorough,
            unattended: true,
            brief: true,
            summed: true,
            ..Request::default()
        };
        if only.is_empty() && !is_thorough {
            request.only = vec![Kind::Output, Kind::Branch, Kind::Entry];
        }
        let mut receipt = match self.apply(&request, None, observer) {
            Err(error) if error.kind() == ErrorKind::Busy => return Ok(None),
            receipt => receipt?,
        };
        if only.is_empty() && !receipt.interrupted {
            Stamp::new(&self.env, "last-pass").set(&self.env);
            if is_thorough {
                thorough.set(&self.env);
            }
            self.keep_free(&mut receipt, &[], observer);
        }
        Ok(Some(receipt))
    }
}

/// When a pass over everything last began or ended.
pub fn last_pass(gleaner: &Gleaner) -> Option<SystemTime> {
    Stamp::new(&gleaner.env, "last-pass").date()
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
    let may_ask =
        Stamp::new(&gleaner.env, "last-narrow-inquiry").claim(&gleaner.env, THOROUGH_INTERVAL);
    let request = Request {
        paths: paths.into(),
        offline: !may_ask,
        unattended: true,
        brief: true,
        summed: true,
        ..Request::default()
    };
    let mut receipt = match gleaner.apply(&request, None, observer) {
        Err(error) if error.kind() == ErrorKind::Busy => return Ok(None),
        receipt => receipt?,
    };
    if !receipt.interrupted {
        gleaner.keep_free(&mut receipt, paths, observer);
    }
    Ok(Some(receipt))
}
