//! The *bulk* of a very large store: the entries that a plan holds as rulings, of a few bytes each, and
//! not as items.
//!
//! An entry is in the bulk only if nothing else in a plan depends on it: it needs no room in the attic,
//! waits for no tree, and shares no hard link. Those that go become ordinary items, a batch at a time,
//! and so get every check. Once removed, they return to the bulk. A report shows the bulk as sums.

use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;

use super::facts::EntryFacts;
use super::judge::{Ruling, StoreJudge};
use super::survey::StoreFacts;
use crate::holds::live_state::LiveState;
use crate::kinds::{Planned, Subject, Survey};
use crate::model::report::timestamp;
use crate::model::sums::{LISTED, Parts, Sums};
use crate::model::{Item, Outcome, Reason, Result};

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It is an item of its own, or is not part of this run.
    Outside,
    /// It would be in the bulk, but a brief report has no word of it.
    Unmentioned,
    Judged,
    /// It could go, but `--free` has enough without it.
    Spared,
    Removed,
    Stopped,
}

pub(crate) struct Bulk {
    /// The number of its store.
    pub(crate) group: usize,
    /// As they were for the rulings. A run reads the survey's own again in each round.
    live: Arc<LiveState>,
    /// That of `--free`.
    goal: Option<u64>,
    rulings: Vec<Ruling>,
    states: Vec<State>,
    /// No entry before this one is still to go.
    next: usize,
}

impl Bulk {
    /// Takes in the plain entries for which `is_in_scope` holds, but for the largest of those that the
    /// report is to mention. `None` if that leaves it nothing to mention.
    pub(super) fn of(
        survey: &Survey,
        group: usize,
        rulings: &[Ruling],
        is_in_scope: impl Fn(&EntryFacts) -> bool + Sync,
    ) -> Option<Self> {
        let store = &survey.stores[group];
        let state = |(entry, ruling): (&EntryFacts, &Ruling)| {
            if !is_plain(store, entry, *ruling) || !is_in_scope(entry) {
                State::Outside
            } else if survey.request.brief && ruling.is_within_limits() {
                State::Unmentioned
            } else {
                State::Judged
            }
        };
        let mut states: Vec<_> = store.entries.par_iter().zip(rulings).map(state).collect();
        let mut mentioned: Vec<_> = with(&states, State::Judged).collect();
        if mentioned.len() <= LISTED {
            return None;
        }
        let largest_first =
            |&entry: &usize| (std::cmp::Reverse(store.entries[entry].size()), entry);
        for &mut entry in mentioned.select_nth_unstable_by_key(LISTED, largest_first).0 {
            states[entry] = State::Outside;
        }
        Some(Self {
            group,
            live: survey.live.clone(),
            goal: survey.request.free,
            rulings: rulings.into(),
            states,
            next: 0,
        })
    }

    /// The same entries under new rulings. What has become of one stands.
    pub(super) fn judged_again(&self, survey: &Survey, fresh: &[Ruling]) -> Self {
        let store = &survey.stores[self.group];
        let renew = |entry: usize| match (self.states[entry], fresh[entry]) {
            (ended @ (State::Spared | State::Removed | State::Stopped | State::Outside), _) => {
                (ended, self.rulings[entry])
            }
            (_, fresh) if !is_plain(store, &store.entries[entry], fresh) => (State::Outside, fresh),
            (_, fresh) if survey.request.brief && fresh.is_within_limits() => {
                (State::Unmentioned, fresh)
            }
            (_, fresh) => (State::Judged, fresh),
        };
        let (states, rulings) = (0..fresh.len()).map(renew).unzip();
        Self { live: survey.live.clone(), rulings, states, next: 0, ..*self }
    }

    pub(super) fn has(&self, entry: usize) -> bool {
        self.states[entry] != State::Outside
    }

    fn pending(&self) -> impl Iterator<Item = usize> {
        let is_pending =
            |&entry: &usize| self.states[entry] == State::Judged && self.rulings[entry].goes();
        (self.next..self.states.len()).filter(is_pending)
    }

    pub(crate) fn has_pending(&self) -> bool {
        self.pending().next().is_some()
    }

    /// What the entries that are still to go take.
    pub(crate) fn pending_bytes(&self, survey: &Survey) -> u64 {
        self.pending().map(|entry| survey.stores[self.group].entries[entry].size()).sum()
    }

    /// Each entry that is still to go, with when it was last used and what it frees in the end.
    pub(crate) fn offers(&self, survey: &Survey) -> impl Iterator<Item = (usize, Timestamp, u64)> {
        self.pending().map(|entry| {
            let footprint = survey.stores[self.group].entries[entry].usage.alone();
            let last_active = timestamp(self.rulings[entry].last_active);
            (entry, last_active, footprint.unwrap_or_default().in_the_end())
        })
    }

    pub(crate) fn spare(&mut self, entry: usize) {
        self.states[entry] = State::Spared;
    }

