//! Brings back what a run removed. It overwrites nothing but what that run itself wrote, so it can
//! be repeated.

mod originals;
mod shelved;
pub(crate) mod unpack;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use unpack::Unpacker;

use super::Gleaner;
use crate::backup::attic::AtticRecord;
use crate::backup::tree::restoring;
use crate::model::report::SCHEMA;
use crate::model::text::lossy;
use crate::model::units::format_age;
use crate::model::verdict::display_as_serialized;
use crate::model::{Action, Error, Item, Kind, Observer, Outcome, Report, Result, Stage};
use crate::state::attic::KEPT_FOR;

/// What became of one item in an undo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RestoreOutcome {
    /// In a preview: it would be brought back.
    Planned,
    /// It is back.
    Restored,
    /// Something stands in its place, or the undo was stopped before it was back.
    Skipped,
    /// It could not be brought back, and its `detail` says why.
    Failed,
}

display_as_serialized!(RestoreOutcome);

/// One tree, branch or entry in an undo.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct UndoItem {
    /// What sort of thing it is.
    pub kind: Kind,
    /// Where it belongs. For a branch, that is its repository's main checkout.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// A branch's short name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// What became of it.
    pub outcome: RestoreOutcome,
    /// The same in words.
    pub detail: String,
}

/// The result of [`Gleaner::undo`], or of its preview.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Undo {
    /// The version of this JSON.
    pub schema: u32,
    /// The number of the run that is undone.
    pub run: String,
    /// What that run had put into the attic, and the trees that it shelved.
    pub items: Vec<UndoItem>,
    /// How many outputs that run removed. `restore` rebuilds those.
    pub outputs: usize,
    /// Where the run left nothing in the attic: the latest one that did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_run: Option<String>,
    /// It was stopped. Undoing the same run again brings back the rest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
}

impl Undo {
    /// Whether any item has this outcome.
    pub fn has(&self, outcome: RestoreOutcome) -> bool {
        self.items.iter().any(|item| item.outcome == outcome)
    }
}

/// A stop that comes when all is back has interrupted nothing.
pub(crate) fn is_cut_short(items: &[UndoItem], observer: &dyn Observer) -> bool {
    observer.should_stop() && items.iter().any(|item| item.outcome == RestoreOutcome::Skipped)
}

impl Gleaner {
    /// Brings back the branches and worktrees of `run`, by default the last that removed something.
    pub fn undo(&self, run: Option<&str>, observer: &dyn Observer) -> Result<Undo> {
        let run_lock = self.with_run_lock(observer)?;
        observer.stage(Stage::Restoring);
        // A tree whose killed restore cannot be settled says so when its turn comes.
        restoring::recover(&run_lock.env);
        run_lock.undo_run(run, true, observer)
    }

    /// The number of the last run that removed something.
    fn last_removal(&self, attic_records: &[AtticRecord]) -> Result<String> {
        let removed_something = |receipt: &Report| {
            // A tree that was stopped half deleted counts as failed, yet is in the attic.
            attic_records
                .iter()
                .any(|attic_record| Some(attic_record.run.to_string()) == receipt.run)
                || receipt.action != Action::Compact && receipt.items.iter().any(Item::goes)
        };
        let logged = self
            .runs()
            .unwrap_or_default()
            .into_iter()
            .find(removed_something)
            .and_then(|receipt| receipt.run);
        logged
            .or(attic_records
                .last()
                .map(|attic_record| attic_record.run)
                .max(self.last_run_that_shelved())
                .map(|run| run.to_string()))
            .ok_or_else(|| Error::failed("no run has removed anything"))
    }

