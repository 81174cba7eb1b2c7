//! `gleaner hook start` and `hook end`, which an agent runs when a session begins and ends.
//!
//! A hook must never get in the agent's way. It exits with 0 whatever happens, and its stdout is
//! only for a notice to the model, so failures go to the log file. The work runs on a second
//! thread, which is abandoned at the time limit.

use std::fmt::Display;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use gleaner_core::text::{inert, quote};
use gleaner_core::{Environment, Error, Result};

use crate::console;
use crate::log_file::LogFile;
use crate::pass_record::PassRecord;

/// Codex gives the hook at a session's end one second.
const TIME_LIMIT: Duration = Duration::from_millis(700);

/// Take or end a lease for an agent's session, from its own hook; `gleaner setup` installs these
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  echo '{\"session_id\": \"a1\", \"cwd\": \"/work/shop\"}' | gleaner hook start"
)]
pub struct Hook {
    /// Which end of the session this is; the agent's JSON comes on stdin
    event: Event,

    /// The agent's process [default: the nearest ancestor that is not a shell]
    #[arg(long)]
    pid: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Event {
    Start,
    End,
}

impl Hook {
    pub(super) fn run(
        self,
        env: Result<Environment>,
        config: Option<&Path>,
        verbose: u8,
    ) -> ExitCode {
        // Without a usable home there is no place for a lease, nor for the log.
        let Ok(env) = env else { return ExitCode::SUCCESS };
        let (event, log) = (self.event, LogFile::new(&env));
        log.record_panics();
        let name = if event == Event::Start { "hook start" } else { "hook end" };
        let log_failure = |why: &dyn Display| log.write(&format!("{name} failed: {why}"));

        let (sender, steps) = mpsc::channel();
        let worker_env = env.clone();
        let work = move || {
            if let Err(error) = self.work(&worker_env, &sender) {
                let _ = sender.send(Step::Failed(error));
            }
        };
        if let Err(error) = std::thread::Builder::new().spawn(work) {
            log_failure(&error);
        }
        let deadline = Instant::now() + TIME_LIMIT;
        let mut unleased = Vec::new();
        loop {
            match steps.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Step::Unleased(folders)) => unleased = folders,
                Ok(Step::Notice(notice)) => drop(console::print_json_line(&notice)),
                Ok(Step::Failed(error)) => log_failure(&error),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    log_failure(&format!("it timed out after {TIME_LIMIT:?}"));
                    break;
                }
            }
        }
        if event == Event::Start
            && gleaner_core::claim_pass(&env)
            && let Err(error) = launch_pass(&env, config, verbose, &unleased)
        {
            PassRecord::begin(&env, &log).failed(&format!("it could not be started: {error}"));
        }
        ExitCode::SUCCESS
    }

    /// Reports after each step, since the next one may run past the time limit.
    fn work(&self, env: &Environment, steps: &mpsc::Sender<Step>) -> Result<()> {
        let report = |step| drop(steps.send(step));
        if std::io::stdin().is_terminal() {
            return Err(Error::usage("its input is a terminal, and not an agent's JSON"));
        }
        let hook = gleaner_core::Hook::read(std::io::stdin().lock())?;
        if self.event == Event::End {
            return hook.end(env, self.pid);
        }
        let folders: Vec<_> = hook.folders().collect();
        if folders.is_empty() {
            return Err(Error::usage("no lease was written: the input names no usable folder"));
        }
        report(Step::Unleased(folders));
        match hook.start(env, self.pid) {
            Ok(()) => {
                report(Step::Unleased(Vec::new()));
                hook.folders().for_each(|folder| tracing::info!(path = %inert(folder), "leased"));
            }
            Err(error) => {
                report(Step::Failed(Error::failed(format!("no lease was written: {error}"))));
            }
        }
        if let Some(notice) =
            hook.notice(env, &(quote(name_for_a_shell(env)) + &super::with_options(env)))?
        {
            report(Step::Notice(notice));
        }
        Ok(())
    }
}

/// What the worker thread tells the thread that watches the time.
enum Step {
    /// The session's folders that have no lease so far. On a full disk they never get one.
    Unleased(Vec<PathBuf>),
    /// What to print for the model.
    Notice(serde_json::Value),
    Failed(Error),
}

/// The model's shell may not have this program on its PATH.
fn name_for_a_shell(env: &Environment) -> PathBuf {
    let mut folders = std::env::split_paths(env.variable("PATH").unwrap_or_default());
    let is_on_path = folders.any(|folder| folder.is_absolute() && folder.join("gleaner").is_file());
    std::env::current_exe().ok().filter(|_| !is_on_path).unwrap_or("gleaner".into())
}

fn launch_pass(
    env: &Environment,
    config: Option<&Path>,
    verbose: u8,
    unleased: &[PathBuf],
) -> Result<()> {
    let failure = |error: std::io::Error| Error::failed(error.to_string());
    let program = std::env::current_exe().map_err(failure)?;
    // It runs in `/`, or the pass would itself keep the agent's tree in use.
    let mut command = env.command(program.as_ref(), Path::new("/"))?;
    command.args(["watch", "--once"]).args(std::iter::repeat_n("-v", verbose.into()));
    for folder in unleased {
        command.arg("--occupy").arg(folder);
    }
    for file in env.added_configs() {
        command.arg("--with").arg(file);
    }
    if let Some(file) = config {
        command.arg("--config").arg(env.absolute(file)?);
    }
    gleaner_fs::spawn_detached(&mut command).map_err(failure)
}
