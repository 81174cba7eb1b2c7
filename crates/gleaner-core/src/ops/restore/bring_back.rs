//! The first step of `restore PATH`: brings back the tree or the conversation that was at that path,
//! from the attic or the shelf. Its outputs are rebuilt afterwards.
//!
//! Nothing is overwritten, and the attic is left as it is, so that its run can still be undone.
//!
//! Lock order: the run lock, which is taken only if there is something to bring back, and is
//! released before any rebuild.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::outcome::Restoration;
use crate::backup::attic::AtticRecord;
use crate::backup::attic::contents::AtticContents;
use crate::backup::catalogue::{Copy, OnBranch, Saved};
use crate::backup::shelf::unreadable::Unreadable;
use crate::backup::tree::restoring::Intent;
use crate::model::paths::resolved;
use crate::model::{Kind, Observer, Result, Stage};
use crate::ops::Gleaner;
use crate::ops::undo::unpack::{Unpacker, fate};
use crate::ops::undo::{RestoreOutcome, UndoItem, is_cut_short};

const FINISHED: &str = "by a restore that was cut short, and is finished now";

impl Gleaner {
    /// Returns what became of each thing, and the path whose outputs are to be rebuilt next.
    pub(super) fn bring_back_whole(
        &self,
        typed: &Path,
        observer: &dyn Observer,
    ) -> Result<(Vec<UndoItem>, PathBuf)> {
        let path = resolved(&self.env.absolute(typed)?);
        let is_asked = |its: &Intent| {
            path.starts_with(&*its.root)
                || its.root.starts_with(&path)
                || its.spent.as_deref() == Some(&path)
        };
        if !Intent::all(&self.env).iter().any(is_asked) && self.wanted_at(&path)?.is_empty() {
            return Ok((Vec::new(), typed.into()));
        }
        let this = self.with_run_lock(observer)?;
        observer.stage(Stage::Restoring);
        let (mut items, mut path) = (Vec::new(), path.clone());
        for intent in Intent::all(&this.env) {
            let settled = intent.settle(&this.env);
            if is_asked(&intent) && (intent.has_arrived() || settled.is_err()) {
                if intent.spent.as_deref() == Some(&path) {
                    path = intent.root.to_path_buf();
                }
                let (outcome, detail) = fate(settled.map(|()| FINISHED.to_owned()));
                let path = intent.root.to_path_buf();
                items.push(UndoItem { kind: Kind::Tree, path, branch: None, outcome, detail });
            }
        }
        // Or the next run would finish a killed one's removals after they were undone.
        for saved in this.wanted_at(&path)? {
            if let Copy::Tree(attic_record, ..) | Copy::History(attic_record, ..) = &saved.copy {
                let _ = attic_record.recover(&this.env);
            }
        }
        let mut wanted = this.wanted_at(&path)?;
        wanted.retain(|saved| items.iter().all(|finished| finished.path != saved.path));
        items.extend(wanted.iter().flat_map(|saved| this.fetch(saved, observer)));
        let own_tree = wanted.iter().rfind(|saved| {
            saved.kind() == Kind::Tree && (path.starts_with(&saved.path) || is_named(saved, &path))
        });
        Ok((items, own_tree.map_or(path, |saved| saved.path.clone())))
    }

    /// The latest copy of each thing that `path` asks for. An earlier one on the shelf is asked for by
    /// its entry's own folder.
    fn wanted_at(&self, path: &Path) -> Result<Vec<Saved>> {
        let mut wanted = if path.starts_with(self.env.shelf_folder()) {
            Saved::all(&self.env)?.into_iter().filter(|saved| is_named(saved, path)).collect()
        } else {
            Saved::asked_for(&self.env, path)?
        };
        // When a copy that cannot be read was made is not known, so it may be the latest.
        let mut seen = HashSet::new();
        wanted.retain(|saved| !saved.is_readable() || seen.insert(saved.path.clone()));
        wanted.retain(|saved| !saved.is_back());
        Ok(wanted)
    }

    fn fetch(&self, saved: &Saved, observer: &dyn Observer) -> Vec<UndoItem> {
        let branch = saved.branch().filter(|_| crate::backup::restore_note::is_vacant(&saved.path));
        let mut items = Vec::from_iter(branch.and_then(|branch| self.fetch_branch(&branch)));
        items.extend(match &saved.copy {
            Copy::Tree(attic_record, record, position) => {
                let trees = vec![record.trees[*position].clone()];
                self.unpack(
                    attic_record,
                    &AtticContents { trees, ..record.without_items() },
                    observer,
                )
            }
            Copy::History(attic_record, record, position) => {
                let entries = vec![record.entries[*position].clone()];
                self.unpack(
                    attic_record,
                    &AtticContents { entries, ..record.without_items() },
                    observer,
                )
            }
            Copy::Unreadable(entry) => {
                let (kind, path) = (saved.kind(), saved.path.clone());
                let (outcome, detail) = fate(Err(entry.error.clone()));
                vec![UndoItem { kind, path, branch: None, outcome, detail }]
            }
            Copy::Shelved(entry, record) => {
                Vec::from_iter(self.unshelve(entry, record, true, observer))
            }
        });
        items
    }

    /// A tree's branch may have gone in a later run than the tree, and only that run's attic record has its
    /// reflog and settings. If this fails, the tree makes its branch again without those.
    fn fetch_branch(&self, wanted: &OnBranch) -> Option<UndoItem> {
        let (attic_record, record) =
            AtticRecord::all(&self.env).into_iter().rev().find_map(|attic_record| {
                let record = attic_record.contents().ok()??;
                let mut branches =
                    record.branches.iter().filter(|_| *record.common_dir == *wanted.repository);
                let own = branches.find(|its| its.name == wanted.name && its.tip == wanted.tip)?;
                Some((
                    attic_record,
                    AtticContents { branches: vec![own.clone()], ..record.without_items() },
                ))
            })?;
        self.unpack(&attic_record, &record, &())
            .pop()
            .filter(|item| item.outcome == RestoreOutcome::Restored)
    }

    fn unpack(
        &self,
        attic_record: &AtticRecord,
        record: &AtticContents,
        observer: &dyn Observer,
    ) -> Vec<UndoItem> {
        Unpacker { env: &self.env, observer, attic_record, record, for_real: true }.run()
    }
}

/// Like [`Gleaner::restore`], but rebuilds nothing, and so runs none of a project's code.
pub fn bring_back(gleaner: &Gleaner, path: &Path, observer: &dyn Observer) -> Result<Restoration> {
    let (brought_back, _) = gleaner.bring_back_whole(path, observer)?;
    if brought_back.is_empty() {
        gleaner.existing_or_explained(path)?;
    }
    let interrupted = is_cut_short(&brought_back, observer);
    Ok(Restoration { brought_back, interrupted, ..Restoration::of(Vec::new()) })
}

fn is_named(saved: &Saved, path: &Path) -> bool {
    matches!(&saved.copy, Copy::Shelved(entry, _) | Copy::Unreadable(Unreadable { entry, .. }) if entry.folder == path)
}
