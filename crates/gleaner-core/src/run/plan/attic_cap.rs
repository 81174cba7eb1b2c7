//! The attic's cap. Nothing is dropped from the attic to make room, so what does not fit waits.

use super::Plan;
use crate::kinds::{Planned, Survey};
use crate::model::{Kind, Reason};

impl Plan {
    /// Keeps the trees and the history for which there is no room. Trees come first, since they free the
    /// most for their room, and of each kind what has been idle longest. Asking again changes nothing.
    pub(super) fn fit_attic(&mut self, survey: &Survey) {
        let Some(cap) = survey.attic_cap else { return };
        let need = |entry: &Planned| {
            let share = entry.kind().attic_share(survey, entry);
            share.moved + share.added
        };
        let mut going: Vec<_> =
            self.entries.iter_mut().filter(|entry| entry.item.goes() && need(entry) > 0).collect();
        going.sort_by_key(|Planned { item, .. }| {
            (item.outcome.is_none(), item.kind != Kind::Tree, item.last_active)
        });
        let mut taken = survey.attic.bytes;
        for entry in going {
            let need = need(entry);
            if taken + need <= cap || entry.item.outcome.is_some() {
                taken += need;
                continue;
            }
            entry.item.keep_for(&Reason::AtticFull { need, room: cap.saturating_sub(taken), cap });
            entry.item.attic_bytes = 0;
        }
    }
}
