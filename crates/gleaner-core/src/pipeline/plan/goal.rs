//! `--free`: takes the items that would be missed least, and no more of them than the goal needs.

use gleaner_fs::apportion;

use super::Plan;
use super::sizes::footprints;
use crate::kinds::{Planned, Survey};
use crate::model::Reason;

impl Plan {
    /// Keeps what is not needed to free `goal` bytes. Of each kind of loss, what has been idle
    /// longest is missed least.
    pub(super) fn stop_at(&mut self, survey: &Survey, goal: u64) {
        let mut going: Vec<_> = self.entries.iter_mut().filter(|entry| entry.item.goes()).collect();
        going.sort_by_key(|entry| {
            (
                entry.kind().cost(survey, entry),
                entry.item.last_active,
                std::cmp::Reverse(entry.item.bytes),
            )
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
