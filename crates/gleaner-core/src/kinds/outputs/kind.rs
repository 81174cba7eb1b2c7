//! Outputs as the pipeline sees them. A group is one tree's outputs, which the walk of that tree finds.
//!
//! An output has no place in the attic. Its backup is a record in the ledger, from which `restore`
//! rebuilds it, and an entry on the shelf if it has strays.

use gleaner_fs::Usage;

use super::survey::OutputFacts;
use crate::kinds::trees::kind::in_tree;
use crate::kinds::{
    ItemKind, Judged, LimitsMet, Planned, Progress, Reading, Round, Subject, Survey, Turn, idle,
};
use crate::model::error::unless_full;
use crate::model::{Item, Kind, Result};
use crate::rebuild::site::Site;
use crate::state::rest::Watch;

pub(crate) struct Outputs;

impl ItemKind for Outputs {
    fn kind(&self) -> Kind {
        Kind::Output
    }

    fn examine(&self, survey: &mut Survey, reading: Reading) {
        super::strays::oversize::examine(survey, reading.context);
    }

    fn groups(&self, survey: &Survey) -> usize {
        survey.trees.len()
    }

    fn judge(&self, survey: &Survey, group: usize, _: &Progress) -> Judged {
        let (judge, facts, scope) = (survey.judge(), &survey.trees[group], &survey.scope);
        if facts.outputs.is_empty() || !survey.is_about(facts) {
            return Judged::default();
        }
        let (holds, is_whole) =
            (judge.tree_holds(facts), survey.inventory.covers(scope, &facts.tree));
        let idle = idle(judge.last_active(facts), survey.live.now);
        let is_asked = |(_, output): &(usize, &OutputFacts)| {
            is_whole
                || scope.covers(&output.candidate.path)
                || scope.reaches_into(&output.candidate.path)
        };
        let describe = |(member, output): (usize, &OutputFacts)| {
            let candidate = &output.candidate;
            let verdict = judge.output(facts, &holds, output);
            let mut item = in_tree(judge, facts, Item::new(Kind::Output, &candidate.path, verdict));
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
                if let Some(fallback) =
                    crate::rebuild::fallback::of(&candidate.path, &facts.tree.path)
                {
                    item.detail = format!("{}; {fallback}", item.detail);
                }
            }
            Planned { subject: Subject { group, member }, item }
        };
        facts.outputs.iter().enumerate().filter(is_asked).map(describe).collect()
    }

    fn watch(&self, survey: &Survey, group: usize, _: &LimitsMet) -> Option<Watch> {
        survey.trees[group].watch()
    }

    fn usages<'s>(&self, survey: &'s Survey, subject: Subject, usages: &mut Vec<&'s Usage>) {
        usages.push(&survey.trees[subject.group].outputs[subject.member].findings.usage);
    }

    fn cost(&self, _: &Survey, _: &Planned) -> u8 {
        1
    }

    fn turn(&self, _: &Survey, _: &Planned) -> Turn {
        Turn::Outputs
    }

    fn save(&self, round: &mut Round) -> Result<()> {
        round.take_notes(Kind::Output);
        round.shelve_strays(Kind::Output);
        Ok(())
    }

    fn read_again(&self, round: &mut Round) {
        round.read_trees_again(Kind::Output);
        round.check_strays_again(Kind::Output);
    }

    fn judge_again(&self, round: &mut Round) {
        round.judge_in_trees_again(Kind::Output, |judge, facts, holds, member| {
            judge.output(facts, holds, &facts.outputs[member])
        });
    }

    fn move_aside(&self, round: &mut Round) -> Result<()> {
        unless_full(round.work.noted.write(&round.context.env, round.plan))?;
        for index in round.pending(Kind::Output) {
            if round.work.shelving.waiting.contains_key(&index) {
                continue;
            }
            let Planned { subject, item } = &mut round.plan[index];
            if round.observer.should_stop() {
                item.skip_as_stopped();
                continue;
            }
            // Stamps go first: without one a tool builds again, and with a stale one it never does.
            for stamp in &item.companions {
                if round.survey.live.pins_around(stamp).is_empty() {
                    let _ = gleaner_fs::stat(stamp)
                        .and_then(|found| gleaner_fs::unlink_file(stamp, found.identity()));
                }
            }
            let identity =
                round.survey.trees[subject.group].outputs[subject.member].candidate.identity;
            round.move_folder_aside(index, identity);
        }
        // Whatever waits gets another round, if this one makes room.
        if round.work.moved.is_empty() {
            round.fail_the_waiting();
        }
        Ok(())
    }

    fn complete(&self, round: &mut Round) {
        for (index, _) in &round.work.moved {
            let Subject { group, member } = round.plan[*index].subject;
            round.survey.trees[group].outputs[member].is_in_trash = true;
        }
    }

    /// A full disk has room for the records only now. If this fails, so does the receipt, which says why.
    fn record(&self, round: &mut Round) {
        round.unshelve_what_stayed();
        let _ = round.work.noted.write(&round.context.env, round.plan);
    }
}
