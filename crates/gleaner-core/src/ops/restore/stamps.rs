//! Stamps tell a tool that its output is built. With one left, tsc writes nothing and succeeds.
//!
//! They go with their output when it is removed. One is still there if an earlier release removed
//! the output, or if a failed build wrote it. A stamp that is tracked or pinned always stays.

use std::path::{Path, PathBuf};

use crate::git::Git;
use crate::git::layout::Checkout;
use crate::holds::live_state::LiveState;
use crate::model::Environment;
use crate::ops::Gleaner;
use crate::rebuild::jobs::Output;

/// Removes the stamps of an output that is about to be rebuilt, and returns those that stay.
pub(super) fn remove(gleaner: &Gleaner, Output { site, .. }: &Output) -> Vec<PathBuf> {
    let mut stamps = site.path.parent().map_or(Vec::new(), |at| site.rule.stamps.all_in(at));
    if stamps.is_empty() {
        return stamps;
    }
    let live = LiveState::read(&gleaner.env, &gleaner.config);
    if !live.blind_spots().is_empty() {
        return stamps;
    }
    stamps.retain(|stamp| {
        let unlink = || gleaner_fs::unlink_file(stamp, gleaner_fs::stat(stamp)?.identity());
        let may_go = live.pins_around(stamp).is_empty() && is_untracked(&gleaner.env, stamp);
        !(may_go && unlink().is_ok())
    });
    stamps
}

fn is_untracked(env: &Environment, file: &Path) -> bool {
    let Some(root) = Checkout::root_around(file) else { return true };
    let (Ok(Some(checkout)), Ok(relative)) = (Checkout::at(root), file.strip_prefix(root)) else {
        return false;
    };
    Git::in_checkout(env, &checkout).tracked_within(&[relative]).is_ok_and(|found| found.is_empty())
}
