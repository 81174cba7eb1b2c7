//! The first step of `restore PATH`: brings back the tree or the conversation that was at that path,
//! from the attic or the shelf. Its outputs are rebuilt afterwards.
//!
//! Nothing is overwritten, and the attic is left as it is, so that its run can still be undone.
//!
//! Lock order: the run lock, which is taken only if there is something to bring back, and is
//! released before any rebuild.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::outcome::{Restoration, RestoreOutcome, UndoItem, is_cut_short};
use super::put_back::{PutBack, explain, recover_attic};
use crate::backup::catalogue::{Catalogue, Saved};
use crate::backup::restore_note::is_vacant;
use crate::backup::tree::restoring::Intent;
use crate::model::paths::resolved;
use crate::model::{Kind, Observer, Result, Stage};
use crate::ops::Gleaner;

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
        if !Intent::all(&self.env).iter().any(is_asked)
            && self.wanted_at(&Catalogue::of(&self.env), &path)?.is_empty()
        {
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
                let (outcome, detail) = explain(settled.map(|()| FINISHED.to_owned()));
                let path = intent.root.to_path_buf();
                items.push(UndoItem { kind: Kind::Tree, path, branch: None, outcome, detail });
            }
        }
        let mut catalogue = Catalogue::of(&this.env);
        if recover_attic(&this.wanted_at(&catalogue, &path)?) {
            catalogue = Catalogue::of(&this.env);
        }
        let mut wanted = this.wanted_at(&catalogue, &path)?;
        wanted.retain(|saved| items.iter().all(|finished| finished.path != saved.real_path));
        let put_back = PutBack { env: &this.env, observer, for_real: true };
        for saved in &wanted {
            // A tree's branch may have gone in a later run, whose record alone has its reflog and settings.
            // If this fails, the tree makes its branch again without those.
            let tree = saved.tree().filter(|tree| is_vacant(tree.path));
            let branch = tree.and_then(|tree| catalogue.branch_of(tree));
            let branch = PutBack { observer: &(), ..put_back }.all(branch.as_slice()).into_iter();
            items.extend(branch.filter(|item| item.outcome == RestoreOutcome::Restored));
            items.extend(put_back.all(std::slice::from_ref(saved)));
        }
        let own_tree = wanted.iter().rfind(|saved| {
            saved.kind == Kind::Tree && (path.starts_with(&saved.real_path) || saved.folder == path)
        });
        Ok((items, own_tree.map_or(path, |saved| saved.real_path.clone())))
    }

    /// The latest backup of each thing that `path` asks for. An earlier one on the shelf is asked for by
    /// its record's folder.
    fn wanted_at<'c>(&self, catalogue: &'c Catalogue, path: &Path) -> Result<Vec<Saved<'c>>> {
        let mut wanted = if path.starts_with(self.env.shelf_folder()) {
            catalogue
                .on_shelf()?
                .into_iter()
                .filter(|its| its.folder == path && its.is_placed())
                .collect()
        } else {
            catalogue.at(path)?
        };
        // One that cannot be read has no sure date, so it may be the latest.
        let mut seen = HashSet::new();
        wanted.retain(|saved| saved.problem().is_some() || seen.insert(saved.real_path.clone()));
        wanted.retain(|saved| !saved.is_back());
        Ok(wanted)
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
