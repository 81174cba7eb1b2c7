//! What a kind works on while its items are removed.
//!
//! To *bury* an item is to rename it into a *grave*, a folder that only gleaner uses. That takes a
//! moment and can be taken back. The pipeline deletes the graves at the end of the round.

use gleaner_fs::{Grave, Identity};

use super::outputs::records::Noted;
use super::outputs::strays::shelve::Shelving;
use super::trees::shelving::round::Shelved;
use super::trees::yards_of;
use super::{Planned, Survey};
use crate::config::Context;
use crate::model::error::is_full;
use crate::model::{Item, Kind, Observer, Outcome, cannot};
use crate::state::attic::Parcel;
use crate::state::attic::record::Record;

/// Items that are checked and buried together. Each is named by its index in `plan`.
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
    /// Each grave with the item that lies in it.
    pub(crate) buried: Vec<(usize, Grave)>,
    /// Graves that belong to no item, such as those that a killed run left.
    pub(crate) other_graves: Vec<Grave>,
    pub(crate) errors: Vec<String>,
}

/// A parcel in the attic, and the items whose way back it is.
pub(crate) struct Packed {
    pub(crate) parcel: Parcel,
    pub(crate) record: Record,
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

    /// Ends an item whose way back could not be saved. In a run that is stopped, that is no failure.
    pub(crate) fn lack_a_way_back(&mut self, index: usize, cause: &dyn std::fmt::Display) {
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
    pub(super) fn bury_folder(&mut self, index: usize, identity: Identity) {
        let Planned { subject, item } = &mut self.plan[index];
        let mut yards = yards_of(&self.context.env, &self.survey.trees[subject.group].tree);
        // A clone's git folder goes with it.
        yards.retain(|yard| !yard.starts_with(&item.path));
        match Grave::bury(&item.path, identity, &yards) {
            Ok(grave) => self.work.buried.push((index, grave)),
            // It stays pending, and finds room for its new name once the others are deleted.
            Err(error)
                if item.kind == Kind::Output && is_full(&error) && !self.work.buried.is_empty() => {
            }
            Err(error) => {
                let has_changed = error.kind() == std::io::ErrorKind::NotFound;
                let outcome = if has_changed { Outcome::Skipped } else { Outcome::Failed };
                item.end(outcome, cannot("remove", &item.path, &error));
            }
        }
    }
}

/// Moves an item back. If it cannot be, no later run may take it for a grave.
pub(crate) fn exhume(grave: &Grave, item: &mut Item) {
    if let Err(error) = grave.exhume(grave.origin().unwrap_or(&item.path)) {
        let why = cannot("move back", &grave.spare().unwrap_or_else(|_| grave.path()), &error);
        item.end(Outcome::Failed, format!("{}, and gleaner {why}", item.detail));
    }
}
