//! Turns a survey into a plan: one [`Decision`] for each item. Only the survey reads.
//!
//! The judges speak first, by the usual waits. Where room is short, the plan then climbs the [`scale`] of
//! cost. Otherwise it only shrinks: to what fits in the attic, to what the user has agreed to, and to what
//! `--free` needs. An item never goes without its prerequisites.

pub(crate) mod consent;
pub(crate) mod decision;

mod judging;
mod offers;
pub(crate) mod order;
mod scale;
pub(crate) mod sizes;

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use consent::Consent;
use decision::{Decision, Spared};

use crate::config::Context;
use crate::holds::live_state::LiveState;
use crate::kinds::{ItemId, StoreId, Survey};
use crate::model::{
    Action, EntrySum, Item, Kind, LowDisk, Observer, Offer, Request, Result, Scope,
};

pub(crate) struct Plan {
    pub(super) action: Action,
    /// In the order of their ids.
    pub(crate) decisions: Vec<Decision>,
    /// As it was when the items were judged. A run reads the survey's own again before each removal.
    pub(super) live: Arc<LiveState>,
    pub(super) stores: BTreeMap<StoreId, StorePlan>,
    /// What was agreed to, but not found.
    pub(super) lost: Vec<Item>,
    /// The same for the entries that were agreed to as part of a sum.
    pub(super) lost_from_sums: usize,
    pub(super) low_disks: Vec<LowDisk>,
    /// Each with the options that it adds to the run's own.
    pub(super) offers: Vec<(Offer, String)>,
}

/// How a store stands against its limits.
pub(super) struct StorePlan {
    /// As it was when this store was last judged.
    pub(super) live: Arc<LiveState>,
    /// The limits that cannot be met, in words.
    pub(super) unmet: Vec<String>,
    /// What stays only because no limit asks for it, whether or not it has a decision.
    pub(super) within_limits: Vec<EntrySum>,
}

impl Plan {
    /// Takes a survey, and makes the plan that a screen shows.
    pub(crate) fn with_offers(
        context: &Context,
        request: &Request,
        (scope, consent): (Scope, Option<&Consent>),
        observer: &dyn Observer,
    ) -> Result<(Self, Survey)> {
        let mut survey = Survey::take(context, request, scope, observer)?;
        let mut plan = Self::new(&survey, consent);
        plan.add_offers(&mut survey, &context.config);
        Ok((plan, survey))
    }

    pub(crate) fn new(survey: &Survey, consent: Option<&Consent>) -> Self {
        let mut plan = Self::judge(survey, &|_| true);
        if survey.request.removes {
            plan.narrow_to_the_named(survey);
        }
        plan.climb(survey, consent.is_some());
        if let Some(consent) = consent {
            consent.narrow(&mut plan, survey);
            plan.skip_all_dependants(survey);
        }
        if let Some(goal) = survey.request.free {
            plan.stop_at(survey, goal);
        }
        plan.drop_needless_scraps(survey);
        plan.trace(survey, |_| true);
        plan
    }

    pub(crate) fn position(&self, id: ItemId) -> Option<usize> {
        self.decisions.binary_search_by_key(&id, |decision| decision.id).ok()
    }

    /// Whether the item is in the plan, and is to go or has gone.
    pub(crate) fn goes(&self, id: ItemId) -> bool {
        self.position(id).is_some_and(|position| self.decisions[position].goes())
    }

    pub(crate) fn has_pending(&self) -> bool {
        self.decisions.iter().any(Decision::is_pending)
    }

    /// Keeps the trees and the history for which the attic has no room, since nothing is dropped from it to
    /// make some. Trees come first, which free the most for their room, and of each kind what has been idle
    /// longest. Asking again changes nothing.
    fn fit_attic(&mut self, survey: &Survey) {
        let Some(cap) = survey.attic_cap else { return };
        let need = |decision: &Decision| decision.backup_size(survey).in_attic();
        let mut going: Vec<_> =
            self.decisions.iter_mut().filter(|it| it.goes() && need(it) > 0).collect();
        going.sort_by_key(|it| (it.is_pending(), it.id.kind() != Kind::Tree, it.last_active));
        let mut taken = survey.attic.bytes;
        for decision in going {
            if taken + need(decision) <= cap || decision.has_ended() {
                taken += need(decision);
            } else {
                decision.spare(Spared::AtticFull { room: cap.saturating_sub(taken) });
            }
        }
    }
}

impl Index<ItemId> for Plan {
    type Output = Decision;

    fn index(&self, id: ItemId) -> &Decision {
        &self.decisions[self.position(id).expect("the item is in the plan")]
    }
}

impl IndexMut<ItemId> for Plan {
    fn index_mut(&mut self, id: ItemId) -> &mut Decision {
        let position = self.position(id).expect("the item is in the plan");
        &mut self.decisions[position]
    }
}
