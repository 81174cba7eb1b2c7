//! Which outputs a restore is about, and which of them it must leave because their tree is now another's.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use gleaner_fs::Dir;

use super::outcome::Restoration;
use super::{strays, tree};
use crate::backup::catalogue::{Catalogue, CatalogueItem};
use crate::backup::restore_note::{is_placeholder, is_vacant};
use crate::backup::shelf::strays::StrayRecord;
use crate::git::layout::Checkout;
use crate::model::error::if_present;
use crate::model::paths::{lies_in, resolved};
use crate::model::text::quote;
use crate::model::{Environment, Error, ItemError, ItemResult, Kind, OrCannot, Reclaimed, Result};
use crate::ops::Gleaner;
use crate::rebuild::commands::Runner;
use crate::rebuild::missing::{examined, has_a_place, missing, of_tree};
use crate::rebuild::notes::Notes;
use crate::rebuild::{Rebuild, RebuildOutcome};
use crate::state::ledger::Ledger;
use crate::state::locks::StateLock;

/// The outputs that a restore can be about.
pub(super) struct Choices {
    /// Those of the trees that lack one, and then those with strays on the shelf.
    records: Vec<Reclaimed>,
    from_the_ledger: usize,
    /// The latter again, with those whose tree is gone.
    shelved: Vec<Reclaimed>,
}

impl Choices {
    /// Those that the path `real` names, or else those of its tree.
    pub(super) fn at(&self, real: &Path) -> Vec<Reclaimed> {
        let is_lost = !real.exists() || is_placeholder(real);
        // A stray can be asked for by its own path, and a tree that is gone can still have some.
        let names_strays =
            |output: &&Reclaimed| lies_in(real, &output.path) || (is_lost && output.tree == real);
        let named = self.records[..self.from_the_ledger]
            .iter()
            .filter(|output| lies_in(real, &output.path) && (is_lost || output.path == real));
        let chosen: Vec<_> =
            named.chain(self.shelved.iter().filter(names_strays)).cloned().collect();
        if chosen.is_empty() && real.exists() { of_tree(&self.records, real) } else { chosen }
    }
}

impl Gleaner {
    /// Every output that was removed and is not back yet.
    pub(crate) fn reclaimed(&self) -> Result<Vec<Reclaimed>> {
        Ledger::open_existing(&self.env)?.map_or(Ok(Vec::new()), |ledger| missing(&ledger))
    }

    pub(super) fn choose(&self, named: Option<&Path>) -> Result<Vec<Reclaimed>> {
        let path = named.unwrap_or(Path::new("."));
        let real = resolved(&self.env.absolute(path)?);
        let chosen = self.choices_near(&real)?.at(&real);
        if chosen.is_empty() {
            self.existing_or_explained(path)?;
        }
        if let Some(below) =
            chosen.iter().find(|output| named.is_none() && !real.starts_with(&output.tree))
        {
            return Err(Error::usage("this folder is in no tree")
                .with_hint(format!("name one, as in: gleaner restore {}", quote(&below.tree))));
        }
        Ok(chosen)
    }

    /// In the trees at, around and below `folder`.
    pub(super) fn choices_near(&self, folder: &Path) -> Result<Choices> {
        let ledger = Ledger::open_existing(&self.env)?;
        let mut records =
            ledger.map_or(Ok(Vec::new()), |ledger| examined(&self.config, &ledger, folder))?;
        records.retain(has_a_place);
        let open = records.iter().filter(|output| output.is_open());
        let lacking: HashSet<_> = open.map(|output| output.tree.clone()).collect();
        records.retain(|output| lacking.contains(&output.tree));
        let (shelved, from_the_ledger) = (strays::as_records(&self.env)?, records.len());
        let has_a_tree =
            |output: &&Reclaimed| output.tree.is_dir() && !is_placeholder(&output.tree);
        records.extend(shelved.iter().filter(has_a_tree).cloned());
        Ok(Choices { records, from_the_ledger, shelved })
    }

