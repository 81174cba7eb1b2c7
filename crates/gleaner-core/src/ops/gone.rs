//! Says what gleaner removed from a path, and how it can come back. Changes nothing.
//!
//! The attic and the shelf know what can come back. Only the log knows what cannot.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Gleaner;
use crate::backup::catalogue::{Catalogue, CatalogueItem};
use crate::backup::restore_note::is_vacant;
use crate::model::gone::{Gone, WayBack};
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Error, Item, Kind, Outcome, Reclaimed, Report, Result};
use crate::state::attic::KEPT_FOR;

const NO_RECORD: &str = "gleaner has no record of removing it, and forgets a pass after 30 days; gleaner restore lists what can come back";

fn restore(path: &Path) -> String {
    format!("gleaner restore {}", quote(path))
}

/// `restore PATH` gives only the latest backup, so an earlier one needs another command.
pub(super) fn describe(saved: &CatalogueItem, is_latest: bool) -> Gone {
    let problem = saved.problem().map(String::from);
    let name = saved.branch().map_or(&*saved.real_path, Path::new);
    let (way_back, own_command) = match saved.attic() {
        _ if problem.is_some() => (WayBack::Unreadable, None),
        Some(attic) => (WayBack::Attic, Some(format!("gleaner undo {}", attic.record.run))),
        None => (WayBack::Shelf, Some(restore(saved.folder))),
    };
    Gone {
        kind: saved.kind,
        path: saved.real_path.clone(),
        branch: saved.tree().and_then(|tree| tree.branch).or(saved.branch()).map(Into::into),
        removed: saved.removed,
        run: saved.run.map(|run| run.to_string()),
        way_back,
        expires: saved.attic().and_then(|_| saved.removed.checked_add(KEPT_FOR).ok()),
        command: own_command.map(|own| if is_latest { restore(name) } else { own }),
        problem,
        blocked: saved.branch().is_none() && !is_vacant(&saved.real_path),
    }
}

/// Of one path, `saved` has the latest first.
pub(super) fn not_back(saved: &[CatalogueItem]) -> Vec<Gone> {
    let mut seen = HashSet::new();
    let copies =
        saved.iter().map(|its| (its, its.problem().is_none() && seen.insert(&its.real_path)));
    let absent = copies.filter(|(saved, _)| !saved.is_back());
    absent.map(|(saved, is_latest)| describe(saved, is_latest)).collect()
}

pub(super) fn of_output(output: Reclaimed, way_back: WayBack) -> Gone {
    Gone {
        kind: Kind::Output,
        command: Some(restore(&output.path)),
        path: output.path,
        branch: None,
        removed: output.removed,
        run: None,
        way_back,
        expires: None,
        blocked: false,
        problem: None,
    }
}

/// Of what neither the attic nor the shelf is known to have.
fn describe_lost(catalogue: &Catalogue, item: &Item, receipt: &Report) -> Gone {
    let was_in_the_attic = !item.is_shelved() && (item.kind == Kind::Tree || item.attic_bytes > 0);
    let problem = if was_in_the_attic {
        catalogue.attic_problem(receipt.run.as_deref())
    } else {
        catalogue.shelf_problem(item)
    };
    Gone {
        kind: item.kind,
        path: item.path.clone(),
        branch: None,
        removed: receipt.created,
        run: receipt.run.clone(),
        way_back: match problem {
            Some(_) => WayBack::Unreadable,
            None if was_in_the_attic => WayBack::Expired,
            None => WayBack::None,
        },
        problem: problem.map(String::from),
        expires: None,
        command: None,
        blocked: false,
    }
}

impl Gleaner {
    /// What was removed at or around the real path `path`, the outermost first.
    pub(super) fn gone_at(&self, path: &Path) -> Result<Vec<Gone>> {
        let catalogue = Catalogue::of(&self.env);
        let mut gone = not_back(&catalogue.at(path)?);
        if !gone.is_empty() || !is_vacant(path) {
            return Ok(gone);
        }
        // If the ledger cannot be read, nothing is known of what has no backup.
        let outputs = self.reclaimed().unwrap_or_default().into_iter();
        let around = outputs.filter(|output| path.starts_with(&output.path));
        gone.extend(around.map(|output| of_output(output, WayBack::Rebuild)));
        if gone.is_empty() {
            gone.extend(self.lost_at(&catalogue, path));
        }
        Ok(gone)
    }

    /// The real path of something that must exist. If gleaner removed it for good, the error says so.
    pub(super) fn existing_or_explained(&self, typed: &Path) -> Result<PathBuf> {
        self.env.existing(typed).map_err(|error| {
            let gone = self.env.absolute(typed).and_then(|path| self.gone_at(&resolved(&path)));
            let Some(gone) = gone.ok().and_then(|mut gone| gone.pop()) else {
                return error.with_hint(self.no_record());
            };
            let removed =
                format!("gleaner removed {} on {}", quote(&gone.path), gone.removed.strftime("%F"));
            if let Some(problem) = gone.problem {
                return Error::failed(format!("{removed}; {problem}"));
            }
            error.with_hint(match (gone.command, gone.way_back) {
                (Some(command), _) => format!("{removed}; to bring it back: {command}"),
                (None, WayBack::Expired) => format!("{removed}, and it has expired from the attic"),
                (None, _) => format!("{removed}, and it has no backup"),
            })
        })
    }

    /// What cannot be read may be just what is asked for.
    fn no_record(&self) -> String {
        let catalogue = Catalogue::of(&self.env);
        let shelved = catalogue.on_shelf().unwrap_or_default();
        let unplaced =
            shelved.iter().filter(|its| !its.is_placed()).find_map(CatalogueItem::problem);
        match unplaced.or_else(|| catalogue.attic_problem(None)) {
            Some(error) => format!("if gleaner removed it, it may be that {error}"),
            None => NO_RECORD.to_owned(),
        }
    }

    fn lost_at(&self, catalogue: &Catalogue, path: &Path) -> Option<Gone> {
        let had_it = |item: &Cow<Item>| {
            let mut members = item.companions.iter().chain([&item.path]);
            // A run that was stopped or killed may have moved aside it, for the next one to delete.
            matches!(item.outcome, Some(Outcome::Removed | Outcome::Failed) | None)
                && item.kind != Kind::Branch
                && members.any(|member| path.starts_with(member) && is_vacant(member))
        };
        super::scan::each_run(self).ok()?.1.flatten().find_map(|receipt| {
            let items = receipt.items.iter().flat_map(Item::parts).flatten();
            let outermost = items.filter(had_it).min_by(|a, b| a.path.cmp(&b.path))?;
            Some(describe_lost(catalogue, &outermost, &receipt))
        })
    }
}
