//! Turns a survey into items, each with its verdict and its true size.

use std::time::SystemTime;

use gleaner_fs::{Usage, apportion};

use crate::disks::Disks;
use crate::outputs::rebuild;
use crate::outputs::survey::OutputFacts;
use crate::report::{SCHEMA, timestamp};
use crate::survey::Survey;
use crate::trees::Origin;
use crate::trees::survey::TreeFacts;
use crate::units::{format_age, format_size};
use crate::verdict::Holds;
use crate::{
    Consent, Gleaner, Hold, HoldKind, Item, Kind, Looked, Mode, Report, Request, Totals,
    TreeSummary, Verdict,
};

/// Where in the survey an item's facts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    Tree(usize),
    Output { tree: usize, output: usize },
}

impl Subject {
    pub(crate) fn tree(self) -> usize {
        match self {
            Self::Tree(tree) | Self::Output { tree, .. } => tree,
        }
    }

    fn usage(self, survey: &Survey) -> &Usage {
        match self {
            Self::Tree(tree) => &survey.trees[tree].body.usage,
            Self::Output { tree, output } => &survey.trees[tree].outputs[output].findings.usage,
        }
    }
}

pub(crate) struct Entry {
    pub(crate) subject: Subject,
    pub(crate) item: Item,
}

pub(crate) struct Plan {
    pub(crate) entries: Vec<Entry>,
    /// The trees that the run is about, in whole or in part.
    trees: Vec<usize>,
    /// What was agreed to, but not found.
    lost: Vec<Item>,
}

impl Plan {
    pub(crate) fn new(survey: &Survey, request: &Request, consent: Option<&Consent>) -> Self {
        let Survey { scope, inventory, .. } = survey;
        let judge = survey.judge();
        let mut plan = Self { entries: Vec::new(), trees: Vec::new(), lost: Vec::new() };
        for (tree, facts) in survey.trees.iter().enumerate() {
            let whole = inventory.covers(scope, &facts.tree);
            let is_entered = |path| {
                inventory.tree_around(path).is_some_and(|around| around.path == facts.tree.path)
            };
            if !whole && !scope.0.iter().any(|path| is_entered(path)) {
                continue;
            }
            plan.trees.push(tree);
            let holds = judge.tree_holds(facts);
            let last_active = judge.last_active(facts);
            let session = judge.standing(facts).session;
            let mut add = |subject, mut item: Item| {
                item.tree = Some(facts.tree.path.clone());
                item.last_active = last_active.map(timestamp);
                item.session.clone_from(&session);
                plan.entries.push(Entry { subject, item });
            };
            if let Some(holds) = Holds::of(holds.clone()) {
                add(
                    Subject::Tree(tree),
                    Item::new(Kind::Tree, &facts.tree.path, Verdict::Keep(holds)),
                );
            }
            for (output, its) in facts.outputs.iter().enumerate() {
                if whole
                    || scope.covers(&its.candidate.path)
                    || scope.reaches_into(&its.candidate.path)
                {
                    let mut item = output_item(facts, its, judge.output(facts, &holds, its));
                    if item.verdict.is_reclaim() {
                        item.detail = output_detail(&item, last_active, survey.guards.now);
                    }
                    add(Subject::Output { tree, output }, item);
                }
            }
        }
        plan.entries.retain(|entry| request.wants(entry.item.kind));
        if let Some(consent) = consent {
            plan.lost = consent.narrow(&mut plan);
            plan.lost.retain(|item| request.wants(item.kind));
        }
        plan.measure(survey);
        if let Some(goal) = request.free {
            plan.stop_at(survey, goal);
        }
        plan
    }

    /// Sizes every item. What is hard-linked counts only if every link goes, so this is due again
    /// whenever the plan is narrowed.
    pub(crate) fn measure(&mut self, survey: &Survey) {
        let (going, staying): (Vec<_>, Vec<_>) =
            self.entries.iter_mut().partition(|entry| entry.item.goes());
        for group in [going, staying] {
            let footprints = apportion(group.iter().map(|entry| entry.subject.usage(survey)));
            for (entry, footprint) in group.into_iter().zip(footprints) {
                entry.item.bytes = footprint.bytes;
                entry.item.shared_bytes = footprint.shared_bytes;
            }
        }
    }

