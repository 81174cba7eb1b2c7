//! `--free`: the cheapest losses first, and no more than it takes.

use gleaner_fs::apportion;

use super::sizes::footprints;
use super::{Plan, Planned, Subject};
use crate::model::Reason;
use crate::model::{Item, Kind};
use crate::pipeline::survey::Survey;

impl Plan {
    /// Keeps what is not needed to free `goal` bytes. Of each kind of loss, what has been idle
    /// longest is missed least.
    pub(super) fn stop_at(&mut self, survey: &Survey, goal: u64) {
        let mut going: Vec<_> = self.entries.iter_mut().filter(|entry| entry.item.goes()).collect();
        going.sort_by_key(|Planned { subject, item }| {
            (cost(survey, *subject, item), item.last_active, std::cmp::Reverse(item.bytes))
        });
        let anyway =
            apportion([&survey.unfinished.usage].into_iter())[0].bytes + survey.attic.expired_bytes;
        let frees = |count: usize| {
            footprints(survey, &going[..count]).iter().map(|footprint| footprint.bytes).sum::<u64>()
        };
        let needed = (0..going.len())
            .collect::<Vec<_>>()
            .partition_point(|&count| anyway + frees(count) < goal);
        for Planned { item, .. } in &mut going[needed..] {
            item.keep_for(&Reason::GoalReached(goal));
        }
        self.measure(survey);
    }
}

/// What has to go first also costs less, so any leading part of the order can go by itself.
fn cost(survey: &Survey, subject: Subject, item: &Item) -> u8 {
    match item.kind {
        Kind::Entry if item.attic_bytes > 0 => 4,
        Kind::Entry if subject.awaited_project(survey, item).is_some() => 3,
        Kind::Entry => 0,
        Kind::Output => 1,
        Kind::Tree => 2,
        Kind::Branch => 3,
    }
}
