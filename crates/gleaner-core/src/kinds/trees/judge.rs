//! What holds a tree with everything in it, whatever its age. Pure.

use std::path::Path;

use gleaner_fs::{Manner, ProcessTable, Use};

use super::Form;
use super::survey::TreeFacts;
use crate::holds::guards::Guards;
use crate::holds::references::{Pointer, Reference};
use crate::model::paths::without_dots;
use crate::model::text::{inert, quote};
use crate::model::{Hold, HoldKind};

pub(crate) fn holds(facts: &TreeFacts, guards: &Guards) -> Vec<Hold> {
    let path = &facts.tree.path;
    let name = |inner: &Path| quote(inner.strip_prefix(path).unwrap_or(inner));
    let mut holds = guards.pins_around(path);
    holds.extend(facts.root.iter().flat_map(|root| guards.pins_following(path, root.identity())));
    holds.extend(guards.blind_spots());

    if let Ok(processes) = &guards.processes {
        holds.extend(in_use(processes, path));
        if facts.root.is_some_and(|root| !processes.covers(root.owner)) {
            let detail = "it belongs to another user, whose processes cannot be seen";
            holds.push(Hold::new(HoldKind::Unknown, detail, "run gleaner as that user"));
        }
    }
    if let Some(file) = facts.regions().find_map(|region| region.busy.get()) {
        let detail = format!(
            "a process holds a lock on {}",
            if file == path { "it".to_owned() } else { name(file) }
        );
        holds.push(Hold::new(HoldKind::InUse, detail, "let that process finish"));
    }
    if let Some(reason) = &facts.lock {
        let detail = match reason.as_str() {
            "" => "git has it locked".to_owned(),
            reason => format!("git has it locked: {}", inert(reason)),
        };
        holds.push(Hold::new(
            HoldKind::Locked,
            detail,
            format!("git -C {} worktree unlock .", quote(path)),
        ));
    }
    if let Some(Reference { pointer, target, .. }) = &facts.linked_from {
        let names = |what: String| format!("{what} names {}", quote(without_dots(target)));
        let (detail, release) = match pointer {
            Pointer::Link(link) => (format!("{} links into it", quote(link)), "remove that link"),
            Pointer::File(file) => (names(quote(file)), "take that path out of that file"),
            Pointer::Variable(name) => {
                (names(format!("${}", inert(name))), "take that path out of that variable")
            }
            Pointer::Command(line) => (names(line.clone()), "take that path out of what it lists"),
        };
        holds.push(Hold::new(HoldKind::Linked, detail, release));
    }
    if facts.root.is_some_and(|root| root.mount_root) || guards.is_mount_point(path) {
        holds.push(Hold::new(HoldKind::ImageBacked, "it is a mount point", "unmount it"));
    }
    if let Some(image) = facts.image.get() {
        let detail = format!("it holds the disk image {}", name(image));
        holds.push(Hold::new(HoldKind::ImageBacked, detail, "move or delete the image"));
    }
    match &facts.tree.form {
        Form::Symlink(target) => {
            let detail = format!("it is a link to {}", quote(target));
            holds.push(Hold::new(
                HoldKind::Linked,
                detail,
                "nothing is ever deleted through a link",
            ));
        }
        Form::Broken(reason) => {
            let release = format!("in its repository, run git worktree repair {}", quote(path));
            holds.push(Hold::new(HoldKind::Unknown, reason, release));
        }
        Form::Git(_) | Form::Copy => {}
    }
    // An unread folder anywhere may hold the file that was edited today.
    holds.extend(facts.regions().find_map(|region| region.unreadable.get()).map(Hold::unknown));
    holds
}

pub(crate) fn in_use(processes: &ProcessTable, path: &Path) -> Option<Hold> {
    let (used, Use { pid, program, manner }) = processes.use_within(path)?;
    let what = used
        .strip_prefix(path)
        .ok()
        .filter(|rest| *rest != Path::new(""))
        .map_or("it".to_owned(), quote);
    let who = format!("{} (pid {pid})", inert(program));
    let (detail, release) = match manner {
        Manner::WorkingFolder => {
            (format!("{who} is working in {what}"), "end that process, or move it out")
        }
        Manner::Program => (format!("{who} runs from {what}"), "end that process"),
        Manner::OpenFile | Manner::Mapping => {
            (format!("{who} has {what} open"), "end that process")
        }
        Manner::Mount => (
            format!("{who} sees {what} through a bind mount"),
            "stop that container, or unmount it",
        ),
    };
    Some(Hold::new(HoldKind::InUse, detail, release))
}
