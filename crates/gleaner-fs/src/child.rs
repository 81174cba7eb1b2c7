//! The one way to run a program for its answer, always with a time limit.
//!
//! A limit is a function that is told how long the program has been silent, and says whether to give
//! up. The program is then ended, and not waited for. The user's own commands have no limit, and are
//! run by [`crate::run_in_foreground`].

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

/// How often a limit is asked while the program is silent.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// macOS has no `pipe2`, so a new pipe is inheritable for a moment. A child that another thread starts
/// just then would keep it open, and its reader would wait for an end that does not come. So pipes are
/// made, and children started, only under this lock.
pub(crate) fn one_start_at_a_time() -> Option<MutexGuard<'static, ()>> {
    static STARTING: Mutex<()> = Mutex::new(());
    cfg!(target_os = "macos").then(|| STARTING.lock().unwrap_or_else(PoisonError::into_inner))
}

#[expect(clippy::disallowed_methods, reason = "the one place that starts a child")]
pub(crate) fn spawn(command: &mut Command) -> io::Result<Child> {
    let _alone = one_start_at_a_time();
    command.spawn()
}

/// Why a program has no exit status. After any but the first, it may still be at work.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error(transparent)]
    NotStarted(io::Error),
    #[error("it did not answer in time")]
    GivenUp,
    #[error(transparent)]
    Pipe(#[from] io::Error),
    /// The writer of [`Program::output_to`] has failed.
    #[error(transparent)]
    NotWritten(io::Error),
}

/// A command that is about to be run. It gets no input, and both its outputs are collected.
#[must_use]
pub struct Program<'a> {
    command: &'a mut Command,
    input: &'a [u8],
    sink: Option<&'a mut dyn Write>,
}

impl<'a> Program<'a> {
    pub fn new(command: &'a mut Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, input: &[], sink: None }
    }

    pub fn input(self, input: &'a [u8]) -> Self {
        if !input.is_empty() {
            self.command.stdin(Stdio::piped());
        }
        Self { input, ..self }
    }

    pub fn input_file(self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    /// Passes its stdout on as it comes, instead of collecting it.
    pub fn output_to(self, sink: &'a mut dyn Write) -> Self {
        Self { sink: Some(sink), ..self }
    }

    /// Discards its stderr, which then neither counts as an answer nor is waited for.
    pub fn without_stderr(self) -> Self {
        self.command.stderr(Stdio::null());
        self
    }

    /// Gives it a process group of its own. It then gets no Ctrl-C and cannot read the terminal. If it
    /// is given up on, the whole group is asked to end, so that it can remove its lock files.
    pub fn in_own_group(self) -> Self {
        self.command.process_group(0);
        self
    }

    /// Runs it, and gives up once it has been silent for longer than `limit`.
    pub fn run(self, limit: Duration) -> Result<Output, ProgramError> {
        self.run_until(&|silence| silence > limit)
    }

    pub fn run_until(self, gives_up: &dyn Fn(Duration) -> bool) -> Result<Output, ProgramError> {
        let mut child = spawn(self.command).map_err(ProgramError::NotStarted)?;
        collect(&mut child, self.input, self.sink, gives_up).inspect_err(|_| abandon(child))
    }
}

/// A program that keeps running, and answers what is written to it. A read fails if the limit says to
/// give up. Dropping it ends the program.
pub struct Dialogue<'a> {
    child: Option<Child>,
    questions: ChildStdin,
    answers: ChildStdout,
    gives_up: Box<dyn Fn(Duration) -> bool + 'a>,
    has_hung: bool,
}

impl<'a> Dialogue<'a> {
    pub fn start(
        command: &mut Command,
        gives_up: impl Fn(Duration) -> bool + 'a,
    ) -> io::Result<Self> {
        let mut child =
            spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()))?;
        let (questions, answers) = child.stdin.take().zip(child.stdout.take()).expect("piped");
        let (child, gives_up) = (Some(child), Box::new(gives_up));
        Ok(Self { child, questions, answers, gives_up, has_hung: false })
    }

    /// This has no limit, so send no more ahead than a pipe holds.
    pub fn send(&mut self, questions: &[u8]) -> io::Result<()> {
        self.questions.write_all(questions)
    }
}

impl Read for Dialogue<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let began = Instant::now();
        while !(self.gives_up)(began.elapsed()) {
            if is_ready(&mut [PollFd::new(&self.answers, PollFlags::IN)])? {
                return self.answers.read(buffer);
            }
        }
        self.has_hung = true;
        Err(io::ErrorKind::TimedOut.into())
    }
}

