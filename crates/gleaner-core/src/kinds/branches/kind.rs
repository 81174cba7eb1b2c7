//! Branches as the pipeline sees them. A group is one repository's branches.
//!
//! A branch is no file, so it is not moved aside. Git deletes it, and only if its tip is still the one that
//! was proven and saved.

use std::collections::{BTreeSet, HashSet};

use super::landing::Landing;
use crate::git::Git;
use crate::git::refs::{HEADS, blames_a_branch, checked_out};
use crate::kinds::round::Packed;
use crate::kinds::{
    ItemKind, Judged, LimitsMet, Planned, Prerequisites, Progress, Reading, Round, Subject, Survey,
    Turn, idle,
};
use crate::model::Result;
use crate::model::item_error::GitFailure;
use crate::model::report::timestamp;
use crate::model::{Item, Kind, Outcome};
use crate::state::rest::Watch;

pub(crate) struct Branches;

impl ItemKind for Branches {
    fn kind(&self) -> Kind {
        Kind::Branch
    }

    fn examine(&self, survey: &mut Survey, reading: Reading) {
        survey.read_repositories(reading.context, reading.observer);
        // Only now is it known which trees have commits that exist nowhere else.
        survey.estimate_for_the_shelf(reading);
        survey.forecast_shelving(reading);
    }

    fn groups(&self, survey: &Survey) -> usize {
        survey.repositories.len()
    }

    fn judge(&self, survey: &Survey, group: usize, progress: &Progress) -> Judged {
        let (judge, facts, going) =
            (survey.judge(), &survey.repositories[group], &progress.going_trees);
        let mut items = Vec::new();
        for (member, its) in facts.branches.iter().enumerate() {
            let mut uses = facts.uses_of(&its.name);
            if its.only_with_tree && !uses.any(|used| going.contains(&*used.root)) {
                continue;
            }
            let last_active = judge.branch_last_active(facts, its);
            let mut item = Item::new(
                Kind::Branch,
                &facts.path,
                judge.branch(facts, its, &|root| going.contains(root)),
            );
            if let (true, Some(Landing::Landed(_, how))) = (item.verdict.is_reclaim(), &its.landing)
            {
                item.detail = format!("{}; {how}", idle(Some(last_active), survey.live.now));
            }
            item.branch = Some(its.name.clone());
            item.identity = Some(its.tip.clone());
            item.last_active = Some(timestamp(last_active));
            item.session = judge.branch_standing(facts, its).session;
            items.push(Planned { subject: Subject { group, member }, item });
        }
        Judged::from_iter(items)
    }

    fn watch(&self, survey: &Survey, group: usize, _: &LimitsMet) -> Option<Watch> {
        survey.repositories[group].watch()
    }

    fn prerequisites<'s>(&self, survey: &'s Survey, planned: &Planned) -> Prerequisites<'s> {
        let facts = &survey.repositories[planned.subject.group];
        let own = facts.uses_of(&facts.branches[planned.subject.member].name);
        Prerequisites {
            paths: own.map(|used| &*used.root).collect(),
            or_else: "its worktree stays",
        }
    }

    fn cost(&self, _: &Survey, _: &Planned) -> u8 {
        3
    }

    fn turn(&self, _: &Survey, _: &Planned) -> Turn {
        Turn::TreesAndBranches
    }

    fn save(&self, round: &mut Round) -> Result<()> {
        round.pack_up_repositories();
        Ok(())
    }

    fn read_again(&self, round: &mut Round) {
        let going = round.pending(Kind::Branch).into_iter();
        for group in going.map(|index| round.plan[index].subject.group).collect::<BTreeSet<_>>() {
            let facts = &mut round.survey.repositories[group];
            facts.checked_out = checked_out(&round.context.env, &facts.common_dir);
        }
    }

    fn judge_again(&self, round: &mut Round) {
        for index in round.pending(Kind::Branch) {
            let Planned { subject, item } = &mut round.plan[index];
            let facts = &round.survey.repositories[subject.group];
            let verdict =
                round.survey.judge().branch(facts, &facts.branches[subject.member], &|_| false);
            if let Some(hold) = verdict.holds().first() {
                item.skip(hold);
            }
        }
    }

    fn complete(&self, round: &mut Round) {
        let mut packed = std::mem::take(&mut round.work.packed);
        // A git that did not answer may yet delete, so the next run settles that attic record.
        packed.retain_mut(|packed| {
            round.skip_if_stopped(Kind::Branch);
            round.delete_branches(packed)
        });
        round.work.packed = packed;
    }
}

impl Round<'_> {
    /// Says whether git has answered.
    fn delete_branches(&mut self, Packed { record, items, .. }: &mut Packed) -> bool {
        let git = Git::in_git_dir(&self.context.env, &record.common_dir);
        let branch = |index: usize| {
            let Subject { group, member } = self.plan[index].subject;
            (index, &self.survey.repositories[group].branches[member])
        };
        let is_due = |&index: &usize| {
            self.plan[index].item.kind == Kind::Branch && self.plan[index].is_pending()
        };
        let going: Vec<_> = items.iter().copied().filter(is_due).map(branch).collect();
        let tips: Vec<_> =
            going.iter().map(|(_, branch)| (branch.name.as_str(), branch.tip.as_str())).collect();
        let results = git.swap_branches("delete", &tips);
        // A power cut could otherwise bring back git's lock files. If this fails, nothing is lost.
        if !tips.is_empty() {
            let _ = std::fs::File::open(&*record.common_dir).and_then(|folder| folder.sync_all());
        }
        let has_answered = !results.iter().any(|result| {
            result
                .as_ref()
                .is_err_and(|error| matches!(error.of_git(), Some(GitFailure::NoAnswer(_))))
        });
        let tried: HashSet<_> = tips.iter().map(|(name, _)| *name).collect();
        let refs =
            results.iter().any(Result::is_err).then(|| git.refs(&["refs/heads"]).ok()).flatten();
        let mut staying = HashSet::new();
        for ((index, branch), result) in going.into_iter().zip(results) {
            let item = &mut self.plan[index].item;
            let tip = refs
                .as_ref()
                .map(|refs| refs.get(&format!("{HEADS}{}", branch.name)).map(|found| &found.id));
            // Git can fail after it has deleted, so only a branch that is seen loses its backup.
            staying.extend((result.is_err() && tip.flatten().is_some()).then_some(&branch.name));
            match result {
                Ok(()) => item.outcome = Some(Outcome::Removed),
                Err(reason) if tip == Some(None) && !blames_a_branch(&reason) => {
                    item.outcome = Some(Outcome::Removed);
                }
                Err(_) if tip.is_some_and(|tip| tip != Some(&branch.tip)) => {
                    item.end(Outcome::Skipped, "it has moved since the survey");
                }
                Err(reason) => item.end(Outcome::Failed, reason),
            }
        }
        record.branches.retain(|branch| {
            tried.contains(branch.name.as_str()) && !staying.contains(&branch.name)
        });
        has_answered
    }
}
