//! Many entries as one item, so that a report of a very large store takes little memory.
//!
//! A *sum* is an [`Item`] that stands for many that are alike. It has the path and the words of the
//! first, and the bytes of all. The items behind it are made one at a time, when somebody lists them.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use gleaner_fs::Footprint;
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serializer;
use serde::ser::{Error as _, SerializeSeq};

use super::{HoldKind, Item, Outcome, Proof, Result, Verdict};

/// Of one store, so many entries are items of their own before the others are summed.
pub(crate) const LISTED: usize = 1_000;

/// Makes the items behind a sum.
pub(crate) trait Parts: Send + Sync {
    fn each(&self) -> Box<dyn Iterator<Item = Result<Item>> + '_>;
}

#[derive(Clone)]
pub(crate) struct Sum {
    count: usize,
    /// They are only ever read, so a panic cannot leave them half changed.
    parts: Option<Arc<AssertUnwindSafe<Box<dyn Parts>>>>,
}

impl std::fmt::Debug for Sum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Sum({})", self.count)
    }
}

impl Item {
    /// How many items it stands for. That is 1, unless [`Request::summed`](super::Request::summed)
    /// has made it the sum of many entries.
    pub fn count(&self) -> usize {
        self.sum.as_ref().map_or(1, |sum| sum.count)
    }

    /// The items that it stands for, one at a time: itself, unless it is a sum. Those of a run in the
    /// log are read from the ledger, which can fail.
    pub fn parts(&self) -> impl Iterator<Item = Result<Cow<'_, Self>>> {
        let parts = self.sum.iter().flat_map(|sum| &sum.parts).flat_map(|parts| parts.each());
        let itself = self.sum.is_none().then_some(Ok(Cow::Borrowed(self)));
        itself.into_iter().chain(parts.map(|part| part.map(Cow::Owned)))
    }

    pub(crate) fn standing_for(self, count: usize) -> Self {
        Self { sum: Some(Sum { count, parts: None }), ..self }
    }

    pub(crate) fn with_parts(self, parts: impl Parts + 'static) -> Self {
        let parts: Box<dyn Parts> = Box::new(parts);
        let sum = Sum { count: self.count(), parts: Some(Arc::new(AssertUnwindSafe(parts))) };
        Self { sum: Some(sum), ..self }
    }
}

/// Writes each sum as its parts, so that the JSON is the same with and without sums.
pub(super) fn each_part<S: Serializer>(items: &[Item], serializer: S) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(None)?;
    for part in items.iter().flat_map(Item::parts) {
        list.serialize_element(&part.map_err(S::Error::custom)?)?;
    }
    list.end()
}

/// How many days from `now` a wait ends, rounded up.
pub(crate) fn days_until(due: Timestamp, now: Timestamp) -> u128 {
    due.duration_since(now).unsigned_abs().as_nanos().div_ceil(Duration::from_hours(24).as_nanos())
}

/// All that a screen sorts entries by.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    store_and_bucket: [Option<String>; 2],
    proof: Option<Proof>,
    holds: Vec<HoldKind>,
    is_within_limits: bool,
    goes_with: Option<String>,
    early: bool,
    outcome: Option<Outcome>,
    days_until_due: Option<u128>,
}

/// Adds up items, those that are alike into one sum.
pub(crate) struct Sums {
    now: Timestamp,
    sums: IndexMap<Likeness, Item>,
}

impl Sums {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self { now, sums: IndexMap::new() }
    }

    /// Returns the number of the sum that it went into. `item` may itself be a sum.
    pub(crate) fn add(&mut self, item: &Item) -> usize {
        let likeness = Likeness {
            store_and_bucket: [item.store.clone(), item.bucket.clone()],
            proof: if let Verdict::Reclaim(proof) = item.verdict { Some(proof) } else { None },
            holds: item.verdict.holds().iter().map(|hold| hold.kind).collect(),
            is_within_limits: item.is_within_limits(),
            goes_with: item.goes_with.clone(),
            early: item.early,
            outcome: item.outcome,
            days_until_due: item.due.map(|due| days_until(due, self.now)),
        };
        let entry = self.sums.entry(likeness);
        let number = entry.index();
        let add = |sum: &mut Item| {
            sum.sum = Some(Sum { count: sum.count() + item.count(), parts: None });
            sum.bytes += item.bytes;
            sum.shared_bytes += item.shared_bytes;
            sum.snapshot_bytes += item.snapshot_bytes;
            sum.attic_bytes += item.attic_bytes;
            sum.due = sum.due.max(item.due);
        };
        entry.and_modify(add).or_insert_with(|| item.clone().standing_for(item.count()));
        number
    }

    /// Adds an item that is known to belong to the sum with this number, and has no date to add.
    pub(crate) fn add_one_like(&mut self, number: usize, footprint: Footprint) -> usize {
        let sum = &mut self.sums[number];
        sum.sum = Some(Sum { count: sum.count() + 1, parts: None });
        sum.bytes += footprint.bytes;
        sum.shared_bytes += footprint.shared_bytes;
        sum.snapshot_bytes += footprint.snapshot_bytes;
        number
    }

    /// By their numbers.
    pub(crate) fn into_items(self) -> Vec<Item> {
        self.sums.into_values().collect()
    }
}
