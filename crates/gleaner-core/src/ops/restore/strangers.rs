//! Keeps a restore out of another repository's tree that has taken the path of the one it is for.

use std::path::Path;

use crate::backup::catalogue::{Catalogue, Saved};
use crate::backup::restore_note::is_vacant;
use crate::backup::shelf::strays::StrayRecord;
use crate::git::layout::Checkout;
use crate::model::paths::resolved;
use crate::model::{Environment, ItemError, ItemResult, Reclaimed, Result};
use crate::rebuild::notes::Notes;
use crate::rebuild::outcome::{Rebuild, RebuildOutcome};
use crate::state::ledger::Ledger;

/// A row for each of `outputs` that was in another tree than the one that is at `tree` now.
pub(super) fn refuse(
    env: &Environment,
    tree: &Path,
    outputs: &[Reclaimed],
) -> Result<Vec<Rebuild>> {
    if is_vacant(tree) {
        return Ok(Vec::new());
    }
    let (ledger, strays) = (Ledger::open(env)?, StrayRecord::all(env)?);
    let (records, mut rows) = (ledger.reclaimed_above(tree)?, Vec::<Rebuild>::new());
    let catalogue = Catalogue::of(env);
    let saved = std::cell::LazyCell::new(|| catalogue.at(tree).unwrap_or_default());
    for Reclaimed { path, .. } in outputs.iter().filter(|output| output.tree == tree) {
        let checked = match records.iter().find(|record| record.path == *path) {
            Some(record) => match ledger.notes::<Notes>(path)?.owner {
                Some(owner) => owner.check(env, tree),
                None => check_by_copies(record, &saved),
            },
            None => (strays.iter().find(|its| its.output() == path))
                .map_or(Ok(()), |latest| latest.check_owner(env)),
        };
        if let Err(error) = checked
            && rows.iter().all(|row| row.path != *path)
        {
            let (path, detail) = (path.clone(), error.into());
            rows.push(Rebuild { path, outcome: RebuildOutcome::Skipped, detail });
        }
    }
    Ok(rows)
}

/// For an output whose notes name no owner. If its tree went after it, that tree's copy does.
fn check_by_copies(output: &Reclaimed, saved: &[Saved]) -> ItemResult<()> {
    let copy =
        saved.iter().rfind(|its| its.real_path == output.tree && its.removed >= output.removed);
    let Some(repository) = copy.and_then(Saved::tree).map(|tree| tree.repository) else {
        return Ok(());
    };
    match Checkout::at(&output.tree)? {
        Some(found) if found.common_dir == resolved(repository) => Ok(()),
        _ => Err(ItemError::Stranger { path: output.tree.clone(), repository: repository.into() }),
    }
}
