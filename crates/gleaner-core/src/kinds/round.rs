//! What a kind works on while its items are removed.
//!
//! To *bury* an item is to rename it into a *trash entry*, a folder that only gleaner uses. That takes a
//! moment and can be taken back. The pipeline deletes the trash entries at the end of the round.

use gleaner_fs::{Identity, TrashEntry};

use super::outputs::records::Noted;
use super::outputs::strays::shelve::Shelving;
use super::trees::shelving::round::Shelved;
use super::trees::trash_folders_of;
use super::{Planned, Survey};
use crate::backup::attic::AtticRecord;
use crate::backup::attic::contents::AtticContents;
use crate::config::Context;
use crate::model::error::is_full;
use crate::model::{Item, Kind, Observer, Outcome, cannot};

/// Items that are checked and moved aside together. Each is named by its index in `plan`.
pub(crate) struct Round<'a> {
    pub(crate) context: &'a Context,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) survey: &'a mut Survey,
    pub(crate) plan: &'a mut [Planned],
    pub(crate) due: &'a [usize],
    /// The run's number in the log, unless the disk was too full to write that.
    pub(crate) run: Option<i64>,
    pub(crate) work: &'a mut Work,
}

/// What a run has begun and not yet finished.
#[derive(Default)]
pub(crate) struct Work {
    pub(crate) noted: Noted,
    pub(crate) shelving: Shelving,
    pub(crate) packed: Vec<Packed>,
    pub(crate) shelved: Vec<Shelved>,
    /// Each trash entry with the item that lies in it.
    pub(crate) moved: Vec<(usize, TrashEntry)>,
    /// Trash entries that belong to no item, such as those that a killed run left.
    pub(crate) other_trash: Vec<TrashEntry>,
    pub(crate) errors: Vec<String>,
}

/// An attic record in the attic, and the items whose backup it is.
pub(crate) struct Packed {
    pub(crate) attic_record: AtticRecord,
    pub(crate) record: AtticContents,
    pub(crate) items: Vec<usize>,
}

impl Round<'_> {
    /// The round's items of this kind that nothing has become of yet.
    pub(crate) fn pending(&self, kind: Kind) -> Vec<usize> {
        let is_pending =
            |&index: &usize| self.plan[index].item.kind == kind && self.plan[index].is_pending();
        self.due.iter().copied().filter(is_pending).collect()
    }

    pub(crate) fn skip_if_stopped(&mut self, kind: Kind) {
        if self.observer.should_stop() {
            self.pending(kind)
                .into_iter()
                .for_each(|index| self.plan[index].item.skip_as_stopped());
        }
    }

    /// Ends an item whose backup could not be saved. In a run that is stopped, that is no failure.
    pub(crate) fn lack_a_backup(&mut self, index: usize, cause: &dyn std::fmt::Display) {
        let item = &mut self.plan[index].item;
        if self.observer.should_stop() {
            item.skip_as_stopped();
        } else {
            item.end(
                Outcome::Failed,
                format!("it stays, since there would be no way back: {cause}"),
            );
        }
    }

    /// Buries a tree or an output, if it is still the folder with this `identity`.
    pub(super) fn move_folder_aside(&mut self, index: usize, identity: Identity) {
        let Planned { subject, item } = &mut self.plan[index];
        let mut trash_folders =
            trash_folders_of(&self.context.env, &self.survey.trees[subject.group].tree);
        // A clone's git folder goes with it.
        trash_folders.retain(|trash_folder| !trash_folder.starts_with(&item.path));
        match TrashEntry::move_aside(&item.path, identity, &trash_folders) {
            Ok(trashed) => self.work.moved.push((index, trashed)),
            // It stays pending, and finds room for its new name once the others are deleted.
            Err(error)
                if item.kind == Kind::Output && is_full(&error) && !self.work.moved.is_empty() => {}
            Err(error) => {
                let has_changed = error.kind() == std::io::ErrorKind::NotFound;
                let outcome = if has_changed { Outcome::Skipped } else { Outcome::Failed };
                item.end(outcome, cannot("remove", &item.path, &error));
            }
        }
    }
}

/// Moves an item back. If it cannot be, no later run may take it for a trash entry.
pub(crate) fn move_back(trashed: &TrashEntry, item: &mut Item) {
    if let Err(error) = trashed.move_back(trashed.origin().unwrap_or(&item.path)) {
        let why = cannot("move back", &trashed.spare().unwrap_or_else(|_| trashed.path()), &error);
        item.end(Outcome::Failed, format!("{}, and gleaner {why}", item.detail));
    }
}
