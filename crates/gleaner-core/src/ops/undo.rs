//! Brings back what a run removed. It overwrites nothing but what that run itself wrote, so it can
//! be repeated.

use schemars::JsonSchema;
use serde::Serialize;

use super::Gleaner;
use super::restore::outcome::{RestoreOutcome, UndoItem, is_cut_short};
use super::restore::put_back::{PutBack, recover_attic};
use crate::backup::catalogue::Catalogue;
use crate::backup::tree::restoring;
use crate::model::report::SCHEMA;
use crate::model::units::format_age;
use crate::model::{Action, Error, Item, Kind, Observer, Outcome, Report, Result, Stage};
use crate::state::attic::KEPT_FOR;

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
    fn last_removal(&self, catalogue: &Catalogue) -> Result<String> {
        let removed_something = |receipt: &Report| {
            // A tree that was stopped half deleted counts as failed, yet is in the attic.
            receipt.run.as_deref().is_some_and(|run| catalogue.attic_of(Some(run)).next().is_some())
                || receipt.action != Action::Compact && receipt.items.iter().any(Item::goes)
        };
        let logged = super::scan::each_run(self)
            .ok()
            .and_then(|(_, runs)| runs.flatten().find(removed_something));
        let by_backups = || {
            let shelved = catalogue.on_shelf().unwrap_or_default();
            let shelved = shelved.iter().rfind(|its| its.tree().is_some()).and_then(|its| its.run);
            catalogue.attic().last().map(|(record, _)| record.run).max(shelved)
        };
        (logged.and_then(|receipt| receipt.run))
            .or_else(|| by_backups().map(|run| run.to_string()))
            .ok_or_else(|| Error::failed("no run has removed anything"))
    }

    fn undo_run(&self, run: Option<&str>, for_real: bool, observer: &dyn Observer) -> Result<Undo> {
        let catalogue = Catalogue::of(&self.env);
        let run = run.map_or_else(|| self.last_removal(&catalogue), |run| Ok(run.trim().into()))?;
        let receipt = self.run(&run);
        let saved = catalogue.of_run(&run, receipt.as_ref().ok())?;
        let is_in_attic = catalogue.attic_of(Some(&run)).next().is_some();
        let has_backups = is_in_attic || !saved.is_empty();
        // The attic and the shelf are enough, should the ledger be lost.
        let receipt = if has_backups { receipt.ok() } else { Some(receipt?) };
        let removed = receipt.as_ref().map(removed_by).unwrap_or_default();

        let ended = || removed.iter().filter(|item| item.outcome.is_some());
        let has_expired = |item: &&Item| {
            !is_in_attic
                && !item.is_shelved()
                && (item.attic_bytes > 0 || matches!(item.kind, Kind::Tree | Kind::Branch))
        };
        if !has_backups && ended().any(|item| has_expired(&item)) {
            let age = format_age(KEPT_FOR);
            let message =
                format!("run {run} is no longer in the attic, which keeps a run for {age}");
            return Err(Error::failed(message));
        }
        let is_off_the_shelf = |item: &&Item| {
            item.is_shelved()
                && saved.iter().all(|its| its.attic().is_some() || its.path != item.path)
        };
        let lost = ended().filter(has_expired).chain(ended().filter(is_off_the_shelf));
        let mut items: Vec<_> = lost.map(|item| without_backup(&catalogue, item)).collect();

        let (put_back, after_recovery) =
            (PutBack { env: &self.env, observer, for_real }, Catalogue::of(&self.env));
        items.extend(if for_real && recover_attic(&saved) {
            put_back.all(&after_recovery.of_run(&run, receipt.as_ref())?)
        } else {
            put_back.all(&saved)
        });
        let latest = catalogue.attic().last().filter(|_| !has_backups);
        Ok(Undo {
            schema: SCHEMA,
            run,
            interrupted: is_cut_short(&items, observer),
            items,
            outputs: removed.iter().filter(|item| item.kind == Kind::Output).count(),
            earlier_run: latest.map(|(record, _)| record.run.to_string()),
        })
    }
}

fn removed_by(receipt: &Report) -> Vec<Item> {
    let went = |item: &&Item| matches!(item.outcome, None | Some(Outcome::Removed));
    // Entries that were never in the attic may be very many, and mean nothing here.
    let matters = |item: &&Item| item.kind != Kind::Entry || item.attic_bytes > 0;
    let parts = receipt.items.iter().filter(went).filter(matters).flat_map(Item::parts);
    parts.flatten().map(std::borrow::Cow::into_owned).collect()
}

fn without_backup(catalogue: &Catalogue, item: &Item) -> UndoItem {
    let place = if item.is_shelved() { "on the shelf" } else { "in the attic" };
    let (outcome, detail) = match catalogue.shelf_problem(item) {
        Some(error) => (RestoreOutcome::Failed, error.into()),
        None => (RestoreOutcome::Skipped, format!("it is no longer {place}")),
    };
    let (path, branch) = (item.path.clone(), item.branch.clone());
    UndoItem { kind: item.kind, path, branch, outcome, detail }
}

/// What [`Gleaner::undo`] would bring back. Changes nothing.
pub fn preview_undo(gleaner: &Gleaner, run: Option<&str>) -> Result<Undo> {
    gleaner.undo_run(run, false, &())
}
