//! Claude Code's session files, background jobs and worktree locks.

use std::path::{Path, PathBuf};

use gleaner_fs::{Liveness, Sight};
use serde::Deserialize;
use serde_json::Value;

use super::probe::{Probe, at, children, hold, json, name_of, start_text};
use crate::HoldKind;
use crate::claims::Effect;
use crate::error::{Answer, cannot};
use crate::sessions::recorded::Recorded;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SessionFile {
    pid: u32,
    cwd: PathBuf,
    session_id: Option<String>,
    proc_start: Option<Value>,
    pid_domain: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    state: JobState,
    cwd: Option<PathBuf>,
    worktree_path: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum JobState {
    Working,
    Blocked,
    Done,
    Failed,
    Stopped,
}

pub(super) fn probe(probe: &mut Probe) {
    probe.each_process_file(&probe.home.join("sessions"), session);
    for folder in probe.or_hold_all(children(&probe.home.join("jobs"))).unwrap_or_default() {
        let read = job(probe, &folder);
        probe.or_hold_all(read);
    }
}

fn session(probe: &mut Probe, file: &Path) -> Answer<()> {
    let Some(session) = json::<SessionFile>(file)? else { return Ok(()) };
    let start = start_text(session.proc_start);
    let process = Recorded {
        namespace: session.pid_domain.as_deref(),
        ..Recorded::new(file, session.pid, start.as_deref())
    };
    let doing = format!("Claude Code (pid {}) has a session in it", session.pid);
    if let Some(hold) = process.hold(probe.sight, HoldKind::Running, &doing) {
        // By its folder, because the id can be stale.
        let target =
            at(&session.cwd).ok_or_else(|| cannot("understand", file, &"cwd is not absolute"))?;
        probe.claim([target], &Effect::Hold(hold), session.session_id.as_deref());
    }
    Ok(())
}

fn job(probe: &mut Probe, folder: &Path) -> Answer<()> {
    let file = folder.join("state.json");
    let Some(Job { state: JobState::Working | JobState::Blocked, cwd, worktree_path }) =
        json(&file)?
    else {
        return Ok(());
    };
    let targets: Vec<_> =
        [cwd, worktree_path].iter().flatten().filter_map(|path| at(path)).collect();
    if targets.is_empty() {
        return Err(cannot("understand", &file, &"it names no folder"));
    }
    let effect = hold(
        HoldKind::Resumable,
        "a background session of Claude Code is unfinished",
        "finish or delete that session",
    );
    probe.claim(targets, &effect, Some(&name_of(folder)));
    Ok(())
}

/// Whether a worktree's lock is Claude Code's own, and its process is provably dead. The reason then
/// reads `claude agent NAME (pid N)` or `claude session NAME (pid N start TIME)`.
pub(crate) fn is_stale_lock(reason: &str, git_dir: &Path) -> bool {
    let stale = || {
        let rest =
            reason.strip_prefix("claude agent ").or(reason.strip_prefix("claude session "))?;
        let (_, process) = rest.strip_suffix(')')?.rsplit_once(" (pid ")?;
        let (pid, start) = process
            .split_once(" start ")
            .map_or((process, None), |(pid, start)| (pid, Some(start)));
        let file = git_dir.join("locked");
        let process = Recorded::new(&file, pid.parse().ok()?, start);
        Some(process.liveness(&Sight::default()) == Liveness::Dead)
    };
    stale().unwrap_or(false)
}
