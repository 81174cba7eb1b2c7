use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use gleaner_core::text::quote;
use gleaner_core::{Environment, Result};

use crate::console;

/// Codex gives the hook at a session's end one second.
const PATIENCE: Duration = Duration::from_millis(700);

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
    /// Never fails and never lingers, whatever the input, the config or the disk does.
    pub(super) fn run(self, env: Result<Environment>, config: Option<&Path>) -> ExitCode {
        let Ok(env) = env else { return ExitCode::SUCCESS };
        let (event, (sender, receiver), its_env) = (self.event, mpsc::channel(), env.clone());
        let _ = std::thread::Builder::new().spawn(move || self.answer(&its_env, &sender));
        let deadline = Instant::now() + PATIENCE;
        let next =
            || receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        let answer = std::iter::from_fn(next).last().unwrap_or_default();
        if let Some(notice) = &answer.notice {
            let _ = console::print_json_line(notice);
        }
        if event == Event::Start && gleaner_core::claim_pass(&env) {
            let _ = launch_pass(&env, config, &answer.unleased);
        }
        ExitCode::SUCCESS
    }

    /// Sends a better answer after each step, since the next may take too long.
    fn answer(&self, env: &Environment, answers: &mpsc::Sender<Answer>) -> Option<()> {
        let input = Some(std::io::stdin()).filter(|stdin| !stdin.is_terminal())?;
        let hook = gleaner_core::Hook::read(input.lock()).ok()?;
        if self.event == Event::End {
            return hook.end(env, self.pid).ok();
        }
        let mut unleased: Vec<_> = hook.folders().collect();
        answers.send(Answer { notice: None, unleased: unleased.clone() }).ok()?;
        if hook.start(env, self.pid).is_ok() {
            unleased.clear();
        }
        let notice = hook.notice(env, &quote(name_for_a_shell(env))).ok().flatten();
        answers.send(Answer { notice, unleased }).ok()
    }
}

#[derive(Default)]
struct Answer {
    notice: Option<serde_json::Value>,
    /// The session's folders, if no lease could be written, as on a full disk.
    unleased: Vec<PathBuf>,
}

/// The model's shell may not have this program on its PATH.
fn name_for_a_shell(env: &Environment) -> PathBuf {
    let mut folders = std::env::split_paths(env.variable("PATH").unwrap_or_default());
    let is_on_path = folders.any(|folder| folder.is_absolute() && folder.join("gleaner").is_file());
    std::env::current_exe().ok().filter(|_| !is_on_path).unwrap_or("gleaner".into())
}

fn launch_pass(env: &Environment, config: Option<&Path>, unleased: &[PathBuf]) -> Option<()> {
    // From the root, or the pass would itself keep the agent's tree in use.
    let mut command = env.command(std::env::current_exe().ok()?.as_ref(), Path::new("/")).ok()?;
    command.args(["watch", "--once"]);
    for folder in unleased {
        command.arg("--occupy").arg(folder);
    }
    if let Some(file) = config {
        command.arg("--config").arg(env.absolute(file).ok()?);
    }
    gleaner_fs::spawn_detached(&mut command).ok()
}
