//! `gleaner restore` as the program has it: by any name, as a preview, or with less rebuilt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::names::Named;
use super::outcome::{Restoration, RestoreOutcome, UndoItem, is_cut_short};
use super::put_back::{PutBack, recover_attic};
use crate::backup::catalogue::{Catalogue, CatalogueItem};
use crate::backup::restore_note::is_placeholder;
use crate::config::manifest::Rule;
use crate::model::paths::resolved;
use crate::model::{Kind, Observer, Reclaimed, Result, Stage};
use crate::ops::{Gleaner, undo};
use crate::rebuild::commands::Runner;
use crate::rebuild::{Rebuild, RebuildOutcome};
use crate::state::ledger::Ledger;

/// Which outputs a restore makes again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rebuilding {
    /// Every one.
    All,
    /// Those that hold dependencies, and not what is built with them.
    Installs,
    /// None, so that no code of the project runs.
    Nothing,
}

/// What the user asked of `gleaner restore`.
#[derive(Clone, Copy, Debug)]
pub struct RestoreOrder<'a> {
    /// A path, a run, a branch or a name from the shelf. None means the tree around the working folder.
    pub name: Option<&'a Path>,
    /// What to make again.
    pub rebuilding: Rebuilding,
    /// Only say what would happen.
    pub dry_run: bool,
}

/// With no name, and nothing to do in the working folder, it lists all that can come back.
pub fn restore_by_name(
    gleaner: &Gleaner,
    order: RestoreOrder,
    runner: &mut dyn Runner,
    observer: &dyn Observer,
) -> Result<Restoration> {
    let Some(name) = order.name else {
        let mut restoration = match gleaner.restore_path(order, runner, observer) {
            Err(error) if error.kind().is_bad_input() => Restoration::empty(),
            done => done?,
        };
        if restoration.brought_back.is_empty() && restoration.outputs.is_empty() {
            restoration.can_come_back = Some(gleaner.all_that_can_come_back()?);
        }
        return Ok(restoration);
    };
    let (brought_back, outputs) = match gleaner.named(name)? {
        Named::Path(path) => {
            return gleaner.restore_path(
                RestoreOrder { name: Some(&path), ..order },
                runner,
                observer,
            );
        }
        Named::Branch { name, checkout } => {
            (gleaner.put_back_branch(&name, &checkout, order.dry_run, observer)?, Vec::new())
        }
        Named::Run(run) => {
            let undone = if order.dry_run {
                undo::preview_undo(gleaner, Some(&run))
            } else {
                gleaner.undo(Some(&run), observer)
            };
            let items = undone?.items;
            let outputs = gleaner.outputs_of_run(&run, &items, order.dry_run)?;
            (items, outputs)
        }
    };
    gleaner.finish_restore(brought_back, order, |_| Ok(outputs), runner, observer)
}

impl Gleaner {
    pub(super) fn restore_path(
        &self,
        order: RestoreOrder,
        runner: &mut dyn Runner,
        observer: &dyn Observer,
    ) -> Result<Restoration> {
        let here = self.env.existing(Path::new(".")).ok().filter(|here| is_placeholder(here));
        let (brought_back, path) = match order.name.or(here.as_deref()) {
            Some(path) if order.dry_run => (self.preview_whole(path)?, Some(path.to_owned())),
            Some(path) => {
                self.bring_back_whole(path, observer).map(|(items, path)| (items, Some(path)))?
            }
            None => (Vec::new(), None),
        };
        if let Some(path) = path.as_ref().filter(|_| order.rebuilding == Rebuilding::Nothing)
            && brought_back.is_empty()
        {
            self.existing_or_explained(path)?;
        }
        let choose = |brought_back: &[UndoItem]| {
            // A path in a tree that has just come back need not exist, nor one whose tree could not.
            let mut chosen = match self.choose(path.as_deref()) {
                Err(error) if error.kind().is_bad_input() && !brought_back.is_empty() => Vec::new(),
                chosen => chosen?,
            };
            chosen.extend(self.outputs_of_planned(brought_back)?);
            Ok(chosen)
        };
        self.finish_restore(brought_back, order, choose, runner, observer)
    }

