//! The process table, from `/proc`.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::mounts;
use crate::command_line::started_from;
use crate::{Dir, FileId, Manner, MountTable, NoProcessTable, ProcessTable};

/// Of every process, or `only` of some.
pub(crate) fn process_table(only: Option<&[u32]>) -> Result<ProcessTable, NoProcessTable> {
    // An empty folder in the place of /proc must not read as a machine with no processes.
    fs::read_link("/proc/self/cwd").or_else(|_| fs::read_link("/proc/self/exe"))?;
    if super::mounts::hides_others() {
        return Err(NoProcessTable::HidePid);
    }
    let mut scan = TableBuilder {
        table: ProcessTable::default(),
        own_mounts: MountTable::read()?,
        namespaces: HashMap::new(),
    };
    if only.is_none() {
        scan.table.locked = super::locks::begin_reading()?;
    }
    for entry in fs::read_dir("/proc")? {
        if let Some(pid) = entry?.file_name().to_str().and_then(|name| name.parse().ok())
            && only.is_none_or(|only| only.contains(&pid))
        {
            scan.process(pid)?;
        }
    }
    Ok(scan.table)
}

struct TableBuilder {
    table: ProcessTable,
    own_mounts: MountTable,
    /// By the text of their `mountinfo`.
    namespaces: HashMap<Vec<u8>, Namespace>,
}

struct Namespace {
    mounts: MountTable,
    translated: HashSet<(PathBuf, Manner)>,
}

impl TableBuilder {
    fn process(&mut self, pid: u32) -> io::Result<()> {
        let folder = PathBuf::from(format!("/proc/{pid}"));
        let Some(task) = live_task(&folder) else { return Ok(()) };
        let mut paths = Vec::new();
        match self.paths_of(pid, &task, &mut paths) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                self.table.unreadable_users.extend(user_of(&task));
            }
            Err(error) if !has_exited(&error) => return Err(error),
            _ => {}
        }
        let program = fs::read(task.join("comm")).unwrap_or_default();
        let program = String::from_utf8_lossy(program.trim_ascii_end());
        // Anyone may read this, so a container that root started is seen too.
        let mountinfo = fs::read(task.join("mountinfo")).unwrap_or_default();
        let namespace = self.namespaces.entry(mountinfo).or_insert_with_key(|mountinfo| {
            let theirs = MountTable(mounts::parse(mountinfo));
            for mount in theirs.iter().filter(|mount| mount.root != Path::new("/")) {
                let sources = self.own_mounts.aliases(&theirs, &mount.point);
                for source in sources.into_iter().filter(|source| *source != mount.point) {
                    self.table.record(source, pid, &program, Manner::Mount);
                }
                // A sandbox binds a folder onto its own path, where this process sees no mount.
                if self.own_mounts.iter().all(|own| own.point != mount.point) {
                    self.table.record(mount.point.clone(), pid, &program, Manner::Mount);
                }
            }
            Namespace { mounts: theirs, translated: HashSet::new() }
        });
        for (path, manner) in paths {
            if namespace.translated.insert((path.clone(), manner)) {
                let aliases = self.own_mounts.aliases(&namespace.mounts, &path);
                for alias in aliases.into_iter().chain([path]) {
                    self.table.record(alias, pid, &program, manner);
                }
            }
        }
        Ok(())
    }

    fn paths_of(
        &mut self,
        pid: u32,
        task: &Path,
        paths: &mut Vec<(PathBuf, Manner)>,
    ) -> io::Result<()> {
        // First, since anyone may read this, also of a process that hides all the rest.
        let started = started_from(
            &words_in(&task.join("cmdline"))?,
            fs::read_link(task.join("cwd")).ok().as_deref(),
            &self.own_mounts,
            || words_in(&task.join("environ")).unwrap_or_default(),
            || {
                let line = |(parent, _)| words_in(format!("/proc/{parent}/cmdline").as_ref());
                parent_and_name(pid).and_then(line).unwrap_or_default()
            },
        );
        paths.extend(started.into_iter().map(|path| (path, Manner::Program)));
        let mut links = vec![
            (task.join("cwd"), Manner::WorkingFolder),
            (task.join("root"), Manner::WorkingFolder),
            (task.join("exe"), Manner::Program),
        ];
        for descriptor in fs::read_dir(task.join("fd"))? {
            links.push((descriptor?.path(), Manner::OpenFile));
        }
        for (link, manner) in links {
            match fs::read_link(&link) {
                Ok(path) if path.is_absolute() => paths.push((path, manner)),
                Ok(_socket_or_pipe) => {}
                Err(error) if error.kind() == ErrorKind::InvalidFilename => {
                    let file = fs::metadata(&link)?;
                    self.table.nameless.insert(FileId { device: file.dev(), inode: file.ino() });
                    if manner == Manner::WorkingFolder {
                        paths.extend(nameable_ancestor(&link).map(|path| (path, manner)));
                    }
                }
                Err(error) if has_exited(&error) => {}
                Err(error) => return Err(error),
            }
        }
        let maps = fs::read(task.join("maps"))?;
        let mut mapped: Vec<_> = maps
            .split(|&byte| byte == b'\n')
            .filter_map(|line| Some(&line[line.iter().position(|&byte| byte == b'/')?..]))
            .collect();
        mapped.dedup();
        paths.extend(mapped.into_iter().map(|path| (mounts::unescape(path), Manner::Mapping)));
        Ok(())
    }
}

