//! A plan as a report: its items, and what surrounds them.

use std::sync::Arc;

use gleaner_fs::apportion;

use super::Plan;
use super::batches::Batch;
use super::disks::Disks;
use crate::config::Context;
use crate::kinds::entries::survey::StoreFacts;
use crate::kinds::trees::Origin;
use crate::kinds::trees::survey::TreeFacts;
use crate::kinds::trees::unseen::Unseen;
use crate::kinds::{LimitsMet, Survey};
use crate::model::report::{SCHEMA, timestamp};
use crate::model::text::count;
use crate::model::{Action, Item, Kind, Looked, Mode, Report, StoreSummary, Totals, TreeSummary};

impl Plan {
    /// The filesystems on which something goes.
    pub(crate) fn disks_touched(&self, survey: &Survey) -> Disks {
        let mut trash: Vec<_> =
            survey.unfinished.trash.iter().map(gleaner_fs::TrashEntry::path).collect();
        trash.extend((survey.attic.expired_bytes > 0).then(|| survey.state_folder.clone()));
        let items =
            self.entries.iter().map(|entry| &entry.item).filter(|item| item.verdict.is_reclaim());
        let root_of = |item: &Item| {
            survey
                .stores
                .iter()
                .find(|store| {
                    Some(&store.name) == item.store.as_ref() && item.path.starts_with(&store.root)
                })
                .map(|store| &store.root)
        };
        let items = items.map(|item| {
            (&**item.tree.as_ref().or(root_of(item)).unwrap_or(&item.path), item.bytes)
        });
        let bulks =
            self.bulks.iter().filter(|bulk| bulk.has_pending() || bulk.removed().count() > 0);
        let bulks =
            bulks.map(|bulk| (&*survey.stores[bulk.group].root, bulk.pending_bytes(survey)));
        Disks::of(
            survey.live.mounts.as_ref().ok(),
            items.chain(bulks).chain(trash.iter().map(|trashed| (&**trashed, 0))),
        )
    }

    /// What a run has set out to do, for the log. That has the items of `batch` apart.
    pub(crate) fn intent(
        &self,
        context: &Context,
        survey: &Survey,
        batch: Option<Batch>,
    ) -> Report {
        let going = self.items_without(batch).filter(|item| item.verdict.is_reclaim());
        let mut items: Vec<_> = going.chain(&self.lost).cloned().collect();
        let of_batch = batch.into_iter().flat_map(|batch| self.items_of(batch));
        items.extend(of_batch.map(|item| item.clone().standing_for(1)));
        items.extend(self.bulks.iter().flat_map(|bulk| bulk.sums(survey)));
        let report = self.surroundings(context, survey, Mode::Receipt).with_items(items);
        Report { interrupted: true, shortfall: None, ..report }
    }

    pub(crate) fn into_report(self, context: &Context, survey: &Survey) -> Report {
        let report = self.surroundings(context, survey, Mode::Plan);
        report
            .with_items(self.entries.into_iter().map(|entry| entry.item).chain(self.lost).collect())
    }

    /// The report keeps the survey for as long as it has sums, whose parts are made from that.
    pub(crate) fn into_summed_report(
        self,
        context: &Context,
        survey: &Arc<Survey>,
        mode: Mode,
    ) -> Report {
        let report = self.surroundings(context, survey, mode);
        let mut items: Vec<_> = self.entries.into_iter().map(|entry| entry.item).collect();
        items.extend(self.bulks.into_iter().flat_map(|bulk| bulk.into_sums(survey)));
        items.extend(self.lost);
        report.with_items(items)
    }

