//! The judge of trees and their outputs.
//!
//! Every command asks this same judge. It reads nothing: its verdict follows from the facts that it is
//! given, so it can be asked again just before a removal, and tested from tables.

use std::path::Path;
use std::time::SystemTime;

use super::outputs::survey::OutputFacts;
use super::policy::{Policy, Wait};
use super::trees::survey::TreeFacts;
use super::trees::{Form, Origin};
use super::{outputs, trees};
use crate::holds::claims::{SessionClaim, Standing};
use crate::holds::live_state::LiveState;
use crate::model::{Hold, HoldKind, Holds, Proof, Reason, Verdict};

/// Why a tree's work is over.
#[derive(Clone, Copy)]
pub(crate) enum Finish<'a> {
    /// With how, in words.
    Landed(&'a str),
    Called,
    Archived,
}

#[derive(Clone, Copy)]
pub(crate) struct Judge<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) live: &'a LiveState,
    /// In the order of their paths.
    pub(crate) trees: &'a [TreeFacts],
}

impl<'a> Judge<'a> {
    fn tree_at(self, path: &Path) -> Option<&'a TreeFacts> {
        Some(&self.trees[self.trees.binary_search_by(|other| (*other.tree.path).cmp(path)).ok()?])
    }

    pub(crate) fn claims_on(self, facts: &TreeFacts) -> impl Iterator<Item = &'a SessionClaim> {
        let identity = facts.root.map(|root| root.identity().to_string());
        let agents: Vec<_> = facts.agents.iter().map(String::as_str).collect();
        let claims = &self.live.claims;
        let near = if facts.tree.is_loose() {
            claims.iter().collect()
        } else {
            claims.near(&facts.tree.path, identity.as_deref())
        };
        near.into_iter().filter(move |claim| {
            claim.is_on_tree(&facts.tree.path, identity.as_deref(), &agents)
                || facts.tree.is_loose() && claim.is_named_in(&facts.tree.path)
        })
    }

    pub(crate) fn standing(self, facts: &TreeFacts) -> Standing {
        self.claims_on(facts).collect()
    }

    pub(crate) fn last_active(self, tree: &TreeFacts) -> Option<SystemTime> {
        tree.touched.max(self.standing(tree).ended).map(|date| self.live.leaps.carry(date))
    }

    /// The evidence that its work is over, if nothing has been begun in it since.
    pub(crate) fn finish(self, tree: &TreeFacts) -> Option<Finish<'_>> {
        if let Some(landed) = &tree.landed {
            return Some(Finish::Landed(&landed.how));
        }
        let Standing { ended, archived, .. } = self.standing(tree);
        let stands = |said: Option<SystemTime>| said.is_some() && said >= tree.touched.max(ended);
        (stands(tree.called_finished).then_some(Finish::Called))
            .or(stands(archived).then_some(Finish::Archived))
    }

    /// A tree that was active after this moment is held, whatever else is true of it.
    pub(crate) fn recent_after(self) -> Option<SystemTime> {
        let Wait::For(window) = self.policy.outputs else { return None };
        self.live.now.checked_sub(window).filter(|_| !window.is_zero())
    }

    /// What holds a tree and every output in it.
    pub(crate) fn tree_holds(self, tree: &TreeFacts) -> Vec<Hold> {
        let mut holds = trees::judge::holds(tree, self.live);
        holds.extend(self.standing(tree).holds);
        let is_finished = |path: &std::path::PathBuf| {
            self.tree_at(path).is_some_and(|it| self.finish(it).is_some())
        };
        let wait = match (tree.tree.origin, &tree.tree.form) {
            // A repository that seems deleted may have been moved out of sight, with its locks.
            (Origin::Checkout, _) | (_, Form::Stranded { .. }) => self.policy.checkouts,
            // Each of those has a wait of its own, which holds this one too.
            _ if !tree.builders().is_empty() && tree.builders().iter().all(is_finished) => {
                self.policy.finished.outputs
            }
            _ if self.finish(tree).is_none() => self.policy.outputs,
            _ if tree.is_hand_made => self.policy.finished.hand_made_outputs,
            _ => self.policy.finished.outputs,
        };
        holds.extend(self.last_active(tree).and_then(|active| wait.hold(active, self.live.now)));
        let is_held = |path: &&std::path::PathBuf| {
            self.tree_at(path).is_none_or(|it| !self.tree_holds(it).is_empty())
        };
        let reason =
            if tree.tree.is_loose() { Reason::OutputOfHeld } else { Reason::RepositoryOfHeld };
        holds.extend(tree.dependants.iter().find(is_held).map(|held| reason(held.clone()).hold()));
        holds
    }

    /// What keeps a tree from going whole, before any of its files is read.
    pub(crate) fn removal_holds(self, facts: &TreeFacts, tree_holds: &[Hold]) -> Vec<Hold> {
        let TreeFacts { tree, body, .. } = facts;
        let wait = if self.finish(facts).is_some() {
            self.policy.finished.trees
        } else {
            self.policy.trees
        };
        let waiting = self.last_active(facts).and_then(|active| wait.hold(active, self.live.now));
        // What keeps even its outputs is the reason to give, so its longer wait must not outrank that.
        let waiting = waiting.filter(|_| {
            tree_holds.is_empty() || tree_holds.iter().any(|hold| hold.kind == HoldKind::Recent)
        });
        // Of two waits that are not over, the longer is the one that says when it goes.
        let waiting = waiting.filter(|own| {
            own.until.is_none() || tree_holds.iter().all(|hold| hold.until <= own.until)
        });
        let is_superseded = |hold: &&Hold| {
            hold.kind == HoldKind::Recent
                && waiting.as_ref().is_some_and(|own| own.kind == hold.kind)
        };
        let mut holds: Vec<_> =
            tree_holds.iter().filter(|hold| !is_superseded(hold)).cloned().collect();
        let of_outputs = facts
            .outputs
            .iter()
            .flat_map(|output| outputs::judge::holds(output, &tree.path, self.live));
        let own = self
            .live
            .pins_inside(&tree.path, body)
            .into_iter()
            .chain(self.live.agents_settings(
                tree.agent.as_deref().filter(|_| !self.policy.is_by_name),
                self.last_active(facts),
            ))
            .chain(outputs::judge::undeletable(&tree.path, body, &tree.path, self.live));
        for hold in waiting.into_iter().chain(of_outputs).chain(own) {
            if !holds.contains(&hold) {
                holds.push(hold);
            }
        }
        holds
    }

    /// Its hold, if it is hand-made and no option lets such trees go.
    pub(crate) fn sort_holds(self, facts: &TreeFacts) -> Option<Hold> {
        (facts.is_hand_made && !self.policy.all_trees)
            .then(|| Reason::HandMade(facts.tree.path.clone()).hold())
    }

    pub(crate) fn may_go_whole(self, facts: &TreeFacts) -> bool {
        facts.is_removable && (self.policy.all_trees || !facts.is_hand_made)
    }

    /// The verdict on a tree. `None` if the run is about only a part of it, and nothing holds it.
    pub(crate) fn tree(self, facts: &TreeFacts, tree_holds: &[Hold]) -> Option<Verdict> {
        let of_its_sort = self.sort_holds(facts);
        if of_its_sort.is_none() && (facts.is_removable || facts.needs_the_shelf()) {
            return Some(self.whole_tree(facts, tree_holds));
        }
        let never_goes = facts.never_goes.iter().map(Reason::hold).chain(of_its_sort);
        Holds::of(tree_holds.iter().cloned().chain(never_goes).collect()).map(Verdict::Keep)
    }

    pub(super) fn whole_tree(self, facts: &TreeFacts, tree_holds: &[Hold]) -> Verdict {
        if facts.needs_the_shelf() {
            return self.untidy_tree(facts, tree_holds);
        }
        let mut holds = self.removal_holds(facts, tree_holds);
        let Some(contents) = &facts.contents else {
            return Verdict::keep_for(
                holds.pop().unwrap_or_else(|| Reason::NotExamined.hold()),
                holds,
            );
        };
        holds.extend(contents.reasons.iter().map(Reason::hold));
        Verdict::of(Proof::Reproducible, holds)
    }

    pub(crate) fn output(
        self,
        tree: &TreeFacts,
        tree_holds: &[Hold],
        output: &OutputFacts,
    ) -> Verdict {
        let mut holds = tree_holds.to_vec();
        for own in outputs::judge::holds(output, &tree.tree.path, self.live) {
            if !holds.contains(&own) {
                holds.push(own);
            }
        }
        Verdict::of(Proof::Regenerable, holds)
    }
}
