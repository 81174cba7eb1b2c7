//! Which trees on the shelf a run put there.

use crate::backup::shelf::ShelfRecord;
use crate::backup::shelf::contents::ShelfContents;
use crate::model::{Report, Result};
use crate::ops::Gleaner;

impl Gleaner {
    pub(super) fn last_run_that_shelved(&self) -> Option<i64> {
        let entries = ShelfRecord::readable(&self.env).ok()?;
        entries.iter().rev().find(|(_, record)| record.tree().is_some())?.1.label.run
    }

    /// The shelf outlives the ledger, whose numbers then start again. So where there is a receipt, that
    /// must name the very tree.
    pub(super) fn shelved_by(
        &self,
        run: &str,
        receipt: Option<&Report>,
    ) -> Result<Vec<(ShelfRecord, ShelfContents)>> {
        let mut entries = ShelfRecord::readable(&self.env)?;
        entries.retain(|(_, record)| {
            let is_named = |receipt: &Report| {
                receipt.items.iter().any(|item| {
                    item.is_shelved() && item.identity.as_ref() == Some(&record.label.identity)
                })
            };
            record.tree().is_some()
                && record.label.run.is_some_and(|its| its.to_string() == run)
                && receipt.is_none_or(is_named)
        });
        Ok(entries)
    }
}
