//! The judge of trees and their outputs, and the waits that it and the judge of branches apply.
//!
//! Every command asks this same judge. It reads nothing: its verdict follows from the facts that it is
//! given, so it can be asked again just before a removal, and tested from tables.

use std::time::{Duration, SystemTime};

use super::outputs::survey::OutputFacts;
use super::trees::survey::TreeFacts;
use super::trees::{Form, Origin};
use super::{outputs, trees};
use crate::config::Config;
use crate::holds::claims::Standing;
use crate::holds::live_state::LiveState;
use crate::model::pressure::Pressure;
use crate::model::units::TimeLimit;
use crate::model::{Hold, HoldKind, Kind, Proof, Reason, Request, Verdict};

/// How long something must have been idle.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wait {
    For(Duration),
    /// The config has switched off the rule with this key.
    Off(&'static str),
}

impl Wait {
    fn new(limit: TimeLimit, key: &'static str, request: &Request) -> Self {
        limit.0.map_or(Self::Off(key), |own| Self::For(request.older_than.unwrap_or(own)))
    }

    /// On a disk that is below `keep_free`, the judge applies the floor. The plan then takes no more than it must.
    fn under_pressure(self, kind: Kind, request: &Request) -> Self {
        match (self, &request.pressure) {
            (Self::For(wait), Some(_)) => Self::For(Pressure::floor(kind, wait)),
            _ => self,
        }
    }

    pub(crate) fn hold(self, last_active: SystemTime, now: SystemTime) -> Option<Hold> {
        let reason = match (self, now.duration_since(last_active)) {
            (Self::Off(key), _) => Reason::RuleOff(key),
            (Self::For(Duration::ZERO), _) => return None,
            (Self::For(_), Err(_)) => Reason::DatedInTheFuture,
            (Self::For(wait), Ok(idle)) if idle < wait => {
                let hold = Reason::Active { idle, wait: Some(wait) }.hold();
                return Some(hold.lasting(last_active, wait));
            }
            (Self::For(_), Ok(_)) => return None,
        };
        Some(reason.hold())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    pub(crate) outputs: Wait,
    pub(crate) checkouts: Wait,
    pub(crate) trees: Wait,
    pub(crate) branches: Wait,
    pub(crate) shelving: Wait,
    pub(crate) shelve: bool,
    pub(crate) all_trees: bool,
}

impl Policy {
    pub(crate) fn new(config: &Config, request: &Request) -> Self {
        // Switching off outputs covers those in main checkouts too.
        let (checkouts, key) = match config.outputs.after.0 {
            Some(_) => (config.outputs.checkouts_after, "outputs.checkouts_after"),
            None => (config.outputs.after, "outputs.after"),
        };
        Self {
            outputs: Wait::new(config.outputs.after, "outputs.after", request)
                .under_pressure(Kind::Output, request),
            checkouts: Wait::new(checkouts, key, request),
            trees: Wait::new(config.trees.after, "trees.after", request)
                .under_pressure(Kind::Tree, request),
            branches: Wait::new(config.branches.after, "branches.after", request),
            shelving: Wait::new(config.trees.shelve_after, "trees.shelve_after", request),
            shelve: request.shelve || config.trees.shelve,
            all_trees: request.all_trees || config.trees.all,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Judge<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) live: &'a LiveState,
    /// In the order of their paths.
    pub(crate) trees: &'a [TreeFacts],
}

impl Judge<'_> {
    pub(crate) fn standing(self, facts: &TreeFacts) -> Standing {
        let identity = facts.root.map(|root| root.identity().to_string());
        let agents: Vec<_> = facts.agents.iter().map(String::as_str).collect();
        self.live
            .claims
            .iter()
            .filter(|claim| claim.is_on_tree(&facts.tree.path, identity.as_deref(), &agents))
            .collect()
    }

    pub(crate) fn last_active(self, tree: &TreeFacts) -> Option<SystemTime> {
        tree.touched.max(self.standing(tree).ended).map(|date| self.live.leaps.carry(date))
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
        let wait = match (tree.tree.origin, &tree.tree.form) {
            // A repository that seems deleted may have been moved out of sight, with its locks.
            (Origin::Checkout, _) | (_, Form::Stranded { .. }) => self.policy.checkouts,
            _ => self.policy.outputs,
        };
        holds.extend(self.last_active(tree).and_then(|active| wait.hold(active, self.live.now)));
        let is_held = |path: &&std::path::PathBuf| {
            let found = self.trees.binary_search_by(|other| other.tree.path.cmp(path));
            !found.is_ok_and(|index| self.tree_holds(&self.trees[index]).is_empty())
        };
        if let Some(worktree) = tree.worktrees.iter().find(is_held) {
            holds.push(Reason::RepositoryOfHeld(worktree.clone()).hold());
        }
        holds
    }

    /// What keeps a tree from going whole, before any of its files is read.
    pub(crate) fn removal_holds(self, facts: &TreeFacts, tree_holds: &[Hold]) -> Vec<Hold> {
        let TreeFacts { tree, body, .. } = facts;
        let waiting = self
            .last_active(facts)
            .and_then(|active| self.policy.trees.hold(active, self.live.now));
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
            .chain(self.live.agents_settings(tree.agent.as_deref(), self.last_active(facts)))
            .chain(outputs::judge::undeletable(&tree.path, body, &tree.path, self.live));
        for hold in waiting.into_iter().chain(of_outputs).chain(own) {
            if !holds.contains(&hold) {
                holds.push(hold);
            }
        }
        holds
    }

    pub(crate) fn whole_tree(self, facts: &TreeFacts, tree_holds: &[Hold]) -> Verdict {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn kind_at(wait: Wait, idle_seconds: i64) -> Option<HoldKind> {
        let at = |seconds: i64| {
            SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.try_into().unwrap())
        };
        wait.hold(at(1_000 - idle_seconds), at(1_000)).map(|hold| hold.kind)
    }

    #[test]
    fn the_window_ends_exactly_when_it_has_passed() {
        let minute = Wait::For(Duration::from_mins(1));
        assert_eq!(kind_at(minute, 59), Some(HoldKind::Recent));
        assert_eq!(kind_at(minute, 60), None);
    }

    #[test]
    fn the_future_is_recent_unless_there_is_no_wait() {
        assert_eq!(kind_at(Wait::For(Duration::ZERO), -1), None);
        assert_eq!(kind_at(Wait::For(Duration::from_secs(1)), -1), Some(HoldKind::Recent));
    }

    #[test]
    fn a_rule_that_is_off_takes_nothing() {
        assert_eq!(kind_at(Wait::Off("outputs.after"), 999), Some(HoldKind::WithinLimits));
    }
}
