//! Moves the entries of a store's bulk through the plan, a batch at a time.

use super::Plan;
use crate::kinds::entries::bulk::Bulk;
use crate::kinds::{Planned, Survey, Turn};
use crate::model::{Item, Outcome};

/// The holds lock is held while a batch is checked and moved aside, which for so many takes under a second.
const BATCH: usize = 8_192;

/// The entries that one round has taken from a bulk. They lie at the end of the plan.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    bulk: usize,
    start: usize,
}

impl Plan {
    /// Adds the next batch to the plan, unless the items whose turn is `next` come first.
    pub(crate) fn take_batch(&mut self, survey: &Survey, next: Option<Turn>) -> Option<Batch> {
        let bulk = self.bulks.iter().position(|bulk| {
            next.is_none_or(|next| Turn::DerivedEntries(bulk.group) < next) && bulk.has_pending()
        })?;
        let start = self.entries.len();
        self.entries.extend(self.bulks[bulk].take_batch(survey, BATCH));
        Some(Batch { bulk, start })
    }

    pub(crate) fn items_of(&self, batch: Batch) -> impl Iterator<Item = &Item> {
        self.entries[batch.start..].iter().map(|entry| &entry.item)
    }

    /// The items before `batch`, or all.
    pub(super) fn items_without(&self, batch: Option<Batch>) -> impl Iterator<Item = &Item> {
        let end = batch.map_or(self.entries.len(), |batch| batch.start);
        self.entries[..end].iter().map(|entry| &entry.item)
    }

    /// Returns to the bulk what was removed. Whatever went otherwise stays an item, with its reason.
    pub(crate) fn put_back(&mut self, Batch { bulk, start }: Batch) {
        let removed =
            self.entries.extract_if(start.., |entry| entry.item.outcome == Some(Outcome::Removed));
        removed.for_each(|entry| self.bulks[bulk].take_back(entry.subject.member));
    }

    pub(crate) fn has_pending(&self) -> bool {
        self.entries.iter().any(Planned::is_pending) || self.bulks.iter().any(Bulk::has_pending)
    }

    pub(crate) fn has_pending_bulk(&self, group: usize) -> bool {
        self.bulks.iter().any(|bulk| bulk.group == group && bulk.has_pending())
    }

    pub(crate) fn skip_bulks_as_stopped(&mut self) {
        for bulk in &mut self.bulks {
            bulk.skip_as_stopped();
        }
    }
}
