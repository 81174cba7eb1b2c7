//! What keeps a scrap. This reads nothing.

use std::path::Path;

use super::{ScrapFacts, Sort};
use crate::holds::agents::claude_code::is_its_lock;
use crate::holds::claims::Effect;
use crate::holds::judge::in_use;
use crate::kinds::judge::Judge;
use crate::kinds::trees::survey::TreeFacts;
use crate::kinds::{OutputId, ScrapId, Survey, outputs, trees};
use crate::model::reason::{Doing, Owner};
use crate::model::{Hold, HoldKind, Reason, Verdict};

impl Survey {
    /// `None` if no rule asks for it, which with `is_early` are the rules of a short disk.
    pub(crate) fn judge_scrap(&self, id: ScrapId, is_early: bool) -> Option<Verdict> {
        let judge = if is_early { self.early_judge() } else { self.judge() };
        let (scrap @ ScrapFacts { sort, .. }, policy) = (&self[id], judge.policy);
        let is_an_agents = || scrap.output().is_some_and(|it| self[it.tree].is_an_agents());
        let wait = match sort {
            Sort::Unreachable { .. } => None,
            Sort::Dead { .. } if is_early || self.request.trim || is_an_agents() => {
                Some(policy.dead_files)
            }
            _ if !is_early => return None,
            Sort::BuildCache => Some(policy.outputs),
            Sort::Leaked { .. } => Some(policy.copies),
            Sort::Dead { .. } | Sort::Duplicates(_) => None,
        };
        let live = judge.live;
        let mut holds = match scrap.output() {
            Some(output) => self.holds_around_scraps(output, !matches!(sort, Sort::BuildCache)),
            None => holds_elsewhere(judge, scrap),
        };
        holds.extend(wait.zip(scrap.since).and_then(|(wait, since)| wait.hold(since, live.now)));
        let used =
            |(path, _): &(_, _)| in_use(live.processes.as_ref().ok()?, AsRef::<Path>::as_ref(path));
        holds.extend(scrap.members.iter().find_map(used));
        holds.extend(scrap.findings.unreadable.get().map(crate::model::ItemError::hold));
        Some(Verdict::of(sort.proof(), holds))
    }

    /// What keeps every part of an output. No wait does, and with `despite_use` no shell or agent in its tree.
    pub(super) fn holds_around_scraps(&self, output: OutputId, despite_use: bool) -> Vec<Hold> {
        let (judge, tree, output) = (self.judge(), &self[output.tree], &self[output]);
        let mut holds = outputs::judge::holds(output, &tree.tree.path, judge.live);
        holds.extend(
            output.findings.busy.get().map(|file| Reason::FileLock(Some(file.clone())).hold()),
        );
        holds.extend(holds_of_tree(judge, tree, despite_use));
        for builder in tree.builders() {
            match self.tree_at(builder) {
                Some(it) => holds.extend(holds_of_tree(judge, &self[it], despite_use)),
                None => holds.push(Reason::OutputOfHeld(builder.clone()).hold()),
            }
        }
        holds
    }
}

fn holds_of_tree(judge: Judge, tree: &TreeFacts, despite_use: bool) -> Vec<Hold> {
    let mut holds = trees::judge::holds(tree, judge.live);
    holds.retain(|hold| match hold.kind {
        HoldKind::InUse => !despite_use,
        HoldKind::Locked => !(despite_use && tree.lock.as_deref().is_some_and(is_its_lock)),
        _ => true,
    });
    // A harness has been promised that its session stays the same to the byte.
    let is_an_agent_at_work = |reason: &Reason| {
        matches!(
            reason,
            Reason::HookedSession { .. }
                | Reason::AgentSession { .. }
                | Reason::Session(Owner::Codex(_) | Owner::ClaudeJob(_), Doing::Running)
        )
    };
    holds.extend(judge.claims_on(tree).filter_map(|claim| match &claim.effect {
        Effect::Keeps(reason) if !(despite_use && is_an_agent_at_work(reason)) => {
            Some(reason.hold())
        }
        _ => None,
    }));
    holds
}

fn holds_elsewhere(Judge { live, .. }: Judge, scrap: &ScrapFacts) -> Vec<Hold> {
    let ScrapFacts { path, findings, .. } = scrap;
    let mut holds = live.blind_spots();
    holds.extend(live.pins_around(path));
    holds.extend(scrap.members.iter().take(1).flat_map(|(_, it)| live.pins_following(path, *it)));
    holds.extend(live.pins_inside(path, findings));
    holds.extend(live.processes.iter().filter_map(|table| in_use(table, path)));
    holds.extend(outputs::judge::undeletable(path, findings, path, live));
    holds.extend(scrap.pointer.as_ref().map(Reason::hold));
    let claims =
        live.claims.iter().filter(|it| it.is_on_tree(path, None, &[]) || it.is_named_in(path));
    holds.extend(claims.filter_map(|claim| match &claim.effect {
        Effect::Keeps(reason) => Some(reason.hold()),
        _ => None,
    }));
    holds
}
