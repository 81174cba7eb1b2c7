//! claude-squad's paused instances. A live one is a tmux session, which the process scan sees.

use std::path::PathBuf;

use serde::Deserialize;

use super::reader::{Probe, at, branch, hold, json};
use crate::model::HoldKind;
use crate::model::text::inert;

const PAUSED: u64 = 3;

#[derive(Deserialize)]
struct State {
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

pub(super) fn probe(probe: &mut Probe) {
    let state: Option<State> = probe.or_hold_all(json(&probe.home.join("state.json"))).flatten();
    for Instance { title, status, worktree } in
        state.and_then(|state| state.instances).unwrap_or_default()
    {
        let name = inert(title.as_ref().unwrap_or(&worktree.branch_name));
        let effect = match status {
            ..PAUSED => continue,
            PAUSED => hold(
                HoldKind::Resumable,
                format!("the claude-squad instance {name} is paused"),
                "kill it in claude-squad",
            ),
            _ => hold(
                HoldKind::Unknown,
                format!("the claude-squad instance {name} has the status {status}"),
                "upgrade gleaner",
            ),
        };
        let its_branch = branch(worktree.repo_path.as_deref(), &worktree.branch_name);
        probe.claim(at(&worktree.path).into_iter().chain([its_branch]), &effect, title.as_deref());
    }
}
