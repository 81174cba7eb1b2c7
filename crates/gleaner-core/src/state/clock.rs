//! The time by which the attic and the log expire. One pass under a wrong date must not empty them.
//!
//! Each run notes the date. Where it has jumped since the last run, by more than the machine's uptime
//! explains, the jump is doubted until the new date has held for a week. Meanwhile time counts on from
//! the old date. A machine that was only switched off so keeps things a little longer, and no more.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use gleaner_fs::Outlast;
use serde::{Deserialize, Serialize};

use super::attic::Parcel;
use crate::model::Environment;

/// A machine may be off for a night and a day without any doubt.
const USUAL_GAP: Duration = Duration::from_hours(36);
const DOUBTED_FOR: Duration = Duration::from_hours(7 * 24);

/// One reading. It is stored as it is, so add only what has a default.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Clock {
    /// What the system says.
    shown: SystemTime,
    /// What it would say without the jump that is in doubt.
    believed: SystemTime,
    /// What it showed just after that jump.
    jumped_to: Option<SystemTime>,
    uptime: Duration,
}

fn file(env: &Environment) -> PathBuf {
    env.state_folder().join("clock.json")
}

impl Clock {
    pub(crate) fn read(env: &Environment) -> Self {
        let (shown, uptime) = (env.now(), gleaner_fs::uptime());
        let last = Self::stored(env).unwrap_or_else(|| {
            // With no note of the last run, what that run wrote says when it was.
            let ledger = env.state_folder().join("ledger.sqlite").metadata();
            let written = ledger.and_then(|file| file.modified()).ok();
            let packed = Parcel::all(env).last().map(Parcel::created);
            Self::sure(packed.or(written).unwrap_or(shown).min(shown), uptime)
        });
        last.then(shown, uptime)
    }

    /// If this cannot be written, as on a full disk, the next run only doubts a longer gap.
    pub(crate) fn remember(&self, env: &Environment) {
        // A host boots its store at every start, and that should change nothing on the disk.
        let is_recent = |last: Self| {
            let age = self.shown.duration_since(last.shown);
            last.believed == last.shown && age.is_ok_and(|age| age < Duration::from_hours(1))
        };
        if !Self::stored(env).is_some_and(is_recent)
            && let Ok(bytes) = serde_json::to_vec(self)
        {
            let _ = gleaner_fs::write_whole(&file(env), &bytes, Outlast::Kill);
        }
    }

    fn stored(env: &Environment) -> Option<Self> {
        serde_json::from_slice(&gleaner_fs::read_bounded(&file(env), 4096).ok()?).ok()
    }

    fn sure(shown: SystemTime, uptime: Duration) -> Self {
        Self { shown, believed: shown, jumped_to: None, uptime }
    }

    /// The reading that follows this one.
    fn then(self, shown: SystemTime, uptime: Duration) -> Self {
        // At least this much has passed, whether or not the machine was restarted.
        let passed = uptime.checked_sub(self.uptime).unwrap_or(uptime);
        let is_near = |earlier: SystemTime| {
            let later = earlier.checked_add(passed).unwrap_or(earlier);
            shown.duration_since(later).unwrap_or_else(|behind| behind.duration()) <= USUAL_GAP
        };
        let since = |moment| shown.duration_since(moment).unwrap_or_default();
        let after = |moment: SystemTime, time| moment.checked_add(time).unwrap_or(moment);
        if is_near(self.believed) {
            return Self::sure(shown, uptime);
        }
        let has_held = self.jumped_to.is_some_and(|jumped_to| since(jumped_to) >= DOUBTED_FOR);
        let (believed, jumped_to) = match self.jumped_to {
            Some(_) if has_held && is_near(self.shown) => return Self::sure(shown, uptime),
            Some(jumped_to) if is_near(self.shown) => {
                (after(self.believed, since(self.shown)), jumped_to)
            }
            // Someone who runs gleaner seldom has only jumps. A later one then vouches for the first.
            Some(jumped_to) if has_held => (self.believed.max(jumped_to), shown),
            Some(jumped_to) if shown > jumped_to => (after(self.believed, passed), jumped_to),
            _ => (after(self.believed, passed), shown),
        };
        Self { shown, believed, jumped_to: Some(jumped_to), uptime }
    }

    /// It is at least this late. Things expire by this.
    pub(crate) fn earliest(&self) -> SystemTime {
        self.shown.min(self.believed)
    }

    /// It is at most this late. What is to expire is dated by this.
    pub(crate) fn latest(&self) -> SystemTime {
        self.shown.max(self.believed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_hours(24 * (1_000 + number))
    }

    /// The earliest time after runs on these days, on a machine that is restarted before each.
    fn after(days: &[u64]) -> SystemTime {
        let read = |last: Clock, &number: &u64| last.then(day(number), Duration::ZERO);
        days.iter().fold(Clock::sure(day(0), Duration::ZERO), read).earliest()
    }

    #[test]
    fn a_jump_counts_only_once_it_has_held_for_a_week() {
        assert_eq!(after(&[1, 2]), day(2));
        assert_eq!(after(&[400]), day(0));
        assert_eq!(after(&[400, 401, 402]), day(2));
        assert_eq!(after(&[400, 403]), day(0));
        assert_eq!(after(&[400, 401, 1, 2]), day(2));
        assert_eq!(after(&[400, 401, 402, 403, 404, 405, 406, 407]), day(407));
    }

    #[test]
    fn rare_runs_are_believed_one_run_late() {
        assert_eq!(after(&[60, 120, 180]), day(120));
        assert_eq!(after(&[3, 6, 9, 12, 15, 18, 21]), day(12));
    }

    #[test]
    fn uptime_vouches_for_a_gap() {
        let month = Duration::from_hours(24 * 31);
        assert_eq!(Clock::sure(day(0), Duration::ZERO).then(day(31), month).earliest(), day(31));
    }

    #[test]
    fn a_date_in_the_past_dates_nothing() {
        let clock = Clock::sure(day(400), Duration::ZERO).then(day(0), Duration::ZERO);
        assert_eq!((clock.earliest(), clock.latest()), (day(0), day(400)));
    }
}
