//! What holds one output, beside what holds its whole tree. Pure.

use std::path::Path;

use super::survey::OutputFacts;
use crate::disk::findings::Findings;
use crate::holds::guards::Guards;
use crate::model::text::quote;
use crate::model::{Hold, HoldKind};

pub(crate) fn holds(output: &OutputFacts, tree: &Path, guards: &Guards) -> Vec<Hold> {
    let OutputFacts { candidate, findings, .. } = output;
    let name = |path: &Path| quote(path.strip_prefix(tree).unwrap_or(path));
    let mut holds = guards.pins_around(&candidate.path);
    holds.extend(guards.pins_inside(&candidate.path, findings));
    match &output.tracked {
        Ok(None) => {}
        Ok(Some(file)) => {
            let detail = format!("git tracks {}", name(file));
            holds.push(Hold::new(HoldKind::Tracked, detail, "move the tracked files out of it"));
        }
        Err(reason) => holds.push(Hold::unknown(reason)),
    }
    if let Some(file) = findings.precious.get() {
        let detail = format!("no rebuild brings back {}", name(file));
        holds.push(Hold::new(HoldKind::Precious, detail, "move that somewhere safe"));
    }
    let nested = findings
        .repositories
        .iter()
        .filter(|repository| !output.spare_clones.contains(*repository));
    let nested = match &output.worked_clone {
        Some((clone, work)) => Some(format!("{} is a repository, and {work}", name(clone))),
        None => (nested.min_by_key(|repository| (output.is_clone_place(repository), *repository)))
            .map(|repository| format!("{} is a repository", name(repository))),
    };
    holds.extend(
        nested.map(|detail| {
            Hold::new(HoldKind::NestedRepo, detail, "move or delete that repository")
        }),
    );
    holds.extend(obstacles(&candidate.path, findings, tree, guards));
    holds
}

/// What would stop the deletion of the folder at `path` half way.
pub(crate) fn obstacles(
    path: &Path,
    findings: &Findings,
    tree: &Path,
    guards: &Guards,
) -> Vec<Hold> {
    let name = |path: &Path| {
        quote(path.strip_prefix(tree).ok().filter(|rest| *rest != Path::new("")).unwrap_or(path))
    };
    let mut holds = Vec::new();
    if let Some(point) = findings.mount.get().or(guards.mount_within(path)) {
        holds.push(Hold::new(HoldKind::Mount, format!("{} is a mount", name(point)), "unmount it"));
    }
    if let Some(folder) = findings.foreign.get() {
        let detail = format!("{} belongs to another user, and could not be emptied", name(folder));
        holds.push(Hold::new(HoldKind::Unknown, detail, "make it yours with chown"));
    }
    holds
}
