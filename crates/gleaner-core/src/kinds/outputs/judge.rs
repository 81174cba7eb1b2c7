//! What holds one output, beside what holds its whole tree. This reads nothing.

use std::path::{Path, PathBuf};

use super::survey::OutputFacts;
use crate::disk::findings::Findings;
use crate::holds::live_state::LiveState;
use crate::model::{Hold, Reason};

pub(crate) fn holds(output: &OutputFacts, tree: &Path, live: &LiveState) -> Vec<Hold> {
    let OutputFacts { candidate, findings, .. } = output;
    let name = |path: &PathBuf| path.strip_prefix(tree).unwrap_or(path).to_owned();
    let mut holds = live.pins_around(&candidate.path);
    holds.extend(live.pins_inside(&candidate.path, findings));
    let nested = findings
        .repositories
        .iter()
        .filter(|repository| !output.spare_clones.contains(*repository));
    let nested = match &output.worked_clone {
        Some((clone, work)) => Some((clone, Some(work.clone()))),
        None => nested
            .min_by_key(|repository| (output.is_clone_place(repository), *repository))
            .map(|it| (it, None)),
    };
    let reasons = [
        match &output.tracked {
            Ok(file) => file.as_ref().map(name).map(Reason::Tracked),
            Err(error) => Some(Reason::Unread(error.clone())),
        },
        findings.precious.get().map(name).map(Reason::Precious),
        output.obstacle.clone(),
        output.large_strays.clone(),
        nested.map(|(repository, work)| Reason::Nested { repository: name(repository), work }),
    ];
    holds.extend(reasons.iter().flatten().map(Reason::hold));
    holds.extend(undeletable(&candidate.path, findings, tree, live));
    holds
}

/// What would stop the deletion of the folder at `path` half way.
pub(crate) fn undeletable(
    path: &Path,
    findings: &Findings,
    tree: &Path,
    live: &LiveState,
) -> Vec<Hold> {
    let name = |path: &PathBuf| {
        path.strip_prefix(tree)
            .ok()
            .filter(|rest| *rest != Path::new(""))
            .unwrap_or(path)
            .to_owned()
    };
    let mount = findings.mount.get().or(live.mount_within(path)).map(name).map(Reason::HasMount);
    let foreign = findings.foreign.get().map(name).map(Reason::AnotherUsersFolder);
    let cache = findings.shared_cache.get().map(name).map(Reason::HasSharedCache);
    let immutable = findings.immutable.get().cloned().map(Reason::Immutable);
    mount.iter().chain(&foreign).chain(&cache).chain(&immutable).map(Reason::hold).collect()
}
