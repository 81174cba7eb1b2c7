//! Puts the strays of each output on the shelf before it goes, by itself or with its tree.
//!
//! The strays are found, shelved and read back. At the last look they are searched for again, and any
//! difference keeps the item. Most outputs have none, so the first search is made as a last look, and for those
//! it is the only one. Such an output writes nothing here, and so goes on a full disk too.

use std::cell::LazyCell;
use std::path::PathBuf;

use rayon::prelude::*;

use super::Removal;
use crate::backup::life::Backup;
use crate::backup::shelf::FILES;
use crate::backup::shelf::contents::{Label, Sort};
use crate::backup::shelf::draft::Draft;
use crate::backup::shelf::strays::StrayRecord;
use crate::kinds::outputs::strays::{
    FoundStrays, digest_of_sources, oversize, returned, search_in, summary,
};
use crate::kinds::{ItemId, OutputId};
use crate::model::threads::in_own_pool;
use crate::model::{ItemResult, ShelvedStrays};
use crate::run::Run;
use crate::run::plan::decision::{Cause, End};

const INSTRUCTIONS: &str = "These files lay in a build folder, and its tool did not make them as they are.\n\
    To open them without gleaner, run this in an empty folder:  tar -xzpf files.tar.gz";

type Searched = ItemResult<Vec<(OutputId, FoundStrays)>>;

impl Run<'_> {
    /// Searches the outputs that go with each pending item.
    pub(super) fn search_for_strays(
        &self,
        ids: &[ItemId],
        removal: &Removal,
    ) -> Vec<(ItemId, Searched)> {
        let (context, survey, none) = (&self.context, &self.survey, FoundStrays::default());
        let with_outputs = ids.iter().map(|&id| (id, survey.outputs_in(id)));
        let tasks: Vec<_> = with_outputs
            .filter(|(id, outputs)| !outputs.is_empty() && self.plan[*id].is_pending())
            .collect();
        if tasks.is_empty() {
            return Vec::new();
        }
        let search = |output: OutputId| {
            let earlier = removal.strays.get(&output).unwrap_or(&none);
            let facts = &survey[output.tree];
            let found =
                search_in(context, &facts.tree.path, &facts.outputs, &survey[output], earlier);
            Ok((output, found?))
        };
        let search_all = |(id, all): (_, Vec<_>)| (id, all.into_par_iter().map(search).collect());
        in_own_pool(|| tasks.into_par_iter().map(search_all).collect())
    }

    /// Call it after the notes are taken, and before they are written.
    pub(super) fn shelve_strays(
        &mut self,
        searched: Vec<(ItemId, Searched)>,
        removal: &mut Removal,
    ) {
        for (id, found) in searched {
            let Ok(found) = found.map_err(|error| self.lack_a_backup(&[id], &error)) else {
                continue;
            };
            let tree = self.survey.path(id.tree().map_or(id, ItemId::Tree)).to_owned();
            let too_large = found.iter().find_map(|(output, found)| {
                oversize::check(&self.context, &tree, &self.survey[*output].candidate.path, found)
            });
            if let Some(reason) = too_large {
                self.plan[id].end(End::skipped(Cause::HeldByStrays(reason.hold())));
                continue;
            }
            let env = self.context.env.clone();
            let sources = LazyCell::new(|| digest_of_sources(&env, &tree));
            let mut with_strays = found.iter().filter(|(_, found)| !found.strays.is_empty());
            let shelved = with_strays.try_for_each(|(output, found)| {
                let entry = self.shelve_strays_of(id, *output, found, removal)?;
                let is_built = !self.survey[*output].candidate.rule().is_installed();
                let sources = is_built.then(|| sources.as_deref()).flatten();
                self.notes.name_entry(*output, &entry, sources);
                Ok(())
            });
            match (shelved, id) {
                (Ok(()), _) => {}
                (Err(error), ItemId::Output(_)) => {
                    drop(removal.waiting.insert(id, Cause::NoBackup(error)));
                }
                (Err(error), _) => self.lack_a_backup(&[id], &error),
            }
            removal.strays.extend(found);
        }
    }

    /// Returns the name of the entry on the shelf. A killed run may have written that already.
    fn shelve_strays_of(
        &mut self,
        id: ItemId,
        output: OutputId,
        found: &FoundStrays,
        removal: &mut Removal,
    ) -> ItemResult<String> {
        let (env, candidate) = (&self.context.env, &self.survey[output].candidate);
        let files: Vec<PathBuf> = found.strays.iter().map(|stray| stray.path.clone()).collect();
        let is_same = |it: &StrayRecord| it.output() == candidate.path && it.has_exactly(&files);
        let name = if let Some(same) = StrayRecord::all(env)?.into_iter().find(is_same) {
            same.entry.name
        } else {
            let draft = Draft::begin(env, &candidate.path)?;
            draft.add_archive(FILES, &candidate.path, &files)?;
            let tree = self.survey[output.tree].tree.path.as_path().into();
            let label = Label {
                leftovers: false,
                path: candidate.path.as_path().into(),
                identity: candidate.identity.to_string(),
                run: self.number,
                summary: summary(&files),
                sort: Sort::Strays { tree, rule: candidate.rule().name.clone() },
            };
            let (entry, record) = draft.finish(label, INSTRUCTIONS)?;
            let name = entry.name.clone();
            removal.backups.push((Backup::Shelf(entry, record.into()), vec![id]));
            name
        };
        self.survey[output].shelved = Some(ShelvedStrays {
            entry: name.clone(),
            output: candidate.path.clone(),
            files: files.len(),
            bytes: found.bytes(),
            summary: summary(&files),
        });
        Ok(name)
    }

    /// Says whether strays had to be shelved first, which makes another look due.
    pub(super) fn compare_strays(&mut self, ids: &[ItemId], removal: &mut Removal) -> bool {
        let is_the_first = |(id, _): &(ItemId, _)| matches!(id, ItemId::Output(it) if !removal.strays.contains_key(it));
        let (first, again): (Vec<_>, Vec<_>) =
            self.search_for_strays(ids, removal).into_iter().partition(is_the_first);
        let has_strays =
            first.iter().flat_map(|(_, all)| all).flatten().any(|(_, it)| !it.strays.is_empty());
        self.saving(|run| run.shelve_strays(first, removal));
        let is_as_before =
            |(output, now): &(OutputId, FoundStrays)| now.strays == removal.strays[output].strays;
        for (id, now) in again {
            match now {
                Ok(now) if now.iter().all(is_as_before) => {}
                Ok(_) => self.plan[id].end(End::skipped(Cause::ChangedSinceSurvey)),
                Err(error) => self.plan[id].end(End::skipped(error.hold())),
            }
        }
        has_strays
    }

    /// The receipt names no strays of an output that has stayed, and one that has gone needs no list of
    /// those that were put back into it.
    pub(super) fn settle_strays(&mut self, removal: &Removal) {
        for &output in removal.strays.keys() {
            let candidate = &self.survey[output].candidate;
            if gleaner_fs::stat(&candidate.path)
                .is_ok_and(|now| now.identity() == candidate.identity)
            {
                self.survey[output].shelved = None;
            } else {
                returned::forget(&self.context.env, candidate.identity);
            }
        }
    }
}
