//! Claude Code's session files and worktree locks.

use std::path::{Path, PathBuf};

use gleaner_fs::{Liveness, Sight};
use serde::Deserialize;
use serde_json::Value;

use super::reader::{AgentReader, at, json, start_text};
use super::{claude_jobs, claude_transcripts};
use crate::holds::claims::Effect;
use crate::holds::recorded_process::RecordedProcess;
use crate::model::{ItemResult, Reason, cannot};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SessionFile {
    pid: u32,
    cwd: PathBuf,
    session_id: Option<String>,
    proc_start: Option<Value>,
    pid_domain: Option<String>,
}

pub(super) fn read_claims(reader: &mut AgentReader) {
    reader.each_process_file(&reader.home.join("sessions"), session);
    claude_jobs::read_claims(reader);
    claude_transcripts::read_claims(reader);
}

fn session(reader: &mut AgentReader, file: &Path) -> ItemResult<()> {
    let Some(session) = json::<SessionFile>(file)? else { return Ok(()) };
    let start = start_text(session.proc_start);
    let process = RecordedProcess {
        namespace: session.pid_domain.as_deref(),
        ..RecordedProcess::new(file, session.pid, start.as_deref())
    };
    if let Some(reason) = process.while_alive(
        reader.sight,
        Reason::AgentSession { title: "Claude Code".into(), pid: session.pid },
    ) {
        // By its folder, because the id can be stale.
        let target =
            at(&session.cwd).ok_or_else(|| cannot("understand", file, &"cwd is not absolute"))?;
        reader.report([target], &Effect::Keeps(reason), session.session_id.as_deref());
    }
    Ok(())
}

/// Whether a worktree's lock is Claude Code's own, and its process is provably dead. The reason then
/// reads `claude agent NAME (pid N)` or `claude session NAME (pid N start TIME)`.
pub(crate) fn is_stale_lock(reason: &str, git_dir: &Path) -> bool {
    let stale = || {
        let process = process_in(reason)?;
        let (pid, start) = process.split_once(" start ").unzip();
        let pid = pid.unwrap_or(process);
        let file = git_dir.join("locked");
        let process = RecordedProcess::new(&file, pid.parse().ok()?, start);
        Some(process.liveness(&Sight::default()) == Liveness::Dead)
    };
    stale().unwrap_or(false)
}

/// Whether Claude Code has locked a worktree for this reason, which it does for as long as it works there.
pub(crate) fn is_its_lock(reason: &str) -> bool {
    process_in(reason).is_some()
}

fn process_in(reason: &str) -> Option<&str> {
    let rest = reason.strip_prefix("claude agent ").or(reason.strip_prefix("claude session "))?;
    Some(rest.strip_suffix(')')?.rsplit_once(" (pid ")?.1)
}
