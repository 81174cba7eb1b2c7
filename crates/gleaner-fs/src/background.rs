//! Starts a process that nobody waits for, and sets the priority and the limits of such a process.

use std::io;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::sys;

/// Starts `command` in a session of its own. It shares no descriptor with this process, so whoever
/// reads this one's pipes is not kept waiting, and no signal to this one's group reaches it.
#[expect(unsafe_code)]
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    for entry in std::fs::read_dir("/dev/fd").into_iter().flatten().flatten() {
        let number = entry.file_name().to_str().and_then(|name| name.parse::<RawFd>().ok());
        if let Some(inherited @ 3..) = number {
            // SAFETY: this sets a flag, and fails harmlessly if the descriptor has been closed.
            unsafe { libc::fcntl(inherited, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    crate::child::spawn(command)
}

/// Lets all other work have the processor and the disk first. Call it before starting any thread.
pub fn lower_priority() {
    let _ = rustix::process::setpriority_process(None, 19);
    sys::lower_disk_priority();
}

/// Lets this process have more files open. launchd allows 256, and `FSEvents` then watches only 21 folders.
pub fn raise_descriptor_limit() {
    // `OPEN_MAX`: macOS may refuse more, whatever the hard limit says.
    const ENOUGH: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(ENOUGH, |maximum| maximum.min(ENOUGH));
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
