//! A filesystem's free space, read so that a deletion has shown in it.

use std::fs::File;
use std::io::{self, Write};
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

    /// The same, with what the system would purge to make room counted as available.
    pub fn space_with_purgeable(&self) -> io::Result<Space> {
        let space = self.space()?;
        let more =
            sys::available_with_purgeable(&self.0)?.saturating_sub(space.available).min(space.used);
        Ok(Space {
            used: space.used - more,
            free: space.free + more,
            available: space.available + more,
            ..space
        })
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

/// What a backup may take of a filesystem. The rest is left to the other programs that write there.
#[derive(Debug)]
pub struct Room {
    volume: Volume,
    reserve: u64,
}

impl Room {
    /// Leaves half of what is free now, or 256 MiB if that is less. Of the last megabyte it takes only
    /// enough for a few notes, since those may be all that keeps gigabytes.
    pub fn at(folder: &Path) -> io::Result<Self> {
        let room = Self { volume: Volume::at(folder)?, reserve: 0 };
        let free = room.free()?.unwrap_or(0);
        let last = free.saturating_sub(128 << 10).min(1 << 20);
        Ok(Self { reserve: (free / 2).clamp(last, 256 << 20), ..room })
    }

    /// `None` on a filesystem that reports no sizes.
    fn free(&self) -> io::Result<Option<u64>> {
        let Space { total, free, available, .. } = self.volume.space()?;
        // Of what is not available, ext4 keeps up to this much even from root.
        let for_root = free.saturating_sub((total / 40).min(16 << 20)).max(available);
        Ok((total > 0).then_some(if crate::current_user() == 0 { for_root } else { available }))
    }

    /// Fails as a full disk would, unless so many more bytes fit.
    pub fn check(&self, bytes: u64) -> io::Result<()> {
        if self.free()?.is_some_and(|free| free < self.reserve.saturating_add(bytes)) {
            let why = "that would leave too little space on its disk";
            return Err(io::Error::new(io::ErrorKind::StorageFull, why));
        }
        Ok(())
    }

    /// Writes to `file` for as long as there is room. It must be flushed.
    pub fn writer<'a>(&'a self, file: &'a File) -> impl Write + Send + 'a {
        io::BufWriter::with_capacity(64 << 10, Checked(self, file))
    }

    /// As [`link_or_copy_file`](crate::link_or_copy_file), if there is room.
    pub fn link_or_copy(&self, from: &Path, to: &Path, outlast: crate::Outlast) -> io::Result<()> {
        match std::fs::hard_link(from, to) {
            Ok(()) => outlast.flush(&File::open(to)?),
            Err(_) => {
                self.check(crate::stat(from)?.allocated).and_then(|()| crate::copy_file(from, to))
            }
        }
    }
}

struct Checked<'a>(&'a Room, &'a File);

impl Write for Checked<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.check(bytes.len() as u64).and_then(|()| self.1.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
