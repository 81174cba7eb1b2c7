//! The last step of a removal, for which the holds lock is free again: the backups of what has stayed are
//! withdrawn, the trash is deleted, and the ledger is brought up to date.

use std::path::Path;

use gleaner_fs::TrashEntry;

use super::Removal;
use crate::backup::life::Left;
use crate::git::Git;
use crate::kinds::ItemId;
use crate::kinds::scraps::Sort;
use crate::kinds::shortage::taken_early;
use crate::kinds::trees::restore_notes;
use crate::model::observer::Watcher;
use crate::model::{Proof, Stage, cannot};
use crate::run::Run;
use crate::run::compact::share::share;
use crate::run::plan::decision::{Cause, End};
use crate::state::hints;
use crate::state::ledger::Ledger;

impl Run<'_> {
    pub(super) fn delete(&mut self, ids: &[ItemId], mut removal: Removal) {
        self.settle_backups(&mut removal);
        self.settle_strays(&removal);
        // If nothing has made room, waiting for some is in vain.
        for (id, cause) in removal.waiting.into_iter().filter(|_| removal.left.is_empty()) {
            if !self.pending(&[id]).is_empty() {
                self.plan[id].end(End::failed(cause));
            }
        }
        self.purge(&removal.trash);
        removal.in_place.into_iter().for_each(|id| self.shrink(id));
        let mut removed = ids.to_vec();
        removed.retain(|&id| self.plan[id].has_ended() && self.plan[id].goes());
        self.leave_restore_notes(&removed);
        self.forget_projects(&removed);
        for &id in removed.iter().filter(|&&id| self.survey.can_be_rebuilt(id)) {
            let key = taken_early(self.survey.path(id));
            match self.plan[id].early {
                Some(_) => hints::remember(&self.context.env, &key, &()),
                None => hints::forget(&self.context.env, &key),
            }
        }
        // A full disk has room for the notes only now. If this fails, so does the receipt, which says why.
        let _ = self.notes.write(&self.context.env, &self.plan);
    }

    fn shrink(&mut self, id: ItemId) {
        let end = match (id, id.scrap().map(|scrap| &self.survey[scrap].sort)) {
            (ItemId::Cache(cache), _) => return self.prune(cache),
            (_, Some(Sort::Duplicates(duplicates))) => {
                self.observer.stage(Stage::Sharing);
                let (end, saving) = share(duplicates, self.observer);
                self.survey.savings.insert(id, saving);
                end
            }
            (_, Some(&Sort::Unreachable { before })) => {
                let pruned = Git::in_module(&self.context.env, self.survey.path(id)).prune(before);
                pruned.map_or_else(End::failed, |()| End::Done)
            }
            _ => unreachable!("all else is moved aside"),
        };
        self.plan[id].end(end);
    }

    fn settle_backups(&mut self, removal: &mut Removal) {
        for (backup, ids) in std::mem::take(&mut removal.backups) {
            if ids.iter().any(|id| removal.unsettled.contains(id)) {
                continue;
            }
            let mut left = Left::default();
            for &id in ids.iter().filter(|id| removal.left.contains(id)) {
                match id {
                    ItemId::Branch(branch) => left.branches.insert(&self.survey[branch].name),
                    _ => left.paths.insert(self.survey.path(id)),
                };
            }
            match backup.commit(&self.context.env, &left) {
                Ok(emptied) => removal.trash.extend(emptied.map(|trashed| (None, trashed))),
                Err(error) => self.errors.push(error.to_string()),
            }
        }
    }

    /// Deletes each trash entry, and ends the item that it is part of.
    pub(in crate::run) fn purge(&mut self, trash: &[(Option<ItemId>, TrashEntry)]) {
        if trash.is_empty() {
            return;
        }
        self.observer.stage(Stage::Deleting);
        let results = gleaner_fs::purge(
            &trash.iter().map(|(_, it)| it).collect::<Vec<_>>(),
            &Watcher(self.observer),
        );
        for ((id, trashed), result) in trash.iter().zip(results) {
            let cause = match result {
                Ok(()) => None,
                // A host that starts stops its run by the clock, and what is moved aside has left its store.
                Err(_) if self.observer.should_stop() => self
                    .survey
                    .request
                    .store
                    .is_none()
                    .then(|| Cause::PartlyDeleted(trashed.path())),
                Err(error) => Some(cannot("finish deleting", &trashed.path(), &error).into()),
            };
            match (id.map(|id| &mut self.plan[id]), cause) {
                (Some(decision), Some(cause)) => decision.end(End::failed(cause)),
                (Some(decision), None) if decision.is_pending() => decision.end(End::Done),
                (_, cause) => self.errors.extend(cause.map(|cause| cause.to_string())),
            }
        }
    }

    /// Also removes the folders that a tree has left empty in its place, such as Codex's `a1b2`.
    fn leave_restore_notes(&self, removed: &[ItemId]) {
        let processes = self.survey.live.processes.as_ref();
        let is_unused =
            |folder: &&Path| processes.is_ok_and(|table| table.use_within(folder).is_none());
        let with_parents = |&id: &ItemId| {
            let ItemId::Tree(tree) = id else { return None };
            let parents = self.survey.inventory.parents_in_place(&self.survey[tree].tree);
            Some((self.survey.path(id), parents.take_while(is_unused).collect::<Vec<_>>()))
        };
        let trees: Vec<_> = removed.iter().filter_map(with_parents).collect();
        if !trees.is_empty() {
            restore_notes::put_up(&self.context, &trees);
            trees
                .into_iter()
                .flat_map(|(_, parents)| parents)
                .for_each(gleaner_fs::remove_own_folder);
        }
    }

    /// A project that is gone needs no memory of where it was mounted. If this fails, a row stays.
    fn forget_projects(&self, removed: &[ItemId]) {
        let orphans = removed.iter().filter(|&&id| self.plan[id].proof() == Some(Proof::Orphaned));
        let projects: Vec<_> =
            orphans.filter_map(|id| Some(&*self.survey[id.entry()?].project()?.0)).collect();
        if !projects.is_empty()
            && let Ok(Some(ledger)) = Ledger::open_existing(&self.context.env)
        {
            let _ = ledger.forget_mounts(projects.into_iter());
        }
    }
}
