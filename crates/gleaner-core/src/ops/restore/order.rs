//! `gleaner restore` as the program has it: by any name, as a preview, or with less rebuilt.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::names::Named;
use super::outcome::{Restoration, RestoreOutcome, UndoItem, is_cut_short};
use super::put_back::{IS_THERE, PutBack, recover_attic};
use super::strays;
use crate::backup::catalogue::{Catalogue, CatalogueItem};
use crate::backup::restore_note::{is_placeholder, is_vacant};
use crate::backup::tree::restoring;
use crate::config::manifest::Rule;
use crate::model::paths::resolved;
use crate::model::{Item, Kind, Observer, Reclaimed, Result, Stage};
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
        Named::InAttic { record, path, branch } => {
            let is_it = |its: &CatalogueItem| {
                (its.folder, &its.real_path, its.branch()) == (&*record, &path, branch.as_deref())
            };
            let items = gleaner.put_back_one(is_it, order.dry_run, observer)?;
            let outputs = gleaner.outputs_after(&items, &[], order.dry_run)?;
            (items, outputs)
        }
        Named::Run(run) => {
            let undone = if order.dry_run {
                undo::preview_undo(gleaner, Some(&run))
            } else {
                gleaner.undo(Some(&run), observer)
            };
            let mut items = undone?.items;
            gleaner.leave_out_what_was_back(&mut items);
            let removed = gleaner.run(&run).map(|receipt| receipt.items).unwrap_or_default();
            let outputs = gleaner.outputs_after(&items, &removed, order.dry_run)?;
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
        if order.rebuilding == Rebuilding::Nothing && !brought_back.is_empty() {
            let interrupted = is_cut_short(&brought_back, observer);
            return Ok(Restoration { brought_back, interrupted, ..Restoration::empty() });
        }
        observer.stage(Stage::Rebuilding);
        if observer.should_stop() {
            return Ok(Restoration { brought_back, interrupted: true, ..Restoration::empty() });
        }
        let is_asked = |output: &Reclaimed| {
            let rule = self.config.outputs.rule.named(&output.rule);
            match order.rebuilding {
                Rebuilding::All => true,
                Rebuilding::Installs => rule.is_some_and(Rule::is_installed),
                Rebuilding::Nothing => false,
            }
        };
        let (asked, deferred): (Vec<_>, Vec<_>) =
            choose(&brought_back)?.into_iter().partition(is_asked);
        let mut outputs = if order.dry_run {
            self.rows(&asked, RebuildOutcome::Planned)?
        } else {
            self.rebuild(&asked, runner)?
        };
        outputs.extend(self.rows(&deferred, RebuildOutcome::Deferred)?);
        outputs.retain(|row| {
            !brought_back.iter().any(|item| item.path == row.path && item.detail == row.detail)
        });
        Ok(Restoration { brought_back, outputs, ..Restoration::empty() })
    }

    fn preview_whole(&self, typed: &Path) -> Result<Vec<UndoItem>> {
        let catalogue = Catalogue::of(&self.env);
        let wanted = self.wanted_at(&catalogue, &resolved(&self.env.absolute(typed)?))?;
        let put_back = PutBack { env: &self.env, observer: &(), for_real: false };
        Ok(put_back.with_their_branches(&catalogue, &wanted))
    }

    /// In a preview: what the trees that would come back lack.
    fn outputs_of_planned(&self, items: &[UndoItem]) -> Result<Vec<Reclaimed>> {
        let planned = items
            .iter()
            .filter(|its| (its.kind, its.outcome) == (Kind::Tree, RestoreOutcome::Planned));
        let trees: BTreeSet<_> = planned.map(|its| &its.path).collect();
        let ledger = if trees.is_empty() { None } else { Ledger::open_existing(&self.env)? };
        let mut outputs = ledger.map_or(Ok(Vec::new()), |ledger| ledger.reclaimed())?;
        outputs.retain(|output| trees.contains(&output.tree));
        Ok(outputs)
    }

    fn leave_out_what_was_back(&self, items: &mut Vec<UndoItem>) {
        let catalogue = Catalogue::of(&self.env);
        let away = LazyCell::new(|| {
            let mut all = catalogue.by_path().unwrap_or_default();
            all.retain(|saved| !saved.is_back());
            all
        });
        let is_gone = |path: &Path| away.iter().any(|saved| saved.is_asked_for_at(path));
        items.retain(|item| {
            item.outcome != RestoreOutcome::Skipped
                || match item.kind {
                    Kind::Branch => item.detail != IS_THERE,
                    _ => is_vacant(&item.path) || is_gone(&resolved(&item.path)),
                }
        });
    }

    /// The outputs among what a run `removed`, and those of the trees that have come back.
    fn outputs_after(
        &self,
        items: &[UndoItem],
        removed: &[Item],
        dry_run: bool,
    ) -> Result<Vec<Reclaimed>> {
        let outputs = removed.iter().filter(|its| its.kind == Kind::Output && its.goes());
        let trees = items
            .iter()
            .filter(|its| its.kind == Kind::Tree && its.outcome == RestoreOutcome::Restored);
        let paths: BTreeSet<&PathBuf> =
            outputs.map(|its| &its.path).chain(trees.map(|its| &its.path)).collect();
        let mut chosen = if dry_run { self.outputs_of_planned(items)? } else { Vec::new() };
        if paths.is_empty() {
            return Ok(chosen);
        }
        // A ledger that cannot be read is an error, while an output whose tree has gone only has no place to come back to.
        let choices = self.choices_near(Path::new("/"))?;
        for path in paths {
            let its = choices.at(&resolved(path)).into_iter();
            chosen.extend(its.filter(|output| output.path.starts_with(path)));
        }
        Ok(chosen)
    }

    fn put_back_one(
        &self,
        is_it: impl Fn(&CatalogueItem) -> bool,
        dry_run: bool,
        observer: &dyn Observer,
    ) -> Result<Vec<UndoItem>> {
        fn find<'c>(
            all: &'c Catalogue,
            is_it: impl Fn(&CatalogueItem) -> bool,
        ) -> Result<Vec<CatalogueItem<'c>>> {
            Ok(Vec::from_iter(all.branches().chain(all.by_path()?).find(is_it)))
        }
        let _run_lock = (!dry_run).then(|| self.with_run_lock(observer)).transpose()?;
        if !dry_run {
            restoring::recover(&self.env);
            recover_attic(&find(&Catalogue::of(&self.env), &is_it)?);
        }
        let catalogue = Catalogue::of(&self.env);
        let put_back = PutBack { env: &self.env, observer, for_real: !dry_run };
        Ok(put_back.with_their_branches(&catalogue, &find(&catalogue, &is_it)?))
    }

    /// One for each of `outputs` that is not back, or has files on the shelf.
    fn rows(&self, outputs: &[Reclaimed], outcome: RebuildOutcome) -> Result<Vec<Rebuild>> {
        let shelved = if outputs.is_empty() { Vec::new() } else { strays::as_records(&self.env)? };
        let mut details = BTreeMap::new();
        for output in outputs {
            let has_strays = shelved.iter().any(|its| its.path == output.path);
            let what = match (output.is_open(), has_strays) {
                (true, true) => "makes it again, and puts back its files from the shelf",
                (true, false) => "makes it again",
                (false, true) => "puts back its files from the shelf",
                (false, false) => continue,
            };
            details.entry(&output.path).or_insert(format!("a plain restore {what}"));
        }
        Ok(details.into_iter().map(|(path, detail)| Rebuild::new(path, outcome, detail)).collect())
    }
}
