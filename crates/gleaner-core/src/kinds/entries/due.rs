//! When the entries that stay for now will go by themselves. This reads nothing.
//!
//! Only age is foreseen. A cap or a budget may take an entry sooner, as its store grows.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use gleaner_fs::apportion;
use jiff::Timestamp;

use super::survey::{EntryFacts, StoreFacts};
use crate::model::verdict::end_of_waits;
use crate::model::{EntrySum, Hold};

const DAY: Duration = Duration::from_hours(24);

impl StoreFacts {
    /// `holds` is empty for an entry that is merely within its limits.
    pub(super) fn due(
        &self,
        entry: &EntryFacts,
        holds: &[Hold],
        last_used: SystemTime,
    ) -> Option<Timestamp> {
        let waits_end = if holds.is_empty() { None } else { Some(end_of_waits(holds)?) };
        if entry.is_orphan() || self.buckets[entry.bucket].superseded.is_some() {
            return waits_end;
        }
        let expiry = last_used.checked_add(self.buckets[entry.bucket].limits.ttl?)?;
        waits_end.max(Some(Timestamp::try_from(expiry).ok()?))
    }

    /// Sums up entries that are within their limits, each given with when it was last used.
    pub(super) fn sum_by_day(
        &self,
        entries: &[(&EntryFacts, SystemTime)],
        now: Timestamp,
    ) -> Vec<EntrySum> {
        let footprints = apportion(entries.iter().map(|(entry, _)| &entry.usage));
        let mut days: BTreeMap<_, EntrySum> = BTreeMap::new();
        for (&(entry, last_used), footprint) in entries.iter().zip(footprints) {
            let due = self.due(entry, &[], last_used);
            let ahead = due.map(|due| due.duration_since(now).unsigned_abs());
            let day = ahead.map(|ahead| ahead.as_nanos().div_ceil(DAY.as_nanos()));
            let sum = days.entry(day).or_default();
            sum.entries += 1;
            sum.bytes += footprint.bytes;
            sum.due = sum.due.max(due);
        }
        days.into_values().collect()
    }
}
