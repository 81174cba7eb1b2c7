//! An entry and its ruling as an item. This reads nothing.

use super::facts::EntryFacts;
use super::judge::{Ruling, StoreJudge};
use crate::kinds::idle;
use crate::model::report::timestamp;
use crate::model::text::quote;
use crate::model::units::{format_age, format_size};
use crate::model::{Item, Kind, Proof, Verdict};

impl StoreJudge<'_> {
    /// The item has no size yet.
    pub(super) fn describe(&self, entry: &EntryFacts, ruling: Ruling) -> Item {
        let (store, last_active) = (self.store, ruling.last_active);
        let bucket = &store.buckets[entry.bucket];
        let mut item = Item::new(Kind::Entry, entry.path(), self.verdict(entry, ruling));
        if let Verdict::Reclaim(proof) = item.verdict {
            let why = match (proof, entry.project()) {
                (Proof::Orphaned, Some((project, _))) => {
                    format!("its project {} is gone, or goes in this run", quote(project))
                }
                (Proof::Superseded, _) => "its tool no longer uses this version".to_owned(),
                (Proof::Expired, _) => format!(
                    "its bucket keeps {}",
                    format_age(bucket.limits.ttl.unwrap_or_default())
                ),
                (Proof::OverCap, _) => {
                    format!("its bucket is over {}", format_size(bucket.limits.cap.unwrap_or(0)))
                }
                _ => format!("its store is over {}", format_size(store.budget.unwrap_or(0))),
            };
            item.detail = format!("{}; {why}", idle(Some(last_active), self.live.now));
            item.identity = entry.members().next().map(|(_, identity)| identity.to_string());
            item.attic_bytes = if bucket.is_history { entry.size().max(1) } else { 0 };
        } else {
            let holds = if ruling.is_within_limits() { &[] } else { item.verdict.holds() };
            item.due = store.due(entry, holds, last_active);
        }
        (item.store, item.bucket) = (Some(store.name.clone()), Some(bucket.name.clone()));
        item.companions = entry.paths().skip(1).map(Into::into).collect();
        item.last_active = Some(timestamp(last_active));
        item
    }
}
