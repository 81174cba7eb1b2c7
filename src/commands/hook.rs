//! `gleaner hook start` and `hook end`, which an agent runs when a session begins and ends.
//!
//! A hook must never get in the agent's way. It exits with 0 whatever happens, and its stdout is
//! only for a notice to the model, so failures go to the log file. A second thread ends the process at
//! the time limit, wherever the work may be stuck.
//!
//! Only a session whose tree has gone waits for longer. Another process brings that back, so that the
//! work is finished even if the agent kills the hook.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::IsTerminal;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gleaner_core::text::{inert, quote};
use gleaner_core::{Environment, Error, Gleaner, Result, internal};

use crate::console;
use crate::log_file::LogFile;
use crate::pass_record::PassRecord;

/// Codex gives the hook at a session's end one second.
const TIME_LIMIT: Duration = Duration::from_millis(700);
/// For finding a resumed conversation's tree. An agent may have been told to wait only three seconds.
const TIME_TO_LOOK: Duration = Duration::from_millis(2500);
/// For bringing a tree back. Setup tells the agents to wait a little longer than this.
const TIME_TO_BRING_BACK: Duration = Duration::from_secs(25);
/// For another gleaner to finish.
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
    /// The two command lines that `setup` installs. An agent waits for these, and building the parser
    /// of all commands would take a good part of their time.
    pub(super) fn as_installed(arguments: &[OsString]) -> Option<Self> {
        let [_, command, event] = arguments else { return None };
        let event = clap::ValueEnum::from_str(event.to_str()?, false).ok()?;
        (command == "hook").then_some(Self { event, pid: None })
    }

    pub(super) fn run(
        self,
        env: Result<Environment>,
        config: Option<&Path>,
        verbose: u8,
    ) -> ExitCode {
        // Without a usable home there is no place for a lease, nor for the log.
        let Ok(env) = env else { return ExitCode::SUCCESS };
        let log = LogFile::new(&env);
        log.record_panics();
        let pending = Mutex::new(Pending { limit: TIME_LIMIT, unleased: Vec::new(), notice: None });
        let call = Call { hook: self, env, config, verbose, log, began: Instant::now(), pending };
        std::thread::scope(|scope| {
            if let Err(error) = std::thread::Builder::new().spawn_scoped(scope, || call.keep_time())
            {
                call.log_failure(&format!("it has no time limit: {error}"));
            }
            if let Ok(Err(error)) = catch_unwind(AssertUnwindSafe(|| call.work())) {
                call.log_failure(&error);
            }
            call.finish(&call.pending())
        })
    }
}

/// One call of a hook.
struct Call<'a> {
    hook: Hook,
    env: Environment,
    config: Option<&'a Path>,
    verbose: u8,
    log: LogFile,
    began: Instant,
    pending: Mutex<Pending>,
}

/// What is left to do when the hook ends. It is brought up to date after each step, since the next one may run past
/// the time limit.
struct Pending {
    /// Counted from the start.
    limit: Duration,
    /// The session's folders that have no lease so far. On a full disk they never get one.
    unleased: Vec<PathBuf>,
    /// What to print for the model.
    notice: Option<serde_json::Value>,
}

impl Call<'_> {
    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn log_failure(&self, why: &dyn Display) {
        let name = if self.hook.event == Event::Start { "hook start" } else { "hook end" };
        self.log.write(&format!("{name} failed: {why}"));
    }

    fn keep_time(&self) {
        loop {
            let pending = self.pending();
            let Some(left) = pending.limit.checked_sub(self.began.elapsed()) else {
                self.log_failure(&format!("it timed out after {:?}", pending.limit));
                self.finish(&pending);
            };
            drop(pending);
            std::thread::sleep(left);
        }
    }

    /// Ends the process. The caller keeps `pending` locked, so only one thread gets here.
    fn finish(&self, pending: &MutexGuard<Pending>) -> ! {
        let Self { env, config, verbose, log, .. } = self;
        if let Some(notice) = &pending.notice {
            let _ = console::print_json_line(notice);
        }
        if self.hook.event == Event::Start
            && gleaner_core::claim_pass(env)
            && let Err(error) = launch_pass(env, *config, *verbose, &pending.unleased)
        {
            PassRecord::begin(env, log).failed(&format!("it could not be started: {error}"));
        }
        // No exit handler may run beside a thread that is still at work.
        signal_hook::low_level::exit(0)
    }

    fn work(&self) -> Result<()> {
        let &Self { ref env, config, hook: Hook { event, pid }, .. } = self;
        if std::io::stdin().is_terminal() {
            return Err(Error::usage("its input is a terminal, and not an agent's JSON"));
        }
        let mut hook = gleaner_core::Hook::read(std::io::stdin().lock())?;
        if event == Event::End {
            return hook.end(env, pid);
        }
        if hook.folders().next().is_none() {
            return Err(Error::usage("no lease was written: the input names no usable folder"));
        }
        self.lease(&hook);
        let program = quote(name_for_a_shell(env)) + &super::with_options(env);
        let prepare_notice = |hook: &gleaner_core::Hook| {
            hook.notice(env, &program).map(|notice| self.pending().notice = notice)
        };
        if internal::may_need_a_tree(&hook) {
            self.pending().limit = TIME_TO_LOOK;
            let mut bring_back_trees = || {
                let gleaner = Gleaner::open(env.clone(), config)?;
                internal::follow_conversation(&gleaner, &mut hook);
                self.lease(&hook);
                let gone = internal::find_gone_trees(&gleaner, &mut hook)?;
                // It names the command, in case the time runs out.
                prepare_notice(&hook)?;
                for tree in gone.iter().filter(|tree| tree.command.is_some()) {
                    self.pending().limit = TIME_TO_BRING_BACK;
                    bring_back(&gleaner, config, &tree.path)?;
                }
                Ok(())
            };
            bring_back_trees().unwrap_or_else(|error: Error| self.log_failure(&error));
        }
        prepare_notice(&hook)
    }

    fn lease(&self, hook: &gleaner_core::Hook) {
        // Resolving them can hang, so that is done before `pending` is locked.
        let folders: Vec<_> = hook.folders().collect();
        self.pending().unleased.clone_from(&folders);
        match hook.start(&self.env, self.hook.pid) {
            Ok(()) => {
                self.pending().unleased.clear();
                for folder in &folders {
                    tracing::info!(path = %inert(folder), "leased");
                }
            }
            Err(error) => self.log_failure(&format!("no lease was written: {error}")),
        }
    }
}

/// The model's shell may not have this program on its PATH.
fn name_for_a_shell(env: &Environment) -> PathBuf {
    let mut folders = std::env::split_paths(env.variable("PATH").unwrap_or_default());
    let is_on_path = folders.any(|folder| folder.is_absolute() && folder.join("gleaner").is_file());
    std::env::current_exe().ok().filter(|_| !is_on_path).unwrap_or("gleaner".into())
}

fn bring_back(gleaner: &Gleaner, config: Option<&Path>, tree: &Path) -> Result<()> {
    let failure = |why: &dyn Display| Error::failed(format!("{} is not back: {why}", quote(tree)));
    if !internal::is_free_within(gleaner, TIME_FOR_THE_LOCK) {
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