    /// Each entry as an item, one at a time.
    pub(crate) fn items<'a>(&'a self, survey: &'a Survey) -> impl Iterator<Item = Item> {
        let judge = self.judge(survey);
        let mentioned = (0..self.states.len()).filter(|&entry| self.is_mentioned(entry));
        mentioned.map(move |entry| self.plan(&judge, entry).item)
    }

    fn is_mentioned(&self, entry: usize) -> bool {
        !matches!(self.states[entry], State::Outside | State::Unmentioned)
    }

    pub(crate) fn removed(&self) -> impl Iterator<Item = usize> {
        with(&self.states, State::Removed)
    }

    /// Takes out the next entries that are to go, at most so many.
    pub(crate) fn take_batch(&mut self, survey: &Survey, most: usize) -> Vec<Planned> {
        let judge = self.judge(survey);
        let batch: Vec<_> =
            self.pending().take(most).map(|entry| self.plan(&judge, entry)).collect();
        for Planned { subject, .. } in &batch {
            (self.states[subject.member], self.next) = (State::Outside, subject.member);
        }
        batch
    }

    /// Takes back an entry of a batch, which has been removed.
    pub(crate) fn take_back(&mut self, entry: usize) {
        self.states[entry] = State::Removed;
    }

    pub(crate) fn skip_as_stopped(&mut self) {
        for entry in self.pending().collect::<Vec<_>>() {
            self.states[entry] = State::Stopped;
        }
    }

    /// Drops the entries that `stays_in_plan` refuses. Returns those that it
    /// has ended, which are items of their own from now on.
    pub(crate) fn narrow(
        &mut self,
        survey: &Survey,
        mut stays_in_plan: impl FnMut(&mut Item) -> bool,
    ) -> Vec<Planned> {
        let (live, mut ended) = (self.live.clone(), Vec::new());
        let judge = StoreJudge::new(&survey.stores[self.group], &live);
        for entry in with(&self.states, State::Judged).collect::<Vec<_>>() {
            let mut planned = self.plan(&judge, entry);
            let stays = stays_in_plan(&mut planned.item);
            if !stays || planned.item.outcome.is_some() {
                self.states[entry] = State::Outside;
                ended.extend(stays.then_some(planned));
            }
        }
        ended
    }

    fn judge<'a>(&'a self, survey: &'a Survey) -> StoreJudge<'a> {
        StoreJudge::new(&survey.stores[self.group], &self.live)
    }

    fn plan(&self, judge: &StoreJudge, member: usize) -> Planned {
        let entry = &judge.store.entries[member];
        let mut item = judge.describe(entry, self.rulings[member]);
        let footprint = entry.usage.alone().unwrap_or_default();
        (item.bytes, item.shared_bytes) = (footprint.bytes, footprint.shared_bytes);
        item.snapshot_bytes = footprint.snapshot_bytes;
        match self.states[member] {
            State::Removed => item.outcome = Some(Outcome::Removed),
            State::Spared => item.keep_for(&Reason::GoalReached(self.goal.unwrap_or_default())),
            State::Stopped => item.skip_as_stopped(),
            _ => {}
        }
        Planned { subject: Subject { group: self.group, member }, item }
    }

    /// Each sum, with the entries in it.
    fn add_up(&self, survey: &Survey) -> Vec<(Item, Vec<usize>)> {
        let (judge, mut sums) = (self.judge(survey), Sums::new(timestamp(self.live.now)));
        let mut members: Vec<Vec<usize>> = Vec::new();
        let mut previous = None;
        for (member, entry) in judge.store.entries.iter().enumerate() {
            let (state, ruling) = (self.states[member], self.rulings[member]);
            if !self.is_mentioned(member) {
                continue;
            }
            // Wording an entry takes far longer than seeing that it belongs where the last one went.
            let sort = ruling.proof().map(|proof| (state, entry.bucket, proof));
            let number = match previous {
                Some((its, number)) if Some(its) == sort => {
                    sums.add_one_like(number, entry.usage.alone().unwrap_or_default());
                    number
                }
                _ => sums.add(&self.plan(&judge, member).item),
            };
            previous = sort.map(|sort| (sort, number)).or(previous);
            members.resize_with(members.len().max(number + 1), Vec::new);
            members[number].push(member);
        }
        sums.into_items().into_iter().zip(members).collect()
    }

    /// Sums that cannot list their parts.
    pub(crate) fn sums(&self, survey: &Survey) -> impl Iterator<Item = Item> {
        self.add_up(survey).into_iter().map(|(sum, _)| sum)
    }

    pub(crate) fn into_sums(self, survey: &Arc<Survey>) -> impl Iterator<Item = Item> {
        let (sums, bulk) = (self.add_up(survey), Arc::new(self));
        sums.into_iter().map(move |(sum, members)| {
            sum.with_parts(Members { survey: survey.clone(), bulk: bulk.clone(), entries: members })
        })
    }
}

fn with(states: &[State], state: State) -> impl Iterator<Item = usize> {
    (0..states.len()).filter(move |&entry| states[entry] == state)
}

fn is_plain(store: &StoreFacts, entry: &EntryFacts, ruling: Ruling) -> bool {
    let bucket = &store.buckets[entry.bucket];
    let needs_the_attic = bucket.is_history && ruling.goes();
    !needs_the_attic
        && !bucket.is_runnable
        && entry.project().is_none()
        && entry.usage.alone().is_some()
}

struct Members {
    survey: Arc<Survey>,
    bulk: Arc<Bulk>,
    entries: Vec<usize>,
}

impl Parts for Members {
    fn each(&self) -> Box<dyn Iterator<Item = Result<Item>> + '_> {
        let judge = self.bulk.judge(&self.survey);
        Box::new(self.entries.iter().map(move |&member| Ok(self.bulk.plan(&judge, member).item)))
    }
}
