//! Puts back what the catalogue has found, for `undo` and `restore` alike, and says what became of each thing.
//!
//! Nothing is overwritten, so it can be repeated. Except in a preview, the caller holds the run lock.

use std::path::PathBuf;

use super::outcome::{RestoreOutcome, UndoItem};
use crate::backup::attic::contents::{SavedBranch, SavedEntry};
use crate::backup::attic::put_back::InAttic;
use crate::backup::catalogue::{Catalogue, CatalogueItem, ItemBackup};
use crate::backup::life::recover_shelf;
use crate::backup::restore_note::is_vacant;
use crate::backup::tree::{TreeFormat, TreeImage};
use crate::git::refs::HEADS;
use crate::model::text::quote;
use crate::model::{Environment, ItemResult, Kind, Observer};

/// An outcome, and the same in words.
pub(super) type Explained = (RestoreOutcome, String);

pub(super) const IS_THERE: &str = "it is there already";
const PATH_TAKEN: &str = "something is at that path";

pub(super) fn explain(result: ItemResult<String>) -> Explained {
    result.map_or_else(failed, |detail| (RestoreOutcome::Restored, detail))
}

pub(super) fn failed(why: impl Into<String>) -> Explained {
    (RestoreOutcome::Failed, why.into())
}

pub(super) fn skipped(why: impl Into<String>) -> Explained {
    (RestoreOutcome::Skipped, why.into())
}

pub(super) fn stopped() -> Explained {
    skipped("it was stopped before this was back")
}

/// Completes what killed runs left in the attic records of `saved`, or the next run would finish those
/// removals after they were undone. Says whether there were any, and so whether to ask a new catalogue.
pub(crate) fn recover_attic(saved: &[CatalogueItem]) -> bool {
    let records = saved.iter().filter_map(CatalogueItem::attic);
    let mut unfinished: Vec<_> = records.filter(|its| !its.contents.finished).collect();
    unfinished.dedup_by_key(|its| &its.record.folder);
    for InAttic { env, record, .. } in &unfinished {
        // Putting back is worth trying even where this fails.
        let _ = record.recover(env);
    }
    !unfinished.is_empty()
}

pub(crate) struct PutBack<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) observer: &'a dyn Observer,
    /// Otherwise it only says what it would do.
    pub(crate) for_real: bool,
}

