//! Tells `restore` of each output that goes.
//!
//! Notes are taken while the output is still there, and before the holds lock, so that no hook waits for
//! the reading. They stay in memory for the whole run, since a full disk has room for them only after
//! the deleting. Tidying drops the record of an output that is still there, so each round writes
//! again the records of those that are yet to go.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use crate::config::manifest::PackageRole;
use crate::git::identity::TreeId;
use crate::kinds::outputs::strays::{Found, search_in};
use crate::kinds::outputs::survey::OutputFacts;
use crate::kinds::trees::survey::TreeFacts;
use crate::kinds::{Planned, Round, outputs};
use crate::model::error::unless_full;
use crate::model::report::timestamp;
use crate::model::threads::in_own_pool;
use crate::model::{Attempt, Environment, Kind, Outcome, Reclaimed, Result};
use crate::rebuild::notes::Notes;
use crate::rebuild::site::Site;
use crate::state::ledger::Ledger;

/// The outputs that go with each entry of the plan, by the entry's index.
#[derive(Default)]
pub(crate) struct Noted(BTreeMap<usize, Records>);

struct Records {
    outputs: Vec<(Reclaimed, Notes)>,
    is_written: bool,
}

impl Round<'_> {
    /// Reads the outputs that are about to go, by themselves or inside a tree.
    pub(crate) fn take_notes(&mut self, kind: Kind) {
        let mut unread = self.pending(kind);
        unread.retain(|index| !self.work.noted.0.contains_key(index));
        if unread.is_empty() {
            return;
        }
        let now = timestamp(self.survey.live.now);
        let with_outputs = |index: usize| {
            (index, &self.survey.trees[self.plan[index].subject.group], self.outputs_of(index))
        };
        let unread: Vec<_> = unread.into_iter().map(with_outputs).collect();
        let read = |(index, facts, outputs): (usize, &TreeFacts, &[OutputFacts])| {
            let outputs: Vec<_> = outputs.iter().map(|its| describe(facts, its, now)).collect();
            (!outputs.is_empty()).then_some((index, Records { outputs, is_written: false }))
        };
        let mut read: BTreeMap<_, _> =
            in_own_pool(|| unread.into_par_iter().filter_map(read).collect());
        let outputs = read.values_mut().flat_map(|records| &mut records.outputs);
        let mut outputs: HashMap<_, _> = outputs.map(|its| (its.0.path.clone(), its)).collect();
        self.keep_earlier_notes(&mut outputs);
        self.name_spare_neighbours(&mut outputs);
        self.name_owners(&mut outputs);
        self.work.noted.0.append(&mut read);
    }

    /// What a rebuild left half made, or different, says less than the notes that it was made from.
    fn keep_earlier_notes(&self, outputs: &mut Described) {
        let env = &self.context.env;
        // A ledger that cannot be read is reported when the records are written.
        let Ok(Some(ledger)) = Ledger::open_existing(env) else { return };
        for earlier in ledger.reclaimed().unwrap_or_default() {
            if let Some((record, notes)) = outputs.get_mut(&earlier.path)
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

    /// So that nothing is rebuilt in another repository's tree that takes the path of theirs.
    fn name_owners(&self, outputs: &mut Described) {
        let trees: BTreeSet<_> = outputs.values().map(|(record, _)| record.tree.clone()).collect();
        let env = &self.context.env;
        let owners: HashMap<_, _> =
            in_own_pool(|| trees.par_iter().map(|tree| (tree, TreeId::of(env, tree))).collect());
        for (record, notes) in outputs.values_mut().map(|its| &mut **its) {
            notes.owner.clone_from(&owners[&record.tree]);
        }
    }

    /// One install makes a whole workspace's folders anew, and a run may take only some of them.
    fn name_spare_neighbours(&self, outputs: &mut Described) {
        let context = self.context;
        for facts in &self.survey.trees {
            let is_spare = |output: &&OutputFacts| {
                outputs::judge::holds(output, &facts.tree.path, &self.survey.live).is_empty()
                    && in_own_pool(|| search_in(context, facts, output, &Found::default()))
                        .is_ok_and(|found| found.strays.is_empty())
            };
            let (going, staying): (Vec<_>, Vec<_>) = (facts.outputs.iter())
                .filter(|output| output.candidate.rule().package == Some(PackageRole::Install))
                .partition(|output| outputs.contains_key(&output.candidate.path));
            if going.is_empty() {
                continue;
            }
            let spare = staying.into_iter().filter(is_spare);
            let spare: Vec<_> =
                spare.map(|output| output.candidate.path.as_path().into()).collect();
            for output in going {
                outputs.entry(output.candidate.path.clone()).and_modify(|(_, notes)| {
                    notes.spare.clone_from(&spare);
                });
            }
        }
    }
}

impl Noted {
    /// A record of an output that then stays does no harm, since `restore` passes over what is there.
    pub(crate) fn write(&mut self, env: &Environment, plan: &[Planned]) -> Result<()> {
        let is_due = |(&index, records): (&usize, &Records)| {
            let is_skipped = plan[index].item.outcome == Some(Outcome::Skipped);
            (!is_skipped && (!records.is_written || plan[index].is_pending())).then_some(index)
        };
        let due: Vec<_> = self.0.iter().filter_map(is_due).collect();
        if due.is_empty() {
            return Ok(());
        }
        // Tidying may have dropped what was written before, so that no longer counts.
        self.mark(&due, false);
        let ledger = Ledger::open(env)?;
        let outputs = || due.iter().flat_map(|index| &self.0[index].outputs);
        let whole: Vec<_> = outputs().map(|(record, notes)| (record, Some(notes))).collect();
        if unless_full(ledger.add_reclaimed(&whole))?.is_none() {
            // The records alone may still fit. The notes follow when there is room.
            let bare: Vec<_> = outputs().map(|(record, _)| (record, None::<&Notes>)).collect();
            return ledger.add_reclaimed(&bare);
        }
        self.mark(&due, true);
        Ok(())
    }

    /// Notes which `entry` on the shelf has the strays of `output`, which goes with item number `index`.
    pub(crate) fn name_entry(
        &mut self,
        index: usize,
        output: &std::path::Path,
        entry: &str,
        sources: Option<&str>,
    ) {
        let outputs = self.0.get_mut(&index).into_iter().flat_map(|records| &mut records.outputs);
        for (_, notes) in outputs.filter(|(record, _)| record.path == output) {
            notes.strays = Some(entry.to_owned());
            notes.sources = sources.map(Into::into);
        }
    }

    fn mark(&mut self, entries: &[usize], is_written: bool) {
        for &index in entries {
            self.0.entry(index).and_modify(|records| records.is_written = is_written);
        }
    }
}

/// What is about to be recorded, by the output's path.
type Described<'a> = HashMap<std::path::PathBuf, &'a mut (Reclaimed, Notes)>;

fn describe(facts: &TreeFacts, output: &OutputFacts, now: jiff::Timestamp) -> (Reclaimed, Notes) {
    let candidate = &output.candidate;
    let record = Reclaimed {
        path: candidate.path.clone(),
        tree: facts.tree.path.clone(),
        rule: candidate.rule().name.clone(),
        marks: candidate.marks.clone(),
        bytes: gleaner_fs::apportion([&output.findings.usage].into_iter())[0].bytes,
        removed: now,
        attempted: false,
        fallback: None,
        attempt: Attempt::Waiting,
    };
    let site = Site::of(candidate.rule(), &candidate.marks, &facts.tree.path, &candidate.path);
    (record, Notes::take(&site))
}
