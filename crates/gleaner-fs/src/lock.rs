//! Advisory file locks: gleaner's own, and a look at other programs'.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};

use crate::{FileId, sys};

/// A `flock`, released on drop and when the process dies.
#[derive(Debug)]
pub struct Lock {
    file: File,
    is_left_to_children: AtomicBool,
}

impl Lock {
    /// Takes the lock, creating its file if need be.
    pub fn acquire(path: &Path) -> io::Result<Self> {
        Self::on(open_or_create(path)?, || {})
    }

    /// The same, or `None` at once if another has it.
    pub fn try_acquire(path: &Path) -> io::Result<Option<Self>> {
        let file = open_or_create(path)?;
        is_taken(file.try_lock()).map(|taken| taken.then(|| Self::taken(file)))
    }

    /// Locks a file or folder that is open already. Calls `waiting` first if another has it.
    pub fn on(file: File, waiting: impl FnOnce()) -> io::Result<Self> {
        if !is_taken(file.try_lock())? {
            waiting();
            file.lock()?;
        }
        Ok(Self::taken(file))
    }

    /// A lock that only keeps out exclusive ones, or `None` if one is held.
    pub fn try_shared(file: File) -> io::Result<Option<Self>> {
        is_taken(file.try_lock_shared()).map(|taken| taken.then(|| Self::taken(file)))
    }

    fn taken(file: File) -> Self {
        Self { file, is_left_to_children: AtomicBool::new(false) }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Lets the child of `command` hold it too, so that it lasts if this process is killed.
    #[expect(unsafe_code)]
    pub fn share_with(&self, command: &mut Command) -> io::Result<()> {
        let file = self.file.try_clone()?;
        // SAFETY: `fcntl` is async-signal-safe.
        unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) };
        Ok(())
    }

    /// Makes it outlast its drop, until the children that share it have ended.
    pub fn leave_to_children(&self) {
        self.is_left_to_children.store(true, Ordering::Relaxed);
    }
}

fn open_or_create(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

fn is_taken(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread is starting shares the file.
        if !*self.is_left_to_children.get_mut() {
            let _ = self.file.unlock();
        }
    }
}

/// Sees other programs' locks without taking them, where the system allows. An agent that starts
/// at the instant of a probe would otherwise find its own lock taken, and give up.
#[derive(Debug, Default)]
pub struct FileLocks(OnceLock<Option<Vec<FileId>>>);

impl FileLocks {
    /// Where the system lists no locks, `file` is locked for an instant instead. A program may have a
    /// second lock, `turn`, that it takes around its own attempts; that is then held meanwhile.
    pub fn is_held(&self, file: &File, turn: Option<&Path>) -> io::Result<bool> {
        let listed = self.0.get_or_init(sys::all_locks).as_deref();
        if let Some(held) = sys::is_lock_listed(listed, file)? {
            return Ok(held || has_record_lock(file)?);
        }
        let turn = turn.filter(|path| path.exists()).map(crate::open_regular).transpose()?;
        let pause = |_: &TryLockError| std::thread::sleep(Duration::from_millis(10));
        let has_turn =
            |file: &File| (0..100).any(|_| file.try_lock_shared().inspect_err(pause).is_ok());
        if !turn.as_ref().is_none_or(has_turn) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        is_locked(file)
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
    if is_taken(file.try_lock_shared())? { file.unlock().map(|()| false) } else { Ok(true) }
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
