//! The process table, from libproc. Layouts and numbers are those of `<sys/proc_info.h>`.

use std::ffi::c_int;
use std::io;
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::from_c;
use crate::{Manner, ProcessTable};

const PROC_PIDFDVNODEPATHINFO: c_int = 2;
const PROC_PIDREGIONPATHINFO: c_int = 8;

#[repr(C)]
struct OpenFile {
    file_info: [u64; 3],
    vnode: libc::vnode_info_path,
}

#[repr(C)]
struct Region {
    counters: [u64; 10],
    address: u64,
    size: u64,
    vnode: libc::vnode_info_path,
}

fn length_of<T>(count: usize) -> c_int {
    c_int::try_from(size_of::<T>() * count).unwrap_or(0)
}

/// Runs a libproc call that fills one `T`, which must be a C struct of plain integers.
fn ask<T>(call: impl FnOnce(*mut libc::c_void, c_int) -> c_int) -> io::Result<T> {
    let mut answer = MaybeUninit::<T>::zeroed();
    if call(answer.as_mut_ptr().cast(), length_of::<T>(1)) != length_of::<T>(1) {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: any bytes are a valid `T`.
    Ok(unsafe { answer.assume_init() })
}

fn info<T>(pid: c_int, flavor: c_int, argument: u64) -> io::Result<T> {
    // SAFETY: the kernel writes at most `length` bytes.
    ask(|buffer, length| unsafe { libc::proc_pidinfo(pid, flavor, argument, buffer, length) })
}

fn path_of(vnode: &libc::vnode_info_path) -> PathBuf {
    from_c(vnode.vip_path.as_flattened()).into()
}

pub(crate) fn process_table() -> io::Result<ProcessTable> {
    // PIDs end at 99,999.
    let mut pids: Vec<c_int> = vec![0; 100_000];
    // SAFETY: the kernel writes at most the length given.
    let count =
        unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), length_of::<c_int>(pids.len())) };
    if count <= 0 {
        return Err(io::Error::last_os_error());
    }
    pids.truncate(count.cast_unsigned() as usize);
    let mut table = ProcessTable::default();
    for pid in pids {
        // Both fail for a process that has exited, and for another user's.
        let Ok(about) = info::<libc::proc_bsdinfo>(pid, libc::PROC_PIDTBSDINFO, 0) else {
            continue;
        };
        let Ok(folders) = info::<libc::proc_vnodepathinfo>(pid, libc::PROC_PIDVNODEPATHINFO, 0)
        else {
            table.unreadable_users.insert(about.pbi_uid);
            continue;
        };
        let program = from_c(&about.pbi_comm).to_string_lossy().into_owned();
        let mut record = |path: PathBuf, manner| {
            if path.is_absolute() {
                table.record(path, about.pbi_pid, &program, manner);
            }
        };
        record(path_of(&folders.pvi_cdir), Manner::WorkingFolder);
        for path in open_files(pid, about.pbi_nfiles as usize) {
            record(path, Manner::OpenFile);
        }
        // The program itself is among the mappings.
        let mut address = 0;
        while let Ok(region) = info::<Region>(pid, PROC_PIDREGIONPATHINFO, address) {
            record(path_of(&region.vnode), Manner::Mapping);
            match region.address.checked_add(region.size) {
                Some(next) if next > address => address = next,
                _ => break,
            }
        }
    }
    Ok(table)
}

fn open_files(pid: c_int, slots: usize) -> impl Iterator<Item = PathBuf> {
    let mut files = vec![libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; slots + 64];
    let room = length_of::<libc::proc_fdinfo>(files.len());
    let buffer = files.as_mut_ptr().cast();
    // SAFETY: the kernel writes at most `room` bytes.
    let written = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, buffer, room) };
    files.truncate(usize::try_from(written).unwrap_or(0) / size_of::<libc::proc_fdinfo>());
    files.retain(|file| file.proc_fdtype == libc::PROX_FDTYPE_VNODE.cast_unsigned());
    files.into_iter().filter_map(move |file| {
        // SAFETY: the kernel writes at most `length` bytes.
        let found = ask::<OpenFile>(|buffer, length| unsafe {
            libc::proc_pidfdinfo(pid, file.proc_fd, PROC_PIDFDVNODEPATHINFO, buffer, length)
        });
        Some(path_of(&found.ok()?.vnode))
    })
}

