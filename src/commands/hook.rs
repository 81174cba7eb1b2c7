//! `gleaner hook start` and `hook end`, which an agent runs when a session begins and ends.
//!
//! A hook must never get in the agent's way. It exits with 0 whatever happens, and its stdout is
//! only for a notice to the model, so failures go to the log file. The work runs on a second
//! thread, which is abandoned at the time limit.
//!
//! Only a session whose tree has gone waits for longer. Another process brings that back, so that the
//! work is finished even if the agent kills the hook.

use std::fmt::Display;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use gleaner_core::text::{inert, quote};
use gleaner_core::{Environment, Error, Gleaner, Result};

use crate::console;
use crate::log_file::LogFile;
use crate::pass_record::PassRecord;

/// Codex gives the hook at a session's end one second.
const TIME_LIMIT: Duration = Duration::from_millis(700);
/// For finding a resumed conversation's tree. Earlier releases told the agents to wait three seconds.
const TIME_TO_LOOK: Duration = Duration::from_millis(2500);
/// For bringing a tree back. Setup tells the agents to wait a little longer than this.
const TIME_TO_BRING_BACK: Duration = Duration::from_secs(25);
/// For a collector that is at work.
const TIME_FOR_THE_LOCK: Duration = Duration::from_secs(1);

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
        let (worker_env, worker_config) = (env.clone(), config.map(Path::to_owned));
        let work = move || {
            if let Err(error) = self.work(&worker_env, worker_config.as_deref(), &sender) {
                let _ = sender.send(Step::Failed(error));
            }
        };
        if let Err(error) = std::thread::Builder::new().spawn(work) {
            log_failure(&error);
        }
        let (began, mut limit) = (Instant::now(), TIME_LIMIT);
        let (mut unleased, mut notice) = (Vec::new(), None);
        loop {
            match steps.recv_timeout(limit.saturating_sub(began.elapsed())) {
                Ok(Step::Unleased(folders)) => unleased = folders,
                Ok(Step::Notice(latest)) => notice = latest,
                Ok(Step::NeedsTime(longer)) => limit = longer,
                Ok(Step::Failed(error)) => log_failure(&error),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    log_failure(&format!("it timed out after {limit:?}"));
                    break;
                }
            }
        }
        if let Some(notice) = notice {
            let _ = console::print_json_line(&notice);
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
    fn work(
        &self,
        env: &Environment,
        config: Option<&Path>,
        steps: &mpsc::Sender<Step>,
    ) -> Result<()> {
        let report = |step| drop(steps.send(step));
        if std::io::stdin().is_terminal() {
            return Err(Error::usage("its input is a terminal, and not an agent's JSON"));
        }
        let mut hook = gleaner_core::Hook::read(std::io::stdin().lock())?;
        if self.event == Event::End {
            return hook.end(env, self.pid);
        }
        if hook.folders().next().is_none() {
            return Err(Error::usage("no lease was written: the input names no usable folder"));
        }
        self.lease(env, &hook, &report);
        let mut gone = Vec::new();
        let program = quote(name_for_a_shell(env)) + &super::with_options(env);
        if hook.may_need_a_tree() {
            report(Step::NeedsTime(TIME_TO_LOOK));
            let mut see_to_trees = || {
                let gleaner = Gleaner::open(env.clone(), config)?;
                gleaner.follow_conversation(&mut hook);
                self.lease(env, &hook, &report);
                gone = gleaner.trees_gone_from(&hook)?;
                // It names the command, in case the time runs out.
                report(Step::Notice(hook.notice_of(env, &program, &gone)?));
                for tree in gone.iter().filter(|tree| tree.command.is_some()) {
                    report(Step::NeedsTime(TIME_TO_BRING_BACK));
                    bring_back(&gleaner, config, &tree.path)?;
                }
                Ok(())
            };
            see_to_trees().unwrap_or_else(|error| report(Step::Failed(error)));
        }
        report(Step::Notice(hook.notice_of(env, &program, &gone)?));
        Ok(())
    }

    fn lease(&self, env: &Environment, hook: &gleaner_core::Hook, report: &dyn Fn(Step)) {
        report(Step::Unleased(hook.folders().collect()));
        match hook.start(env, self.pid) {
            Ok(()) => {
                report(Step::Unleased(Vec::new()));
                hook.folders().for_each(|folder| tracing::info!(path = %inert(folder), "leased"));
            }
            Err(error) => {
                report(Step::Failed(Error::failed(format!("no lease was written: {error}"))));
            }
        }
    }
}

/// What the worker thread tells the thread that watches the time.
enum Step {
    /// The session's folders that have no lease so far. On a full disk they never get one.
    Unleased(Vec<PathBuf>),
    /// What to print for the model, in the place of any earlier notice.
    Notice(Option<serde_json::Value>),
    /// A new time limit, counted from the start.
    NeedsTime(Duration),
    Failed(Error),
}

/// The model's shell may not have this program on its PATH.
fn name_for_a_shell(env: &Environment) -> PathBuf {
    let mut folders = std::env::split_paths(env.variable("PATH").unwrap_or_default());
    let is_on_path = folders.any(|folder| folder.is_absolute() && folder.join("gleaner").is_file());
    std::env::current_exe().ok().filter(|_| !is_on_path).unwrap_or("gleaner".into())
}

fn bring_back(gleaner: &Gleaner, config: Option<&Path>, tree: &Path) -> Result<()> {
    let failure = |why: &dyn Display| Error::failed(format!("{} is not back: {why}", quote(tree)));
    if !gleaner.is_free_within(TIME_FOR_THE_LOCK) {
        return Err(failure(&"another gleaner is at work"));
    }
    let mut child = launch(gleaner.environment(), config, |command| {
        command.args(["restore", "--no-rebuild"]).arg(tree);
    })?;
    let status = child.wait().map_err(|error| failure(&error))?;
    if status.success() {
        Ok(())
    } else {
        Err(failure(&"`gleaner restore` failed, and will say why"))
    }
}

fn launch_pass(
    env: &Environment,
    config: Option<&Path>,
    verbose: u8,
    unleased: &[PathBuf],
) -> Result<()> {
    let arguments = |command: &mut Command| {
        command.args(["watch", "--once"]).args(std::iter::repeat_n("-v", verbose.into()));
        for folder in unleased {
            command.arg("--occupy").arg(folder);
        }
    };
    launch(env, config, arguments).map(drop)
}

/// Starts this program again, in a process that outlives the hook.
fn launch(
    env: &Environment,
    config: Option<&Path>,
    arguments: impl FnOnce(&mut Command),
) -> Result<Child> {
    let failure = |error: std::io::Error| Error::failed(error.to_string());
    let program = std::env::current_exe().map_err(failure)?;
    // It runs in `/`, or it would itself keep the agent's tree in use.
    let mut command = env.command(program.as_ref(), Path::new("/"))?;
    arguments(&mut command);
    for file in env.added_configs() {
        command.arg("--with").arg(file);
    }
    if let Some(file) = config {
        command.arg("--config").arg(env.absolute(file)?);
    }
    gleaner_fs::spawn_detached(&mut command).map_err(failure)
}
