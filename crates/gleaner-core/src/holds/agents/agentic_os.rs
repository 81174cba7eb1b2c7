//! Reads agentic-os's lease files, each of which names a session's worktrees and branches.

use std::path::{Path, PathBuf};
use std::time::Duration;

use gleaner_fs::Liveness;
use jiff::Timestamp;
use serde::Deserialize;

use super::reader::{AgentReader, at, branch, files_ending, json, name_of, session_is};
use crate::holds::claims::{Effect, Target};
use crate::holds::recorded_process::RecordedProcess;
use crate::model::paths::resolved;
use crate::model::reason::{Doing, Owner, Protection};
use crate::model::report::system_time;
use crate::model::{ItemResult, OrCannot, Reason};

/// How long agentic-os itself waits for a dead session to come back.
const GRACE: Duration = Duration::from_hours(24);

#[derive(Deserialize)]
enum LeaseFormat {
    #[serde(rename = "agentic-os.native-lease.v1")]
    One,
}

#[derive(Deserialize)]
struct LeaseFile {
    #[serde(rename = "format")]
    _format: LeaseFormat,
    id: String,
    /// agentic-os sets this to 0 once it has given the session up.
    pid: u32,
    process_start: Option<String>,
    session_root: Option<PathBuf>,
    #[serde(deserialize_with = "Option::deserialize")]
    artifacts: Option<Vec<Artifact>>,
    dead_since: Option<Timestamp>,
    released: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Artifact {
    repository: Option<PathBuf>,
    worktree: PathBuf,
    branch: Option<String>,
}

pub(super) fn read_claims(reader: &mut AgentReader) {
    let on_macos = reader.env.home().join("Library/Caches/agentic-os/native-shadow");
    let mut everything =
        vec![Target::Agent(reader.agent.to_owned()), Target::Below(reader.home.clone())];
    let mut failure = None;
    for home in [reader.home.clone(), on_macos] {
        let files = files_ending(&home.join("leases"), "json");
        for file in files.map_err(|reason| failure = Some(reason)).unwrap_or_default() {
            match lease(reader, &file) {
                Ok(targets) => everything.extend(targets),
                Err(_) if reader.is_abandoned(&file) => {}
                Err(reason) => failure = Some(reason),
            }
        }
    }
    // As agentic-os itself has it: one unreadable lease makes every worktree count as live.
    if let Some(reason) = failure {
        reader.report(everything, &Effect::Keeps(Reason::Unread(reason)), None);
    }
}

fn lease(reader: &mut AgentReader, file: &Path) -> ItemResult<Vec<Target>> {
    let Some(lease) = json::<LeaseFile>(file)? else { return Ok(Vec::new()) };
    let root = lease.session_root.iter().filter(|root| root.is_absolute());
    let mut targets: Vec<_> = root.map(|root| Target::Below(resolved(root))).collect();
    for artifact in lease.artifacts.iter().flatten() {
        let named =
            artifact.branch.as_ref().map(|name| branch(artifact.repository.as_deref(), name));
        let own: Vec<_> = at(&artifact.worktree).into_iter().chain(named).collect();
        if name_of(&artifact.worktree).ends_with("-workdir") && artifact.worktree.exists() {
            let why =
                Protection::Stated("agentic-os leaves a -workdir folder to its person".into());
            reader.report(own.clone(), &Effect::Keeps(Reason::Protected(why)), None);
        }
        targets.extend(own);
    }
    let owner = Owner::AgenticOs(lease.id.clone());
    let process = RecordedProcess::new(file, lease.pid, lease.process_start.as_deref());
    // agentic-os notes a death where it can see the process, which gleaner may not.
    let running = (lease.pid != 0)
        .then(|| process.while_alive(reader.sight, Reason::Session(owner.clone(), Doing::Running)))
        .flatten()
        .filter(|_| {
            lease.dead_since.is_none() || process.liveness(reader.sight) == Liveness::Alive
        });
    // A session can release its lease and go on running. Only its start tells it from a later process.
    let is_named = lease.process_start.as_ref().is_some_and(|start| !start.is_empty());
    let effect = if let Some(running) = running.filter(|_| lease.released.is_none() || is_named) {
        Effect::Keeps(running)
    } else if let Some(released) = lease.released {
        Effect::Ended(system_time(released))
    } else {
        let written = file.metadata().and_then(|metadata| metadata.modified());
        let (since, wait) = match lease.dead_since {
            Some(since) => (system_time(since), Some(GRACE)),
            None => (
                written.or_cannot("read", file)?,
                // With no process, it was dead by the time that it was written.
                if lease.pid == 0 { Some(GRACE) } else { reader.abandon_after.0 },
            ),
        };
        match wait.and_then(|wait| since.checked_add(wait)) {
            Some(given_up) if given_up < reader.env.now() => Effect::Ended(given_up),
            _ => session_is(&owner, Doing::Crashed),
        }
    };
    reader.report(targets.clone(), &effect, Some(&lease.id));
    Ok(targets)
}
