//! Remembers the unsaved file that holds a tree, so that the passes need not compare all its files with
//! git's every hour. That only ever keeps the tree.

use std::path::Path;
use std::time::Duration;

use super::survey::TreeFacts;
use crate::config::Context;
use crate::model::Reason;
use crate::model::text::quote;
use crate::state::skip_cache::{SkipCondition, WatchedPath, may_skip};

/// A tree with fewer files is compared at every thorough pass.
const LARGE: u64 = 1_000;
/// The watched files do not show all that can release the hold, such as a new ignore rule.
const TRUSTED_FOR: Duration = Duration::from_hours(24);

fn key(facts: &TreeFacts) -> String {
    format!("unsaved work in {}", quote(&facts.tree.path))
}

pub(super) fn is_still_there(context: &Context, facts: &TreeFacts) -> bool {
    facts.body.files >= LARGE && may_skip(context, &key(facts))
}

/// `mains` are the checkouts in which a copy of the file would release the hold.
pub(super) fn remember(context: &Context, facts: &TreeFacts, mains: &[&Path]) {
    let mut reasons = facts.contents.iter().flat_map(|contents| &contents.reasons);
    let file = reasons.find_map(|reason| match reason {
        Reason::Unsaved { file, .. } if facts.body.files >= LARGE => Some(file),
        _ => None,
    });
    let Some((file, checkout)) = file.zip(facts.tree.checkout()) else { return };
    let copies = mains.iter().copied().chain([&*checkout.root]).map(|root| root.join(file));
    let of_git = ["index", "HEAD", "logs/HEAD"].map(|name| checkout.git_dir.join(name));
    let watched = copies.chain(of_git).map(|path| WatchedPath::of(&path)).collect();
    SkipCondition::new(key(facts), watched)
        .until(context.env.now().checked_add(TRUSTED_FOR))
        .store(context);
}
