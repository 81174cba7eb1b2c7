//! Reads all leases as they stand now, and forgets those that no longer bear on anything.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::session::is_gone;
use crate::config::Context;
use crate::model::{Environment, Result, SessionState};
use crate::state::ledger::Ledger;
use crate::state::ledger::sessions::{Lease, Phase};

/// After this long, nobody expects to hear of a session again, whatever it named.
const LONGEST_MEMORY: Duration = Duration::from_hours(90 * 24);

pub(crate) fn current(env: &Environment, ledger: &Ledger) -> Result<Vec<Lease>> {
    let mut leases = ledger.leases()?;
    let now = env.now();
    let died: Vec<_> =
        leases.iter_mut().filter_map(|lease| lease.check_holder(now).then_some(&*lease)).collect();
    if !died.is_empty() {
        // If this cannot be written, the session only stays resumable for longer.
        let _ = ledger.note_deaths(&died);
    }
    for lease in
        leases.iter_mut().filter(|lease| lease.phase == Phase::Active && lease.holder.is_some())
    {
        lease.adopt_new_trees(env);
    }
    Ok(leases)
}

/// Forgets ended sessions after their retention. The last one in each tree stays while the tree
/// does or can come back, so that it can be resumed. Call it with the holds lock held.
pub(crate) fn collect(
    context: &Context,
    ledger: &Ledger,
    older_than: Option<Duration>,
    can_come_back: impl Fn(&Path) -> bool,
) -> Result<()> {
    let Context { env, config } = context;
    if config.is_stand_in {
        return Ok(());
    }
    let (leases, now) = (current(env, ledger)?, env.now());
    let retention = config.longest_wait();
    let mut seen_trees = HashSet::new();
    let mut is_spent = |lease: &&Lease| {
        let trees = lease.trees().into_iter().map(|tree| tree.path);
        let trees: Vec<_> = trees.map(|tree| (seen_trees.insert(tree.clone()), tree)).collect();
        let (SessionState::Ended, ended) = lease.state(now, config.sessions.abandon_after) else {
            return false;
        };
        let age = now.duration_since(ended).unwrap_or_default();
        let has_waited_for = |(is_last, tree): &(bool, PathBuf)| {
            if tree.exists() {
                !is_last && lease.live_image().is_none() && age >= retention
            } else if *is_last && can_come_back(tree) {
                false
            } else {
                is_gone(tree) || tree.starts_with(env.home()) || age >= LONGEST_MEMORY
            }
        };
        age >= older_than.unwrap_or(retention).min(retention)
            && (lease.branches.is_empty() || age >= LONGEST_MEMORY.max(retention))
            && trees.iter().all(has_waited_for)
    };
    let spent: Vec<_> = leases.iter().rev().filter(|lease| is_spent(lease)).collect();
    if spent.is_empty() { Ok(()) } else { ledger.forget_leases(&spent) }
}
