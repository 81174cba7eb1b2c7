//! A plan on its way out: as a report, with its items and what surrounds them.

mod items;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use gleaner_fs::{TrashEntry, attribute};

use super::plan::decision::{Decision, Status};
use super::plan::{Plan, StorePlan};
use crate::config::Context;
use crate::disk::filesystems::Disks;
use crate::kinds::entries::survey::StoreFacts;
use crate::kinds::trees::Origin;
use crate::kinds::trees::survey::TreeFacts;
use crate::kinds::trees::unseen::Unseen;
use crate::kinds::{ItemId, Survey};
use crate::model::report::{SCHEMA, timestamp};
use crate::model::sums::{Parts, Sums};
use crate::model::text::{count, quote};
use crate::model::units::format_size;
use crate::model::{
    Action, HoldKind, Item, Kind, Looked, Mode, Outcome, Proof, Report, Result, StoreSummary,
    Totals, TreeSummary,
};

/// The entries behind one sum, by their positions in the plan.
struct Summed {
    source: Arc<(Plan, Survey)>,
    positions: Vec<u32>,
}

impl Parts for Summed {
    fn each(&self) -> Box<dyn Iterator<Item = Result<Item>> + '_> {
        let (plan, survey) = &*self.source;
        let describer = plan.describer(survey);
        let decisions = self.positions.iter().map(|&position| &plan.decisions[position as usize]);
        Box::new(
            decisions.map(move |it| {
                Ok(describer.item(it, it.footprint_alone(survey).unwrap_or_default()))
            }),
        )
    }
}

impl Plan {
    /// The report keeps the plan and the survey for as long as it has sums, whose parts are made from those.
    pub(crate) fn into_report(self, context: &Context, survey: Survey) -> Report {
        let source = Arc::new((self, survey));
        let report = Self::shared_report(&source, context);
        // Freeing a large survey takes a while, and nobody need wait for that.
        let _ = std::thread::Builder::new().spawn(move || drop(source));
        report
    }

    pub(crate) fn shared_report(source: &Arc<(Self, Survey)>, context: &Context) -> Report {
        let with_parts =
            |sum: Item, positions| sum.with_parts(Summed { source: source.clone(), positions });
        source.0.report_with(context, &source.1, &|_| true, &with_parts)
    }

    /// A report of some of the decisions, in their order. Its sums cannot list their parts.
    pub(crate) fn report(
        &self,
        context: &Context,
        survey: &Survey,
        is_shown: &dyn Fn(&Decision) -> bool,
    ) -> Report {
        self.report_with(context, survey, is_shown, &|sum, _| sum)
    }

    fn report_with(
        &self,
        context: &Context,
        survey: &Survey,
        is_shown: &dyn Fn(&Decision) -> bool,
        with_parts: &dyn Fn(Item, Vec<u32>) -> Item,
    ) -> Report {
        let (describer, mut sums) = (self.describer(survey), Sums::new(timestamp(self.live.now)));
        let listed = self.decisions.iter().filter(|it| !it.is_summed && is_shown(it)).count();
        let (mut items, mut parts) = (Vec::with_capacity(listed), Vec::<Vec<u32>>::new());
        let (mut going, mut sum_of_sort) = (Vec::<(&Path, u64)>::new(), HashMap::new());
        for (position, (decision, footprint)) in
            (0..).zip(self.sized(survey)).filter(|(_, (it, _))| is_shown(it))
        {
            if decision.proof().is_some() {
                match (going.last_mut(), place(survey, decision.id)) {
                    (Some((last, bytes)), place) if std::ptr::eq(*last, place) => {
                        *bytes += footprint.bytes;
                    }
                    (_, place) => going.push((place, footprint.bytes)),
                }
            }
            let Some(entry) = decision.id.entry().filter(|_| decision.is_summed) else {
                items.push(describer.item(decision, footprint));
                continue;
            };
            // Wording an entry takes far longer than seeing that it belongs where another went.
            let sort = decision.sort().map(|sort| (entry.store, survey[entry].bucket, sort));
            let number = match sort.and_then(|sort| sum_of_sort.get(&sort)) {
                Some(&number) => sums.add_one_like(number, footprint),
                None => sums.add(&describer.item(decision, footprint)),
            };
            if number == parts.len() {
                sum_of_sort.extend(sort.map(|sort| (sort, number)));
                parts.push(Vec::new());
            }
            parts[number].push(position);
        }
        items.extend(
            sums.into_items().into_iter().zip(parts).map(|(sum, parts)| with_parts(sum, parts)),
        );
        items.extend(self.lost.iter().cloned());
        let mut report = self
            .surroundings(context, survey, &touched(survey, going.into_iter()))
            .with_items(items);
        let refused = report
            .items
            .iter()
            .filter(|item| survey.request.removes && item.kind == Kind::Tree && !item.goes());
        report.errors.extend(refused.map(refusal));
        report
    }

    /// The filesystems on which something goes.
    pub(super) fn disks(&self, survey: &Survey) -> Disks {
        let going = self.decisions.iter().filter(|decision| decision.is_pending());
        touched(survey, going.map(|decision| (place(survey, decision.id), 0)))
    }

