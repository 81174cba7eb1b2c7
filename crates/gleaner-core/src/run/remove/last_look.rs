//! The last look: what may have changed since the survey is read again, and the judge is asked again.
//!
//! It has two halves. Reading an item's files may take minutes, and no lock could keep a writer from them
//! anyway, so that comes first. What the holds lock does keep still is read under it: pins and sessions.

use std::collections::{BTreeSet, HashMap};
use std::marker::PhantomData;
use std::time::{Duration, Instant};

use super::Removal;
use super::back_up::Saved;
use crate::git::refs::checked_out;
use crate::holds::live_state::LiveState;
use crate::kinds::caches::judge::Asker;
use crate::kinds::entries::judge::StoreJudge;
use crate::kinds::entries::projects::{Volumes, Whereabouts};
use crate::kinds::{CacheId, ItemId, Reading, TreeId, caches};
use crate::model::threads::in_own_pool;
use crate::model::{Hold, ItemError, Proof, Reason, Result, Verdict};
use crate::run::Run;
use crate::run::plan::decision::{Cause, End};
use crate::state::locks::HoldsLock;

/// After a survey that took longer than this, the date of every file is read again even for an output.
const FRESH: Duration = Duration::from_secs(1);
/// After waiting this long for the lock, the files are read once more.
const PATIENCE: Duration = Duration::from_millis(100);

/// Saved items whose files have just been read again, and are as they were.
pub(super) struct Reread(Vec<ItemId>);

/// Saved items that nothing holds. No pin or session can be added for as long as this lives.
pub(super) struct Checked<'lock> {
    ids: Vec<ItemId>,
    lock: PhantomData<&'lock HoldsLock>,
}

impl Checked<'_> {
    pub(super) fn into_ids(self) -> Vec<ItemId> {
        self.ids
    }
}

impl Saved {
    /// Also takes the holds lock, as soon as the reading is done.
    pub(super) fn read_again(
        self,
        run: &mut Run,
        removal: &mut Removal,
    ) -> Result<(Reread, HoldsLock)> {
        let (mut ids, mut patience) = (self.into_ids(), PATIENCE);
        run.plan.skip_dependants(&run.survey, &ids);
        loop {
            run.read_again(&ids, removal);
            let pending = run.pending(&ids);
            let has_shelved = run.compare_strays(&pending, removal);
            ids.retain(|id| !removal.waiting.contains_key(id));
            if has_shelved {
                continue;
            }
            let finished = Instant::now();
            // A disk that had room for a backup has room for the lock's file.
            let lock = HoldsLock::unless_full(&run.context.env, removal.backups.is_empty())?;
            if finished.elapsed() <= patience {
                return Ok((Reread(ids), lock));
            }
            // Or a lock that is always busy would keep the run from ever ending.
            patience *= 2;
        }
    }
}

impl Reread {
    pub(super) fn check_again<'lock>(self, run: &mut Run, _: &'lock HoldsLock) -> Checked<'lock> {
        let ids = run.pending(&self.0);
        if !ids.is_empty() {
            let trees: BTreeSet<_> = ids.iter().filter_map(|id| id.tree()).collect();
            for tree in trees {
                run.survey[tree].look_again();
            }
            // Around a scrap, work may go on. Only the tree's locks count.
            let around_scraps = ids.iter().filter_map(|&id| run.survey.host(id)?.tree());
            for tree in around_scraps.collect::<BTreeSet<_>>() {
                run.survey[tree].refresh();
            }
            run.survey.live = LiveState::read(&run.context.env, &run.context.config).into();
            for (id, cause) in run.judge_again(&ids) {
                run.plan[id].end(End::skipped(cause));
            }
        }
        Checked { ids: run.pending(&ids), lock: PhantomData }
    }
}