fn words_in(file: &Path) -> io::Result<Vec<OsString>> {
    let bytes = fs::read(file)?;
    let words = bytes.strip_suffix(b"\0").unwrap_or(&bytes).split(|&byte| byte == 0);
    Ok(words.map(|word| OsStr::from_bytes(word).to_owned()).collect())
}

/// The folder that describes a process: its own, or a thread's once the first thread has exited.
/// Kernel threads and zombies have none.
fn live_task(process: &Path) -> Option<PathBuf> {
    let has_program =
        |task: &Path| !fs::read_link(task.join("exe")).is_err_and(|error| has_exited(&error));
    if has_program(process) {
        return Some(process.to_owned());
    }
    // That folder has two links, and one more for each thread. Most of what gets here is the kernel's.
    let tasks = process.join("task");
    if fs::metadata(&tasks).is_ok_and(|it| it.nlink() == 3) {
        // Another thread may have taken the first one's place meanwhile, by starting a program.
        return has_program(process).then(|| process.to_owned());
    }
    let threads = fs::read_dir(tasks).ok()?;
    threads.flatten().map(|thread| thread.path()).find(|thread| has_program(thread))
}

fn has_exited(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH)
}

/// For a folder beyond `PATH_MAX`, the nearest one above it that the kernel can name.
fn nameable_ancestor(link: &Path) -> Option<PathBuf> {
    use std::os::fd::{AsFd, AsRawFd};
    let mut folder = Dir::open(link).ok()?;
    loop {
        folder = folder.open_child("..".as_ref()).ok()?;
        match fs::read_link(format!("/proc/self/fd/{}", folder.as_fd().as_raw_fd())) {
            Err(error) if error.kind() == ErrorKind::InvalidFilename => {}
            named => return named.ok(),
        }
    }
}

