//! `restore PATH`: brings back the tree or the conversation that was at a path, and then rebuilds its outputs.
//! A rebuild and a session's check are the only places where a project's code runs.
//!
//! - Nothing is overwritten, and the attic is left as it is, so that its run can still be undone.
//! - "Rebuilt" is said only of a folder that is there and matches its notes.
//! - A command runs only if each folder that it can wipe is absent, or is as a rebuild left it.
//! - An output is marked in the ledger before its first command starts, so a rebuild that failed or was
//!   killed is never taken for a finished one.
//!
//! Locks: the run lock is taken only if there is something to bring back, and is released before any
//! rebuild. A tree's restore lock is held for its whole rebuild; within that, the holds lock only while the
//! tree is opened.

mod names;
pub(crate) mod order;
mod originals;
pub(crate) mod outcome;
pub(crate) mod outputs;
pub(super) mod put_back;
mod resume;
mod risk;
mod strays;
mod tree;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use order::{Rebuilding, RestoreOrder};
use outcome::{Restoration, UndoItem};
use put_back::{PutBack, explain, recover_attic};

use super::Gleaner;
use crate::backup::catalogue::{Catalogue, CatalogueItem};
use crate::backup::tree::restoring::Intent;
use crate::model::paths::resolved;
use crate::model::{Kind, Observer, Result, Stage};
use crate::rebuild::commands::Runner;

const FINISHED: &str = "by a restore that was cut short, and is finished now";

impl Gleaner {
    /// Rebuilds what was reclaimed in the tree at or around `path`. `path` may also name a single
    /// output, or a folder of trees. With none, it is the tree around the working folder.
    ///
    /// If gleaner removed the tree or the conversation at `path`, that is brought back first.
    /// The `observer` follows or stops that, but cannot stop a rebuild that has begun.
    pub fn restore(
        &self,
        path: Option<&Path>,
        runner: &mut dyn Runner,
        observer: &dyn Observer,
    ) -> Result<Restoration> {
        let order = RestoreOrder { name: path, rebuilding: Rebuilding::All, dry_run: false };
        self.restore_path(order, runner, observer)
    }

    /// Returns what became of each thing, and the path whose outputs are to be rebuilt next.
    fn bring_back_whole(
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
        items.extend(put_back.with_their_branches(&catalogue, &wanted));
        let own_tree = wanted.iter().rfind(|saved| {
            saved.kind == Kind::Tree && (path.starts_with(&saved.real_path) || saved.folder == path)
        });
        Ok((items, own_tree.map_or(path, |saved| saved.real_path.clone())))
    }

    /// The latest backup of each thing that `path` asks for. An earlier one on the shelf is asked for by
    /// its record's folder.
    fn wanted_at<'c>(
        &self,
        catalogue: &'c Catalogue,
        path: &Path,
    ) -> Result<Vec<CatalogueItem<'c>>> {
        let mut wanted = if path.starts_with(self.env.shelf_folder()) {
            let shelved = catalogue.on_shelf()?.into_iter();
            shelved.filter(|its| its.folder == path && its.is_placed()).collect()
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
