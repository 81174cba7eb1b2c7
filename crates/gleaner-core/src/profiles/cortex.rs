//! Cortex's registry of the sessions that use its graphs.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::probe::{Probe, files_ending, hold, is_dead, json};
use crate::HoldKind;
use crate::claims::{Effect, Target};
use crate::environment::resolved;
use crate::error::Answer;

#[derive(Deserialize)]
struct Registration {
    claude_pid: u32,
    claude_start_time: Option<Value>,
    project_root: Option<PathBuf>,
}

pub(super) fn probe(probe: &mut Probe) {
    for file in probe
        .or_hold_all(files_ending(&probe.home.join("session-registry"), "json"))
        .unwrap_or_default()
    {
        let read = registration(probe, &file);
        probe.or_hold_all(read);
    }
}

fn registration(probe: &mut Probe, file: &Path) -> Answer<()> {
    let Some(Registration { claude_pid: pid, claude_start_time, project_root }) = json(file)?
    else {
        return Ok(());
    };
    let start = claude_start_time.map(|start| start.as_str().map_or(start.to_string(), Into::into));
    let store = probe.agent.to_owned();
    let graph = project_root
        .filter(|root| root.is_absolute())
        .map(|root| Target::Caches { store: store.clone(), project: resolved(&root) });
    if !is_dead(pid, start.as_deref()) {
        let what = if graph.is_some() { "uses it" } else { "does not say which graph it uses" };
        let effect = hold(
            HoldKind::InUse,
            format!("a Cortex session (pid {pid}) {what}"),
            "end that session",
        );
        probe.claim([graph.unwrap_or(Target::Agent(store))], &effect, None);
    } else if let Ok(used) = file.metadata().and_then(|metadata| metadata.modified()) {
        // Reading a graph moves no date in it, so this is the only trace of its last use.
        probe.claim(graph, &Effect::Ended(used), None);
    }
    Ok(())
}
