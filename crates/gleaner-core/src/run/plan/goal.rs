//! `--free` and `keep_free`: each takes the items that would be missed least, and no more of them than
//! its goal needs.

use std::cmp::Reverse;
use std::collections::HashMap;

use gleaner_fs::apportion;
use jiff::Timestamp;

use super::Plan;
use super::disks::filesystem_of;
use super::sizes::footprints;
use crate::kinds::{Planned, Survey};
use crate::model::pressure::{Pressure, Step};
use crate::model::report::system_time;
use crate::model::units::format_age;
use crate::model::{Item, Kind, Reason};

/// An item or an entry of a bulk that could go. The least is missed least.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    cost: u8,
    last_active: Option<Timestamp>,
    bytes: Reverse<u64>,
    subject: (Kind, usize, usize),
    bulk: Option<u32>,
}

impl Plan {
    /// Keeps what is not needed to free `goal` bytes. Of each kind of loss, what has been idle
    /// longest is missed least.
    pub(super) fn stop_at(&mut self, survey: &Survey, goal: u64) {
        let mut going: Vec<_> = self.entries.iter_mut().filter(|entry| entry.item.goes()).collect();
        let offer = |entry: &Planned| Offer {
            cost: entry.kind().cost(survey, entry),
            last_active: entry.item.last_active,
            bytes: largest_first(&entry.item),
            subject: (entry.item.kind, entry.subject.group, entry.subject.member),
            bulk: None,
        };
        going.sort_by_key(|entry| offer(entry));
        let mut offers: Vec<_> = going.iter().map(|entry| offer(entry)).collect();
        for (number, bulk) in (0..).zip(&self.bulks) {
            offers.extend(bulk.offers(survey).map(|(member, last_active, bytes)| Offer {
                cost: 0,
                last_active: Some(last_active),
                bytes: Reverse(bytes),
                subject: (Kind::Entry, bulk.group, member),
                bulk: Some(number),
            }));
        }
        offers.sort_unstable();
        let listed_among = |count| offers[..count].iter().filter(|it| it.bulk.is_none()).count();
        let frees = |count| {
            let of_bulks = offers[..count].iter().filter(|it| it.bulk.is_some());
            frees(survey, &going[..listed_among(count)])
                + of_bulks.map(|it| it.bytes.0).sum::<u64>()
        };
        let anyway =
            apportion([&survey.unfinished.usage].into_iter())[0].bytes + survey.attic.expired_bytes;
        let needed = needed_for(goal.saturating_sub(anyway), offers.len(), frees);
        for Planned { item, .. } in &mut going[listed_among(needed)..] {
            item.keep_for(&Reason::GoalReached(goal));
        }
        for &Offer { subject: (_, _, member), bulk, .. } in &offers[needed..] {
            bulk.inspect(|&bulk| self.bulks[bulk as usize].spare(member));
        }
        self.measure(survey);
    }

    /// The judge has let go all that is past the floors. This takes from that step by step, on each
    /// disk until it has enough, and keeps the rest.
    pub(super) fn stop_when_relieved(&mut self, survey: &Survey, pressure: &Pressure) {
        let mounts = survey.live.mounts.as_ref().ok();
        let step = |item: &Item| {
            let idle = survey.live.now.duration_since(system_time(item.last_active?)).ok()?;
            pressure.step(item.kind, idle)
        };
        let mut by_disk: HashMap<_, Vec<_>> = HashMap::new();
        for entry in self.entries.iter_mut().filter(|entry| entry.item.goes()) {
            let filesystem = step(&entry.item).and(filesystem_of(mounts, &entry.item.path));
            by_disk.entry(filesystem).or_default().push(entry);
        }
        for (filesystem, mut going) in by_disk {
            let low = filesystem.and_then(|_| {
                pressure.disks.iter().find(|low| filesystem_of(mounts, &low.mount) == filesystem)
            });
            let missing = low.map_or(0, |low| low.wanted_bytes.saturating_sub(low.available_bytes));
            going.sort_by_key(|Planned { item, .. }| {
                (step(item), item.last_active, largest_first(item))
            });
            let needed = needed_for(missing, going.len(), |count| frees(survey, &going[..count]));
            for (index, Planned { item, .. }) in going.into_iter().enumerate() {
                if index >= needed {
                    item.keep_for(&Reason::EnoughFree);
                } else if let Some(Step::Shortened { wait, .. }) = step(item) {
                    let wait = format_age(wait);
                    item.detail = format!("{}; keep_free cut its wait to {wait}", item.detail);
                }
            }
        }
        super::skip_dependants(&mut self.entries, survey);
        self.measure(survey);
    }
}

fn largest_first(item: &Item) -> Reverse<u64> {
    Reverse(item.bytes + item.snapshot_bytes)
}

/// What snapshots still have counts, or with Time Machine on no goal would ever be met, and everything
/// would go.
fn frees(survey: &Survey, going: &[&mut Planned]) -> u64 {
    footprints(survey, going).iter().map(|footprint| footprint.in_the_end()).sum()
}

/// How many items, from the first on and of at `most` so many, it takes to free `goal` bytes.
fn needed_for(goal: u64, most: usize, frees: impl Fn(usize) -> u64) -> usize {
    (0..most).collect::<Vec<_>>().partition_point(|&count| frees(count) < goal)
}

#[cfg(test)]
mod tests {
    use gleaner_fs::Footprint;

    use super::*;
    use crate::config::{Context, layers};
    use crate::model::{Environment, Request, Scope};

    #[test]
    fn what_snapshots_have_counts_toward_a_goal_and_what_clones_have_does_not() {
        let sandbox = gleaner_testkit::Sandbox::new();
        let shop = sandbox.repository("code/shop");
        shop.finished_worktree(".codex/worktrees/a/shop");
        shop.finished_worktree(".codex/worktrees/b/shop");
        let now =
            sandbox.folder("").write("now", "").join("now").metadata().unwrap().modified().unwrap();
        let env =
            Environment::new(sandbox.variables(), sandbox.home().into(), move || now).unwrap();
        let context = Context { config: layers::load(&env, None).unwrap().0.into(), env };
        let request = Request { free: Some(1_500), only: vec![Kind::Output], ..Request::default() };
        for (may_be_cloned, expected) in [(false, (2, 2_000, None)), (true, (4, 0, Some(1_500)))] {
            let mut survey = Survey::take(&context, &request, Scope::default(), &()).unwrap();
            for output in survey.trees.iter_mut().flat_map(|tree| &mut tree.outputs) {
                output.findings.usage = Footprint::on_apfs(1_000, 0, may_be_cloned).into();
            }
            let plan = Plan::new(&survey, None).into_report(&context, &survey);
            let going = plan.items.iter().filter(|item| item.goes()).count();
            let missing = plan.shortfall.map(|short| short.bytes);
            assert_eq!((going, plan.totals.snapshot_bytes, missing), expected);
            assert_eq!(plan.totals.forecast(), 0);
        }
    }
}