    fn surroundings(&self, context: &Context, survey: &Survey, touched: &Disks) -> Report {
        let Survey { request, scope, inventory, live, .. } = survey;
        let mut disks = touched.describe();
        if disks.is_empty() && self.action != Action::Compact {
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
        let mut warnings: Vec<_> =
            inventory.warnings.iter().chain(&survey.warnings).cloned().collect();
        warnings.extend(inventory.unseen.iter().filter_map(Unseen::warning));
        warnings.extend((self.lost_from_sums > 0).then(|| {
            let entries = count(self.lost_from_sums, "entry");
            format!("{entries} of the plan had changed or gone since, and stayed")
        }));
        let blind = live.blind_spots().into_iter();
        warnings.extend(
            blind.map(|hold| format!("{}, so nothing can go: {}", hold.detail, hold.release)),
        );
        if let Some(budget) = survey.shortage.budget.filter(|_| survey.shortage.over_budget > 0) {
            let over = self.left_in_trees(survey, &[]).saturating_sub(budget);
            warnings.extend((over > 0).then(|| {
                format!(
                    "what may not go leaves the worktrees {} over trees.budget",
                    format_size(over)
                )
            }));
        }
        let mut offers: Vec<_> =
            self.offers.iter().map(|(offer, _)| offer.clone()).filter(|it| it.bytes > 0).collect();
        offers.sort_by_key(|offer| std::cmp::Reverse(offer.bytes));
        Report {
            schema: SCHEMA,
            mode: Mode::Plan,
            action: self.action,
            created: timestamp(live.now),
            totals: Totals {
                unfinished_bytes: survey.unfinished.bytes,
                expired_bytes: survey.attic.expired_bytes,
                goal_bytes: request.free,
                over_budget_bytes: survey.shortage.over_budget,
                ..Totals::default()
            },
            trees: survey
                .trees
                .iter()
                .filter(|facts| survey.is_about(facts))
                .map(summary)
                .collect(),
            stores: self
                .stores
                .iter()
                .map(|(&store, plan)| store_summary(&survey[store], plan))
                .collect(),
            disks,
            low_disks: self.low_disks.clone(),
            all_low_disks: survey.shortage.all_low_disks.clone(),
            offers,
            open_files: Vec::new(),
            by_session: Vec::new(),
            stranded_processes: Vec::new(),
            attic: survey.attic,
            looked: looked(survey),
            warnings,
            run: None,
            items: Vec::new(),
            shortfall: None,
            sessions: Vec::new(),
            reclaimed: Vec::new(),
            gone: Vec::new(),
            errors: Vec::new(),
            interrupted: false,
        }
    }
}

impl Decision {
    /// Entries of one bucket that are of one sort belong in one sum. Those that the judge keeps have none.
    fn sort(&self) -> Option<(Option<Proof>, Option<Outcome>)> {
        match &self.status {
            _ if self.early.is_some() => None,
            Status::Held(_) | Status::EntryKept(_) => None,
            Status::Spared(..) => Some((None, None)),
            Status::Pending(proof) => Some((Some(*proof), None)),
            Status::Ended(proof, end) => Some((Some(*proof), Some(end.outcome(*proof)))),
        }
    }
}

/// The filesystems of `items`, and those on which a run deletes what earlier runs have left.
fn touched<'a>(survey: &Survey, items: impl Iterator<Item = (&'a Path, u64)>) -> Disks {
    let mut left: Vec<_> = survey.unfinished.trash.iter().map(TrashEntry::path).collect();
    left.extend((survey.attic.expired_bytes > 0).then(|| survey.state_folder.clone()));
    left.extend(survey.shortage.low_disks.iter().map(|disk| disk.mount.clone()));
    let items = items.map(|(path, bytes)| (path as &Path, bytes));
    Disks::of(survey.live.mounts.as_ref().ok(), items.chain(left.iter().map(|path| (&**path, 0))))
}

/// Why `gleaner remove` has left a tree.
fn refusal(tree: &Item) -> String {
    let holds = tree.verdict.holds();
    // The shelf would have taken its own work, so any other hold is the one to name.
    let hold = holds
        .iter()
        .find(|it| !matches!(it.kind, HoldKind::Unsaved | HoldKind::Unlanded))
        .or(holds.first());
    let why = hold
        .map_or(tree.detail.clone(), |it| format!("{} ({}); {}", it.detail, it.kind, it.release));
    format!("{} stays: {why}", quote(&tree.path))
}

/// A folder on the item's filesystem, which many items share.
fn place(survey: &Survey, id: ItemId) -> &Path {
    match id {
        ItemId::Entry(entry) if !survey[entry.store].has_mounts => &survey[entry.store].root,
        _ => survey.path(id),
    }
}

fn store_summary(facts: &StoreFacts, plan: &StorePlan) -> StoreSummary {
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
        unmet: plan.unmet.clone(),
        within_limits: plan.within_limits.clone(),
    }
}

/// All that a tree takes up, shared or not, as `du` would say.
fn size_alone(facts: &TreeFacts) -> u64 {
    let usages: Vec<_> = facts.regions().map(|region| &region.usage).collect();
    attribute(usages.into_iter())
        .iter()
        .map(|footprint| footprint.bytes + footprint.shared_bytes)
        .sum()
}

fn looked(Survey { request, scope, inventory, trees, .. }: &Survey) -> Looked {
    let was_read = |path| {
        request.checkouts && trees.binary_search_by(|facts| facts.tree.path.cmp(path)).is_ok()
    };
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
