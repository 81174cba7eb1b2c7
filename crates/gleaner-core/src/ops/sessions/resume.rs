//! What a start hook needs to know of a conversation that is resumed: the tree that it worked in, and
//! whether gleaner has removed that.

use std::path::Path;
use std::time::{Duration, Instant};

use super::hook::Hook;
use crate::backup::restore_note::is_vacant;
use crate::git::layout::Checkout;
use crate::holds::agents::conversations::last_folder;
use crate::model::gone::{Gone, WayBack};
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Kind, Result};
use crate::ops::Gleaner;
use crate::state::locks::StateLock;

impl Gleaner {
    fn tree_gone_from(&self, folder: &Path) -> Result<Option<Gone>> {
        let mut gone = if is_vacant(folder) { self.gone_at(folder)? } else { Vec::new() };
        gone.retain(|its| its.kind == Kind::Tree && folder.starts_with(&its.path));
        gone.dedup_by(|earlier, later| earlier.path == later.path);
        Ok(gone.pop())
    }
}

/// Adds to the hook's folders the tree that its conversation last worked in. Some agents tell their
/// hook only where they were started, and go back into that tree afterwards.
pub fn follow_conversation(gleaner: &Gleaner, hook: &mut Hook) {
    let Some(id) = hook.resumed_id() else { return };
    let found = gleaner.config.agent.values().find_map(|profile| {
        let folder =
            last_folder(profile.resume.folder.as_ref()?, &profile.home.resolve(&gleaner.env)?, id)?;
        Some((resolved(&folder), profile.resume.enter.clone()))
    });
    let Some((folder, enter)) = found else { return };
    // Work in a main checkout needs no lease from a session that was started elsewhere.
    let is_in_a_worktree = Checkout::root_around(&folder).is_some_and(|root| {
        Checkout::at(root).is_ok_and(|its| its.is_some_and(|its| its.is_linked()))
    });
    if is_in_a_worktree || gleaner.tree_gone_from(&folder).is_ok_and(|tree| tree.is_some()) {
        hook.follow(folder, enter);
    }
}

/// The trees that gleaner has removed from the hook's folders. [`Hook::notice`] then tells of them.
pub fn find_gone_trees(gleaner: &Gleaner, hook: &mut Hook) -> Result<Vec<Gone>> {
    let mut trees: Vec<Gone> = Vec::new();
    for folder in hook.folders() {
        let tree = gleaner.tree_gone_from(&folder)?;
        trees.extend(tree.filter(|tree| trees.iter().all(|known| known.path != tree.path)));
    }
    hook.gone.clone_from(&trees);
    Ok(trees)
}

/// Whether no other gleaner is at work, or that one finishes within `patience`.
pub fn is_free_within(gleaner: &Gleaner, patience: Duration) -> bool {
    let began = Instant::now();
    while StateLock::Run.acquire_now(&gleaner.env).is_err() {
        if began.elapsed() >= patience {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}

/// What the user and the model are told of a tree that was gone when the session started.
pub(super) fn news(tree: &Gone, program: &str) -> String {
    let path = quote(&tree.path);
    let removed =
        format!("While the working copy {path} was idle, gleaner removed it to free disk space");
    match tree.way_back {
        _ if !is_vacant(&tree.path) => format!("{removed}, and has now brought it back."),
        WayBack::Attic | WayBack::Shelf => {
            format!(
                "{removed}. Before any other work, run this command to bring it back: {program} restore {path}"
            )
        }
        WayBack::Unreadable => {
            format!("{removed}; {}.", tree.problem.as_deref().unwrap_or("its copy cannot be read"))
        }
        WayBack::Expired => format!(
            "{removed}, and no longer has a copy. It had no unsaved work, so a new worktree can take its place."
        ),
        WayBack::Rebuild | WayBack::None => format!("{removed}, and no longer has a copy."),
    }
}