fn user_of(task: &Path) -> Option<u32> {
    let status = fs::read(task.join("status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let ids = status.lines().find_map(|line| line.strip_prefix("Uid:"))?;
    ids.split_whitespace().next()?.parse().ok()
}

/// The start of a process in clock ticks since boot, or `None` for a zombie.
pub(crate) fn start_of(pid: u32) -> io::Result<Option<u64>> {
    let stat = fs::read(format!("/proc/{pid}/stat"))?;
    let stat = String::from_utf8_lossy(&stat);
    // The second field is the program's name in brackets, and may hold anything.
    let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    let field = |number: usize| fields.get(number - 3).copied();
    if matches!(field(3), Some("Z" | "X")) && matches!(field(20), Some("0" | "1")) {
        return Ok(None);
    }
    let started = field(22).and_then(|ticks| ticks.parse().ok());
    started.map(Some).ok_or_else(|| ErrorKind::InvalidData.into())
}

pub(crate) fn start_as_time(ticks: u64) -> io::Result<SystemTime> {
    // Linux reports times to programs in hundredths of a second on every architecture.
    Ok(boot_time()? + Duration::from_millis(ticks * 10))
}

pub(crate) fn boot_time() -> io::Result<SystemTime> {
    let stat = fs::read_to_string("/proc/stat")?;
    let booted = stat.lines().find_map(|line| line.strip_prefix("btime ")?.parse().ok());
    Ok(SystemTime::UNIX_EPOCH + Duration::from_secs(booted.ok_or(ErrorKind::InvalidData)?))
}

pub(crate) fn boot() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
}

pub(crate) fn pid_namespace() -> String {
    fs::read_link("/proc/self/ns/pid").unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn is_outermost_namespace() -> bool {
    // The kernel always gives that one this number.
    pid_namespace() == "pid:[4026531836]"
}

/// For the processes in namespaces below this one: each PID that one has there, with its PID here.
pub(crate) fn nested_pids() -> io::Result<Vec<(u32, u32)>> {
    let mut pairs = Vec::new();
    for entry in fs::read_dir("/proc")? {
        let Some(here) = entry?.file_name().to_str().and_then(|name| name.parse().ok()) else {
            continue;
        };
        let status = match fs::read(format!("/proc/{here}/status")) {
            Err(error) if has_exited(&error) || error.kind() == ErrorKind::PermissionDenied => {
                continue;
            }
            read => read?,
        };
        let status = String::from_utf8_lossy(&status);
        let pids = status.lines().find_map(|line| line.strip_prefix("NSpid:")).unwrap_or_default();
        let there = pids.split_whitespace().skip(1);
        pairs.extend(there.filter_map(|pid| Some((pid.parse().ok()?, here))));
    }
    Ok(pairs)
}

/// Whether the terminal sent it, to all that runs in its foreground.
pub(crate) fn is_from_terminal(signal: &libc::siginfo_t) -> bool {
    signal.si_code == libc::SI_KERNEL
}

/// The parent of a process, and the process's own name.
pub(crate) fn parent_and_name(pid: u32) -> io::Result<(u32, String)> {
    let stat = fs::read(format!("/proc/{pid}/stat"))?;
    let stat = String::from_utf8_lossy(&stat);
    let parse = || {
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
        Some((fields.split_whitespace().nth(1)?.parse().ok()?, name.to_owned()))
    };
    parse().ok_or_else(|| ErrorKind::InvalidData.into())
}

pub(crate) fn arguments_of(pid: u32) -> io::Result<Vec<String>> {
    let line = fs::read(format!("/proc/{pid}/cmdline"))?;
    Ok(String::from_utf8_lossy(&line).split_terminator('\0').map(Into::into).collect())
}

/// Whether a process reads from the same pipe or socket as this one.
pub(crate) fn shares_input(pid: u32) -> bool {
    let own = fs::read_link("/proc/self/fd/0").ok().filter(|input| !input.is_absolute());
    own.is_some() && own == fs::read_link(format!("/proc/{pid}/fd/0")).ok()
}

#[expect(unsafe_code)]
pub(crate) fn lower_disk_priority() {
    const WHO_PROCESS: libc::c_int = 1;
    // The last level of the best-effort class. The idle class could starve with a lock held.
    const LOWEST: libc::c_int = 2 << 13 | 7;
    // SAFETY: the call takes three integers.
    unsafe { libc::syscall(libc::SYS_ioprio_set, WHO_PROCESS, 0, LOWEST) };
}