impl Run<'_> {
    /// The items are of one kind.
    fn read_again(&mut self, ids: &[ItemId], removal: &Removal) {
        let ids = self.pending(ids);
        let reading = Reading { context: &self.context, observer: self.observer };
        match ids.first() {
            Some(&first @ (ItemId::Tree(_) | ItemId::Output(_))) => {
                // For an output, the dates of the folders around it do if the survey was a moment ago.
                let every_date =
                    matches!(first, ItemId::Tree(_)) || self.survey.began.elapsed() > FRESH;
                self.survey.read_trees_again(&ids, every_date, reading);
                self.compare_shelved_trees(&ids, removal);
            }
            Some(ItemId::Branch(_)) => {
                let repositories: BTreeSet<_> =
                    ids.iter().filter_map(|id| Some(id.branch()?.repository)).collect();
                for repository in repositories {
                    self.survey[repository].checked_out =
                        checked_out(&self.context.env, &self.survey[repository].common_dir);
                }
            }
            Some(ItemId::Entry(_)) => self.read_entries_again(&ids),
            Some(&ItemId::Cache(cache)) => self.read_cache_again(cache),
            Some(ItemId::Scrap(_)) => self.read_scraps_again(&ids),
            Some(ItemId::Other(_)) | None => {}
        }
    }

    /// A tree that is on the shelf goes only if nothing has touched it since.
    fn compare_shelved_trees(&mut self, ids: &[ItemId], removal: &Removal) {
        for &id in ids {
            let (ItemId::Tree(tree), Some(Proof::Shelved)) = (id, self.plan[id].proof()) else {
                continue;
            };
            let then = removal.backups_of(id).find_map(|backup| backup.stamp());
            let now = self.survey[tree]
                .estimate
                .iter()
                .flatten()
                .next()
                .map(|it| it.source.stamp(self.observer));
            match now {
                Some(Ok(now)) if Some(&*now) == then => {}
                Some(Err(ItemError::Stopped)) => self.plan[id].end(End::Stopped),
                _ => self.plan[id].end(End::skipped(Cause::ChangedWhileShelved)),
            }
        }
    }

    fn read_entries_again(&mut self, ids: &[ItemId]) {
        let entries: Vec<_> = ids.iter().filter_map(|id| id.entry()).collect();
        let reading = Reading { context: &self.context, observer: self.observer };
        let changed = in_own_pool(|| self.survey.read_entries_again(&entries, reading));
        // A walk that is stopped leaves a date unread, which is no change.
        if self.observer.should_stop() {
            return;
        }
        let mut volumes = Volumes::new(&self.context.env, self.survey.live.mounts.as_ref().ok());
        for entry in entries {
            let decision = &mut self.plan[ItemId::Entry(entry)];
            let project =
                self.survey[entry].project().filter(|_| decision.proof() == Some(Proof::Orphaned));
            if changed.contains(&entry) {
                decision.end(End::skipped(Cause::ChangedSinceSurvey));
            } else if project
                .is_some_and(|(project, _)| volumes.look_for(project) != Whereabouts::Gone)
            {
                decision.end(End::skipped(Cause::ProjectIsThere));
            }
        }
    }

    fn read_scraps_again(&mut self, ids: &[ItemId]) {
        let reading = Reading { context: &self.context, observer: self.observer };
        for (&id, scrap) in ids.iter().filter_map(|id| Some((id, id.scrap()?))) {
            if !in_own_pool(|| self.survey[scrap].is_unchanged(reading))
                && !self.observer.should_stop()
            {
                self.plan[id].end(End::skipped(Cause::ChangedSinceSurvey));
            }
        }
        let hosts = ids.iter().filter_map(|&id| self.survey.host(id));
        let outputs: Vec<_> = hosts.filter(|host| host.tree().is_some()).collect();
        if !outputs.is_empty() {
            self.survey.read_trees_again(&outputs, false, reading);
        }
    }

    /// The outputs that have just gone may have shared its files, so it is measured again too.
    fn read_cache_again(&mut self, cache: CacheId) {
        let before = &self.survey[cache].site;
        match before.as_it_is_now(&self.context.config) {
            Some(site) if site.metadata.identity() == before.metadata.identity() => {
                self.survey[cache].findings =
                    in_own_pool(|| site.measure(&self.survey.live.keep, self.observer));
                self.survey[cache].site = site;
            }
            _ => self.plan[ItemId::Cache(cache)].end(End::skipped(Cause::GoneOrReplaced)),
        }
    }

    /// Those of these items that may not go after all, by the facts as they are now. This reads nothing.
    fn judge_again(&self, ids: &[ItemId]) -> Vec<(ItemId, Cause)> {
        let survey = &self.survey;
        let (mut of_tree, mut of_store) =
            (HashMap::<(TreeId, bool), Vec<Hold>>::new(), HashMap::new());
        let mut objection = |id: ItemId| {
            let is_early = self.plan[id].early.is_some();
            let judge = if is_early { survey.early_judge() } else { survey.judge() };
            let in_tree = id.tree().map(|tree| {
                &*of_tree.entry((tree, is_early)).or_insert_with(|| judge.tree_holds(&survey[tree]))
            });
            let in_tree = in_tree.map_or(&[][..], Vec::as_slice);
            let hold = match id {
                ItemId::Tree(tree) => judge
                    .tree(&survey[tree], in_tree)
                    .map_or(Some(Reason::NotExamined.hold()), Verdict::into_hold),
                ItemId::Output(output) => {
                    judge.output(&survey[output.tree], in_tree, &survey[output]).into_hold()
                }
                ItemId::Branch(branch) => judge
                    .branch(&survey[branch.repository], &survey[branch], &|_| false)
                    .into_hold(),
                ItemId::Entry(entry) => {
                    let judge = of_store
                        .entry(entry.store)
                        .or_insert_with(|| StoreJudge::new(&survey[entry.store], &survey.live));
                    judge.holds(&survey[entry]).0.into_iter().next()
                }
                ItemId::Cache(cache) => {
                    let asker =
                        if is_early { Asker::ShortDisk } else { Asker::of(&survey.request) };
                    caches::judge::verdict(&survey[cache], survey, asker).into_hold()
                }
                ItemId::Other(other) => survey[other].verdict().into_hold(),
                ItemId::Scrap(scrap) => survey
                    .judge_scrap(scrap, is_early)
                    .map_or(Some(Reason::NotExamined.hold()), Verdict::into_hold),
            };
            let was_active = |tree| judge.last_active(&survey[tree]) != self.plan[id].last_active;
            hold.map(Cause::Held)
                .or_else(|| id.tree().is_some_and(was_active).then_some(Cause::ChangedSinceSurvey))
        };
        ids.iter().filter_map(|&id| Some((id, objection(id)?))).collect()
    }
}
