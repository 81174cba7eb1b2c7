//! `gleaner session`: the commands with which a harness takes, renews and ends a session's lease.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use gleaner_core::internal::units::parse_duration;
use gleaner_core::text::{inert, quote};
use gleaner_core::{Environment, Leases, NewSession, Result, SessionState, internal};
use gleaner_fs::Caller;

use super::{Context, print_outcome, restore};
use crate::json::{SessionList, VERSION};
use crate::render::Page;
use crate::{child, console, render};

/// Say what a session is doing, so that its tree and branches are safe until it ends
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  id=$(gleaner session start --tree . --check 'npm test')\n  gleaner session end $id\n  gleaner session run --tree . -- claude"
)]
pub struct Session {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take a lease, and print its id
    #[command(
        after_help = "Example:\n  id=$(gleaner session start --tree . --branch fix --check 'npm test')"
    )]
    Start {
        #[command(flatten)]
        lease: LeaseOptions,
        #[command(flatten)]
        holder: HolderOption,
    },
    /// Hold a lease for as long as a command runs
    #[command(after_help = "Example:\n  gleaner session run --tree . -- my-agent --task fix")]
    Run {
        #[command(flatten)]
        lease: LeaseOptions,
        #[arg(
            help = "The command and its arguments; it finds the id in GLEANER_SESSION",
            last = true,
            required = true,
            value_name = "CMD"
        )]
        command: Vec<OsString>,
    },
    /// Give a session more trees and branches
    #[command(after_help = "Example:\n  gleaner session add $id --tree ../review --branch review")]
    #[command(group = clap::ArgGroup::new("more").required(true).multiple(true))]
    Add {
        /// What `session start` printed
        id: String,
        /// A folder that the session works in, or is about to make; may be repeated
        #[arg(long, value_name = "PATH", group = "more")]
        tree: Vec<PathBuf>,
        /// A branch that belongs to the session; may be repeated
        #[arg(long, value_name = "NAME", group = "more")]
        branch: Vec<String>,
    },
    /// Say that a session is still running
    #[command(after_help = "Example:\n  gleaner session heartbeat $id")]
    Heartbeat {
        /// What `session start` printed
        id: String,
    },
    /// Keep a session's tree and branches until it is resumed or ended
    #[command(after_help = "Example:\n  gleaner session pause $id")]
    Pause {
        /// What `session start` printed
        id: String,
    },
    /// Take the lease again, rebuild what was reclaimed, and run the session's check
    #[command(after_help = "Example:\n  gleaner session resume $id")]
    Resume {
        /// What `session start` printed
        id: String,
        #[command(flatten)]
        holder: HolderOption,
    },
    /// Let a session's residue go, once the waiting time has passed
    #[command(after_help = "Example:\n  gleaner session end $id")]
    End {
        /// What `session start` printed
        id: String,
        /// Its work is over, so its trees lose their outputs within the hour, and go within a day
        #[arg(long)]
        finished: bool,
        /// Leave it as it is if it has been paused, or if another process than this has taken it over
        #[arg(long, value_name = "PID", conflicts_with = "finished")]
        held_by: Option<u32>,
    },
    /// Show each session with its state, tree, branches and what was reclaimed
    #[command(after_help = "Example:\n  gleaner session list --json")]
    List,
}

#[derive(clap::Args)]
struct HolderOption {
    /// The session runs while this process lives [default: the one that called gleaner, past any `sh -c`]
    #[arg(long)]
    pid: Option<u32>,
}

impl HolderOption {
    /// Warns where the process may be about to exit, unless heartbeats will keep the session running.
    fn pid(&self, has_ttl: bool) -> u32 {
        self.pid.unwrap_or_else(|| {
            let caller = Caller::find();
            if !has_ttl && !matches!(caller, Caller::Lasting(_)) {
                console::warn(&format!(
                    "the session counts as running only until the shell that called gleaner (pid {}) exits; name its process with --pid, as in --pid $$",
                    caller.pid()
                ));
            }
            caller.pid()
        })
    }
}

#[derive(clap::Args)]
struct LeaseOptions {
    /// The folder that the session works in, or is about to make
    #[arg(long, value_name = "PATH")]
    tree: Option<PathBuf>,

    /// It also counts as running for this long after each heartbeat
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    ttl: Option<Duration>,

    /// A branch that belongs to the session; may be repeated
    #[arg(long, value_name = "NAME")]
    branch: Vec<String>,

