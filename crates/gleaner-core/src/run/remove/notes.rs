//! Tells `restore` of each output that goes.
//!
//! Notes are taken while the output is still there, and before the holds lock, so that no hook waits for
//! the reading. They stay in memory for the whole run, since a full disk has room for them only after
//! the deleting. The record of an output that is still there may be dropped at any time, so those that are
//! yet to go are written again for each batch.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use crate::config::manifest::PackageRole;
use crate::git::identity;
use crate::kinds::outputs::strays::{FoundStrays, search_in};
use crate::kinds::{ItemId, OutputId, TreeId, outputs};
use crate::model::error::unless_full;
use crate::model::report::timestamp;
use crate::model::threads::in_own_pool;
use crate::model::{Attempt, Environment, Reclaimed, Result};
use crate::rebuild::notes::Notes;
use crate::run::Run;
use crate::run::plan::Plan;
use crate::run::plan::decision::{End, Status};
use crate::state::ledger::Ledger;

#[derive(Default)]
pub(in crate::run) struct NotedOutputs(BTreeMap<OutputId, Noted>);

struct Noted {
    /// The output itself, or the tree that it goes with.
    item: ItemId,
    record: Reclaimed,
    notes: Notes,
    is_written: bool,
}

impl Run<'_> {
    /// Reads the outputs that are about to go, by themselves or inside a tree.
    pub(super) fn take_notes(&mut self, ids: &[ItemId]) {
        let outputs = ids
            .iter()
            .flat_map(|&id| self.survey.outputs_in(id).into_iter().map(move |it| (it, id)));
        let unread: Vec<_> =
            outputs.filter(|(output, _)| !self.notes.0.contains_key(output)).collect();
        if unread.is_empty() {
            return;
        }
        let trees: BTreeSet<_> = unread.iter().map(|(output, _)| output.tree).collect();
        let (env, survey) = (&self.context.env, &self.survey);
        let (mut taken, owners): (BTreeMap<_, _>, HashMap<_, _>) = in_own_pool(|| {
            let taken = unread
                .par_iter()
                .map(|&(output, item)| (output, Noted::read(survey, output, item)));
            (
                taken.collect(),
                trees
                    .par_iter()
                    .map(|&it| (it, identity::TreeIdentity::of(env, &survey[it].tree.path)))
                    .collect(),
            )
        });
        keep_earlier_notes(env, &mut taken);
        for (output, noted) in &mut taken {
            // So that nothing is rebuilt in another repository's tree that takes the path of this one.
            noted.notes.owner.clone_from(&owners[&output.tree]);
        }
        for tree in trees {
            self.name_spare_neighbours(tree, &mut taken);
        }
        self.notes.0.append(&mut taken);
    }

    /// One install makes a whole workspace's folders anew, and a run may take only some of them.
    fn name_spare_neighbours(&self, tree: TreeId, taken: &mut BTreeMap<OutputId, Noted>) {
        let (survey, facts) = (&self.survey, &self.survey[tree]);
        let is_installed = |&output: &OutputId| {
            survey[output].candidate.rule().package == Some(PackageRole::Install)
        };
        let (going, staying): (Vec<_>, Vec<_>) = survey
            .output_ids(tree)
            .filter(is_installed)
            .partition(|output| taken.contains_key(output));
        let search = |output| {
            let (tree, none) = (&facts.tree.path, FoundStrays::default());
            in_own_pool(|| search_in(&self.context, tree, &facts.outputs, output, &none))
        };
        let spare =
            staying.into_iter().filter(|_| !going.is_empty()).map(|output| &survey[output]).filter(
                |output| {
                    outputs::judge::holds(output, &facts.tree.path, &survey.live).is_empty()
                        && search(output).is_ok_and(|found| found.strays.is_empty())
                },
            );
        let spare: Vec<_> = spare.map(|output| output.candidate.path.as_path().into()).collect();
        for output in going {
            taken.entry(output).and_modify(|noted| noted.notes.spare.clone_from(&spare));
        }
    }
}

/// What a rebuild left half made, or different, says less than the notes that it was made from.
fn keep_earlier_notes(env: &Environment, taken: &mut BTreeMap<OutputId, Noted>) {
    // A ledger that cannot be read is reported when the records are written.
    let Ok(Some(ledger)) = Ledger::open_existing(env) else { return };
    let mut by_path: HashMap<_, _> =
        taken.values_mut().map(|noted| (noted.record.path.clone(), noted)).collect();
    for earlier in ledger.reclaimed().unwrap_or_default() {
        if let Some(Noted { record, notes, .. }) = by_path.get_mut(&earlier.path)
            && crate::rebuild::ownership::earlier_notes_say_more(env, &earlier)
            && let Ok(earlier_notes) = ledger.notes(&earlier.path)
        {
            (record.marks, *notes) = (earlier.marks, earlier_notes);
            notes.strays = None;
            if earlier.attempt.is_unfinished() {
                record.attempt = earlier.attempt;
            }
        }
    }
}

impl Noted {
    fn read(survey: &crate::kinds::Survey, output: OutputId, item: ItemId) -> Self {
        let (tree, facts) = (&survey[output.tree].tree.path, &survey[output]);
        let record = Reclaimed {
            path: facts.candidate.path.clone(),
            tree: tree.clone(),
            rule: facts.candidate.rule().name.clone(),
            marks: facts.candidate.marks.clone(),
            bytes: facts.findings.usage.freed(),
            removed: timestamp(survey.live.now),
            attempted: false,
            fallback: None,
            attempt: Attempt::Waiting,
        };
        Self { item, record, notes: Notes::take(&facts.site(tree)), is_written: false }
    }
}

impl NotedOutputs {
    /// A record of an output that then stays does no harm, since `restore` passes over what is there.
    pub(in crate::run) fn write(&mut self, env: &Environment, plan: &Plan) -> Result<()> {
        let is_due = |noted: &&mut Noted| match plan[noted.item].status {
            Status::Pending(_) => true,
            Status::Ended(_, End::Done | End::Failed(_)) => !noted.is_written,
            _ => false,
        };
        let mut due: Vec<_> = self.0.values_mut().filter(is_due).collect();
        if due.is_empty() {
            return Ok(());
        }
        // What was written before may have been dropped, so that no longer counts.
        for noted in &mut due {
            noted.is_written = false;
        }
        let ledger = Ledger::open(env)?;
        let whole: Vec<_> = due.iter().map(|noted| (&noted.record, Some(&noted.notes))).collect();
        if unless_full(ledger.add_reclaimed(&whole))?.is_none() {
            // The records alone may still fit. The notes follow when there is room.
            return ledger.add_reclaimed(
                &due.iter().map(|noted| (&noted.record, None::<&Notes>)).collect::<Vec<_>>(),
            );
        }
        for noted in due {
            noted.is_written = true;
        }
        Ok(())
    }

    /// Notes which `entry` on the shelf has the strays of `output`, and the digest of what it was built from.
    pub(super) fn name_entry(&mut self, output: OutputId, entry: &str, sources: Option<&str>) {
        if let Some(Noted { notes, .. }) = self.0.get_mut(&output) {
            (notes.strays, notes.sources) = (Some(entry.to_owned()), sources.map(Into::into));
        }
    }
}
