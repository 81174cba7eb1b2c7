//! Which processes there are, and what they have open.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::spelling::folded;
use crate::{FileId, sys};

/// Names the PID namespace that this process is in. Empty where there are none.
pub fn pid_namespace() -> String {
    sys::pid_namespace()
}

/// The time since the machine started, sleep included: the one clock that nobody can set.
pub fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    let clock = ClockId::Boottime;
    #[cfg(target_os = "macos")]
    let clock = ClockId::Monotonic;
    clock_gettime(clock).try_into().unwrap_or_default()
}

pub fn current_user() -> u32 {
    rustix::process::geteuid().as_raw()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Manner {
    WorkingFolder,
    Program,
    OpenFile,
    Mapping,
    /// The path is bind-mounted elsewhere, as into a container.
    Mount,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    pub pid: u32,
    pub program: String,
    pub manner: Manner,
}

/// Why there is no table, which is not the same as an empty one.
#[derive(Debug, thiserror::Error)]
pub enum NoProcessTable {
    #[error("a sandbox hides the processes outside it")]
    Sandboxed,
    #[error("/proc is mounted with hidepid, which hides the folders that containers use")]
    HidePid,
    #[error(transparent)]
    Unreadable(#[from] io::Error),
}

/// Set by the thread that reads them, to `None` if that fails.
pub(crate) type LockedFiles = Arc<OnceLock<Option<HashSet<FileId>>>>;

/// One look at every process, which then answers for any number of paths.
#[derive(Debug, Default)]
pub struct ProcessTable {
    /// By the path in lower case. Where case is ignored, Linux reports it as the process typed it.
    paths: BTreeMap<PathBuf, (PathBuf, Use)>,
    /// Open files whose path is too long for the kernel to tell.
    pub(crate) nameless: HashSet<FileId>,
    /// Where the system lists them.
    pub(crate) locked: Option<LockedFiles>,
    pub(crate) unreadable_users: HashSet<u32>,
    /// Who read it.
    user: u32,
}

/// A table that was not read from the system, for testing what is decided from one.
impl FromIterator<(PathBuf, Use)> for ProcessTable {
    fn from_iter<I: IntoIterator<Item = (PathBuf, Use)>>(uses: I) -> Self {
        let mut table = Self::default();
        for (path, Use { pid, program, manner }) in uses {
            table.record(path, pid, &program, manner);
        }
        table
    }
}

impl ProcessTable {
    pub fn read() -> Result<Self, NoProcessTable> {
        let table = Self::read_ahead()?;
        table.locked.as_deref().map(OnceLock::wait);
        Ok(table)
    }

    /// The same, but the locks are waited for only when they are first asked about. A lock that the
    /// caller takes until then may count as another's.
    pub fn read_ahead() -> Result<Self, NoProcessTable> {
        sys::process_table(None).map(|table| Self { user: current_user(), ..table })
    }

    /// The part of the table that is about these processes, found in the same way as the whole.
    pub(crate) fn of(pids: &[u32]) -> Result<Self, NoProcessTable> {
        sys::process_table(Some(pids))
    }

    pub(crate) fn shows(&self, path: &Path, manner: Manner) -> bool {
        self.paths.get(&*folded(path)).is_some_and(|(_, used)| used.manner == manner)
    }

    /// The most telling use of `path` or anything below it.
    pub fn use_within(&self, path: &Path) -> Option<(&Path, &Use)> {
        self.uses_within(path).min_by_key(|(_, how)| how.manner)
    }

    pub fn uses_within<'t>(
        &'t self,
        path: &Path,
    ) -> impl Iterator<Item = (&'t Path, &'t Use)> + use<'t> {
        let path = folded(path).into_owned();
        self.paths
            .range::<Path, _>((Bound::Included(&*path), Bound::Unbounded))
            .take_while(move |(key, _)| key.starts_with(&path))
            .map(|(_, (used, how))| (used.as_path(), how))
    }

    /// A process whose program or script has the name of `program`, with any extension.
    pub fn running(&self, program: &Path) -> Option<&Use> {
        let programs = self.paths.values().filter(|(_, used)| used.manner == Manner::Program);
        programs
            .filter(|(path, _)| path.file_stem() == program.file_stem())
            .map(|(_, used)| used)
            .next()
    }

    /// Whether a process that [`Self::use_within`] cannot name may have this file locked or open.
    pub fn has_nameless_use(&self, id: FileId) -> bool {
        let has_it = |files: &HashSet<FileId>| !files.is_empty() && files.contains(&id);
        has_it(&self.nameless)
            || self.locked.as_ref().is_some_and(|list| list.wait().as_ref().is_none_or(has_it))
    }

    /// Whether the table can speak for files that `owner` owns. It can for the caller's own: the
    /// few of their processes that hide, such as key agents, would otherwise hold everything.
    pub fn covers(&self, owner: u32) -> bool {
        owner == self.user || (self.user == 0 && !self.unreadable_users.contains(&owner))
    }

    pub(crate) fn record(&mut self, path: PathBuf, pid: u32, program: &str, manner: Manner) {
        let key = folded(&path).into_owned();
        if self.paths.get(&key).is_none_or(|(_, known)| manner < known.manner) {
            self.paths.insert(key, (path, Use { pid, program: program.to_owned(), manner }));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Dead,
    /// Nothing here can tell, as for a process in another PID namespace.
    Unknown,
}

/// One process, told apart from later ones with its PID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    /// Clock ticks since boot on Linux, microseconds since the epoch on macOS.
    pub started: u64,
    pub boot: String,
    /// The PID namespace in which `pid` has its meaning.
    pub namespace: String,
}

impl Process {
    /// The live process with this PID. `None` means that there provably is none; one that may not
    /// be inspected is an error.
    pub fn find(pid: u32) -> io::Result<Option<Self>> {
        let target = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw);
        let Some(target) = target else { return Err(io::ErrorKind::InvalidInput.into()) };
        let absent = || rustix::process::test_kill_process(target) == Err(rustix::io::Errno::SRCH);
        match sys::start_of(pid) {
            Ok(Some(started)) => {
                Ok(Some(Self { pid, started, boot: sys::boot()?, namespace: sys::pid_namespace() }))
            }
            Ok(None) => Ok(None),
            Err(_) if absent() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn liveness(&self) -> Liveness {
        match sys::boot() {
            // macOS names no boot. A Mac and the Linux containers on it run side by side.
            Ok(boot) if boot.is_empty() != self.boot.is_empty() => return Liveness::Unknown,
            Ok(boot) if boot != self.boot => return Liveness::Dead,
            Ok(_) if sys::pid_namespace() == self.namespace => {}
            _ => return Liveness::Unknown,
        }
        match Self::find(self.pid) {
            Ok(Some(found)) if found.started == self.started => Liveness::Alive,
            Ok(_) => Liveness::Dead,
            Err(_) => Liveness::Unknown,
        }
    }

    /// When the process started by the wall clock, to about a second.
    pub fn started_at(&self) -> io::Result<std::time::SystemTime> {
        sys::start_as_time(self.started)
    }
}
