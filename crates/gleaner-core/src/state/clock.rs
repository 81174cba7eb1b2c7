//! The time by which the attic and the log expire, and the jumps that waits leave out. One pass under a
//! wrong date must neither empty the attic nor make today's work look old.
//!
//! Each run notes the date. Where it has jumped since the last run, by more than the machine's uptime
//! explains, the jump is doubted until the new date has held for a week. Meanwhile time counts on from
//! the old date. A machine that was only switched off so keeps things a little longer, and no more.
//!
//! Waits cannot doubt so much, or nothing would go for days after each weekend. They leave out only a
//! jump within one boot, where the uptime proves that the time has not passed.

use std::time::{Duration, SystemTime};

use gleaner_fs::{Outlast, Process};
use serde::{Deserialize, Serialize};

use super::attic::AtticFolder;
use crate::model::Environment;
use crate::model::report::system_time;
use crate::state::StateDir;
use crate::state::json::{read_json, write_json};

/// A machine may be off for a night and a day without any doubt.
const USUAL_GAP: Duration = Duration::from_hours(36);
const DOUBTED_FOR: Duration = Duration::from_hours(7 * 24);
const MOST_LEAPS: usize = 16;

/// One reading. It is stored as it is, so add only what has a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Clock {
    /// What the system says.
    shown: SystemTime,
    /// What it would say without the jump that is in doubt.
    believed: SystemTime,
    /// What it showed just after that jump.
    jumped_to: Option<SystemTime>,
    uptime: Duration,
    #[serde(default)]
    boot: Option<String>,
    #[serde(default)]
    leaps: Leaps,
}

/// The jumps forward that are proven, the earliest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Leaps(Vec<Leap>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Leap {
    /// What the system showed when the jump was first seen.
    to: SystemTime,
    length: Duration,
}

impl Leaps {
    pub(crate) fn read(env: &Environment) -> Self {
        let after =
            |last: Clock| last.leaps_until(env.now(), gleaner_fs::uptime(), boot().as_ref());
        Clock::stored(env).map(after).unwrap_or_default()
    }

    /// Moves a `date` from before a jump along with the clock, so that it is as old as it really is.
    pub(crate) fn carry(&self, date: SystemTime) -> SystemTime {
        let over = |date: SystemTime, &Leap { to, length }: &Leap| {
            date.max(date.checked_add(length).map_or(to, |carried| carried.min(to)))
        };
        self.0.iter().fold(date, over)
    }

    pub(crate) fn length(&self) -> Duration {
        self.0.iter().map(|leap| leap.length).fold(Duration::ZERO, Duration::saturating_add)
    }
}

fn boot() -> Option<String> {
    Some(Process::find(std::process::id()).ok()??.boot)
}

impl Clock {
    pub(crate) fn read(env: &Environment) -> Self {
        let (shown, uptime) = (env.now(), gleaner_fs::uptime());
        let last = Self::stored(env).unwrap_or_else(|| {
            // With no note of the last run, what that run wrote says when it was.
            let ledger = StateDir::of(env).ledger().metadata();
            let written = ledger.and_then(|file| file.modified()).ok();
            let packed = AtticFolder::all(env).last().map(|its| system_time(its.created));
            Self::sure(packed.or(written).unwrap_or(shown).min(shown), uptime)
        });
        let boot = boot();
        let leaps = last.leaps_until(shown, uptime, boot.as_ref());
        Self { boot, leaps, ..last.then(shown, uptime) }
    }

    /// If this cannot be written, as on a full disk, the next run only doubts a longer gap.
    pub(crate) fn remember(&self, env: &Environment) {
        // A host boots its store at every start, and that should change nothing on the disk.
        let is_recent = |last: Self| {
            let age = self.shown.duration_since(last.shown);
            last.believed == last.shown
                && last.boot == self.boot
                && age.is_ok_and(|age| age < Duration::from_hours(1))
        };
        if !Self::stored(env).is_some_and(is_recent) {
            let _ = write_json(&StateDir::of(env).clock(), self, Outlast::Kill);
        }
    }

    fn stored(env: &Environment) -> Option<Self> {
        read_json(&StateDir::of(env).clock(), 4096).ok()
    }

    fn sure(shown: SystemTime, uptime: Duration) -> Self {
        let leaps = Leaps::default();
        Self { shown, believed: shown, jumped_to: None, uptime, boot: None, leaps }
    }

    /// The leaps as of a later reading. One that the clock has taken back is forgotten.
    fn leaps_until(&self, shown: SystemTime, uptime: Duration, boot: Option<&String>) -> Leaps {
        let mut leaps = self.leaps.0.clone();
        leaps.retain(|leap| leap.to.duration_since(shown).unwrap_or_default() < USUAL_GAP);
        let is_same_boot = boot.is_some() && boot == self.boot.as_ref();
        let passed = uptime.checked_sub(self.uptime).filter(|_| is_same_boot);
        let length = passed.and_then(|its| shown.duration_since(self.shown).ok()?.checked_sub(its));
        leaps
            .extend(length.filter(|&its| its > USUAL_GAP).map(|length| Leap { to: shown, length }));
        Leaps(leaps.split_off(leaps.len().saturating_sub(MOST_LEAPS)))
    }

    /// The reading that follows this one.
    fn then(&self, shown: SystemTime, uptime: Duration) -> Self {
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
        Self { believed, jumped_to: Some(jumped_to), ..Self::sure(shown, uptime) }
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
    fn waits_leave_out_a_jump_only_within_one_boot() {
        let (this, next) = ("this".to_owned(), "next".to_owned());
        let last = Clock { boot: Some(this.clone()), ..Clock::sure(day(10), Duration::ZERO) };
        let two_days = Duration::from_hours(48);
        let leaps = last.leaps_until(day(412), two_days, Some(&this));
        assert_eq!([5, 10, 200, 413].map(|it| leaps.carry(day(it))), [405, 410, 412, 413].map(day));
        assert_eq!(last.leaps_until(day(412), two_days, Some(&next)).carry(day(10)), day(10));
    }

    #[test]
    fn a_date_in_the_past_dates_nothing() {
        let clock = Clock::sure(day(400), Duration::ZERO).then(day(0), Duration::ZERO);
        assert_eq!((clock.earliest(), clock.latest()), (day(0), day(400)));
    }
}
