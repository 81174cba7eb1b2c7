//! A lease that has the id of an agent's own session speaks for all that the agent's record of that
//! session names, including the trees that the session makes later.

use std::collections::HashMap;
use std::time::SystemTime;

use crate::holds::signs::Sign;
use crate::model::units::TimeLimit;
use crate::state::ledger::sessions::Lease;

/// `leases` has the oldest first, so the latest with an id is the one that counts.
pub(crate) fn signs<'l>(
    of_agents: &[Sign],
    leases: impl Iterator<Item = &'l Lease>,
    now: SystemTime,
    abandon_after: TimeLimit,
) -> Vec<Sign> {
    let by_id: HashMap<_, _> = leases.map(|lease| (lease.id.as_str(), lease)).collect();
    let adopt = |sign: &Sign| {
        let lease = by_id.get(sign.session.as_deref()?)?;
        Some(Sign { effect: lease.effect(now, abandon_after), ..sign.clone() })
    };
    of_agents.iter().filter_map(adopt).collect()
}
