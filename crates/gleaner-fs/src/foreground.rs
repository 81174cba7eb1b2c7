//! Runs a command that the user has asked for and watches: a rebuild, a check or a session. It has the
//! terminal, and takes as long as it takes.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::child::spawn;
use crate::sys;

pub fn run_in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    spawn(command)?.wait()
}

/// The same, but signals that are sent to this process go on to the command, instead of ending this
/// process. `started` is given the command's process id.
pub fn supervise(command: &mut Command, started: impl FnOnce(u32)) -> io::Result<ExitStatus> {
    // One that is ignored, as under `nohup`, must stay so for the child.
    let passed_on = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]
        .into_iter()
        .filter(|&signal| !is_ignored(signal));
    // Before the child starts, so that none is lost.
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(passed_on.chain([SIGCHLD]))?;
    let mut child = spawn(command)?;
    started(child.id());
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for info in signals.wait() {
            // The terminal has sent its Ctrl-C to the child already.
            let was_typed =
                [SIGINT, SIGQUIT].contains(&info.si_signo) && sys::is_from_terminal(&info);
            if let Some(signal) = Signal::from_named_raw(info.si_signo)
                .filter(|_| info.si_signo != SIGCHLD && !was_typed)
            {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}

/// The exit code, or as in a shell, 128 plus the signal that ended the command.
pub fn shell_status(status: ExitStatus) -> Option<i32> {
    status.code().or(status.signal().map(|signal| 128 + signal))
}

/// Who sent a signal. On macOS, a typed Ctrl-C comes from the program that draws the terminal, and
/// looks like any other process's signal.
#[cfg(any(target_os = "macos", test))]
#[derive(Clone, Copy)]
pub(crate) enum Sender {
    InThisSession,
    /// It has ended already, as `kill` does.
    Gone,
    Outside,
}

#[cfg(any(target_os = "macos", test))]
impl Sender {
    pub(crate) fn is_the_terminal(self, is_in_foreground: bool) -> bool {
        is_in_foreground && matches!(self, Self::Outside)
    }
}

#[expect(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: `sigaction` is plain data, and with no new action the call only fills it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(test)]
mod tests {
    use super::Sender::{Gone, InThisSession, Outside};

    #[test]
    fn a_signal_counts_as_typed_only_in_the_foreground_and_from_outside_the_session() {
        let typed = |is_in_foreground| {
            [InThisSession, Gone, Outside].map(|sender| sender.is_the_terminal(is_in_foreground))
        };
        assert_eq!((typed(true), typed(false)), ([false, false, true], [false; 3]));
    }
}
