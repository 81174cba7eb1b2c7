//! A process that outlives this one, in order to write down when it died.
//!
//! A program that is killed cannot say when its work stopped, so nobody could tell its last changes
//! from a person's first. The witness waits on two pipes: one that only this process holds, and one
//! that its commands hold too. As each closes, it creates a file. Those files are dated by the same
//! clock as the work. It has a process group of its own, so a signal to this one's does not end it.

use std::io::{self, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

const SCRIPT: &str =
    r#"trap '' HUP INT TERM; read -r _; : >"$1.died"; read -r _ <&1; : >"$1.ended""#;

/// A pipe that stays open longer than this may be held by a daemon, and says nothing of the work.
const LONGEST_ORPHAN: Duration = Duration::from_mins(1);

/// How long a witness is given to write down a death that has only just happened.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Dropping it ends the witness, which then writes nothing.
#[derive(Debug)]
pub struct Witness {
    process: Child,
    _own: PipeWriter,
    shared: PipeWriter,
}

impl Witness {
    /// `shell` is a command for `sh`. The witness's files are `stem` with an extension.
    pub fn start(mut shell: Command, stem: &Path) -> io::Result<Self> {
        let alone = crate::child::one_start_at_a_time();
        let ((own_end, own), (shared_end, shared)) = (io::pipe()?, io::pipe()?);
        drop(alone);
        shell.args(["-c", SCRIPT, "gleaner-witness"]).arg(stem).process_group(0);
        let process =
            crate::child::spawn(shell.stdin(own_end).stdout(shared_end).stderr(Stdio::null()))?;
        Ok(Self { process, _own: own, shared })
    }

    /// Counts `command` as part of the work, should it outlive this process. Run it before this is dropped.
    #[expect(unsafe_code)]
    pub fn watch(&self, command: &mut Command) {
        let pipe = self.shared.as_raw_fd();
        // SAFETY: `fcntl` is async-signal-safe, and here only clears a flag in the child.
        unsafe {
            command.pre_exec(move || {
                libc::fcntl(pipe, libc::F_SETFD, 0);
                Ok(())
            })
        };
    }

    /// The last moment that is known to belong to the work. `None` if the witness died with it.
    pub fn end_of_work(stem: &Path) -> Option<SystemTime> {
        let date = |extension| stem.with_extension(extension).metadata().ok()?.modified().ok();
        let began = Instant::now();
        while date("ended").is_none() && began.elapsed() < LONGEST_WAIT {
            std::thread::sleep(Duration::from_millis(10));
        }
        let died = date("died")?;
        Some(date("ended").filter(|&ended| ended <= died + LONGEST_ORPHAN).unwrap_or(died))
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
