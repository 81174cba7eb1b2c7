//! Proves on this machine, with a real process and a few files, what every removal relies on.
//!
//! The files lie in a trash entry, so that a later run sweeps them up if this one is killed.

#![expect(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::{FdFlags, fcntl_setfd};

use crate::{FileLocks, Liveness, Lock, Manner, NoProcessTable, Process, ProcessTable, TrashEntry};

/// Says that it is ready, and ends with whoever started it.
const SCRIPT: &str = "echo; read -r _";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ability {
    SeeFolder,
    SeeOpenFile,
    SeeMapping,
    SeeScript,
    /// To tell a process that lives from one that has ended.
    TellLiveness,
    SeeLocks,
    /// To move a folder aside, still see who is in it, and move it back.
    MoveAside,
}

/// Each ability that was tried, and whether this machine has it.
pub type Abilities = Vec<(Ability, bool)>;

/// Why nothing could be tried.
#[derive(Debug, thiserror::Error)]
pub enum SelfCheckError {
    #[error(transparent)]
    Files(#[from] io::Error),
    #[error(transparent)]
    Shell(io::Error),
    #[error(transparent)]
    Table(#[from] NoProcessTable),
}

/// Tries every ability in a new folder in `trash_folder`. `shell` is a command for `sh`.
pub fn try_abilities(shell: Command, trash_folder: &Path) -> Result<Abilities, SelfCheckError> {
    let folder = TrashEntry::new_folder(trash_folder)?;
    let abilities = try_in(shell, &folder.path());
    crate::purge::purge_alone(&folder);
    abilities
}

/// Tries those that need no room on any disk. `folder` is the real path of any that exists.
pub fn try_without_writing(mut shell: Command, folder: &Path) -> Result<Abilities, SelfCheckError> {
    const OPEN: &str = "/dev/null";
    shell.args(["-c", SCRIPT]).current_dir(folder).stderr(File::open(OPEN)?);
    let idle = IdleShell::start(shell)?;
    let table = ProcessTable::of(&[idle.0.id()])?;
    Ok(vec![
        (Ability::SeeFolder, table.shows(folder, Manner::WorkingFolder)),
        (Ability::SeeOpenFile, table.shows(OPEN.as_ref(), Manner::OpenFile)),
        (Ability::TellLiveness, idle.end_in_sight()),
    ])
}

fn try_in(mut shell: Command, folder: &Path) -> Result<Abilities, SelfCheckError> {
    let tree = folder.join("tree");
    let [script, open, mapped, flocked] =
        ["script", "open", "mapped", "flocked"].map(|name| tree.join(name));
    fs::create_dir(&tree)?;
    fs::write(&script, SCRIPT)?;
    fs::write(&mapped, SCRIPT)?;
    let _mapping = Mapping::of(&File::open(&mapped)?)?;
    let _flock = Lock::acquire(&flocked)?;
    let file = File::create_new(&open)?;
    // A record lock shows only to other processes than its owner, so the child takes it.
    let lock_and_keep = move || {
        let _ = fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive);
        Ok(fcntl_setfd(&file, FdFlags::empty())?)
    };
    // SAFETY: `fcntl` is async-signal-safe.
    unsafe { shell.pre_exec(lock_and_keep) };
    shell.arg(&script).current_dir(&tree).stderr(Stdio::null());
    let idle = IdleShell::start(shell)?;

    let table = ProcessTable::of(&[idle.0.id(), std::process::id()])?;
    let locks = FileLocks::default();
    let is_seen_as = |path: &Path, expected: bool| {
        let answers = File::open(path)
            .and_then(|file| Ok([crate::is_locked(&file)?, locks.is_held(&file, None)?]));
        answers.is_ok_and(|answers| answers == [expected; 2])
    };
    let sees_locks = is_seen_as(&flocked, true) && is_seen_as(&open, true);
    Ok(vec![
        (Ability::SeeFolder, table.shows(&tree, Manner::WorkingFolder)),
        (Ability::SeeOpenFile, table.shows(&open, Manner::OpenFile)),
        (Ability::SeeMapping, table.shows(&mapped, Manner::Mapping)),
        (Ability::SeeScript, table.shows(&script, Manner::Program)),
        (Ability::SeeLocks, sees_locks),
        (Ability::MoveAside, moves_aside(&tree, folder, &idle)?),
        (Ability::TellLiveness, idle.end_in_sight()),
    ])
}

fn moves_aside(tree: &Path, trash_folder: &Path, idle: &IdleShell) -> Result<bool, SelfCheckError> {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    let there_and_back = || -> Result<bool, SelfCheckError> {
        let trashed = TrashEntry::move_own_aside(tree, trash_folder.to_owned())?;
        let is_followed = ProcessTable::of(&[idle.0.id()])?.use_within(&trashed.path()).is_some();
        let has_left = !tree.try_exists()?;
        trashed.move_back(tree)?;
        Ok(is_followed && has_left && fs::read(tree.join("script"))? == SCRIPT.as_bytes())
    };
    match there_and_back() {
        Err(SelfCheckError::Files(error))
            if !matches!(error.kind(), StorageFull | QuotaExceeded) =>
        {
            Ok(false)
        }
        result => result,
    }
}

/// A shell that does nothing, until this is dropped.
struct IdleShell(Child);

impl IdleShell {
    fn start(mut shell: Command) -> Result<Self, SelfCheckError> {
        // In a group of its own, so that a Ctrl-C does not make it seem unseen.
        shell.env_clear().process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut idle = Self(crate::child::spawn(&mut shell).map_err(SelfCheckError::Shell)?);
        let mut output = idle.0.stdout.take().expect("it is piped");
        output.read_exact(&mut [0]).map_err(SelfCheckError::Shell)?;
        Ok(idle)
    }

    /// Says whether it was seen to live, and then to have ended.
    fn end_in_sight(self) -> bool {
        let Ok(Some(process)) = Process::find(self.0.id()) else { return false };
        let before = process.liveness();
        drop(self);
        (before, process.liveness()) == (Liveness::Alive, Liveness::Dead)
    }
}

impl Drop for IdleShell {
    fn drop(&mut self) {
        // This closes its input first, which ends it even where no signal may be sent.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A file's first page in this process's memory. It keeps no descriptor.
struct Mapping(*mut libc::c_void);

impl Mapping {
    fn of(file: &File) -> io::Result<Self> {
        let (anywhere, descriptor) = (std::ptr::null_mut(), file.as_raw_fd());
        // SAFETY: the kernel chooses the place, and nothing ever reads there.
        let place =
            unsafe { libc::mmap(anywhere, 1, libc::PROT_READ, libc::MAP_PRIVATE, descriptor, 0) };
        if place == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(Self(place)) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the page that `of` mapped, and nothing points into it.
        unsafe { libc::munmap(self.0, 1) };
    }
}
