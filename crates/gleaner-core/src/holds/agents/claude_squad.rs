//! claude-squad's paused instances. A live one is a tmux session, which the process scan sees.

use std::path::PathBuf;

use serde::Deserialize;

use super::reader::{AgentReader, at, branch, json, session_is};
use crate::model::reason::{Doing, Owner};

const PAUSED: u64 = 3;

#[derive(Deserialize)]
struct StateFile {
    // Present but null when there are none.
    #[serde(deserialize_with = "Option::deserialize")]
    instances: Option<Vec<Instance>>,
}

#[derive(Deserialize)]
struct Instance {
    title: Option<String>,
    status: u64,
    worktree: Worktree,
}

#[derive(Deserialize)]
struct Worktree {
    repo_path: Option<PathBuf>,
    #[serde(rename = "worktree_path")]
    path: PathBuf,
    branch_name: String,
}

pub(super) fn read_claims(reader: &mut AgentReader) {
    let state: Option<StateFile> =
        reader.or_hold_all(json(&reader.home.join("state.json"))).flatten();
    let instances = state.and_then(|state| state.instances).unwrap_or_default();
    for Instance { title, status, worktree } in instances {
        let owner = Owner::ClaudeSquad(title.as_ref().unwrap_or(&worktree.branch_name).clone());
        let effect = match status {
            ..PAUSED => continue,
            PAUSED => session_is(&owner, Doing::Paused),
            _ => session_is(&owner, Doing::Unrecognized(status.to_string())),
        };
        let its_branch = branch(worktree.repo_path.as_deref(), &worktree.branch_name);
        let targets = at(&worktree.path).into_iter().chain([its_branch]);
        reader.report(targets, &effect, title.as_deref());
    }
}