    /// Keeps what is not needed to free `goal` bytes. What has been idle longest is missed least.
    fn stop_at(&mut self, survey: &Survey, goal: u64) {
        let mut going: Vec<_> = self.entries.iter_mut().filter(|entry| entry.item.goes()).collect();
        going.sort_by_key(|entry| (entry.item.last_active, std::cmp::Reverse(entry.item.bytes)));
        let frees = |entries: &[&mut Entry]| -> u64 {
            let usages = entries.iter().map(|entry| entry.subject.usage(survey));
            apportion(usages.chain([&survey.unfinished.usage]))
                .iter()
                .map(|footprint| footprint.bytes)
                .sum()
        };
        let counts: Vec<_> = (0..going.len()).collect();
        let needed = counts.partition_point(|&count| frees(&going[..count]) < goal);
        for entry in &mut going[needed..] {
            entry.item.detail = format!("{} is freed without it", format_size(goal));
            entry.item.verdict = Verdict::keep(Hold::new(
                HoldKind::WithinLimits,
                &entry.item.detail,
                "raise --free",
            ));
        }
        self.measure(survey);
    }

    /// The filesystems on which something goes.
    pub(crate) fn disks_touched(&self, survey: &Survey) -> Disks {
        let graves: Vec<_> = survey.unfinished.graves.iter().map(gleaner_fs::Grave::path).collect();
        let items =
            self.entries.iter().map(|entry| &entry.item).filter(|item| item.verdict.is_reclaim());
        let items = items.map(|item| (item.tree.as_deref().unwrap_or(&item.path), item.bytes));
        Disks::of(
            survey.guards.mounts.as_ref().ok(),
            items.chain(graves.iter().map(|grave| (&**grave, 0))),
        )
    }

    pub(crate) fn report(&self, gleaner: &Gleaner, survey: &Survey, mode: Mode) -> Report {
        let Survey { scope, inventory, guards, .. } = survey;
        let mut disks = self.disks_touched(survey).describe();
        if disks.is_empty() {
            let here = scope.0.first().map_or(gleaner.env.home(), |path| path);
            disks = Disks::of(guards.mounts.as_ref().ok(), [(here, 0)].into_iter()).describe();
        }
        let summary = |facts: &TreeFacts| TreeSummary {
            path: facts.tree.path.clone(),
            agent: (facts.tree.agent.as_ref())
                .map(|name| gleaner.config.agent[name].title.as_ref().unwrap_or(name).clone()),
            last_active: survey.judge().last_active(facts).map(timestamp),
            bytes: size_alone(facts),
        };
        let mut report = Report {
            schema: SCHEMA,
            mode,
            run: None,
            created: timestamp(guards.now),
            items: self
                .entries
                .iter()
                .map(|entry| &entry.item)
                .chain(&self.lost)
                .cloned()
                .collect(),
            totals: Totals {
                unfinished_bytes: apportion([&survey.unfinished.usage].into_iter())[0].bytes,
                ..Totals::default()
            },
            trees: self.trees.iter().map(|&tree| summary(&survey.trees[tree])).collect(),
            disks,
            looked: looked(survey),
            warnings: inventory.warnings.clone(),
            sessions: Vec::new(),
            reclaimed: Vec::new(),
            errors: Vec::new(),
            interrupted: false,
        };
        let blind = guards.blind_spots().into_iter();
        report.warnings.extend(
            blind.map(|hold| format!("{}, so nothing can go: {}", hold.detail, hold.release)),
        );
        report.add_up();
        report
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

fn output_item(tree: &TreeFacts, output: &OutputFacts, verdict: Verdict) -> Item {
    let candidate = &output.candidate;
    let mut item = Item::new(Kind::Output, &candidate.path, verdict);
    item.identity = Some(candidate.identity.to_string());
    if item.verdict.is_reclaim() {
        let steps =
            rebuild::steps(candidate.rule(), &candidate.marks, &tree.tree.path, &candidate.path);
        item.rebuild = steps.iter().map(ToString::to_string).collect();
    }
    item
}

fn output_detail(item: &Item, last_active: Option<SystemTime>, now: SystemTime) -> String {
    let idle = format_age(
        last_active.and_then(|active| now.duration_since(active).ok()).unwrap_or_default(),
    );
    if item.rebuild.is_empty() {
        format!("idle {idle}; its tool makes it again when it next runs")
    } else {
        format!("idle {idle}; {} rebuilds it", item.rebuild.join(" && "))
    }
}

fn looked(Survey { scope, inventory, trees, .. }: &Survey) -> Looked {
    let was_read = |path| trees.binary_search_by(|facts| facts.tree.path.cmp(path)).is_ok();
    let left_out = (inventory.to_survey(scope, true).into_iter())
        .filter(|tree| tree.origin == Origin::Checkout && !was_read(&tree.path));
    let narrowed = !scope.0.is_empty();
    Looked {
        paths: scope.0.clone(),
        roots: if narrowed { Vec::new() } else { inventory.roots.clone() },
        places: inventory.places.iter().filter(|place| scope.covers(place)).cloned().collect(),
        repositories: inventory
            .repositories
            .keys()
            .filter(|key| inventory.covers_repository(scope, key))
            .count(),
        checkouts_left_out: left_out.map(|tree| tree.path.clone()).collect(),
    }
}
