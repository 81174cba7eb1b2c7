//! Says what gleaner removed from a path, and how it can come back. Changes nothing.
//!
//! The attic and the shelf know what can come back. Only the log knows what cannot.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::Gleaner;
use crate::model::gone::{Gone, WayBack};
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Item, Kind, Outcome, Report, Result};
use crate::state::attic::KEPT_FOR;
use crate::state::saved::{Copy, Saved};
use crate::state::signposts::is_vacant;

const NO_RECORD: &str =
    "gleaner has no record of removing it; it forgets what a pass removed after 30 days";

fn restore(path: &Path) -> String {
    format!("gleaner restore {}", quote(path))
}

/// `restore PATH` gives only the latest copy, so an earlier one needs another command.
fn describe(saved: &Saved, is_latest: bool) -> Gone {
    let (way_back, expires, command) = match &saved.copy {
        Copy::Shelved(entry, _) => (WayBack::Shelf, None, restore(&entry.folder)),
        Copy::Tree(parcel, ..) | Copy::History(parcel, ..) => {
            let expires = parcel.created.checked_add(KEPT_FOR).ok();
            (WayBack::Attic, expires, format!("gleaner undo {}", parcel.run))
        }
    };
    Gone {
        kind: saved.kind(),
        path: saved.path.clone(),
        branch: saved.branch().map(|branch| branch.name.to_owned()),
        removed: saved.removed,
        run: saved.run.map(|run| run.to_string()),
        way_back,
        expires,
        command: Some(if is_latest { restore(&saved.path) } else { command }),
        blocked: !is_vacant(&saved.path),
    }
}

/// Of what is neither in the attic nor on the shelf.
fn describe_lost(item: &Item, receipt: &Report) -> Gone {
    let was_in_the_attic = !item.is_shelved() && (item.kind == Kind::Tree || item.attic_bytes > 0);
    Gone {
        kind: item.kind,
        path: item.path.clone(),
        branch: None,
        removed: receipt.created,
        run: receipt.run.clone(),
        way_back: if was_in_the_attic { WayBack::Expired } else { WayBack::None },
        expires: None,
        command: None,
        blocked: false,
    }
}

impl Gleaner {
    /// What was removed at or around the real path `path`, the outermost first.
    pub(super) fn gone_at(&self, path: &Path) -> Result<Vec<Gone>> {
        let saved = Saved::asked_for(&self.env, path)?;
        let copies = saved.chunk_by(|a, b| a.path == b.path).flat_map(|its| its.iter().enumerate());
        let mut gone: Vec<_> = copies
            .filter(|(_, saved)| !saved.is_back())
            .map(|(position, saved)| describe(saved, position == 0))
            .collect();
        if !gone.is_empty() || !is_vacant(path) {
            return Ok(gone);
        }
        // If the ledger cannot be read, nothing is known of what has no way back.
        let outputs = self.reclaimed().unwrap_or_default().into_iter();
        gone.extend(outputs.filter(|output| path.starts_with(&output.path)).map(|output| Gone {
            kind: Kind::Output,
            command: Some(restore(&output.path)),
            path: output.path,
            branch: None,
            removed: output.removed,
            run: None,
            way_back: WayBack::Rebuild,
            expires: None,
            blocked: false,
        }));
        if gone.is_empty() {
            gone.extend(self.lost_at(path));
        }
        Ok(gone)
    }

    /// The real path of something that must exist. If gleaner removed it for good, the error says so.
    pub(super) fn existing_or_explained(&self, typed: &Path) -> Result<PathBuf> {
        self.env.existing(typed).map_err(|error| {
            let gone = self.env.absolute(typed).and_then(|path| self.gone_at(&resolved(&path)));
            let Some(gone) = gone.ok().and_then(|mut gone| gone.pop()) else {
                return error.with_hint(NO_RECORD);
            };
            let removed =
                format!("gleaner removed {} on {}", quote(&gone.path), gone.removed.strftime("%F"));
            error.with_hint(match (gone.command, gone.way_back) {
                (Some(command), _) => format!("{removed}; to bring it back: {command}"),
                (None, WayBack::Expired) => format!("{removed}, and it has expired from the attic"),
                (None, _) => format!("{removed}, and it has no way back"),
            })
        })
    }

    fn lost_at(&self, path: &Path) -> Option<Gone> {
        let had_it = |item: &Cow<Item>| {
            let mut members = item.companions.iter().chain([&item.path]);
            // A run that was stopped or killed may have buried it, for the next one to delete.
            matches!(item.outcome, Some(Outcome::Removed | Outcome::Failed) | None)
                && item.kind != Kind::Branch
                && members.any(|member| path.starts_with(member) && is_vacant(member))
        };
        self.summed_runs().ok()?.iter().find_map(|receipt| {
            let items = receipt.items.iter().flat_map(Item::parts).flatten();
            let outermost = items.filter(had_it).min_by(|a, b| a.path.cmp(&b.path))?;
            Some(describe_lost(&outermost, receipt))
        })
    }
}