    /// Rebuilds those of the chosen outputs that `order` asks for.
    fn finish_restore(
        &self,
        brought_back: Vec<UndoItem>,
        order: RestoreOrder,
        choose: impl FnOnce(&[UndoItem]) -> Result<Vec<Reclaimed>>,
        runner: &mut dyn Runner,
        observer: &dyn Observer,
    ) -> Result<Restoration> {
        if order.rebuilding == Rebuilding::Nothing {
            let interrupted = is_cut_short(&brought_back, observer);
            return Ok(Restoration { brought_back, interrupted, ..Restoration::empty() });
        }
        observer.stage(Stage::Rebuilding);
        if observer.should_stop() {
            return Ok(Restoration { brought_back, interrupted: true, ..Restoration::empty() });
        }
        let is_asked = |output: &Reclaimed| {
            let rule = self.config.outputs.rule.named(&output.rule);
            order.rebuilding == Rebuilding::All || rule.is_some_and(Rule::is_installed)
        };
        let (asked, deferred): (Vec<_>, Vec<_>) =
            choose(&brought_back)?.into_iter().partition(is_asked);
        let mut outputs = if order.dry_run {
            rows(&asked, RebuildOutcome::Planned, "it would be made again")
        } else {
            self.rebuild(&asked, runner)?
        };
        outputs.extend(rows(&deferred, RebuildOutcome::Deferred, "a plain restore builds it"));
        outputs.retain(|row| {
            !brought_back.iter().any(|item| item.path == row.path && item.detail == row.detail)
        });
        Ok(Restoration { brought_back, outputs, ..Restoration::empty() })
    }

    fn preview_whole(&self, typed: &Path) -> Result<Vec<UndoItem>> {
        let catalogue = Catalogue::of(&self.env);
        let wanted = self.wanted_at(&catalogue, &resolved(&self.env.absolute(typed)?))?;
        let put_back = PutBack { env: &self.env, observer: &(), for_real: false };
        Ok(wanted.chunks(1).flat_map(|saved| put_back.all(saved)).collect())
    }

    /// In a preview: what the trees that would come back lack.
    fn outputs_of_planned(&self, items: &[UndoItem]) -> Result<Vec<Reclaimed>> {
        let mut outputs = Vec::new();
        for item in items.iter().filter(|its| its.outcome == RestoreOutcome::Planned) {
            if let Some(ledger) =
                Ledger::open_existing(&self.env)?.filter(|_| item.kind == Kind::Tree)
            {
                let records = ledger.reclaimed_above(&item.path)?.into_iter();
                outputs.extend(records.filter(|output| output.tree == item.path));
            }
        }
        Ok(outputs)
    }

    /// The outputs that a run removed, and those of the trees that have come back from it.
    fn outputs_of_run(
        &self,
        run: &str,
        items: &[UndoItem],
        dry_run: bool,
    ) -> Result<Vec<Reclaimed>> {
        let removed = self.run(run).map(|receipt| receipt.items).unwrap_or_default();
        let outputs = removed.iter().filter(|its| its.kind == Kind::Output && its.goes());
        let trees = items
            .iter()
            .filter(|its| its.kind == Kind::Tree && its.outcome == RestoreOutcome::Restored);
        let paths: BTreeSet<&PathBuf> =
            outputs.map(|its| &its.path).chain(trees.map(|its| &its.path)).collect();
        let mut chosen = if dry_run { self.outputs_of_planned(items)? } else { Vec::new() };
        for path in paths {
            // One whose tree has gone since has no place to come back to.
            let its = self.choose(Some(path)).unwrap_or_default().into_iter();
            chosen.extend(its.filter(|output| output.path.starts_with(path)));
        }
        Ok(chosen)
    }

    fn put_back_branch(
        &self,
        name: &str,
        checkout: &Path,
        dry_run: bool,
        observer: &dyn Observer,
    ) -> Result<Vec<UndoItem>> {
        fn latest<'c>(all: &'c Catalogue, name: &str, checkout: &Path) -> Vec<CatalogueItem<'c>> {
            let is_it = |its: &CatalogueItem| its.branch() == Some(name) && its.path == checkout;
            Vec::from_iter(all.branches().filter(is_it).last())
        }
        let _run_lock = (!dry_run).then(|| self.with_run_lock(observer)).transpose()?;
        if !dry_run {
            recover_attic(&latest(&Catalogue::of(&self.env), name, checkout));
        }
        let put_back = PutBack { env: &self.env, observer, for_real: !dry_run };
        Ok(put_back.all(&latest(&Catalogue::of(&self.env), name, checkout)))
    }
}

/// One for each of `outputs` that is not back.
fn rows(outputs: &[Reclaimed], outcome: RebuildOutcome, detail: &str) -> Vec<Rebuild> {
    let open: BTreeSet<_> =
        outputs.iter().filter(|its| its.is_open()).map(|its| &its.path).collect();
    open.into_iter().map(|path| Rebuild::new(path, outcome, detail)).collect()
}
