//! When the entries that stay for now will go by themselves. This reads nothing.
//!
//! Only age is foreseen. A cap or a budget may take an entry sooner, as its store grows.

use std::collections::BTreeMap;
use std::time::SystemTime;

use gleaner_fs::{Footprint, attribute};
use jiff::Timestamp;
use rayon::prelude::*;

use super::facts::EntryFacts;
use super::survey::StoreFacts;
use crate::model::sums::days_until;
use crate::model::verdict::end_of_waits;
use crate::model::{EntrySum, Hold};

impl StoreFacts {
    /// `holds` is empty for an entry that is merely within its limits.
    pub(crate) fn due(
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

    /// The next moment at which age alone may let an entry go: it expires, or its grace ends.
    pub(crate) fn next_due(&self, now: SystemTime, is_over_a_limit: bool) -> Option<SystemTime> {
        let of_entry = |entry: &EntryFacts| {
            let (bucket, modified) = (&self.buckets[entry.bucket], entry.modified?);
            let grace = self.grace.max(bucket.superseded).unwrap_or_default();
            let is_wanted = is_over_a_limit || bucket.superseded.is_some();
            let wait = if is_wanted && modified.checked_add(grace)? > now {
                grace
            } else {
                bucket.limits.ttl?.max(grace)
            };
            modified.checked_add(wait).filter(|&due| due > now)
        };
        self.entries.iter().filter_map(of_entry).min()
    }

    /// Sums up entries that are within their limits, each given with when it was last used.
    pub(super) fn sum_by_day<'e>(
        &self,
        entries: impl ParallelIterator<Item = (&'e EntryFacts, SystemTime)>,
        now: Timestamp,
    ) -> Vec<EntrySum> {
        let add = |days: &mut BTreeMap<_, EntrySum>, more: EntrySum| {
            let sum = days.entry(more.due.map(|due| days_until(due, now))).or_default();
            sum.entries += more.entries;
            sum.bytes += more.bytes;
            sum.due = sum.due.max(more.due);
        };
        let one = |(entry, last_used), Footprint { bytes, .. }| EntrySum {
            entries: 1,
            bytes,
            due: self.due(entry, &[], last_used),
        };
        // What an entry with hard links takes depends on the others, so those are summed last.
        let parts = entries.fold(<(BTreeMap<_, _>, Vec<_>)>::default, |mut part, dated| {
            match dated.0.usage.alone() {
                Some(footprint) => add(&mut part.0, one(dated, footprint)),
                None => part.1.push(dated),
            }
            part
        });
        let (parts, linked): (Vec<_>, Vec<_>) = parts.unzip();
        let (mut days, linked) = (BTreeMap::new(), linked.concat());
        let footprints = attribute(linked.iter().map(|(entry, _)| &entry.usage));
        let of_linked = linked.into_iter().zip(footprints).map(|(dated, its)| one(dated, its));
        for sum in parts.into_iter().flat_map(BTreeMap::into_values).chain(of_linked) {
            add(&mut days, sum);
        }
        days.into_values().collect()
    }
}
