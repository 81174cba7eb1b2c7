//! Advisory file locks: gleaner's own, and a look at other programs'.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// An exclusive `flock`, released on drop and when the process dies.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Takes the lock, creating its file if need be. Calls `waiting` first if another has it.
    pub fn acquire(path: &Path, waiting: impl FnOnce()) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).mode(0o600).open(path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                waiting();
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        Ok(Self(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread is starting shares the file.
        let _ = self.0.unlock();
    }
}

/// Whether anyone holds a `flock` or a record lock on `file`.
///
/// There is no way to ask about a `flock` but to take it for an instant, so this is only for locks
/// whose owners wait for them, as build tools do.
pub fn is_locked(file: &File) -> io::Result<bool> {
    if has_record_lock(file)? {
        return Ok(true);
    }
    // Shared, because NFS refuses an exclusive lock on a file that is open for reading.
    match file.try_lock_shared() {
        Ok(()) => file.unlock().map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

#[expect(unsafe_code)]
#[allow(clippy::cast_possible_truncation, reason = "the constants' types differ by platform")]
fn has_record_lock(file: &File) -> io::Result<bool> {
    // SAFETY: `flock` is plain integers, and zeros ask about the whole file.
    let mut question: libc::flock = unsafe { std::mem::zeroed() };
    question.l_type = libc::F_WRLCK as _;
    // SAFETY: the descriptor is open, and F_GETLK writes only to `question`.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &raw mut question) } == -1 {
        return Err(io::Error::last_os_error());
    }
    Ok(i64::from(question.l_type) != i64::from(libc::F_UNLCK))
}
