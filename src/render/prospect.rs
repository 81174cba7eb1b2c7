//! What is to become of an item that stays. The first screen, the receipt, `why` and `ui` all sort
//! kept items by this one classification, so they never disagree.

use std::time::Duration;

use gleaner_core::text::count;
use gleaner_core::{Hold, HoldKind, Item, Report};
use jiff::Timestamp;

/// With one of these holds, gleaner has no rule that would ever let an item go.
const NOT_OURS: &[HoldKind] = &[
    HoldKind::Protected,
    HoldKind::Unowned,
    HoldKind::Unsupported,
    HoldKind::Unmanaged,
    HoldKind::Unclaimed,
];

#[derive(Clone, Copy)]
pub enum Prospect<'a> {
    /// It only waits, until then.
    Due(Timestamp),
    /// It only lacks these options.
    Flag(&'a str),
    /// Somebody has to release this hold.
    Held(&'a Hold),
    /// Gleaner never takes it, for this reason.
    NotOurs(&'a Hold),
}

impl<'a> Prospect<'a> {
    /// `None` for an item that may go.
    pub fn of(item: &'a Item) -> Option<Self> {
        let holds = item.verdict.holds();
        let first = holds.first()?;
        Some(if let Some(due) = item.due {
            Self::Due(due)
        } else if let Some(options) = &item.goes_with {
            Self::Flag(options)
        } else if let Some(hold) = holds.iter().find(|hold| NOT_OURS.contains(&hold.kind)) {
            Self::NotOurs(hold)
        } else {
            // A wait ends by itself, so the hold that outlasts it is the one to name.
            Self::Held(holds.iter().find(|hold| hold.until.is_none()).unwrap_or(first))
        })
    }

    pub fn section(self) -> Section {
        match self {
            Self::Due(_) => Section::Later,
            Self::Flag(_) | Self::Held(_) => Section::Decision,
            Self::NotOurs(_) => Section::NotOurs,
        }
    }
}

/// The questions that the first screen answers, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Now,
    Later,
    Decision,
    NotOurs,
}

impl Section {
    pub const ALL: [Self; 4] = [Self::Now, Self::Later, Self::Decision, Self::NotOurs];

    pub fn of(item: &Item) -> Self {
        Prospect::of(item).map_or(Self::Now, Prospect::section)
    }

    /// The words after a size, as in "1.2 GB can go now".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Now => "can go now",
            Self::Later => "is only waiting",
            Self::Decision => "needs a decision",
            Self::NotOurs => "is not gleaner's to judge",
        }
    }
}

pub fn time_until(report: &Report, due: Timestamp) -> Duration {
    due.duration_since(report.created).try_into().unwrap_or_default()
}

/// "in 3 days", rounded up, so that the wait is over by then.
pub fn in_time(wait: Duration) -> String {
    let minutes = usize::try_from(wait.as_nanos().div_ceil(60_000_000_000)).unwrap_or(usize::MAX);
    let time = match minutes.div_ceil(60) {
        _ if minutes < 60 => count(minutes.max(1), "minute"),
        hours @ ..24 => count(hours, "hour"),
        hours => count(hours.div_ceil(24), "day"),
    };
    format!("in {time}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_never_understated() {
        for (seconds, words) in [
            (0, "in 1 minute"),
            (61, "in 2 minutes"),
            (3_599, "in 1 hour"),
            (3_601, "in 2 hours"),
            (86_399, "in 1 day"),
            (86_401, "in 2 days"),
            (3 * 86_400, "in 3 days"),
        ] {
            assert_eq!(in_time(Duration::from_secs(seconds)), words);
        }
    }
}
