//! Reads all leases as they stand now, and forgets those that no longer bear on anything.

use std::collections::HashSet;
use std::time::Duration;

use super::session::is_gone;
use crate::config::Context;
use crate::model::{Environment, Result, SessionState};
use crate::state::ledger::Ledger;
use crate::state::ledger::sessions::Lease;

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
    Ok(leases)
}

/// Forgets ended sessions after their retention. The last one in each tree stays while the tree
/// does, so that it can be resumed. Call it with the gate held.
pub(crate) fn collect(
    context: &Context,
    ledger: &Ledger,
    older_than: Option<Duration>,
) -> Result<()> {
    let Context { env, config } = context;
    let (leases, now) = (current(env, ledger)?, env.now());
    let retention = config.longest_wait();
    let mut seen_trees = HashSet::new();
    let mut is_spent = |lease: &&Lease| {
        let is_last = lease.tree().is_some_and(|tree| seen_trees.insert(tree.to_owned()));
        let (SessionState::Ended, ended) = lease.state(now, config.sessions.abandon_after) else {
            return false;
        };
        let age = now.duration_since(ended).unwrap_or_default();
        let wait = match lease.tree() {
            _ if age < older_than.unwrap_or(retention).min(retention) => return false,
            Some(tree) if tree.exists() && (is_last || lease.live_image().is_some()) => {
                return false;
            }
            _ if !lease.branches.is_empty() => LONGEST_MEMORY.max(retention),
            Some(tree) if tree.exists() => retention,
            Some(tree) if !is_gone(tree) && !tree.starts_with(env.home()) => LONGEST_MEMORY,
            _ => Duration::ZERO,
        };
        age >= wait
    };
    let spent: Vec<_> = leases.iter().rev().filter(|lease| is_spent(lease)).collect();
    if spent.is_empty() { Ok(()) } else { ledger.forget_leases(&spent) }
}
