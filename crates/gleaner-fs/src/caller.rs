//! Finds the process that a lease should last as long as, from the arguments of this one's ancestors.
//!
//! The direct parent is often there for this one call only: the `sh -c` of Node's `exec` and of Python's
//! `shell=True`, the subshell of `$(...)`, or a launcher such as `npx`.

use std::io;
use std::os::unix::process::parent_id;
use std::path::Path;

use crate::{Process, sys};

const SHELLS: [&str; 12] =
    ["sh", "ash", "bash", "dash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "nu", "pwsh"];
const LAUNCHERS: [&str; 12] = [
    "timeout", "time", "sudo", "doas", "xargs", "flock", "npx", "pnpx", "bunx", "uv", "uvx", "pipx",
];
/// These adopt orphans, so their life says nothing about a session.
const REAPERS: [&str; 5] = ["init", "systemd", "launchd", "tini", "docker-init"];
/// Nor does that of a server which runs one remote command.
const SERVERS: [&str; 2] = ["sshd", "sshd-session"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// A program, or a shell that someone types into.
    Lasting(u32),
    /// A shell script, which may be a whole harness or a wrapper of two lines.
    Script(u32),
    /// A shell or a launcher that is likely to end at once, with nothing better above it.
    Fleeting(u32),
}

impl Caller {
    /// The nearest ancestor that is not there only to run this program.
    pub fn find() -> Self {
        let mut pid = parent_id();
        let mut arguments = sys::arguments_of(pid).unwrap_or_default();
        loop {
            let above = sys::parent_and_name(pid).ok().and_then(|(parent, _)| {
                let (_, name) = sys::parent_and_name(parent).ok()?;
                let is_a_bystander = REAPERS.contains(&&*name) || SERVERS.contains(&&*name);
                (!is_a_bystander).then(|| (parent, sys::arguments_of(parent).unwrap_or_default()))
            });
            let is_a_fork = above.as_ref().is_some_and(|(_, its)| *its == arguments);
            match (Self::of(pid, &arguments, is_a_fork), above) {
                (Self::Fleeting(_), Some(above)) => (pid, arguments) = above,
                (caller, _) => return caller,
            }
        }
    }

    pub fn pid(self) -> u32 {
        let (Self::Lasting(pid) | Self::Script(pid) | Self::Fleeting(pid)) = self;
        pid
    }

    fn of(pid: u32, arguments: &[String], is_a_fork: bool) -> Self {
        let Some((program, rest)) = arguments.split_first() else { return Self::Lasting(pid) };
        // A login shell's name starts with a dash, and sshd's ends in a colon and a title.
        let name = program.split(':').next().unwrap_or_default();
        let name = name.rsplit('/').next().unwrap_or_default().trim_start_matches('-');
        if !SHELLS.contains(&name) {
            let script = rest.first().and_then(|script| Path::new(script).file_stem());
            let launches = LAUNCHERS.contains(&name)
                || name.starts_with("sshd")
                || program.starts_with("npm exec")
                || script.is_some_and(|stem| stem == "gleaner" || stem == "pipx");
            return if launches { Self::Fleeting(pid) } else { Self::Lasting(pid) };
        }
        let has_a_command = |word: &String| {
            word.strip_prefix('-')
                .is_some_and(|flags| !flags.starts_with('-') && flags.contains('c'))
        };
        let mut words = rest.iter();
        while let Some(word) = words.next().filter(|_| !is_a_fork) {
            if has_a_command(word) {
                return Self::Fleeting(pid);
            } else if !word.starts_with(['-', '+']) {
                return Self::Script(pid);
            } else if word.ends_with(['o', 'O']) || ["--rcfile", "--init-file"].contains(&&**word) {
                words.next();
            }
        }
        if is_a_fork { Self::Fleeting(pid) } else { Self::Lasting(pid) }
    }
}

/// The agent that ran this program as its hook: the nearest ancestor that is not a shell or a wrapper
/// around the command. `None` if it has exited, and left this one to the system.
pub fn hook_caller() -> io::Result<Option<Process>> {
    let mut pid = parent_id();
    while pid != 0 {
        let (parent, name) = sys::parent_and_name(pid)?;
        if REAPERS.contains(&&*name) {
            break;
        }
        let is_wrapper = SHELLS.contains(&&*name) || ["timeout", "sudo"].contains(&&*name);
        if !is_wrapper && !sys::shares_input(pid) {
            return Process::find(pid);
        }
        pid = parent;
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::Caller::{self, Fleeting, Lasting, Script};

    #[test]
    fn a_process_is_told_by_its_arguments() {
        for (line, is_a_fork, expected) in [
            ("/bin/sh -c gleaner", false, Fleeting(1)),
            ("bash -eo pipefail -lc gleaner", false, Fleeting(1)),
            ("bash --norc harness.sh -c", false, Script(1)),
            ("bash harness.sh", true, Fleeting(1)),
            ("-zsh", false, Lasting(1)),
            ("node /app/node_modules/.bin/gleaner session", false, Fleeting(1)),
            ("python3 -c harness", true, Lasting(1)),
        ] {
            let arguments: Vec<_> = line.split(' ').map(String::from).collect();
            assert_eq!(Caller::of(1, &arguments, is_a_fork), expected, "{line}");
        }
    }
}
