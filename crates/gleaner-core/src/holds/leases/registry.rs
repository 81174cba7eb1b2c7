//! The leases in the ledger: reads them as they stand now, turns them into claims, and forgets those that
//! have ceased to bear on anything.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::config::Context;
use crate::git::layout::Checkout;
use crate::holds::claims::{Effect, SessionClaim, Target};
use crate::model::paths::{is_gone, resolved};
use crate::model::reason::{Doing, Owner};
use crate::model::units::TimeLimit;
use crate::model::{Environment, Reason, Result, SessionState};
use crate::state::lease::{Lease, LeasedTree, Phase};
use crate::state::ledger::Ledger;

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

/// What `leases` claim. They come with the oldest first.
///
/// A lease that has the id of an agent's own session also speaks for all that the agent's record of that
/// session names, among the claims `of_agents`. Of several with one id, the latest counts for that.
pub(crate) fn claims(
    leases: &[&Lease],
    of_agents: &[SessionClaim],
    now: SystemTime,
    abandon_after: TimeLimit,
) -> Vec<SessionClaim> {
    let by_id: HashMap<_, _> = leases.iter().map(|&lease| (lease.id.as_str(), lease)).collect();
    let adopt = |claim: &SessionClaim| {
        let lease = by_id.get(claim.session.as_deref()?)?;
        Some(SessionClaim { effect: effect_of(lease, now, abandon_after), ..claim.clone() })
    };
    let own = leases.iter().flat_map(|lease| claims_of(lease, now, abandon_after));
    of_agents.iter().filter_map(adopt).chain(own).collect()
}

fn effect_of(lease: &Lease, now: SystemTime, abandon_after: TimeLimit) -> Effect {
    let is = |doing| Effect::Keeps(Reason::Session(Owner::Gleaner(lease.id.clone()), doing));
    match lease.state(now, abandon_after) {
        (SessionState::Running, _) => is(Doing::Running),
        (SessionState::Resumable, _) if lease.phase == Phase::Paused => is(Doing::Paused),
        (SessionState::Resumable, _) => is(Doing::Crashed),
        (SessionState::Ended, moment) => Effect::Ended(moment),
    }
}

fn claims_of(lease: &Lease, now: SystemTime, abandon_after: TimeLimit) -> Vec<SessionClaim> {
    let effect = effect_of(lease, now, abandon_after);
    let trees = lease.trees();
    // If its repository has moved, or is not known, or it may have several, the name is held in every one.
    let repository = lease.repository.clone().filter(|path| {
        !trees.is_empty()
            && trees.iter().all(|tree| tree.repository.as_ref() == Some(path))
            && path.is_dir()
    });
    let branches = lease
        .branches
        .iter()
        .map(|name| Target::Branch { repository: repository.clone(), name: name.clone() });
    let claim = |target, effect: &Effect| SessionClaim {
        target,
        effect: effect.clone(),
        session: Some(lease.id.clone()),
    };
    let places = || trees.iter().map(target_of);
    let targets = places().chain(trees.iter().filter_map(if_moved)).chain(branches);
    let mut claims: Vec<_> = targets.map(|target| claim(target, &effect)).collect();
    if let Some(image) = lease.live_image() {
        let effect =
            Effect::Keeps(Reason::DeclaredImage { session: lease.id.clone(), image: image.into() });
        claims.extend(
            places().chain([Target::At(image.into())]).map(|target| claim(target, &effect)),
        );
    }
    claims
}

fn target_of(tree: &LeasedTree) -> Target {
    // A link may have appeared on the way to a folder that was yet to be made.
    let path = if tree.identity.is_empty() { resolved(&tree.path) } else { tree.path.clone() };
    // Work in a main checkout says nothing about the agents' trees that lie inside it.
    let is_main = Checkout::at(&path).is_ok_and(|its| its.is_some_and(|its| !its.is_linked()));
    if is_main { Target::At(path) } else { Target::Below(path) }
}

/// The folder that was registered, if it is no longer at its path.
fn if_moved(tree: &LeasedTree) -> Option<Target> {
    (!tree.identity.is_empty() && !tree.is_registered())
        .then(|| Target::Folder(tree.identity.clone()))
}
