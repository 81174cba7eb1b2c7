//! Describes what the judge decided, an item for each thing.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::SystemTime;

use rayon::prelude::*;

use super::{Planned, Subject};
use crate::kinds::branches::landing::Landing;
use crate::kinds::entries::judge::{Judgement, StoreJudge, within_limits};
use crate::kinds::entries::passes::Status;
use crate::kinds::outputs::rebuild::Site;
use crate::model::report::timestamp;
use crate::model::text::quote;
use crate::model::units::{format_age, format_size};
use crate::model::{Holds, Item, Kind, Proof, Request, Verdict};
use crate::pipeline::survey::Survey;

fn idle(last_active: Option<SystemTime>, now: SystemTime) -> String {
    format!(
        "idle {}",
        format_age(
            last_active.and_then(|active| now.duration_since(active).ok()).unwrap_or_default()
        )
    )
}

/// The tree itself, if it is held or may go, and its outputs.
pub(super) fn of_tree(
    survey: &Survey,
    request: &Request,
    tree: usize,
    is_whole: bool,
) -> Vec<Planned> {
    let (judge, facts) = (survey.judge(), &survey.trees[tree]);
    let (holds, last_active) = (judge.tree_holds(facts), judge.last_active(facts));
    let idle = idle(last_active, survey.guards.now);
    let mut entries = Vec::new();

    let verdict = if facts.is_removable {
        Some(judge.whole_tree(facts, &holds))
    } else {
        Holds::of(holds.clone()).map(Verdict::Keep)
    };
    if let Some(verdict) = verdict {
        let mut item = Item::new(Kind::Tree, &facts.tree.path, verdict);
        item.identity = facts.root.map(|root| root.identity().to_string());
        if item.verdict.is_reclaim() {
            item.detail = format!("{idle}; git and the main checkout hold all that is in it");
        }
        entries.push(Planned {
            subject: Subject::Tree { tree, with_outputs: !request.wants(Kind::Output) },
            item,
        });
    }
    for (output, its) in facts.outputs.iter().enumerate() {
        let candidate = &its.candidate;
        if !(is_whole
            || survey.scope.covers(&candidate.path)
            || survey.scope.reaches_into(&candidate.path))
        {
            continue;
        }
        let mut item = Item::new(Kind::Output, &candidate.path, judge.output(facts, &holds, its));
        item.identity = Some(candidate.identity.to_string());
        item.companions.clone_from(&candidate.stamps);
        if item.verdict.is_reclaim() {
            let steps =
                Site::of(candidate.rule(), &candidate.marks, &facts.tree.path, &candidate.path)
                    .plain_steps();
            item.rebuild = steps.iter().map(ToString::to_string).collect();
            item.detail = if steps.is_empty() {
                format!("{idle}; its tool makes it again when it next runs")
            } else {
                format!("{idle}; {} rebuilds it", item.rebuild.join(" && "))
            };
        }
        entries.push(Planned { subject: Subject::Output { tree, output }, item });
    }
    let session = judge.standing(facts).session;
    for Planned { item, .. } in &mut entries {
        item.tree = Some(facts.tree.path.clone());
        item.last_active = last_active.map(timestamp);
        item.session.clone_from(&session);
    }
    entries
}

/// `going` are the trees that are removed first.
pub(super) fn of_repository(
    survey: &Survey,
    repository: usize,
    going: &HashSet<&Path>,
) -> Vec<Planned> {
    let (judge, facts) = (survey.judge(), &survey.repositories[repository]);
    let mut entries = Vec::new();
    for (branch, its) in facts.branches.iter().enumerate() {
        let mut uses = facts.checked_out.iter().flatten().filter(|used| used.branch == its.name);
        if its.only_with_tree && !uses.any(|used| going.contains(&*used.root)) {
            continue;
        }
        let last_active = judge.branch_last_active(facts, its);
        let mut item = Item::new(
            Kind::Branch,
            &facts.path,
            judge.branch(facts, its, &|root| going.contains(root)),
        );
        if let (true, Some(Landing::Landed(_, how))) = (item.verdict.is_reclaim(), &its.landing) {
            item.detail = format!("{}; {how}", idle(Some(last_active), survey.guards.now));
        }
        item.branch = Some(its.name.clone());
        item.identity = Some(its.tip.clone());
        item.last_active = Some(timestamp(last_active));
        item.session = judge.branch_standing(facts, its).session;
        entries.push(Planned { subject: Subject::Branch { repository, branch }, item });
    }
    entries
}

/// A store's entries within the scope, and the limits that it cannot meet.
pub(super) fn of_store(
    survey: &Survey,
    store: usize,
    going: &HashSet<&Path>,
    settled: &HashMap<usize, Status>,
) -> (Vec<Planned>, Vec<String>) {
    let facts = &survey.stores[store];
    let goes = |project: &Path| project.ancestors().any(|above| going.contains(above));
    let Judgement { verdicts, unmet } =
        StoreJudge::new(facts, &survey.guards).judge(&goes, settled);
    let is_whole = survey.scope.covers(&facts.root);
    let describe = |(entry, (verdict, last_used)): (usize, (Option<Verdict>, SystemTime))| {
        let verdict = verdict.unwrap_or_else(|| Verdict::keep_for(within_limits(), Vec::new()));
        let its = &facts.entries[entry];
        let bucket = &facts.buckets[its.bucket];
        let mut item = Item::new(Kind::Entry, its.path(), verdict);
        if let Verdict::Reclaim(proof) = item.verdict {
            let why = match (proof, &its.project) {
                (Proof::Orphaned, Some((project, _))) => {
                    format!("its project {} is gone, or goes in this run", quote(project))
                }
                (Proof::Expired, _) => format!(
                    "its bucket keeps {}",
                    format_age(bucket.limits.ttl.unwrap_or_default())
                ),
                (Proof::OverCap, _) => {
                    format!("its bucket is over {}", format_size(bucket.limits.cap.unwrap_or(0)))
                }
                _ => format!("its store is over {}", format_size(facts.budget.unwrap_or(0))),
            };
            item.detail = format!("{}; {why}", idle(Some(last_used), survey.guards.now));
            item.identity = Some(its.members[0].1.to_string());
            item.attic_bytes = if bucket.is_history { its.size.max(1) } else { 0 };
        }
        (item.store, item.bucket) = (Some(facts.name.clone()), Some(bucket.name.clone()));
        item.companions = its.members[1..].iter().map(|(path, _)| path.clone()).collect();
        item.last_active = Some(timestamp(last_used));
        Planned { subject: Subject::Entry { store, entry }, item }
    };
    let mut described: Vec<_> = if survey.is_brief {
        let telling =
            verdicts.into_iter().enumerate().filter(|(_, (verdict, _))| verdict.is_some());
        telling.collect::<Vec<_>>().into_par_iter().map(describe).collect()
    } else {
        verdicts.into_par_iter().enumerate().map(describe).collect()
    };
    let is_in_scope = |path: &Path| survey.scope.covers(path) || survey.scope.reaches_into(path);
    described.retain(|entry| is_whole || is_in_scope(&entry.item.path));
    (described, unmet)
}