    pub(super) fn rebuild(
        &self,
        outputs: &[Reclaimed],
        runner: &mut dyn Runner,
    ) -> Result<Vec<Rebuild>> {
        let mut rebuilds = Vec::new();
        for tree in trees_of(outputs) {
            let _lock = StateLock::restoring(tree).acquire(&self.env)?;
            // An open folder holds its tree as in use, from now until the last command ends.
            let holds_lock = StateLock::Holds.acquire(&self.env)?;
            let _in_use = if_present(Dir::open_exact(tree)).or_fail("open", tree)?;
            drop(holds_lock);
            let refused = refuse_strangers(&self.env, tree, outputs)?;
            let own = outputs.iter().filter(|output| output.tree == tree);
            let mut asked: HashSet<_> = own.map(|output| output.path.as_path()).collect();
            asked.retain(|path| refused.iter().all(|row| row.path != *path));
            rebuilds.extend(refused);
            if !asked.is_empty() {
                rebuilds.extend(tree::rebuild(self, tree, &asked, runner)?);
            }
            for saved in Catalogue::of(&self.env).on_shelf()? {
                if let Some(error) = saved.problem()
                    && saved.kind == Kind::Output
                    && asked.contains(&*saved.path)
                {
                    rebuilds.push(Rebuild::new(&saved.path, RebuildOutcome::OnShelf, error));
                }
            }
        }
        Ok(rebuilds)
    }
}

/// Stops keeping track of what [`Gleaner::restore`] would rebuild or report. Changes no other file.
pub fn forget_reclaimed(gleaner: &Gleaner, path: Option<&Path>) -> Result<Restoration> {
    let mut forgotten = Vec::new();
    let chosen = gleaner.choose(path)?;
    for tree in trees_of(&chosen) {
        let _lock = StateLock::restoring(tree).acquire(&gleaner.env)?;
        let its = || chosen.iter().filter(|output| output.tree == tree && output.is_open());
        let open: Vec<_> = its().map(|output| output.path.as_path()).collect();
        Ledger::open(&gleaner.env)?.forget_reclaimed(open.iter().copied())?;
        let forget = |path| Rebuild::new(path, RebuildOutcome::Forgotten, "it stays as it is");
        forgotten.extend(open.into_iter().map(forget));
    }
    Ok(Restoration { outputs: forgotten, ..Restoration::empty() })
}

fn trees_of(outputs: &[Reclaimed]) -> BTreeSet<&Path> {
    outputs.iter().map(|output| output.tree.as_path()).collect()
}

/// A row for each of `outputs` that was in another tree than the one that is at `tree` now.
fn refuse_strangers(env: &Environment, tree: &Path, outputs: &[Reclaimed]) -> Result<Vec<Rebuild>> {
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
                None => check_by_backups(record, &saved),
            },
            None => (strays.iter().find(|its| its.output() == path))
                .map_or(Ok(()), |latest| latest.check_owner(env)),
        };
        if let Err(error) = checked
            && rows.iter().all(|row| row.path != *path)
        {
            rows.push(Rebuild::new(path, RebuildOutcome::Skipped, error));
        }
    }
    Ok(rows)
}

/// For an output whose notes name no owner. If its tree went after it, that tree's backup does.
fn check_by_backups(output: &Reclaimed, saved: &[CatalogueItem]) -> ItemResult<()> {
    let copy =
        saved.iter().rfind(|its| its.real_path == output.tree && its.removed >= output.removed);
    let Some(repository) = copy.and_then(CatalogueItem::tree).map(|tree| tree.repository) else {
        return Ok(());
    };
    match Checkout::at(&output.tree)? {
        Some(found) if found.common_dir == resolved(repository) => Ok(()),
        _ => Err(ItemError::Stranger { path: output.tree.clone(), repository: repository.into() }),
    }
}