    fn surroundings(&self, context: &Context, survey: &Survey, mode: Mode) -> Report {
        let Survey { scope, inventory, live, .. } = survey;
        let mut disks = self.disks_touched(survey).describe();
        if disks.is_empty() {
            let here = scope.0.first().map_or(context.env.home(), |path| path);
            disks = Disks::of(live.mounts.as_ref().ok(), [(here, 0)].into_iter()).describe();
        }
        let summary = |facts: &TreeFacts| TreeSummary {
            path: facts.tree.path.clone(),
            project: facts.tree.project().into(),
            agent: facts.tree.agent.as_ref().map(|name| context.config.title_of(name).into()),
            last_active: survey.judge().last_active(facts).map(timestamp),
            bytes: size_alone(facts),
        };
        let mut report = Report {
            schema: SCHEMA,
            mode,
            action: Action::Apply,
            shortfall: None,
            run: None,
            created: timestamp(live.now),
            items: Vec::new(),
            totals: Totals {
                unfinished_bytes: apportion([&survey.unfinished.usage].into_iter())[0].bytes,
                expired_bytes: survey.attic.expired_bytes,
                goal_bytes: survey.request.free,
                ..Totals::default()
            },
            trees: survey
                .trees
                .iter()
                .filter(|facts| survey.is_about(facts))
                .map(summary)
                .collect(),
            stores: survey
                .stores
                .iter()
                .enumerate()
                .filter(|_| survey.request.wants(Kind::Entry))
                .map(|(store, facts)| store_summary(facts, &self.limits[&(Kind::Entry, store)]))
                .collect(),
            disks,
            low_disks: survey.request.pressure.iter().flat_map(|its| its.disks.clone()).collect(),
            attic: survey.attic,
            looked: looked(survey),
            warnings: inventory.warnings.iter().chain(&survey.warnings).cloned().collect(),
            sessions: Vec::new(),
            reclaimed: Vec::new(),
            gone: Vec::new(),
            errors: Vec::new(),
            interrupted: false,
        };
        report.warnings.extend(inventory.unseen.iter().filter_map(Unseen::warning));
        report.warnings.extend((self.lost_from_sums > 0).then(|| {
            let entries = count(self.lost_from_sums, "entry");
            format!("{entries} of the plan had changed or gone since, and stayed")
        }));
        let blind = live.blind_spots().into_iter();
        report.warnings.extend(
            blind.map(|hold| format!("{}, so nothing can go: {}", hold.detail, hold.release)),
        );
        report
    }
}

fn store_summary(facts: &StoreFacts, limits: &LimitsMet) -> StoreSummary {
    let (mut bytes, mut history_bytes) = (0, 0);
    for entry in &facts.entries {
        let size = entry.size();
        bytes += size;
        history_bytes += if facts.buckets[entry.bucket].is_history { size } else { 0 };
    }
    StoreSummary {
        name: facts.name.clone(),
        root: facts.root.clone(),
        bytes,
        history_bytes,
        budget_bytes: facts.budget,
        unmet: limits.unmet.clone(),
        within_limits: limits.within.clone(),
    }
}

/// All that a tree takes up, shared or not, as `du` would say.
fn size_alone(facts: &TreeFacts) -> u64 {
    let usages: Vec<_> = facts.regions().map(|region| &region.usage).collect();
    apportion(usages.into_iter())
        .iter()
        .map(|footprint| footprint.bytes + footprint.shared_bytes)
        .sum()
}

fn looked(Survey { scope, inventory, trees, .. }: &Survey) -> Looked {
    let was_read = |path| trees.binary_search_by(|facts| facts.tree.path.cmp(path)).is_ok();
    let left_out = (inventory.to_survey(scope, true).into_iter())
        .filter(|tree| tree.origin == Origin::Checkout && !was_read(&tree.path));
    let git_folders: Vec<_> = inventory
        .repositories
        .keys()
        .filter(|key| inventory.covers_repository(scope, key))
        .cloned()
        .collect();
    let narrowed = !scope.0.is_empty();
    Looked {
        paths: scope.0.clone(),
        roots: if narrowed { Vec::new() } else { inventory.roots.clone() },
        places: inventory.places.iter().filter(|place| scope.covers(place)).cloned().collect(),
        repositories: git_folders.len(),
        git_folders,
        checkouts_left_out: left_out.map(|tree| tree.path.clone()).collect(),
    }
}
