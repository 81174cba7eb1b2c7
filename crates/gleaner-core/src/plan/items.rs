//! Describes what the judge decided, an item for each thing.

use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;

use super::{Entry, Subject};
use crate::branches::Landing;
use crate::outputs::rebuild;
use crate::report::timestamp;
use crate::survey::Survey;
use crate::units::format_age;
use crate::verdict::Holds;
use crate::{Item, Kind, Request, Verdict};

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
) -> Vec<Entry> {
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
        entries.push(Entry {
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
        if item.verdict.is_reclaim() {
            let steps = rebuild::steps(
                candidate.rule(),
                &candidate.marks,
                &facts.tree.path,
                &candidate.path,
            );
            item.rebuild = steps.iter().map(ToString::to_string).collect();
            item.detail = if steps.is_empty() {
                format!("{idle}; its tool makes it again when it next runs")
            } else {
                format!("{idle}; {} rebuilds it", item.rebuild.join(" && "))
            };
        }
        entries.push(Entry { subject: Subject::Output { tree, output }, item });
    }
    let session = judge.standing(facts).session;
    for Entry { item, .. } in &mut entries {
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
) -> Vec<Entry> {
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
        entries.push(Entry { subject: Subject::Branch { repository, branch }, item });
    }
    entries
}
