//! The lock files in the state folder.
//!
//! Lock order: the run lock, then a tree's restore lock, then the holds lock. The holds lock is held only
//! briefly, and nothing is deleted under it, so that adding a pin or a session never waits for long.

use std::io;
use std::path::Path;

use gleaner_fs::Lock;
use sha1::{Digest, Sha1};

use super::StateDir;
use crate::model::error::unless_full;
use crate::model::{Environment, Error, ErrorKind, Observer, OrCannot, Result, Stage};

/// The locks in the state folder, in the order in which they are taken.
#[derive(Clone, Copy)]
pub(crate) enum StateLock {
    /// Held for a whole run: one gleaner removes at a time.
    Run,
    /// Held while a tree is rebuilt. Trees share a fixed number of these, so that none piles up.
    Restoring(u8),
    /// Held while items are moved aside, and by whoever adds a hold, so that the two never overlap.
    Holds,
}

/// Shows that no pin or session can be added just now.
pub(crate) struct HoldsLock(
    #[expect(dead_code, reason = "dropping it releases the lock")] Option<Lock>,
);

impl HoldsLock {
    /// Where the disk has no room for the lock's file, nobody can add a hold either, and a run that
    /// `may_do_without` goes on.
    pub(crate) fn unless_full(env: &Environment, may_do_without: bool) -> Result<Self> {
        let lock = StateLock::Holds.acquire(env);
        if may_do_without { unless_full(lock) } else { lock.map(Some) }.map(Self)
    }
}

impl StateLock {
    pub(crate) fn restoring(tree: &Path) -> Self {
        Self::Restoring(Sha1::digest(gleaner_fs::bytes_of(tree))[0] % 64)
    }

    pub(crate) fn acquire(self, env: &Environment) -> Result<Lock> {
        self.take(env, Lock::acquire)
    }

    /// For a wait that can be long, which `observer` is told of and may stop.
    pub(crate) fn wait_for(self, env: &Environment, observer: &dyn Observer) -> Result<Lock> {
        let mut has_told = false;
        while !observer.should_stop() {
            if let Some(lock) = self.take(env, Lock::try_acquire)? {
                return Ok(lock);
            }
            if !std::mem::replace(&mut has_told, true) {
                observer.stage(Stage::Waiting);
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        Err(Error::stopped())
    }

    /// Fails at once, as busy, if another has it.
    pub(crate) fn acquire_now(self, env: &Environment) -> Result<Lock> {
        self.take(env, Lock::try_acquire)?
            .ok_or_else(|| Error::new(ErrorKind::Busy, "another gleaner is at work"))
    }

    fn take<T>(self, env: &Environment, lock: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
        let state = StateDir::of(env);
        let file = match self {
            Self::Run => state.run_lock(),
            Self::Restoring(slot) => state.restore_lock(slot),
            Self::Holds => state.holds_lock(),
        };
        gleaner_fs::create_private_folder(&env.state_folder())
            .and_then(|()| lock(&file))
            .or_fail("lock", &file)
    }
}