/// The start of a process in microseconds since the epoch, or `None` for a zombie.
pub(crate) fn start_of(pid: u32) -> io::Result<Option<u64>> {
    // The argument 1 asks for zombies too.
    let about: libc::proc_bsdinfo = info(pid.cast_signed(), libc::PROC_PIDTBSDINFO, 1)?;
    let started = about.pbi_start_tvsec * 1_000_000 + about.pbi_start_tvusec;
    Ok((about.pbi_status != libc::SZOMB).then_some(started))
}

#[expect(clippy::unnecessary_wraps, reason = "fallible on Linux")]
pub(crate) fn start_as_time(microseconds: u64) -> io::Result<SystemTime> {
    Ok(SystemTime::UNIX_EPOCH + Duration::from_micros(microseconds))
}

/// A start time here is absolute, so it tells one boot from another by itself.
#[expect(clippy::unnecessary_wraps, reason = "fallible on Linux")]
pub(crate) fn boot() -> io::Result<String> {
    Ok(String::new())
}

pub(crate) fn pid_namespace() -> String {
    String::new()
}

pub(crate) fn boot_time() -> io::Result<SystemTime> {
    use rustix::time::{ClockId, clock_gettime};
    // The monotonic clock here counts from the boot, and goes on while the machine sleeps.
    let seconds =
        clock_gettime(ClockId::Realtime).tv_sec - clock_gettime(ClockId::Monotonic).tv_sec;
    let seconds = u64::try_from(seconds).map_err(io::Error::other)?;
    Ok(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
}

pub(crate) fn is_outermost_namespace() -> bool {
    true
}

#[expect(clippy::unnecessary_wraps, reason = "fallible on Linux")]
pub(crate) fn nested_pids() -> io::Result<Vec<(u32, u32)>> {
    Ok(Vec::new())
}

pub(crate) fn is_from_kernel(signal: &libc::siginfo_t) -> bool {
    signal.si_pid == 0
}

/// The parent of a process, and the process's own name.
pub(crate) fn parent_and_name(pid: u32) -> io::Result<(u32, String)> {
    let about: libc::proc_bsdinfo = info(pid.cast_signed(), libc::PROC_PIDTBSDINFO, 0)?;
    Ok((about.pbi_ppid, from_c(&about.pbi_comm).to_string_lossy().into_owned()))
}

/// The kernel gives their number, the program's path, padding, the arguments and then the variables.
#[expect(unsafe_code)]
pub(crate) fn arguments_of(pid: u32) -> io::Result<Vec<String>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.cast_signed()];
    let mut fetch = |into: *mut u8, mut length: usize| {
        // SAFETY: `name` has three members, and `into` is null or has room for `length` bytes.
        let status = unsafe {
            libc::sysctl(
                name.as_mut_ptr(),
                3,
                into.cast(),
                &raw mut length,
                std::ptr::null_mut(),
                0,
            )
        };
        if status == 0 { Ok(length) } else { Err(io::Error::last_os_error()) }
    };
    let mut bytes = vec![0; fetch(std::ptr::null_mut(), 0)?];
    let length = fetch(bytes.as_mut_ptr(), bytes.len())?;
    bytes.truncate(length);
    let (count, rest) = bytes.split_first_chunk().ok_or(io::ErrorKind::InvalidData)?;
    let words = rest.split(|&byte| byte == 0).skip(1).skip_while(|word| word.is_empty());
    let arguments = words.take(u32::from_ne_bytes(*count) as usize);
    Ok(arguments.map(|word| String::from_utf8_lossy(word).into_owned()).collect())
}

pub(crate) fn shares_input(_: u32) -> bool {
    false
}

pub(crate) fn lower_disk_priority() {
    // SAFETY: the call takes three integers.
    unsafe { libc::setpriority(libc::PRIO_DARWIN_PROCESS, 0, libc::PRIO_DARWIN_BG) };
}
