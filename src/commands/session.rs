//! `gleaner session`: the commands with which a harness takes, renews and ends a session's lease.

use std::ffi::OsString;
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use gleaner_core::text::{inert, quote};
use gleaner_core::units::parse_duration;
use gleaner_core::{NewSession, Result};

use super::{Context, restore};
use crate::json::{SessionList, VERSION};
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
        lease: Lease,
        #[command(flatten)]
        holder: Holder,
    },
    /// Hold a lease for as long as a command runs
    #[command(after_help = "Example:\n  gleaner session run --tree . -- my-agent --task fix")]
    Run {
        #[command(flatten)]
        lease: Lease,
        #[arg(
            help = "The command and its arguments; it finds the id in GLEANER_SESSION",
            last = true,
            required = true,
            value_name = "CMD"
        )]
        command: Vec<OsString>,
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
        holder: Holder,
    },
    /// Let a session's residue go, once the waiting time has passed
    #[command(after_help = "Example:\n  gleaner session end $id")]
    End {
        /// What `session start` printed
        id: String,
    },
    /// Show each session with its state, tree, branches and what was reclaimed
    #[command(after_help = "Example:\n  gleaner session list --json")]
    List,
}

#[derive(clap::Args)]
struct Holder {
    /// The session runs while this process lives [default: the one that called gleaner]
    #[arg(long)]
    pid: Option<u32>,
}

impl Holder {
    fn pid(&self) -> u32 {
        self.pid.unwrap_or_else(parent_id)
    }
}

#[derive(clap::Args)]
struct Lease {
    /// The folder that the session works in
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

impl Lease {
    fn held_by(self, pid: u32) -> NewSession {
        let mut new = NewSession::default();
        (new.id, new.tree, new.branches) = (self.id, self.tree, self.branch);
        (new.pid, new.ttl, new.check, new.image) = (Some(pid), self.ttl, self.check, self.image);
        new
    }
}

impl Session {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let gleaner = &context.gleaner;
        let quietly = |session| context.show(&session, |_| {});
        match self.action {
            Action::Start { lease, holder } => {
                let session = gleaner.start_session(&lease.held_by(holder.pid()))?;
                warn_of_missing(&session);
                context.show(&session, |page| page.line(inert(&session.id)))
            }
            Action::Run { lease, command } => run(context, lease, &command),
            Action::Heartbeat { id } => quietly(gleaner.heartbeat_session(&id)?),
            Action::Pause { id } => quietly(gleaner.pause_session(&id)?),
            Action::End { id } => quietly(gleaner.end_session(&id)?),
            Action::Resume { id, holder } => restore::show(
                context,
                &gleaner.resume_session(&id, Some(holder.pid()), &mut context.runner())?,
            ),
            Action::List => {
                let sessions = gleaner.sessions()?;
                let now = gleaner.environment().now().try_into().unwrap_or_default();
                context.show(&SessionList { schema: VERSION, sessions: &sessions }, |page| {
                    render::sessions::list(page, &sessions, now);
                })
            }
        }
    }
}

fn warn_of_missing(session: &gleaner_core::Session) {
    if let Some(output) = session.reclaimed.first() {
        console::warn(&format!(
            "outputs were reclaimed there; to rebuild them: gleaner restore {}",
            quote(&output.tree)
        ));
    }
}

fn run(context: &Context, lease: Lease, words: &[OsString]) -> Result<ExitCode> {
    let gleaner = &context.gleaner;
    let mut command = child::command(gleaner.environment(), words)?;
    let mut holder = std::process::id();
    let session = gleaner.start_session(&lease.held_by(holder))?;
    warn_of_missing(&session);
    let status = child::run(command.env("GLEANER_SESSION", &session.id), |pid| {
        // The child takes the lease over, so that it lasts even if gleaner is killed.
        if gleaner.hand_over_session(&session.id, pid).is_ok() {
            holder = pid;
        }
    });
    if let Err(error) = gleaner.release_session(&session.id, holder) {
        console::warn(&format!("the session stays resumable: {error}"));
    }
    status.map(child::exit_code)
}
