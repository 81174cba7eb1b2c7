//! What a pass may do on a disk that is below `keep_free`: the steps by which it shortens its waits.

use std::time::Duration;

use super::Kind;
use super::report::LowDisk;

/// The cheapest loss comes first: outputs, which a rebuild makes again, and then whole trees. No wait
/// becomes shorter than the last step of its kind.
const STEPS: [(Kind, Duration); 6] = [
    (Kind::Output, Duration::from_hours(24)),
    (Kind::Output, Duration::from_hours(6)),
    (Kind::Output, Duration::from_hours(1)),
    (Kind::Tree, Duration::from_hours(7 * 24)),
    (Kind::Tree, Duration::from_hours(3 * 24)),
    (Kind::Tree, Duration::from_hours(24)),
];

#[derive(Clone, Debug)]
pub(crate) struct Pressure {
    pub(crate) disks: Vec<LowDisk>,
    /// The config's waits, for the kinds whose rule is on.
    pub(crate) usual: Vec<(Kind, Duration)>,
}

/// The first step that lets an item go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    /// Its usual wait is over. Outputs come before trees here too.
    Usual(Kind),
    Shortened {
        number: usize,
        wait: Duration,
    },
}

impl Pressure {
    /// The shortest that a wait of this kind becomes. A shorter one stays as it is.
    pub(crate) fn floor(kind: Kind, wait: Duration) -> Duration {
        STEPS
            .iter()
            .filter(|(its, _)| *its == kind)
            .map(|(_, step)| *step)
            .fold(wait, Duration::min)
    }

    pub(crate) fn step(&self, kind: Kind, idle: Duration) -> Option<Step> {
        let lets_go = |&(its, wait): &(Kind, Duration)| its == kind && idle >= wait;
        if self.usual.iter().any(lets_go) {
            return Some(Step::Usual(kind));
        }
        STEPS
            .iter()
            .position(lets_go)
            .map(|number| Step::Shortened { number, wait: STEPS[number].1 })
    }
}