impl Drop for Dialogue<'_> {
    fn drop(&mut self) {
        match self.child.take() {
            Some(child) if self.has_hung => abandon(child),
            // It is waited for, or the next look at the processes could find it in a tree.
            Some(mut child) => drop((child.kill(), child.wait())),
            None => {}
        }
    }
}

fn abandon(mut child: Child) {
    if kill_process_group(Pid::from_child(&child), Signal::TERM).is_err() {
        let _ = child.kill();
    }
    // One that hangs on a dead mount does not even die, so only another thread can wait for it.
    let _ = std::thread::Builder::new().spawn(move || child.wait());
}

/// Waits for one tick at most.
fn is_ready(pipes: &mut [PollFd]) -> io::Result<bool> {
    match poll(pipes, Some(&TICK)) {
        Err(rustix::io::Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

fn collect(
    child: &mut Child,
    mut input: &[u8],
    mut sink: Option<&mut dyn Write>,
    gives_up: &dyn Fn(Duration) -> bool,
) -> Result<Output, ProgramError> {
    /// With a sink, no more than this is held at once.
    const PIECE: u64 = 1 << 20;
    let pipes = [
        child.stdin.take().map(OwnedFd::from),
        child.stdout.take().map(OwnedFd::from),
        child.stderr.take().map(OwnedFd::from),
    ];
    let mut pipes = pipes.map(|pipe| pipe.map(File::from));
    for pipe in pipes.iter().flatten() {
        rustix::io::ioctl_fionbio(pipe, true).map_err(io::Error::from)?;
    }
    let (mut said, mut heard) = ([Vec::new(), Vec::new()], Instant::now());
    let mut pause = Duration::from_micros(20);
    while !gives_up(heard.elapsed()) {
        let events = [PollFlags::OUT, PollFlags::IN, PollFlags::IN];
        let each = pipes.iter().zip(events);
        let mut open: Vec<_> =
            each.filter_map(|(pipe, event)| Some(PollFd::new(pipe.as_ref()?, event))).collect();
        if open.is_empty() {
            if let Some(status) = child.try_wait()? {
                let [stdout, stderr] = said;
                return Ok(Output { status, stdout, stderr });
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(50));
            continue;
        }
        if !is_ready(&mut open)? {
            continue;
        }
        let [stdin, outputs @ ..] = &mut pipes;
        match stdin.as_mut().map(|pipe| pipe.write(input)) {
            Some(Ok(written)) if written < input.len() => input = &input[written..],
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
            // If the child has stopped reading, its exit status says why.
            _ => *stdin = None,
        }
        for (pipe, bytes) in outputs.iter_mut().zip(&mut said) {
            match pipe.as_mut().map(|pipe| pipe.take(PIECE).read_to_end(bytes)) {
                Some(Ok(length)) if length as u64 == PIECE => {}
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
                Some(Err(error)) => return Err(error.into()),
                _ => *pipe = None,
            }
        }
        if let Some(sink) = &mut sink {
            sink.write_all(&said[0]).map_err(ProgramError::NotWritten)?;
            said[0].clear();
        }
        heard = Instant::now();
    }
    Err(ProgramError::GivenUp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[expect(clippy::disallowed_methods, reason = "this crate has no Environment")]
    fn shell(line: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.env_clear().env("PATH", "/usr/bin:/bin").args(["-c", line]);
        command
    }

    #[test]
    fn more_than_a_pipe_holds_goes_in_and_comes_out_whole() {
        let input: Vec<_> = (0..=250).cycle().take(3 << 20).collect();
        let (limit, mut copy) = (Duration::from_mins(1), Vec::new());
        assert!(Program::new(&mut shell("cat")).input(&input).run(limit).unwrap().stdout == input);
        let passed = Program::new(&mut shell("cat")).input(&input).output_to(&mut copy).run(limit);
        assert!(passed.unwrap().stdout.is_empty() && copy == input);

        let mut full = &mut [0; 10][..];
        let cut = Program::new(&mut shell("cat")).input(&input).output_to(&mut full).run(limit);
        assert!(matches!(cut, Err(ProgramError::NotWritten(_))));
    }

    #[test]
    fn a_silent_program_is_given_up_on_whether_or_not_its_pipes_are_open() {
        for line in ["exec sleep 60", "exec sleep 60 >&- 2>&-"] {
            let ran = Program::new(&mut shell(line)).run(Duration::from_millis(100));
            assert!(matches!(ran, Err(ProgramError::GivenUp)), "{line}");
        }
    }
}
