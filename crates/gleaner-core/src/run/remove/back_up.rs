//! The first step of a removal: each item's backup is put on the disk, or else the item stays.
//!
//! | Item | Its backup |
//! |---|---|
//! | an output | [notes](super::notes) for its rebuild, and its [strays](super::strays) on the shelf, if the last look finds any |
//! | a tree or a branch | the attic, [with its repository's others](super::repositories); or the shelf |
//! | an entry | the attic if it is history, and otherwise none |
//! | a scrap | none. One with a stray in it is no scrap |

use super::Removal;
use crate::backup::attic::AtticRecord;
use crate::backup::life::Backup;
use crate::git::Git;
use crate::kinds::trees::contents::Contents;
use crate::kinds::{ItemId, Survey, TreeId};
use crate::model::{ItemError, Proof, Reason, Result, Stage, cannot};
use crate::run::Run;
use crate::run::plan::decision::{Cause, End};
use crate::state::StateDir;

/// Items whose backup is on the disk. They are of one kind, and few enough to be checked and moved aside
/// in a fraction of a second, for which `pin` and `session start` then have to wait.
pub(super) struct Saved(Vec<ItemId>);

impl Saved {
    pub(super) fn into_ids(self) -> Vec<ItemId> {
        self.0
    }

    fn in_slices(ids: Vec<ItemId>, survey: &Survey) -> Vec<Self> {
        const TIME: u32 = 8_192;
        // Roughly what each takes of that. A tree's outputs stay together, and each repository starts git.
        let time_of = |id: ItemId, before: Option<ItemId>| match (id, before) {
            (ItemId::Output(own), Some(ItemId::Output(before))) if own.tree == before.tree => 0,
            (ItemId::Branch(own), Some(ItemId::Branch(before)))
                if own.repository == before.repository =>
            {
                16
            }
            (ItemId::Branch(_), _) => 1_024,
            (ItemId::Tree(_) | ItemId::Output(_), _) => 32,
            (ItemId::Scrap(_), _) => u32::try_from(survey.members(id).count()).unwrap_or(TIME) + 8,
            (ItemId::Entry(_) | ItemId::Cache(_) | ItemId::Other(_), _) => 1,
        };
        let (mut slices, mut taken, mut before) = (Vec::<Self>::new(), 0, None);
        for id in ids {
            let time = time_of(id, before.replace(id));
            taken += time;
            match slices.last_mut() {
                Some(Self(slice)) if slice[0].kind() == id.kind() && taken <= TIME => {
                    slice.push(id);
                }
                _ => {
                    slices.push(Self(vec![id]));
                    taken = time;
                }
            }
        }
        slices
    }
}

