//! Whether a tree that has work of its own may go by way of the shelf. This reads nothing.

use crate::kinds::judge::Judge;
use crate::kinds::trees::survey::TreeFacts;
use crate::model::reason::{Unmanaged, Unsaved};
use crate::model::{Hold, HoldKind, Proof, Reason, Verdict};

/// A finished tree goes with no option while the files that git ignores in it take no more than this.
const LEFTOVERS: u64 = 1_000_000;

/// Whether the shelf is an answer to this reason. Every other reason still holds.
fn is_own_work(reason: &Reason) -> bool {
    matches!(
        reason,
        Reason::Unsaved { .. }
            | Reason::Paused { .. }
            | Reason::SubmoduleCommits(_)
            | Reason::LooseCommits(_)
            | Reason::Unpushed(_)
            | Reason::Unmanaged(Unmanaged::Clone | Unmanaged::Orphan { .. })
    )
}

impl TreeFacts {
    fn reasons(&self) -> impl Iterator<Item = &Reason> {
        self.contents.iter().flat_map(|contents| &contents.reasons).chain(&self.never_goes)
    }

    /// It can go only by way of the shelf.
    pub(crate) fn needs_the_shelf(&self) -> bool {
        self.may_be_shelved && self.reasons().any(is_own_work)
    }

    pub(crate) fn fits_the_shelf(&self) -> bool {
        matches!(self.estimate, Some(Ok(_)))
    }
}

impl Judge<'_> {
    /// Whether it is finished, and has nothing of its own but a few files that git ignores, or that a base
    /// has received.
    pub(crate) fn has_only_leftovers(self, facts: &TreeFacts) -> bool {
        let is_received = facts.landed.as_ref().is_some_and(|landed| landed.is_uncommitted);
        let is_leftover =
            |how: &Unsaved| *how == Unsaved::Ignored || is_received && *how != Unsaved::Staged;
        facts.contents.as_ref().is_some_and(|contents| {
            contents.is_at_rest()
                && !contents.unsaved.is_empty()
                && contents.ignored_bytes <= LEFTOVERS
                && contents.unsaved.iter().all(|(_, how)| is_leftover(how))
                && self.policy.finished.leftovers.is_some()
                && self.finish(facts).is_some()
        })
    }

    /// Whether its own work is no reason to keep it.
    pub(crate) fn shelves(self, facts: &TreeFacts) -> bool {
        self.policy.shelve || self.has_only_leftovers(facts)
    }

    /// Whether it would go if it were known to fit on the shelf.
    pub(crate) fn only_lacks_an_estimate(self, facts: &TreeFacts) -> bool {
        facts.needs_the_shelf()
            && facts.estimate.is_none()
            && self.shelves(facts)
            && self.sort_holds(facts).is_none()
            && self.shelving_holds(facts, &self.tree_holds(facts)).is_empty()
    }

    /// What would keep it even if it fitted on the shelf.
    fn shelving_holds(self, facts: &TreeFacts, tree_holds: &[Hold]) -> Vec<Hold> {
        let wait = self
            .policy
            .finished
            .leftovers
            .filter(|_| self.has_only_leftovers(facts))
            .unwrap_or(self.policy.shelving);
        let waiting = self.last_active(facts).and_then(|active| wait.hold(active, self.live.now));
        let others = facts.reasons().filter(|reason| !is_own_work(reason)).map(Reason::hold);
        let mut holds = self.removal_holds(facts, tree_holds);
        holds.extend(waiting.into_iter().chain(others));
        // Of several waits, the longest is the one that says when it goes.
        let is_a_wait = |hold: &Hold| hold.kind == HoldKind::Recent && hold.until.is_some();
        let longest = holds.extract_if(.., |hold| is_a_wait(hold)).max_by_key(|hold| hold.until);
        holds.extend(longest);
        holds
    }

    /// The verdict on a tree that [needs the shelf](TreeFacts::needs_the_shelf).
    pub(crate) fn untidy_tree(self, facts: &TreeFacts, tree_holds: &[Hold]) -> Verdict {
        let own_work = facts.reasons().filter(|reason| is_own_work(reason));
        if !self.shelves(facts) {
            let mut holds = if facts.is_removable {
                self.removal_holds(facts, tree_holds)
            } else {
                tree_holds.into()
            };
            holds.extend(facts.reasons().filter(|reason| !is_own_work(reason)).map(Reason::hold));
            holds.extend(own_work.map(|reason| {
                if facts.shelf_forecast.is_some() {
                    reason.hold_until_shelved(&facts.tree.path)
                } else {
                    reason.hold()
                }
            }));
            return Verdict::of(Proof::Shelved, holds);
        }
        let mut holds = self.shelving_holds(facts, tree_holds);
        match &facts.estimate {
            Some(Ok(_)) if holds.is_empty() => return Verdict::Reclaim(Proof::Shelved),
            None if holds.is_empty()
                && self.policy.is_for_an_offer
                && facts.shelf_forecast.is_some() =>
            {
                return Verdict::Reclaim(Proof::Shelved);
            }
            // Leftovers keep nothing, so such a tree only waits.
            None if !holds.is_empty() && self.has_only_leftovers(facts) => {
                return Verdict::of(Proof::Shelved, holds);
            }
            Some(Err(refusal)) => holds.push(refusal.0.hold()),
            _ => {}
        }
        holds.extend(own_work.map(Reason::hold));
        Verdict::of(Proof::Shelved, holds)
    }
}
