//! Puts the strays of each output on the shelf before it goes, by itself or with its tree.
//!
//! The steps follow the round's. Before the holds lock the strays are found, shelved and read back. With the
//! gate held they are searched for again, and any difference keeps the item. Afterwards an entry is
//! taken off the shelf again if its output has stayed. An output with no strays writes nothing here,
//! and so goes on a full disk too.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Found, digest_of_sources, oversize, returned, search_in, summary};
use crate::backup::shelf::contents::{Label, Sort};
use crate::backup::shelf::draft::Draft;
use crate::backup::shelf::strays::StrayRecord;
use crate::backup::shelf::{FILES, ShelfRecord};
use crate::kinds::outputs::survey::OutputFacts;
use crate::kinds::{Round, Subject};
use crate::model::threads::in_own_pool;
use crate::model::{ItemError, ItemResult, Kind, Outcome, ShelvedStrays};

const INSTRUCTIONS: &str = "These files lay in a build folder, and its tool did not make them as they are.\n\
    To open them without gleaner, run this in an empty folder:  tar -xzpf files.tar.gz";

/// What has been done about the strays of a round's items, by each item's index in the plan.
#[derive(Default)]
pub(crate) struct Shelving {
    /// One result for each output that goes with the item.
    found: BTreeMap<usize, Vec<Found>>,
    /// The entries that this round has made.
    made: Vec<(usize, ShelfRecord)>,
    /// The items whose strays could not be shelved, perhaps for want of the room that the others will leave.
    pub(crate) waiting: BTreeMap<usize, ItemError>,
}

