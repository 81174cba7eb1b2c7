//! Processes on macOS.

use std::io;
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, getpgrp, getsid};

use super::from_c;
use super::libproc::{Libproc, kinfo, short_info};
use crate::foreground::Sender;
use crate::sys::census::{self, Kernel};
use crate::{NoProcessTable, ProcessTable};

/// Of every process, or `only` of some.
pub(crate) fn process_table(only: Option<&[u32]>) -> Result<ProcessTable, NoProcessTable> {
    census::take(&Libproc, crate::current_user(), only)
}

/// The start of a process in microseconds since the epoch, or `None` for a zombie.
pub(crate) fn start_of(pid: u32) -> io::Result<Option<u64>> {
    let about = kinfo(pid)?;
    let started = about.started.tv_sec * 1_000_000 + i64::from(about.started.tv_usec);
    Ok((u32::from(about.state) != libc::SZOMB).then_some(started.cast_unsigned()))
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

/// Whether the terminal sent it, to all that runs in its foreground.
pub(crate) fn is_from_terminal(signal: &libc::siginfo_t) -> bool {
    let foreground = std::fs::File::open("/dev/tty").map(rustix::termios::tcgetpgrp);
    let sender = match Pid::from_raw(signal.si_pid.max(0)).map(|pid| getsid(Some(pid))) {
        Some(Err(rustix::io::Errno::SRCH)) => Sender::Gone,
        Some(session) if session == getsid(None) => Sender::InThisSession,
        _ => Sender::Outside,
    };
    sender.is_the_terminal(matches!(foreground, Ok(Ok(group)) if group == getpgrp()))
}

/// The parent of a process, and the process's own name.
pub(crate) fn parent_and_name(pid: u32) -> io::Result<(u32, String)> {
    let about = short_info(pid)?;
    Ok((about.pbsi_ppid, from_c(&about.pbsi_comm).to_string_lossy().into_owned()))
}

pub(crate) fn arguments_of(pid: u32) -> io::Result<Vec<String>> {
    let line = Libproc.command_line(pid)?;
    Ok(census::arguments(&line).map(|word| word.to_string_lossy().into_owned()).collect())
}

pub(crate) fn shares_input(_: u32) -> bool {
    false
}

pub(crate) fn lower_disk_priority() {
    // SAFETY: the call takes three integers.
    unsafe { libc::setpriority(libc::PRIO_DARWIN_PROCESS, 0, libc::PRIO_DARWIN_BG) };
}
