//! A lease that has the id of an agent's own session speaks for all that the agent's record of that
//! session names, including the trees that the session makes later.

use std::collections::HashMap;
use std::time::SystemTime;

use crate::holds::claims::SessionClaim;
use crate::model::units::TimeLimit;
use crate::state::ledger::sessions::Lease;

/// `leases` has the oldest first, so the latest with an id is the one that counts.
pub(crate) fn claims<'l>(
    of_agents: &[SessionClaim],
    leases: impl Iterator<Item = &'l Lease>,
    now: SystemTime,
    abandon_after: TimeLimit,
) -> Vec<SessionClaim> {
    let by_id: HashMap<_, _> = leases.map(|lease| (lease.id.as_str(), lease)).collect();
    let adopt = |claim: &SessionClaim| {
        let lease = by_id.get(claim.session.as_deref()?)?;
        Some(SessionClaim { effect: lease.effect(now, abandon_after), ..claim.clone() })
    };
    of_agents.iter().filter_map(adopt).collect()
}
