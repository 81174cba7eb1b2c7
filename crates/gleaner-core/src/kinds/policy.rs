//! The waits that the judges apply, and which trees may go whole.
//!
//! Two things shorten a wait: evidence that a tree is finished, and a disk that is short. Both lift only
//! what is built in. A wait that the user has configured or typed stands.

use std::time::{Duration, SystemTime};

use crate::config::Config;
use crate::model::units::TimeLimit;
use crate::model::{Hold, Reason, Request};

/// What the waits come down to on a short disk.
pub(crate) const EARLY_OUTPUTS: Duration = Duration::from_hours(1);
pub(crate) const EARLY_TREES: Duration = Duration::from_hours(24);
/// People reuse the trees that they made, so being finished cuts their wait only to this.
const HAND_MADE: Duration = Duration::from_hours(24);

/// How long something must have been idle.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wait {
    For(Duration),
    /// The config has switched off the rule with this key.
    Off(&'static str),
}

impl Wait {
    fn at_most(self, most: Duration) -> Self {
        if let Self::For(own) = self { Self::For(own.min(most)) } else { self }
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
#[expect(clippy::struct_excessive_bools, reason = "independent options")]
pub(crate) struct Policy {
    pub(crate) outputs: Wait,
    pub(crate) checkouts: Wait,
    pub(crate) trees: Wait,
    pub(crate) branches: Wait,
    pub(crate) shelving: Wait,
    pub(crate) dead_files: Wait,
    pub(crate) copies: Wait,
    pub(crate) finished: FinishedWaits,
    pub(crate) shelve: bool,
    pub(crate) all_trees: bool,
    /// The user has named each tree, so no setting about age counts, not even its agent's.
    pub(crate) is_by_name: bool,
    /// Nothing goes on its verdicts, so a forecast does for an estimate.
    pub(crate) is_for_an_offer: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FinishedWaits {
    pub(crate) outputs: Wait,
    pub(crate) hand_made_outputs: Wait,
    pub(crate) trees: Wait,
    pub(crate) branches: Wait,
    /// For a tree whose ignored files go onto the shelf. `None` if the user has refused the shelf.
    pub(crate) leftovers: Option<Wait>,
}

/// One wait of the config, with its key.
type Setting = (&'static str, TimeLimit);

impl Policy {
    /// With `is_early`, the waits are those of a short disk.
    pub(crate) fn new(config: &Config, request: &Request, is_early: bool) -> Self {
        let Config { outputs, trees, branches, .. } = config;
        let stands = |key| request.older_than.is_some() || config.is_set(key);
        let usual = |(key, limit): Setting| match limit.0 {
            None if !request.removes || key == "branches.after" => Wait::Off(key),
            own => Wait::For(request.older_than.or(own).unwrap_or_default()),
        };
        let unfinished = |setting: Setting, floor| {
            if is_early && !stands(setting.0) {
                usual(setting).at_most(floor)
            } else {
                usual(setting)
            }
        };
        let finished = |setting: Setting, floor, (key, limit): Setting, least: Duration| match limit
            .0
        {
            Some(own) if request.older_than.is_none() && config.is_set(key) => {
                usual(setting).at_most(if is_early { own } else { own.max(least) })
            }
            Some(own) if !stands(setting.0) => unfinished(setting, floor).at_most(own.max(least)),
            _ => unfinished(setting, floor),
        };
        let (of_outputs, of_trees) =
            (("outputs.after", outputs.after), ("trees.after", trees.after));
        let finished_outputs = |least| {
            finished(
                of_outputs,
                EARLY_OUTPUTS,
                ("outputs.finished_after", outputs.finished_after),
                least,
            )
        };
        let finished_trees = finished(
            of_trees,
            EARLY_TREES,
            ("trees.finished_after", trees.finished_after),
            Duration::ZERO,
        );
        let like_its_tree = |setting: Setting| match (trees.finished_after.0, finished_trees) {
            (Some(_), Wait::For(wait)) if !stands(setting.0) => usual(setting).at_most(wait),
            _ => usual(setting),
        };
        let (of_branches, of_shelving) =
            (("branches.after", branches.after), ("trees.shelve_after", trees.shelve_after));
        let shelve = request.shelve || trees.shelve;
        let takes_leftovers =
            trees.finished_after.0.is_some() && (shelve || !config.is_set("trees.shelve"));
        Self {
            outputs: unfinished(of_outputs, EARLY_OUTPUTS),
            // Switching off outputs covers those in main checkouts too.
            checkouts: usual(
                outputs
                    .after
                    .0
                    .map_or(of_outputs, |_| ("outputs.checkouts_after", outputs.checkouts_after)),
            ),
            trees: unfinished(of_trees, EARLY_TREES),
            branches: usual(of_branches),
            shelving: usual(of_shelving),
            dead_files: usual(
                outputs.after.0.map_or(of_outputs, |_| ("outputs.dead_after", outputs.dead_after)),
            ),
            copies: usual(("outputs.copies_after", outputs.copies_after)),
            finished: FinishedWaits {
                outputs: finished_outputs(Duration::ZERO),
                hand_made_outputs: finished_outputs(HAND_MADE),
                trees: finished_trees,
                branches: like_its_tree(of_branches),
                leftovers: takes_leftovers.then(|| like_its_tree(of_shelving)),
            },
            shelve,
            all_trees: request.all_trees || trees.all,
            is_by_name: request.removes,
            is_for_an_offer: false,
        }
    }

    /// For ruling trees out before it is known which are finished.
    pub(crate) fn if_all_are_finished(self) -> Self {
        let shorter =
            |own: Wait, other| if let Wait::For(other) = other { own.at_most(other) } else { own };
        Self {
            outputs: shorter(self.outputs, self.finished.outputs),
            trees: shorter(self.trees, self.finished.trees),
            ..self
        }
    }

    /// What lets go all that this does, and all that an offer might: outputs and trees of these ages.
    pub(crate) fn widened(self, outputs: Duration, trees: Duration) -> Self {
        let FinishedWaits { branches, leftovers, .. } = self.finished;
        Self {
            outputs: self.outputs.at_most(outputs),
            checkouts: self.checkouts.at_most(trees),
            trees: self.trees.at_most(trees),
            shelving: self.shelving.at_most(trees),
            finished: FinishedWaits {
                outputs: self.finished.outputs.at_most(outputs),
                hand_made_outputs: self.finished.hand_made_outputs.at_most(outputs),
                trees: self.finished.trees.at_most(trees),
                branches,
                leftovers: leftovers.map(|wait| wait.at_most(trees)),
            },
            shelve: true,
            all_trees: true,
            is_for_an_offer: true,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::HoldKind;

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