    fn undo_run(&self, run: Option<&str>, for_real: bool, observer: &dyn Observer) -> Result<Undo> {
        let attic_records: Vec<_> =
            AtticRecord::all(&self.env).into_iter().filter(AtticRecord::is_whole).collect();
        let number =
            run.map_or_else(|| self.last_removal(&attic_records), |run| Ok(run.trim().into()))?;
        let own: Vec<_> = attic_records
            .iter()
            .filter(|attic_record| attic_record.run.to_string() == number)
            .collect();
        // The attic and the shelf are enough, should the ledger be lost.
        let receipt = self.run(&number);
        let shelved = self.shelved_by(&number, receipt.as_ref().ok())?;
        let removed = match receipt {
            Ok(receipt) => {
                let went = |item: &&Item| matches!(item.outcome, None | Some(Outcome::Removed));
                // Entries that were never in the attic may be very many, and mean nothing here.
                let matters = |item: &&Item| item.kind != Kind::Entry || item.attic_bytes > 0;
                let parts = receipt.items.iter().filter(went).filter(matters).flat_map(Item::parts);
                parts.flatten().map(std::borrow::Cow::into_owned).collect()
            }
            Err(error) if own.is_empty() && shelved.is_empty() => return Err(error),
            Err(_) => Vec::new(),
        };
        let was_in_the_attic = |item: &&Item| {
            item.outcome.is_some()
                && !item.is_shelved()
                && (item.attic_bytes > 0 || matches!(item.kind, Kind::Tree | Kind::Branch))
        };
        let expired: Vec<_> =
            removed.iter().filter(|_| own.is_empty()).filter(was_in_the_attic).collect();
        if !expired.is_empty() && shelved.is_empty() {
            return Err(Error::failed(format!(
                "run {number} is no longer in the attic, which keeps a run for {}",
                format_age(KEPT_FOR)
            )));
        }
        let skipped = |item: &Item| {
            let place = if item.is_shelved() { "on the shelf" } else { "in the attic" };
            let (outcome, detail) = match super::gone::unreadable_entry(&self.env, item) {
                Some(item_error) => (RestoreOutcome::Failed, item_error.into()),
                None => (RestoreOutcome::Skipped, format!("it is no longer {place}")),
            };
            let (path, branch) = (item.path.clone(), item.branch.clone());
            UndoItem { kind: item.kind, path, branch, outcome, detail }
        };
        let is_off_the_shelf = |item: &&Item| {
            item.is_shelved()
                && item.outcome.is_some()
                && shelved.iter().all(|(_, its)| *its.label.path != *item.path)
        };
        let mut items: Vec<_> = expired
            .into_iter()
            .chain(removed.iter().filter(is_off_the_shelf))
            .map(skipped)
            .collect();
        for attic_record in &own {
            if for_real {
                // Or the next run would finish a killed one's removals after they were undone.
                // Undoing is worth trying even where that fails.
                let _ = attic_record.recover(&self.env);
            }
            match attic_record.contents() {
                Ok(Some(record)) => items.extend(
                    Unpacker { env: &self.env, observer, attic_record, record: &record, for_real }
                        .run(),
                ),
                Ok(None) => {}
                Err(item_error) => items.push(UndoItem {
                    kind: Kind::Tree,
                    path: attic_record.folder.clone(),
                    branch: None,
                    outcome: RestoreOutcome::Failed,
                    detail: item_error.into(),
                }),
            }
        }
        // Last, since the attic has a branch's reflog too.
        items.extend(
            shelved
                .iter()
                .filter_map(|(entry, record)| self.unshelve(entry, record, for_real, observer)),
        );
        Ok(Undo {
            schema: SCHEMA,
            run: number,
            interrupted: is_cut_short(&items, observer),
            items,
            outputs: removed.iter().filter(|item| item.kind == Kind::Output).count(),
            earlier_run: attic_records
                .last()
                .filter(|_| own.is_empty() && shelved.is_empty())
                .map(|attic_record| attic_record.run.to_string()),
        })
    }
}

/// What [`Gleaner::undo`] would bring back. Changes nothing.
pub fn preview_undo(gleaner: &Gleaner, run: Option<&str>) -> Result<Undo> {
    gleaner.undo_run(run, false, &())
}
