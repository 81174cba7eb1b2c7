//! Standing in for a child: signals that are sent to this process go on to it.

use std::io;
use std::process::{Child, ExitStatus};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::sys;

pub struct Supervisor(SignalsInfo<WithRawSiginfo>);

impl Supervisor {
    /// Starts to collect signals, for the rest of the process's life. Do this before starting the
    /// child, so that none is lost.
    pub fn new() -> io::Result<Self> {
        // One that is ignored, as under `nohup`, must stay so for the child.
        let passed_on = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]
            .into_iter()
            .filter(|&signal| !is_ignored(signal));
        SignalsInfo::new(passed_on.chain([SIGCHLD])).map(Self)
    }

    pub fn wait(mut self, child: &mut Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for info in self.0.wait() {
                // The terminal has sent its Ctrl-C to the child already.
                let was_typed =
                    [SIGINT, SIGQUIT].contains(&info.si_signo) && sys::is_from_terminal(&info);
                if let Some(signal) = Signal::from_named_raw(info.si_signo)
                    .filter(|_| info.si_signo != SIGCHLD && !was_typed)
                {
                    let _ = kill_process(Pid::from_child(child), signal);
                }
            }
        }
    }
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
