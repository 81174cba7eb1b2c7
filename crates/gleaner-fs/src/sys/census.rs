//! Builds the process table on macOS. The system calls are behind [`Kernel`], so this is tested anywhere.
//!
//! The errors are those of `bsd/kern/proc_info.c` in xnu. `ESRCH` is a process that has ended. `EPERM`
//! is another user's, or one that a sandbox hides. Only the first of those two may be passed over.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command_line::started_from;
use crate::{Manner, MountTable, NoProcessTable, ProcessTable};

const LAUNCHD: u32 = 1;

/// One question of each sort, about one process.
pub(crate) trait Kernel {
    fn pids(&self) -> io::Result<Vec<u32>>;
    /// Only a sandbox refuses this.
    fn name(&self, pid: u32) -> io::Result<String>;
    fn owner(&self, pid: u32) -> io::Result<u32>;
    fn parent(&self, pid: u32) -> io::Result<u32>;
    /// This answers for another user's process too.
    fn program(&self, pid: u32) -> io::Result<PathBuf>;
    /// Those that are open on a file or a folder.
    fn descriptors(&self, pid: u32) -> io::Result<Vec<i32>>;
    fn open_file(&self, pid: u32, descriptor: i32) -> io::Result<PathBuf>;
    /// Its working folder and its root.
    fn folders(&self, pid: u32) -> io::Result<[PathBuf; 2]>;
    /// The first at or above `address` that maps a file. `EINVAL` says that there is none.
    fn region_from(&self, pid: u32, address: u64) -> io::Result<MappedRegion>;
    /// As `KERN_PROCARGS2` has it.
    fn command_line(&self, pid: u32) -> io::Result<Vec<u8>>;
}

pub(crate) struct MappedRegion {
    pub(crate) end: u64,
    /// Empty if the kernel cannot name it.
    pub(crate) file: PathBuf,
}

fn is(error: &io::Error, number: i32) -> bool {
    error.raw_os_error() == Some(number)
}

/// The table as `user` sees it: of every process, or `only` of some.
pub(crate) fn take(
    kernel: &impl Kernel,
    user: u32,
    only: Option<&[u32]>,
) -> Result<ProcessTable, NoProcessTable> {
    let refusal = |error: io::Error| match error.kind() {
        io::ErrorKind::PermissionDenied => NoProcessTable::Sandboxed,
        _ => NoProcessTable::Unreadable(error),
    };
    // A sandbox may also leave out of the list what it hides.
    kernel.name(LAUNCHD).map_err(refusal)?;
    let mut pids = kernel.pids().map_err(refusal)?;
    if !pids.contains(&LAUNCHD) {
        return Err(NoProcessTable::Sandboxed);
    }
    // Number 0 is the kernel itself, whose memory not even root may list.
    pids.retain(|pid| *pid != 0 && only.is_none_or(|only| only.contains(pid)));
    let (mut table, mounts) = (ProcessTable::default(), MountTable::read()?);
    for pid in pids {
        // Twice, since a process that `login` starts is root's at first, and then the user's.
        let added = add(kernel, &mounts, pid, &mut table)
            .or_else(|_| add(kernel, &mounts, pid, &mut table));
        let Err(error) = added else { continue };
        match kernel.owner(pid) {
            _ if is(&error, libc::ESRCH) => {}
            Err(gone) if is(&gone, libc::ESRCH) => {}
            Ok(owner) if owner != user => drop(table.unreadable_users.insert(owner)),
            _ => return Err(refusal(error)),
        }
    }
    Ok(table)
}

/// For a question about one file of a process that may be asked. The file may have been closed, deleted
/// or cut off with its volume. Or gleaner may not look at it, and a tree that has it is then kept as unreadable.
fn unless_out_of_reach<T>(answer: io::Result<T>) -> io::Result<Option<T>> {
    use libc::{EACCES, EBADF, ENODEV, ENOENT, ENOTCONN, ENXIO, EPERM, ESTALE};
    const OF_THE_FILE: [i32; 8] = [EBADF, ENOENT, ESTALE, ENODEV, ENXIO, ENOTCONN, EPERM, EACCES];
    match answer {
        Err(error) if OF_THE_FILE.iter().any(|&number| is(&error, number)) => Ok(None),
        answer => answer.map(Some),
    }
}

fn add(
    kernel: &impl Kernel,
    mounts: &MountTable,
    pid: u32,
    table: &mut ProcessTable,
) -> io::Result<()> {
    let program = kernel.name(pid)?;
    let mut record = |path: PathBuf, manner| {
        // The kernel can name a file by its place on the data volume, too.
        if let Ok(below) = path.strip_prefix(crate::spelling::DATA_VOLUME) {
            table.record(Path::new("/").join(below), pid, &program, manner);
        }
        if path.is_absolute() {
            table.record(path, pid, &program, manner);
        }
    };
    // A program that has been deleted has no path.
    record(kernel.program(pid).unwrap_or_default(), Manner::Program);
    let descriptors = kernel.descriptors(pid)?;
    let folders = unless_out_of_reach(kernel.folders(pid))?;
    for folder in folders.iter().flatten() {
        record(folder.clone(), Manner::WorkingFolder);
    }
    for descriptor in descriptors {
        if let Some(file) = unless_out_of_reach(kernel.open_file(pid, descriptor))? {
            record(file, Manner::OpenFile);
        }
    }
    let mut address = 0;
    loop {
        match kernel.region_from(pid, address) {
            Ok(MappedRegion { end, file }) if end > address => {
                record(file, Manner::Mapping);
                address = end;
            }
            Err(error) if !is(&error, libc::EINVAL) => return Err(error),
            _ => break,
        }
    }
    match kernel.command_line(pid) {
        Ok(line) => {
            let own: Vec<_> = arguments(&line).map(Into::into).collect();
            let started = started_from(
                &own,
                folders.as_ref().map(|[working, _]| &**working).filter(|its| its.is_absolute()),
                mounts,
                || words(&line).1.skip(own.len()).map(Into::into).collect(),
                || {
                    let line = kernel.parent(pid).and_then(|parent| kernel.command_line(parent));
                    arguments(&line.unwrap_or_default()).map(Into::into).collect()
                },
            );
            for path in started {
                record(path, Manner::Program);
            }
            Ok(())
        }
        // It has no stack to read: it is just starting or ending.
        Err(error) if is(&error, libc::EINVAL) || is(&error, libc::EIO) => Ok(()),
        Err(error) => Err(error),
    }
}

/// The kernel gives the number of arguments, the program's path, padding, the arguments and then the variables.
fn words(line: &[u8]) -> (usize, impl Iterator<Item = &OsStr>) {
    let (count, rest) = line.split_first_chunk().unwrap_or((&[0; 4], &[]));
    let words = rest.split(|&byte| byte == 0).skip(1).skip_while(|word| word.is_empty());
    (u32::from_ne_bytes(*count) as usize, words.map(OsStr::from_bytes))
}

pub(crate) fn arguments(line: &[u8]) -> impl Iterator<Item = &OsStr> {
    let (count, words) = words(line);
    words.take(count)
}

#[cfg(test)]
mod tests;
