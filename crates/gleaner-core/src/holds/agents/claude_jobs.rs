//! Claude Code's background jobs. One can be resumed with no process running, so its record alone
//! says whether it still needs its folders.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::reader::{AgentReader, at, branch, children, json, name_of, session_is};
use crate::holds::claims::Effect;
use crate::model::reason::{Doing, Owner};
use crate::model::{ItemResult, Reason, cannot};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobFile {
    state: String,
    tempo: Option<String>,
    cwd: Option<PathBuf>,
    worktree_path: Option<PathBuf>,
    worktree_branch: Option<String>,
    in_flight: Option<InFlight>,
    routine: Option<Value>,
    self_wake: Option<bool>,
    intent: Option<String>,
    initial_prompt: Option<String>,
}

#[derive(Deserialize)]
struct InFlight {
    #[serde(default)]
    kinds: Vec<String>,
}

impl JobFile {
    /// Such a job is `done` between two of its runs.
    fn recurs(&self) -> bool {
        let mut kinds = self.in_flight.iter().flat_map(|in_flight| &in_flight.kinds);
        let mut prompts = self.intent.iter().chain(&self.initial_prompt);
        self.routine.is_some()
            || self.self_wake == Some(true)
            || kinds.any(|kind| kind == "session_cron")
            || prompts.any(|prompt| prompt.trim_start().to_lowercase().starts_with("/loop"))
    }

    /// `None` if it is over.
    fn doing(&self) -> Option<Doing> {
        match self.state.as_str() {
            "working" | "blocked" => Some(Doing::Unfinished),
            // The state is that of its last turn, and the tempo shows that another has begun.
            "done" | "failed" | "stopped" if self.tempo.as_deref() == Some("active") => {
                Some(Doing::AtWorkAgain)
            }
            "done" if self.recurs() => Some(Doing::Recurring),
            "done" | "failed" | "stopped" => None,
            other => Some(Doing::Unrecognized(other.into())),
        }
    }
}

pub(super) fn read_claims(reader: &mut AgentReader) {
    let jobs = reader.home.join("jobs");
    let pins = json::<HashSet<String>>(&jobs.join("pins.json")).map(Option::unwrap_or_default);
    for folder in reader.or_hold_all(children(&jobs)).unwrap_or_default() {
        let (id, file) = (name_of(&folder), folder.join("state.json"));
        let pin = match &pins {
            Ok(ids) => {
                ids.contains(&id).then(|| session_is(&Owner::ClaudeJob(id.clone()), Doing::Pinned))
            }
            // Any job may be pinned then, but nothing else.
            Err(reason) => Some(Effect::Keeps(Reason::Unread(reason.clone()))),
        };
        let read = report_job(reader, &id, &file, pin.as_ref());
        if read.is_err() && (pin.is_some() || !reader.is_abandoned(&file)) {
            reader.or_hold_all(read);
        }
    }
}

fn report_job(
    reader: &mut AgentReader,
    id: &str,
    file: &Path,
    pin: Option<&Effect>,
) -> ItemResult<()> {
    let Some(job) = json::<JobFile>(file)? else { return Ok(()) };
    let folders = [&job.cwd, &job.worktree_path].into_iter().flatten();
    let mut targets: Vec<_> = folders.filter_map(|path| at(path)).collect();
    let names_no_folder = targets.is_empty();
    targets
        .extend(job.worktree_branch.iter().map(|name| branch(job.worktree_path.as_deref(), name)));
    let own = job.doing().map(|doing| session_is(&Owner::ClaudeJob(id.into()), doing));
    for effect in own.iter().chain(pin) {
        if names_no_folder {
            return Err(cannot("understand", file, &"it names no folder"));
        }
        reader.report(targets.clone(), effect, Some(id));
    }
    Ok(())
}
