//! Cortex's registry of the sessions that use its graphs.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::reader::{AgentReader, json, start_text};
use crate::holds::claims::{Effect, Target};
use crate::holds::recorded_process::RecordedProcess;
use crate::model::paths::resolved;
use crate::model::{ItemResult, Reason};

#[derive(Deserialize)]
struct RegistryFile {
    claude_pid: u32,
    claude_start_time: Option<Value>,
    project_root: Option<PathBuf>,
}

pub(super) fn read_claims(reader: &mut AgentReader) {
    reader.each_process_file(&reader.home.join("session-registry"), registration);
}

fn registration(reader: &mut AgentReader, file: &Path) -> ItemResult<()> {
    let Some(RegistryFile { claude_pid: pid, claude_start_time, project_root }) = json(file)?
    else {
        return Ok(());
    };
    let start = start_text(claude_start_time);
    let store = reader.agent.to_owned();
    let graph = project_root
        .filter(|root| root.is_absolute())
        .map(|root| Target::Caches { store: store.clone(), project: resolved(&root) });
    let reason = Reason::CortexSession { pid, names_its_graph: graph.is_some() };
    let process = RecordedProcess::new(file, pid, start.as_deref());
    if let Some(reason) = process.while_alive(reader.sight, reason) {
        reader.report([graph.unwrap_or(Target::Agent(store))], &Effect::Keeps(reason), None);
    } else if let Ok(used) = file.metadata().and_then(|metadata| metadata.modified()) {
        // Reading a graph moves no date in it, so this can be the only trace of its last use.
        reader.report(graph, &Effect::Ended(used), None);
    }
    Ok(())
}
