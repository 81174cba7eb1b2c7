//! In which order items go: what each one waits for, what losing it costs, and which go together.

use std::collections::VecDeque;
use std::path::Path;

use super::Plan;
use super::decision::{Cause, Decision, End};
use crate::kinds::entries::projects::Whereabouts;
use crate::kinds::{CacheId, ItemId, StoreId, Survey};
use crate::model::{Kind, Proof};

/// So many summed entries go together, which bounds what a run holds in memory.
const SUMMED_BATCH: usize = 8_192;

/// The order of removal. What needs no backup goes first, which on a full disk makes room for the attic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Outputs,
    Scraps,
    DerivedEntries(StoreId),
    TreesAndBranches,
    /// History, and the caches of the trees that have just gone.
    OtherEntries(StoreId),
    /// Its tool can now drop what only the removed outputs used.
    Cache(CacheId),
    /// This takes longest, and is of use only for what has stayed.
    Sharing,
}

/// How much an item would be missed. `--free` takes the cheapest first, and a prerequisite is always cheaper.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cost {
    Scrap,
    DerivedEntry,
    Output,
    Tree,
    /// A branch or a project's cache, which goes only after a tree.
    AfterItsTree,
    History,
    /// Nobody knows what pruning a cache will give, so a goal asks for that only when all else falls short.
    Unknown,
}

/// Items that are backed up together, and then deleted together.
pub(crate) struct Batch {
    pub(crate) phase: Phase,
    pub(crate) is_summed: bool,
    pub(crate) ids: Vec<ItemId>,
}

impl Decision {
    pub(super) fn cost(&self, survey: &Survey) -> Cost {
        match self.id {
            ItemId::Entry(entry) if survey.bucket(entry).is_history => Cost::History,
            ItemId::Entry(_) if self.awaited_project(survey).is_none() => Cost::DerivedEntry,
            ItemId::Output(_) => Cost::Output,
            ItemId::Scrap(_) => Cost::Scrap,
            ItemId::Tree(_) => Cost::Tree,
            ItemId::Branch(_) | ItemId::Entry(_) => Cost::AfterItsTree,
            ItemId::Cache(_) | ItemId::Other(_) => Cost::Unknown,
        }
    }

    /// `None` unless it is yet to go.
    fn phase(&self, survey: &Survey) -> Option<Phase> {
        Some(match self.id {
            _ if !self.is_pending() => return None,
            ItemId::Output(_) => Phase::Outputs,
            ItemId::Scrap(_) if self.proof() == Some(Proof::Duplicate) => Phase::Sharing,
            ItemId::Scrap(_) => Phase::Scraps,
            ItemId::Entry(entry) if self.cost(survey) == Cost::DerivedEntry => {
                Phase::DerivedEntries(entry.store)
            }
            ItemId::Tree(_) | ItemId::Branch(_) => Phase::TreesAndBranches,
            ItemId::Entry(entry) => Phase::OtherEntries(entry.store),
            ItemId::Cache(cache) => Phase::Cache(cache),
            ItemId::Other(_) => return None,
        })
    }

    /// The items that have to go if this one is to.
    pub(crate) fn prerequisites(&self, survey: &Survey) -> Vec<ItemId> {
        match self.id {
            ItemId::Tree(tree) if survey.request.wants(Kind::Output) => {
                survey.output_ids(tree).map(ItemId::Output).collect()
            }
            // Its judge keeps a branch that is checked out in a tree which the survey does not have.
            ItemId::Branch(branch) => {
                let uses = survey[branch.repository].uses_of(&survey[branch].name);
                uses.filter_map(|used| survey.tree_at(&used.root)).map(ItemId::Tree).collect()
            }
            _ => {
                let around = self.awaited_project(survey).into_iter().flat_map(Path::ancestors);
                let mut trees = around.filter_map(|above| survey.tree_at(above));
                Vec::from_iter(
                    trees.find(|&tree| survey[tree].contents.is_some()).map(ItemId::Tree),
                )
            }
        }
    }

    /// The project of a cache that is an orphan only once this run has removed that project.
    fn awaited_project<'s>(&self, survey: &'s Survey) -> Option<&'s Path> {
        let (project, found) = survey[self.id.entry()?].project()?;
        (self.proof() == Some(Proof::Orphaned) && *found == Whereabouts::Present).then_some(project)
    }
}

impl Plan {
    /// All that is yet to go, in the order in which it goes.
    pub(crate) fn batches(&self, survey: &Survey) -> VecDeque<Batch> {
        let (mut batches, mut most_trees) = (Vec::<Batch>::new(), 1);
        for decision @ &Decision { id, is_summed, .. } in &self.decisions {
            let Some(phase) = decision.phase(survey) else { continue };
            // On a short disk the first room must come soon, so outputs go by one tree, then two, then four.
            let is_full = |batch: &Batch| {
                let trees = || batch.ids.chunk_by(|a, b| a.tree() == b.tree()).count();
                is_summed && batch.ids.len() >= SUMMED_BATCH
                    || phase == Phase::Outputs
                        && !self.low_disks.is_empty()
                        && batch.ids.last().map(|it| it.tree()) != Some(id.tree())
                        && trees() >= most_trees
            };
            match batches
                .iter_mut()
                .rfind(|batch| (batch.phase, batch.is_summed) == (phase, is_summed))
            {
                Some(batch) if !is_full(batch) => batch.ids.push(id),
                Some(_) if phase == Phase::Outputs => {
                    batches.push(Batch { phase, is_summed, ids: vec![id] });
                    most_trees *= 2;
                }
                _ => batches.push(Batch { phase, is_summed, ids: vec![id] }),
            }
        }
        batches.sort_by_key(|batch| (batch.phase, batch.is_summed));
        batches.into()
    }

    /// Skips each of these items that has a prerequisite which stays after all.
    pub(crate) fn skip_dependants(&mut self, survey: &Survey, ids: &[ItemId]) {
        for &id in ids {
            if self[id].is_pending()
                && !self[id].prerequisites(survey).into_iter().all(|it| self.goes(it))
            {
                self[id].end(End::skipped(match id {
                    ItemId::Tree(_) => Cause::OutputStays,
                    ItemId::Branch(_) => Cause::WorktreeStays,
                    _ => Cause::ProjectIsThere,
                }));
            }
        }
    }

    /// A tree is listed before whatever depends on it, so one pass is enough.
    pub(super) fn skip_all_dependants(&mut self, survey: &Survey) {
        let ids: Vec<_> =
            self.decisions.iter().filter(|it| !it.is_summed).map(|it| it.id).collect();
        self.skip_dependants(survey, &ids);
    }
}
