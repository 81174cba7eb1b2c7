//! When Claude Code last worked in a tree, by the dates of its transcripts. Reading leaves no trace in a
//! tree, and a subagent has no process of its own there.
//!
//! ```text
//! projects/<folder, dashed>/<session>.jsonl
//! projects/<folder, dashed>/<session>/subagents/[workflows/<run>/]agent-<id>.{jsonl,meta.json}
//! ```

use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rayon::prelude::*;
use serde::Deserialize;

use super::reader::{AgentReader, activity_in, at, branch, children, json, name_of};
use crate::holds::claims::{Effect, Target};
use crate::model::error::if_present;
use crate::model::threads::in_own_pool;
use crate::model::{ItemResult, OrCannot};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subagent {
    worktree_path: Option<PathBuf>,
    worktree_branch: Option<String>,
    cwd: Option<PathBuf>,
}

type Activity = Vec<(Target, Effect)>;

pub(super) fn read_claims(reader: &mut AgentReader) {
    let projects = reader.or_hold_all(children(&reader.home.join("projects"))).unwrap_or_default();
    if projects.is_empty() {
        return;
    }
    let transcripts = Transcripts { agent: reader.agent, horizon: reader.horizon };
    let found: Vec<_> =
        in_own_pool(|| projects.par_iter().map(|project| transcripts.project(project)).collect());
    for activity in found {
        for (target, effect) in reader.or_hold_all(activity).unwrap_or_default() {
            reader.report([target], &effect, None);
        }
    }
}

struct Transcripts<'a> {
    agent: &'a str,
    horizon: SystemTime,
}

impl Transcripts<'_> {
    fn project(&self, project: &Path) -> ItemResult<Activity> {
        let (sessions, transcripts) = folders_and_files(project)?;
        let below: ItemResult<Vec<_>> = (sessions.par_iter())
            .map(|session| self.subagents(&session.path().join("subagents")))
            .collect();
        let mut activity = below?.concat();
        // A main checkout can have very many transcripts, and loses nothing unless the user asks.
        let name = name_of(project);
        if name.contains("worktree") {
            let effect = activity_in(transcripts.iter().map(DirEntry::path), self.horizon);
            activity.extend(effect.map(|effect| (Target::Dashed(name), effect)));
        }
        Ok(activity)
    }

    fn subagents(&self, folder: &Path) -> ItemResult<Activity> {
        let (folders, files) = folders_and_files(folder)?;
        let mut activity = Vec::new();
        for inner in folders {
            activity.extend(self.subagents(&inner.path())?);
        }
        for record in files.iter().map(DirEntry::path) {
            let name = name_of(&record);
            let Some(id) = name.strip_suffix(".meta.json") else { continue };
            // The record is written first, and stands in for a transcript that is not there yet.
            let transcript = folder.join(format!("{id}.jsonl"));
            let dated =
                if matches!(transcript.try_exists(), Ok(false)) { &record } else { &transcript };
            if let Some(effect) = activity_in([dated], self.horizon) {
                let named = self.named_in(&record).into_iter();
                activity.extend(named.map(|target| (target, effect.clone())));
            }
        }
        Ok(activity)
    }

    /// A record that cannot be read may name any of the agent's trees.
    fn named_in(&self, record: &Path) -> Vec<Target> {
        match json::<Subagent>(record) {
            Ok(Some(Subagent { worktree_path, worktree_branch, cwd })) => {
                let folders = worktree_path.iter().chain(&cwd).filter_map(|path| at(path));
                let own = worktree_branch.map(|name| branch(worktree_path.as_deref(), &name));
                folders.chain(own).collect()
            }
            Ok(None) => Vec::new(),
            Err(_) => vec![Target::Agent(self.agent.to_owned())],
        }
    }
}

/// What is in `folder`, if it is there. A link counts as a file.
fn folders_and_files(folder: &Path) -> ItemResult<(Vec<DirEntry>, Vec<DirEntry>)> {
    let list = || if_present(folder.read_dir())?.into_iter().flatten().collect();
    let listed: std::io::Result<Vec<DirEntry>> = list();
    let entries = listed.or_cannot("read", folder)?;
    Ok(entries.into_iter().partition(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())))
}
