//! Starts a child process, writes its input and reads its output, and ends it if it is silent for too long.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Output};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// macOS has no `pipe2`, so a new pipe is inheritable for a moment. A child that another thread starts
/// just then would keep it open, and its reader would wait for an end that does not come. So pipes are
/// made, and children started, only under this.
pub(crate) fn one_start_at_a_time() -> Option<MutexGuard<'static, ()>> {
    static STARTING: Mutex<()> = Mutex::new(());
    cfg!(target_os = "macos").then(|| STARTING.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Starts `command`, which inherits no other child's pipes.
#[expect(clippy::disallowed_methods, reason = "the one place that starts a child")]
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let _alone = one_start_at_a_time();
    command.spawn()
}

/// Gives the child a process group of its own, which no signal to this one's reaches.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// The exit code, or as in a shell, 128 plus the signal that ended the child.
pub fn shell_status(status: ExitStatus) -> Option<i32> {
    status.code().or(status.signal().map(|signal| 128 + signal))
}

/// Writes `input` to the child's stdin and reads its stdout and stderr, where those are pipes.
/// `gives_up` is told how long the child has been silent. If it says yes, the child is ended, and
/// the result is `None`.
pub fn collect_output(
    mut child: Child,
    input: &[u8],
    gives_up: &dyn Fn(Duration) -> bool,
) -> io::Result<Option<Output>> {
    let result = exchange(&mut child, input, gives_up);
    if !matches!(result, Ok(Some(_))) {
        abandon(child);
    }
    result
}

/// Waits until `pipe` has something to read, or has ended. False if `gives_up` says yes first.
pub fn wait_to_read(pipe: &impl AsFd, gives_up: &dyn Fn(Duration) -> bool) -> io::Result<bool> {
    let began = Instant::now();
    while !gives_up(began.elapsed()) {
        match poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&GLANCE)) {
            Ok(0) | Err(rustix::io::Errno::INTR) => {}
            Ok(_) => return Ok(true),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(false)
}

/// Ends a child. One that leads a group of its own is asked, so that it can remove its lock files.
pub fn abandon(mut child: Child) {
    if kill_process_group(Pid::from_child(&child), Signal::TERM).is_err() {
        let _ = child.kill();
    }
    // One that hangs on a dead mount does not even die, so only another thread can wait for it.
    let _ = std::thread::Builder::new().spawn(move || child.wait());
}

fn exchange(
    child: &mut Child,
    mut input: &[u8],
    gives_up: &dyn Fn(Duration) -> bool,
) -> io::Result<Option<Output>> {
    let pipes = [
        child.stdin.take().map(OwnedFd::from),
        child.stdout.take().map(OwnedFd::from),
        child.stderr.take().map(OwnedFd::from),
    ];
    let mut pipes = pipes.map(|pipe| pipe.map(File::from));
    pipes.iter().flatten().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
    let (mut said, mut heard) = ([Vec::new(), Vec::new()], Instant::now());
    let mut pause = Duration::from_micros(20);
    while !gives_up(heard.elapsed()) {
        let events = [PollFlags::OUT, PollFlags::IN, PollFlags::IN];
        let mut open: Vec<_> = pipes
            .iter()
            .zip(events)
            .filter_map(|(pipe, event)| Some(PollFd::new(pipe.as_ref()?, event)))
            .collect();
        if open.is_empty() {
            if let Some(status) = child.try_wait()? {
                let [stdout, stderr] = said;
                return Ok(Some(Output { status, stdout, stderr }));
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(50));
            continue;
        }
        match poll(&mut open, Some(&GLANCE)) {
            Ok(0) | Err(rustix::io::Errno::INTR) => continue,
            Ok(_) => {}
            Err(error) => return Err(error.into()),
        }
        heard = Instant::now();
        let [stdin, outputs @ ..] = &mut pipes;
        match stdin.as_mut().map(|pipe| pipe.write(input)) {
            Some(Ok(written)) if written < input.len() => input = &input[written..],
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
            // If the child has stopped reading, its exit status says why.
            _ => *stdin = None,
        }
        for (pipe, bytes) in outputs.iter_mut().zip(&mut said) {
            match pipe.as_mut().map(|pipe| pipe.read_to_end(bytes)) {
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
                Some(Err(error)) => return Err(error),
                _ => *pipe = None,
            }
        }
    }
    Ok(None)
}
