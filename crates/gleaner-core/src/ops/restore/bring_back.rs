//! The first step of `restore PATH`: brings back the tree or the conversation that was at that path,
//! from the attic or the shelf. Its outputs are rebuilt afterwards.
//!
//! Nothing is overwritten, and the attic is left as it is, so that its run can still be undone.
//!
//! Lock order: the collector's lock, which is taken only if there is something to bring back, and is
//! released before any rebuild.

use std::path::{Path, PathBuf};

use super::outcome::Restoration;
use crate::model::paths::resolved;
use crate::model::{Kind, Observer, Result, Stage};
use crate::ops::Gleaner;
use crate::ops::undo::unpack::Unpacker;
use crate::ops::undo::{Comeback, UndoItem, is_cut_short};
use crate::state::attic::Parcel;
use crate::state::attic::record::Record;
use crate::state::saved::{Copy, OnBranch, Saved};

impl Gleaner {
    /// Like [`Self::restore`], but rebuilds nothing, and so runs none of a project's code.
    pub fn bring_back(&self, path: &Path) -> Result<Restoration> {
        self.bring_back_observed(path, &())
    }

    /// The same, followed by an `observer`.
    pub fn bring_back_observed(&self, path: &Path, observer: &dyn Observer) -> Result<Restoration> {
        let (brought_back, _) = self.bring_back_whole(path, observer)?;
        if brought_back.is_empty() {
            self.existing_or_explained(path)?;
        }
        let interrupted = is_cut_short(&brought_back, observer);
        Ok(Restoration { brought_back, interrupted, ..Restoration::of(Vec::new()) })
    }

    /// Returns what became of each thing, and the path whose outputs are to be rebuilt next.
    pub(super) fn bring_back_whole(
        &self,
        typed: &Path,
        observer: &dyn Observer,
    ) -> Result<(Vec<UndoItem>, PathBuf)> {
        let path = resolved(&self.env.absolute(typed)?);
        if self.wanted_at(&path)?.is_empty() {
            return Ok((Vec::new(), typed.into()));
        }
        let this = self.as_collector(observer)?;
        observer.stage(Stage::Restoring);
        // Or the next run would finish a killed one's removals after they were undone.
        for saved in this.wanted_at(&path)? {
            if let Copy::Tree(parcel, ..) | Copy::History(parcel, ..) = &saved.copy {
                let _ = parcel.recover(&this.env);
            }
        }
        let wanted = this.wanted_at(&path)?;
        let items = wanted.iter().flat_map(|saved| this.fetch(saved, observer)).collect();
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
        wanted.dedup_by(|earlier, later| earlier.path == later.path);
        wanted.retain(|saved| !saved.is_back());
        Ok(wanted)
    }

    fn fetch(&self, saved: &Saved, observer: &dyn Observer) -> Vec<UndoItem> {
        let branch = saved.branch().filter(|_| crate::state::signposts::is_vacant(&saved.path));
        let mut items = Vec::from_iter(branch.and_then(|branch| self.fetch_branch(&branch)));
        items.extend(match &saved.copy {
            Copy::Tree(parcel, record, position) => {
                let trees = vec![record.trees[*position].clone()];
                self.unpack(parcel, &Record { trees, ..record.without_items() }, observer)
            }
            Copy::History(parcel, record, position) => {
                let entries = vec![record.entries[*position].clone()];
                self.unpack(parcel, &Record { entries, ..record.without_items() }, observer)
            }
            Copy::Shelved(entry, record) => {
                Vec::from_iter(self.unshelve(entry, record, true, observer))
            }
        });
        items
    }

    /// A tree's branch may have gone in a later run than the tree, and only that run's parcel has its
    /// reflog and settings. If this fails, the tree makes its branch again without those.
    fn fetch_branch(&self, wanted: &OnBranch) -> Option<UndoItem> {
        let (parcel, record) = Parcel::all(&self.env).into_iter().rev().find_map(|parcel| {
            let record = parcel.record().ok()??;
            let mut branches =
                record.branches.iter().filter(|_| *record.common_dir == *wanted.repository);
            let own = branches.find(|its| its.name == wanted.name && its.tip == wanted.tip)?;
            Some((parcel, Record { branches: vec![own.clone()], ..record.without_items() }))
        })?;
        self.unpack(&parcel, &record, &()).pop().filter(|item| item.outcome == Comeback::Restored)
    }

    fn unpack(&self, parcel: &Parcel, record: &Record, observer: &dyn Observer) -> Vec<UndoItem> {
        Unpacker { env: &self.env, observer, parcel, record, for_real: true }.run()
    }
}

fn is_named(saved: &Saved, path: &Path) -> bool {
    matches!(&saved.copy, Copy::Shelved(entry, _) if entry.folder == path)
}