    /// A shell command that must pass when the session is resumed
    #[arg(long, value_name = "CMD")]
    check: Option<String>,

    /// A VM disk image that backs the tree, which is then kept
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,

    /// Use this id instead of a new one
    #[arg(long)]
    id: Option<String>,
}

impl LeaseOptions {
    fn held_by(self, pid: u32) -> NewSession {
        let mut new = NewSession::default();
        (new.id, new.tree, new.branches) = (self.id, self.tree, self.branch);
        (new.pid, new.ttl, new.check, new.image) = (Some(pid), self.ttl, self.check, self.image);
        new
    }
}

impl Session {
    /// Only a resume needs the settings, which `open` loads.
    pub(super) fn run(
        self,
        env: &Environment,
        config: Option<&Path>,
        json: bool,
        open: impl FnOnce() -> Result<Context>,
    ) -> Result<ExitCode> {
        let leases = || {
            let leases = Leases::new(env.clone(), config);
            if let Some(error) = leases.config_error() {
                console::warn(&format!("nothing is collected until the config is fixed: {error}"));
            }
            leases
        };
        let mut page = Page::new(env.home());
        let session = match self.action {
            Action::Start { lease, holder } => {
                let pid = holder.pid(lease.ttl.is_some_and(|ttl| !ttl.is_zero()));
                let session = leases().start_session(&lease.held_by(pid))?;
                page.line(inert(&session.id));
                warn_of_missing(&session);
                session
            }
            Action::Add { id, tree, branch } => leases()
                .add_to_session(&id, &tree, &branch)
                .inspect(warn_of_missing)
                .inspect(warn_if_crashed)?,
            Action::Heartbeat { id } => leases().heartbeat_session(&id).inspect(warn_if_crashed)?,
            Action::Pause { id } => leases().pause_session(&id)?,
            Action::End { id, held_by: Some(pid), .. } => {
                internal::release_session(&leases(), &id, pid)?
            }
            Action::End { id, finished: true, .. } => leases().finish_session(&id)?,
            Action::End { id, .. } => leases().end_session(&id)?,
            Action::Run { lease, command } => return run(env, &leases(), lease, &command),
            Action::Resume { id, holder } => {
                let (context, pid) = (open()?, Some(holder.pid(false)));
                let restoration =
                    context.gleaner.resume_session(&id, pid, &mut context.runner())?;
                return restore::show(&context, &restoration);
            }
            Action::List => {
                let sessions = leases().sessions()?;
                render::sessions::list(
                    &mut page,
                    &sessions,
                    env.now().try_into().unwrap_or_default(),
                );
                let list = SessionList { schema: VERSION, sessions: &sessions };
                return print_outcome(json, &list, None, || page.into_text());
            }
        };
        print_outcome(json, &session, None, || page.into_text())
    }
}

/// A caller that sends a heartbeat, or adds a tree, believes that the session is running.
fn warn_if_crashed(session: &gleaner_core::Session) {
    if session.state == SessionState::Resumable && !session.paused {
        console::warn(&format!(
            "the session counts as crashed, and will be given up in time; to take it again: gleaner session resume {} --pid PID",
            quote(&session.id)
        ));
    }
}

fn warn_of_missing(session: &gleaner_core::Session) {
    if let Some(output) = session.reclaimed.first() {
        console::warn(&format!(
            "outputs were reclaimed there; to rebuild them: gleaner restore {}",
            quote(&output.tree)
        ));
    }
    if let Some(fallback) = session.reclaimed.iter().find_map(|output| output.fallback.as_ref()) {
        console::warn(fallback);
    }
}

fn run(
    env: &Environment,
    leases: &Leases,
    lease: LeaseOptions,
    words: &[OsString],
) -> Result<ExitCode> {
    let mut command = child::command(env, words)?;
    let mut holder = std::process::id();
    let session = leases.start_session(&lease.held_by(holder))?;
    warn_of_missing(&session);
    let status = child::run(command.env("GLEANER_SESSION", &session.id), |pid| {
        // The child takes the lease over, so that it lasts even if gleaner is killed.
        if internal::hand_over_session(leases, &session.id, pid).is_ok() {
            holder = pid;
        }
    });
    if let Err(error) = internal::release_session(leases, &session.id, holder) {
        console::warn(&format!("the session stays resumable: {error}"));
    }
    status.map(child::exit_code)
}
