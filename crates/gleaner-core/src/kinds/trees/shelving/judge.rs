//! Whether a tree that has work of its own may go by way of the shelf. This reads nothing.

use crate::kinds::judge::Judge;
use crate::kinds::trees::survey::TreeFacts;
use crate::model::reason::Unmanaged;
use crate::model::{Hold, HoldKind, Proof, Reason, Verdict};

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
    /// What would keep it even if it fitted on the shelf.
    pub(crate) fn shelving_holds(self, facts: &TreeFacts, tree_holds: &[Hold]) -> Vec<Hold> {
        let waiting = self
            .last_active(facts)
            .and_then(|active| self.policy.shelving.hold(active, self.live.now));
        let others = facts.reasons().filter(|reason| !is_own_work(reason)).map(Reason::hold);
        let mut holds = self.removal_holds(facts, tree_holds);
        holds.extend(waiting.into_iter().chain(others));
        // Of several waits, the longest is the one that says when it goes.
        let is_a_wait = |hold: &Hold| hold.kind == HoldKind::Recent && hold.until.is_some();
        let longest = holds.extract_if(.., |hold| is_a_wait(hold)).max_by_key(|hold| hold.until);
        holds.extend(longest);
        holds
    }

    /// The option of a run that would let a kept tree go, as far as is known.
    pub(crate) fn option_that_it_lacks(self, facts: &TreeFacts) -> Option<&'static str> {
        let is_only_hand_made = matches!(facts.never_goes[..], [Reason::HandMade(_)])
            && self.removal_holds(facts, &self.tree_holds(facts)).is_empty();
        facts.shelf_forecast.map(|_| "--shelve").or(is_only_hand_made.then_some("--all-trees"))
    }

    /// The verdict on a tree that [needs the shelf](TreeFacts::needs_the_shelf).
    pub(crate) fn untidy_tree(self, facts: &TreeFacts, tree_holds: &[Hold]) -> Verdict {
        let own_work = facts.reasons().filter(|reason| is_own_work(reason));
        if !self.policy.shelve {
            let mut holds = if facts.is_removable {
                self.removal_holds(facts, tree_holds)
            } else {
                tree_holds.into()
            };
            holds.extend(facts.reasons().filter(|reason| !is_own_work(reason)).map(Reason::hold));
            holds.extend(own_work.map(Reason::hold_until_shelved));
            return Verdict::of(Proof::Shelved, holds);
        }
        let mut holds = self.shelving_holds(facts, tree_holds);
        match &facts.estimate {
            Some(Ok(_)) if holds.is_empty() => return Verdict::Reclaim(Proof::Shelved),
            Some(Err(refusal)) => holds.push(refusal.0.hold()),
            _ => {}
        }
        holds.extend(own_work.map(Reason::hold));
        Verdict::of(Proof::Shelved, holds)
    }
}