impl Round<'_> {
    /// The outputs that go with an item. Where they are items too, they have gone before their tree.
    pub(crate) fn outputs_of(&self, index: usize) -> &[OutputFacts] {
        let Subject { group, member } = self.plan[index].subject;
        let outputs = &self.survey.trees[group].outputs;
        match self.plan[index].item.kind {
            Kind::Output => &outputs[member..=member],
            _ if self.survey.request.wants(Kind::Output) => &[],
            _ => outputs,
        }
    }

    /// Searches the outputs of the pending items that are not waiting.
    fn search_for_strays(&self, kind: Kind) -> Vec<(usize, ItemResult<Vec<Found>>)> {
        let (context, shelving, none) = (self.context, &self.work.shelving, Found::default());
        let due = self.pending(kind).into_iter().filter(|it| !shelving.waiting.contains_key(it));
        let tasks: Vec<_> = due
            .map(|index| {
                let facts = &self.survey.trees[self.plan[index].subject.group];
                (index, facts, self.outputs_of(index), shelving.found.get(&index))
            })
            .filter(|(_, _, outputs, _)| !outputs.is_empty())
            .collect();
        if tasks.is_empty() {
            return Vec::new();
        }
        in_own_pool(|| {
            let results = tasks.into_par_iter().map(|(index, facts, outputs, earlier)| {
                let each = outputs.par_iter().enumerate().map(|(number, output)| {
                    search_in(context, facts, output, earlier.map_or(&none, |all| &all[number]))
                });
                (index, each.collect())
            });
            results.collect()
        })
    }

    /// Call it after the notes are taken, and before they are written.
    pub(crate) fn shelve_strays(&mut self, kind: Kind) {
        self.work.shelving.waiting.clear();
        for (index, found) in self.search_for_strays(kind) {
            let found = match found {
                Ok(found) => found,
                Err(error) => {
                    self.lack_a_backup(index, &error);
                    continue;
                }
            };
            let tree = &self.survey.trees[self.plan[index].subject.group].tree.path;
            let mut outputs = self.outputs_of(index).iter().zip(&found);
            let too_large = outputs.find_map(|(output, found)| {
                oversize::check(self.context, tree, &output.candidate.path, found)
            });
            if let Some(hold) = too_large.map(|reason| reason.hold()) {
                let why = format!("{}: {}; {}", hold.kind, hold.detail, hold.release);
                self.plan[index].item.end(Outcome::Skipped, why);
            } else if let Err(error) = self.shelve(index, &found) {
                self.work.shelving.waiting.insert(index, error);
            }
            self.work.shelving.found.insert(index, found);
        }
        if kind != Kind::Output {
            self.fail_the_waiting();
        }
    }

    fn shelve(&mut self, index: usize, found: &[Found]) -> ItemResult<()> {
        self.plan[index].item.strays.clear();
        let (env, tree) = (&self.context.env, self.plan[index].subject.group);
        let tree = self.survey.trees[tree].tree.path.clone();
        let sources = LazyCell::new(|| digest_of_sources(env, &tree));
        for (number, found) in found.iter().enumerate().filter(|(_, its)| !its.strays.is_empty()) {
            let members: Vec<_> = found.strays.iter().map(|stray| stray.path.clone()).collect();
            let output = self.outputs_of(index)[number].candidate.path.clone();
            let entry = if let Some(entry) = self.entry_of_a_killed_run(&output, &members)? {
                entry
            } else {
                let entry = self.write_entry(index, number, &members)?;
                self.work.shelving.made.push((index, entry.clone()));
                entry
            };
            let is_built = !self.outputs_of(index)[number].candidate.rule().is_installed();
            let sources = is_built.then(|| sources.as_deref()).flatten();
            self.work.noted.name_entry(index, &output, &entry.name, sources);
            self.plan[index].item.strays.push(ShelvedStrays {
                entry: entry.name,
                output,
                files: members.len(),
                bytes: found.bytes(),
                summary: summary(&members),
            });
        }
        Ok(())
    }

    fn entry_of_a_killed_run(
        &self,
        output: &Path,
        members: &[PathBuf],
    ) -> ItemResult<Option<ShelfRecord>> {
        let mut entries = StrayRecord::all(&self.context.env)?.into_iter();
        Ok(entries
            .find(|its| its.output() == output && its.has_exactly(members))
            .map(|its| its.entry))
    }

    fn write_entry(
        &self,
        index: usize,
        number: usize,
        members: &[PathBuf],
    ) -> ItemResult<ShelfRecord> {
        let output = &self.outputs_of(index)[number].candidate;
        let tree = &*self.survey.trees[self.plan[index].subject.group].tree.path;
        let draft = Draft::begin(&self.context.env, &output.path)?;
        draft.add_archive(FILES, &output.path, members)?;
        let label = Label {
            path: output.path.as_path().into(),
            identity: output.identity.to_string(),
            run: self.run,
            summary: summary(members),
            sort: Sort::Strays { tree: tree.into(), rule: output.rule().name.clone() },
        };
        Ok(draft.finish(label, INSTRUCTIONS)?.0)
    }

    pub(crate) fn fail_the_waiting(&mut self) {
        for (index, error) in std::mem::take(&mut self.work.shelving.waiting) {
            if self.plan[index].is_pending() {
                self.lack_a_backup(index, &error);
            }
        }
    }

    /// The last look, with the holds lock held.
    pub(crate) fn check_strays_again(&mut self, kind: Kind) {
        for (index, now) in self.search_for_strays(kind) {
            let before = self.work.shelving.found.get(&index).into_iter().flatten();
            let item = &mut self.plan[index].item;
            match now {
                Ok(now) if now.iter().map(|its| &its.strays).eq(before.map(|its| &its.strays)) => {}
                Ok(_) => item.end(Outcome::Skipped, "it was changed after the survey"),
                Err(error) => item.skip(&error.hold()),
            }
        }
    }

    /// Ends the round: what still lies in its output needs no copy on the shelf.
    pub(crate) fn unshelve_what_stayed(&mut self) {
        let found = std::mem::take(&mut self.work.shelving.found);
        let made = std::mem::take(&mut self.work.shelving.made);
        for index in found.into_keys() {
            let is_in_place = |OutputFacts { candidate, .. }: &OutputFacts| {
                gleaner_fs::stat(&candidate.path)
                    .is_ok_and(|its| its.identity() == candidate.identity)
            };
            let gone = self.outputs_of(index).iter().filter(|output| !is_in_place(output));
            gone.for_each(|output| returned::forget(&self.context.env, output.candidate.identity));
            if self.outputs_of(index).iter().all(is_in_place) {
                self.plan[index].item.strays.clear();
                let entries = made.iter().filter(|(its, _)| *its == index);
                let failures = entries.filter_map(|(_, entry)| entry.delete().err());
                self.work.errors.extend(failures.map(String::from));
            }
        }
    }
}