impl PutBack<'_> {
    /// Of one record, `saved` has the branches first.
    pub(crate) fn all(&self, saved: &[CatalogueItem]) -> Vec<UndoItem> {
        let records = saved.chunk_by(|a, b| a.folder == b.folder);
        let item = |(saved, (outcome, detail)): (&CatalogueItem, Explained)| {
            let branch = saved.branch().map(Into::into);
            UndoItem { kind: saved.kind, path: saved.path.clone(), branch, outcome, detail }
        };
        saved.iter().zip(records.flat_map(|own| self.of_one_record(own))).map(item).collect()
    }

    /// A tree's branch may have gone in a later run, whose record alone has its reflog and settings. If that
    /// cannot be put back, the tree makes its branch again without those.
    pub(super) fn with_their_branches(
        &self,
        catalogue: &Catalogue,
        saved: &[CatalogueItem],
    ) -> Vec<UndoItem> {
        let mut items = Vec::new();
        let is_history = |its: &CatalogueItem| matches!(its.stored, ItemBackup::Entry(..));
        for saved in saved.chunk_by(|a, b| is_history(a) && is_history(b)) {
            let tree = saved[0].tree().filter(|tree| is_vacant(tree.path));
            let branch = tree.and_then(|tree| catalogue.branch_of(tree));
            let branch = PutBack { observer: &(), ..*self }.all(branch.as_slice()).into_iter();
            items.extend(branch.filter(|item| item.outcome == RestoreOutcome::Restored));
            items.extend(self.all(saved));
        }
        items
    }

    fn of_one_record(&self, saved: &[CatalogueItem]) -> Vec<Explained> {
        let (mut branches, mut originals, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for its in saved {
            match its.stored {
                ItemBackup::Branch(_, branch) => branches.push(branch),
                ItemBackup::Original(_, original) => originals.push(original),
                ItemBackup::Entry(_, entry) => entries.push(entry),
                ItemBackup::Tree(_) | ItemBackup::Unreadable(_) => {}
            }
        }
        let mut all = match saved[0].attic() {
            Some(attic) if !originals.is_empty() => self.originals(attic, &originals),
            Some(attic) if saved[0].kind != Kind::Entry => {
                match self.commits_and_branches(attic, &branches) {
                    Ok(branches) => branches,
                    Err(why) => return vec![self.unless_stopped(|| Err(why)); saved.len()],
                }
            }
            _ => Vec::new(),
        };
        if let Some(attic) = saved[0].attic() {
            // No signal ends the wait for a flush, so none should have much to do.
            all.extend(entries.chunks(500).flat_map(|some| self.entries(attic, some)));
        }
        all.extend(saved.iter().filter_map(|its| match &its.stored {
            ItemBackup::Tree(image) => Some(self.tree(image)),
            ItemBackup::Unreadable(error) => Some(explain(Err(error.clone()))),
            ItemBackup::Branch(..) | ItemBackup::Original(..) | ItemBackup::Entry(..) => None,
        }));
        all
    }

    /// Work that a stop cuts short has not failed.
    fn explain(&self, result: ItemResult<String>) -> Explained {
        if result.is_err() && self.observer.should_stop() { stopped() } else { explain(result) }
    }

    /// Once stopped, work does not begin.
    fn unless_stopped(&self, work: impl FnOnce() -> ItemResult<String>) -> Explained {
        self.explain(self.observer.step().and_then(|()| work()))
    }

    fn commits_and_branches(
        &self,
        attic: InAttic,
        branches: &[&SavedBranch],
    ) -> ItemResult<Vec<Explained>> {
        attic.check_repository()?;
        if self.for_real {
            self.observer.step()?;
            attic.load()?;
        }
        let present = attic.present_branches()?;
        let plan = |SavedBranch { name, tip, .. }: &SavedBranch| match present
            .get(&format!("{HEADS}{name}"))
        {
            None => (RestoreOutcome::Planned, format!("at {tip:.10}")),
            Some(found) if found.id == *tip => skipped(IS_THERE),
            Some(_) => skipped(format!("another branch has its name; its own tip was {tip}")),
        };
        let mut all: Vec<_> = branches.iter().copied().map(plan).collect();
        let each = branches.iter().copied().zip(&mut all);
        let (absent, planned): (Vec<_>, Vec<_>) =
            each.filter(|(_, its)| its.0 == RestoreOutcome::Planned).unzip();
        if self.for_real && !absent.is_empty() {
            for (its, result) in planned.into_iter().zip(attic.put_back_branches(&absent)) {
                *its = explain(result.map(|()| its.1.clone()));
            }
        }
        Ok(all)
    }

    fn tree(&self, image: &TreeImage) -> Explained {
        let shelved =
            if let TreeFormat::Shelf(tree) = image.format { Some(tree.record) } else { None };
        let source = if shelved.is_some() { "from the shelf, " } else { "" };
        if self.for_real && shelved.is_some() {
            // Or the next run would finish a killed one's removal after it was undone.
            recover_shelf(self.env, self.observer);
        }
        if !is_vacant(image.path) {
            // Git would go on looking for a worktree at its old path.
            let how =
                if image.path.join(".git").is_file() { " with git worktree move" } else { "" };
            skipped(match shelved {
                None => PATH_TAKEN.to_owned(),
                Some(record) if !record.folder.exists() => "it never left".to_owned(),
                Some(record) => {
                    format!("{PATH_TAKEN}; move it away{how} to get {} back", record.name)
                }
            })
        } else if self.for_real {
            self.unless_stopped(|| Ok(format!("{source}{}", image.put_back(self.observer)?)))
        } else {
            (RestoreOutcome::Planned, format!("{source}{}", image.standing(true)))
        }
    }

    fn entries(&self, attic: InAttic, entries: &[&SavedEntry]) -> Vec<Explained> {
        let describe = |blocked: Vec<PathBuf>| {
            if blocked.is_empty() {
                return "history".to_owned();
            }
            let files = blocked.iter().map(quote).collect::<Vec<_>>().join(", ");
            let folder = quote(&attic.record.folder);
            format!("history, but for {files}, which existed; their old content is in {folder}")
        };

        let plan = |entry: &&SavedEntry| match entry.members[0].symlink_metadata() {
            Ok(_) => skipped(PATH_TAKEN),
            Err(_) => (RestoreOutcome::Planned, describe(Vec::new())),
        };
        let mut all: Vec<_> = entries.iter().map(plan).collect();
        let each = entries.iter().copied().zip(&mut all);
        let (absent, planned): (Vec<_>, Vec<_>) =
            each.filter(|(_, its)| its.0 == RestoreOutcome::Planned).unzip();
        if self.for_real && !absent.is_empty() {
            for (its, result) in
                planned.into_iter().zip(attic.put_back_entries(&absent, self.observer))
            {
                *its = self.explain(result.map(describe));
            }
        }
        all
    }
}
