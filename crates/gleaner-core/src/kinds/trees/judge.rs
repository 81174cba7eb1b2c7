//! What holds a tree with everything in it, whatever its age. This reads nothing.

use super::Form;
use super::survey::TreeFacts;
use crate::holds::judge::in_use;
use crate::holds::live_state::LiveState;
use crate::holds::references::Reference;
use crate::model::{Hold, Reason};
use std::path::PathBuf;

pub(crate) fn holds(facts: &TreeFacts, live: &LiveState) -> Vec<Hold> {
    let path = &facts.tree.path;
    let name = |inner: &PathBuf| inner.strip_prefix(path).unwrap_or(inner).to_owned();
    let mut holds = live.pins_around(path);
    holds.extend(facts.root.iter().flat_map(|root| live.pins_following(path, root.identity())));
    holds.extend(live.blind_spots());
    let processes = live.processes.as_ref().ok();
    holds.extend(processes.and_then(|processes| in_use(processes, path)));

    let is_hidden =
        processes.zip(facts.root).is_some_and(|(table, root)| !table.covers(root.owner));
    let busy = facts.regions().find_map(|region| region.busy.get());
    let is_mount = facts.root.is_some_and(|root| root.mount_root) || live.is_mount_point(path);
    let reasons = [
        is_hidden.then_some(Reason::AnotherUsers),
        busy.map(|file| Reason::FileLock((file != path).then(|| name(file)))),
        facts.lock.clone().map(|note| Reason::GitLock { tree: path.clone(), note }),
        (facts.linked_from.clone())
            .map(|Reference { pointer, target, .. }| Reason::PointedAt { by: pointer, target }),
        is_mount.then_some(Reason::IsMountPoint),
        facts.image.get().map(|image| Reason::HasImage(name(image))),
        match &facts.tree.form {
            Form::Symlink(target) => Some(Reason::IsLink(target.clone())),
            Form::Broken(error) => {
                Some(Reason::BrokenWorktree { tree: path.clone(), error: error.clone() })
            }
            Form::Git(_) | Form::Copy | Form::Orphan { .. } | Form::Stranded { .. } => None,
        },
        // An unread folder anywhere may hold the file that was edited today.
        facts.regions().find_map(|region| region.unreadable.get()).cloned().map(Reason::Unread),
    ];
    holds.extend(reasons.iter().flatten().map(Reason::hold));
    holds
}