impl Run<'_> {
    pub(super) fn back_up(&mut self, ids: &[ItemId], removal: &mut Removal) -> Result<Vec<Saved>> {
        self.saving(|run| run.write_backups(ids, removal))?;
        let mut saved = self.pending(ids);
        saved.retain(|id| !removal.waiting.contains_key(id));
        assert!(
            saved.iter().all(|&id| self.has_its_backup(id, removal)),
            "an item was passed over"
        );
        Ok(Saved::in_slices(saved, &self.survey))
    }

    /// Packing a long history takes git minutes, and a run that is stopped has no use for the result.
    pub(super) fn saving<T>(&mut self, save: impl FnOnce(&mut Self) -> T) -> T {
        let (observer, usual) = (self.observer, self.context.clone());
        self.context.env = usual.env.clone().for_saving();
        let timeout = self.context.env.git_timeout.clone();
        let saved = timeout.following(observer, || save(self));
        self.context = usual;
        saved
    }

    fn write_backups(&mut self, ids: &[ItemId], removal: &mut Removal) -> Result<()> {
        self.take_notes(ids);
        let trees: Vec<_> =
            ids.iter().copied().filter(|id| matches!(id, ItemId::Tree(_))).collect();
        self.shelve_strays(self.search_for_strays(&trees, removal), removal);
        if !trees.is_empty() {
            // First, since the attic may take the last of the room.
            self.notes.write(&self.context.env, &self.plan)?;
        }
        self.pack_repositories(ids, removal);
        // After those, whose hard links would change a file's stamp.
        for &id in ids {
            if let (ItemId::Tree(tree), Some(Proof::Shelved)) = (id, self.plan[id].proof())
                && !self.pending(&[id]).is_empty()
            {
                self.shelve_tree(tree, removal);
            }
        }
        self.pack_history(ids, removal);
        Ok(())
    }

    fn has_its_backup(&self, id: ItemId, removal: &Removal) -> bool {
        let is_saved = || removal.backups_of(id).any(Backup::has_whole_items);
        match id {
            ItemId::Tree(_) | ItemId::Branch(_) => is_saved(),
            ItemId::Entry(entry) => !self.survey.bucket(entry).is_history || is_saved(),
            ItemId::Output(_) | ItemId::Cache(_) | ItemId::Scrap(_) => true,
            ItemId::Other(_) => false,
        }
    }

    fn shelve_tree(&mut self, tree: TreeId, removal: &mut Removal) {
        let (facts, env) = (&self.survey[tree], &self.context.env);
        // A commit that only its reflog names is work, even if it was left behind.
        let has_no_other_commit = |(contents, checkout): (&Contents, _)| {
            Git::in_checkout(env, checkout).are_all_named(&contents.former).unwrap_or(false)
        };
        let has_only_leftovers = self.survey.judge().has_only_leftovers(facts)
            && facts.contents.as_ref().zip(facts.tree.checkout()).is_some_and(has_no_other_commit);
        let (id, Some(Ok(estimate))) = (ItemId::Tree(tree), &mut self.survey[tree].estimate) else {
            return;
        };
        estimate.source.has_only_leftovers = has_only_leftovers;
        self.observer.stage(Stage::Saving);
        match estimate
            .source
            .shelve(&self.context, self.observer, self.number)
            .map_err(|refusal| *refusal.0)
        {
            Ok((entry, record)) => {
                self.survey[tree].shelved_as =
                    Some((entry.name.clone(), record.label.summary.clone()));
                removal.backups.push((Backup::Shelf(entry, record.into()), vec![id]));
            }
            Err(Reason::Unread(error)) => self.lack_a_backup(&[id], &error),
            Err(reason) => self.plan[id].end(End::skipped(reason.hold())),
        }
    }

    /// A batch has the entries of one store.
    fn pack_history(&mut self, ids: &[ItemId], removal: &mut Removal) {
        let (survey, env) = (&self.survey, &self.context.env);
        let history: Vec<_> = ids
            .iter()
            .filter_map(|id| id.entry())
            .filter(|&it| survey.bucket(it).is_history)
            .collect();
        let Some(root) = history.first().map(|entry| &survey[entry.store].root) else { return };
        let units: Vec<_> =
            history.iter().map(|&entry| survey[entry].paths().map(Into::into).collect()).collect();
        let ids: Vec<_> = history.into_iter().map(ItemId::Entry).collect();
        self.observer.stage(Stage::Saving);
        let run = self.number.ok_or(std::io::ErrorKind::StorageFull.into());
        match run.and_then(|run| AtticRecord::of_history(env, run, root, &units, self.observer)) {
            Ok((record, contents)) => {
                removal.backups.push((Backup::Attic(record, contents.into()), ids));
            }
            Err(error) => {
                self.lack_a_backup(&ids, &cannot("write to", &StateDir::of(env).attic(), &error));
            }
        }
    }

    /// Ends the items whose backup could not be written. In a run that is stopped, that is no failure.
    pub(super) fn lack_a_backup(&mut self, ids: &[ItemId], error: &ItemError) {
        for id in self.pending(ids) {
            self.plan[id].end(End::failed(Cause::NoBackup(error.clone())));
        }
    }
}

impl Removal {
    pub(super) fn backups_of(&self, id: ItemId) -> impl Iterator<Item = &Backup> {
        let is_for_it = move |(_, ids): &&(Backup, Vec<ItemId>)| ids.binary_search(&id).is_ok();
        self.backups.iter().filter(is_for_it).map(|(backup, _)| backup)
    }
}
