//! A filesystem's free space, read so that a deletion has shown in it.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::{Dir, sys};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub total: u64,
    pub used: u64,
    /// Room for files, that reserved for root included: on a full disk it comes back first.
    pub free: u64,
    /// What an ordinary user may still write.
    pub available: u64,
}

impl Space {
    pub(crate) fn of_blocks(size: u64, total: u64, free: u64, available: u64) -> Self {
        let [total, free, available] = [total, free, available].map(|n| n.saturating_mul(size));
        Self { total, used: total.saturating_sub(free), free, available }
    }
}

/// An open handle on a filesystem, which outlives the deletion of the path that led to it.
#[derive(Debug)]
pub struct Volume(Dir);

impl Volume {
    pub fn at(folder: &Path) -> io::Result<Self> {
        Dir::open(folder).map(Self)
    }

    pub fn space(&self) -> io::Result<Space> {
        sys::space(&self.0)
    }

    /// The space once pending work has shown in it. Some filesystems free blocks in the background,
    /// XFS even after `syncfs` returns; there this waits until the free space stops growing.
    pub fn settled_space(&self) -> io::Result<Space> {
        const PAUSE: Duration = Duration::from_millis(25);
        const QUIET_READINGS: u32 = 3;
        const PATIENCE: Duration = Duration::from_secs(30);

        if !sys::frees_late(&self.0) {
            return self.space();
        }
        let started = Instant::now();
        let mut last = self.space()?;
        let mut quiet = 0;
        while quiet < QUIET_READINGS && started.elapsed() < PATIENCE {
            if quiet == 0 {
                sys::flush(&self.0)?;
            }
            std::thread::sleep(PAUSE);
            let now = self.space()?;
            quiet = if now.free > last.free { 0 } else { quiet + 1 };
            last = now;
        }
        Ok(last)
    }
}
