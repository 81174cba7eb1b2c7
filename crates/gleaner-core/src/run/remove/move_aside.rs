//! Takes checked items out of their places. This is the only code that does, and it holds the holds lock.
//!
//! A tree, an output or an entry is renamed into a trash folder, from which it can be moved back. A branch is
//! no file, so git deletes it when the rest is committed. A cache stays where it is, for its tool to prune,
//! and so does a scrap that git or the kernel deals with.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use gleaner_fs::TrashEntry;

use super::Removal;
use super::last_look::Checked;
use crate::holds::claims::Effect;
use crate::holds::leases::hook::HookLease;
use crate::holds::live_state::LiveState;
use crate::kinds::trees::trash_folders_of;
use crate::kinds::{BranchId, ItemId};
use crate::model::error::{is_full, unless_full};
use crate::model::paths::is_in_place;
use crate::model::{Hold, ItemError, Result, cannot};
use crate::run::Run;
use crate::run::plan::decision::{Cause, End};
use crate::state::journal::Journal;
use crate::state::locks::HoldsLock;

/// Checked items that have been moved aside, and that no process has entered.
pub(super) struct Aside<'lock> {
    /// Each with its members.
    moved: Vec<(ItemId, Vec<TrashEntry>)>,
    branches: Vec<BranchId>,
    has_journal: bool,
    lock: PhantomData<&'lock HoldsLock>,
}

impl<'lock> Checked<'lock> {
    pub(super) fn move_aside(self, run: &mut Run, removal: &mut Removal) -> Result<Aside<'lock>> {
        let (ids, env) = (self.into_ids(), &run.context.env);
        let mut aside = Aside {
            moved: Vec::new(),
            branches: Vec::new(),
            has_journal: false,
            lock: PhantomData,
        };
        match ids.first() {
            // A `restore` may have dropped the notes of an output that was still there.
            Some(ItemId::Output(_)) => drop(unless_full(run.notes.write(env, &run.plan))?),
            // With no room even for this, making room matters more than a crash at just this moment.
            Some(&first @ ItemId::Entry(_)) => {
                let _ = Journal::open(
                    env,
                    &run.trash_folders(first),
                    ids.iter().map(|&id| run.survey.members(id)),
                );
                aside.has_journal = true;
            }
            _ => {}
        }
        for id in ids {
            match id {
                _ if run.observer.should_stop() => run.plan[id].end(End::Stopped),
                ItemId::Branch(branch) => aside.branches.push(branch),
                ItemId::Cache(_) => removal.in_place.push(id),
                ItemId::Scrap(scrap) if run.survey[scrap].sort.is_done_in_place() => {
                    removal.in_place.push(id);
                }
                ItemId::Scrap(scrap) => match run.survey.keep_builds_out(scrap) {
                    Ok(_locks) => aside
                        .moved
                        .extend(run.move_members(id, removal).map(|members| (id, members))),
                    Err(reason) => run.plan[id].end(End::skipped(reason.hold())),
                },
                _ => aside.moved.extend(run.move_members(id, removal).map(|members| (id, members))),
            }
        }
        run.move_back_entered(&mut aside.moved, removal);
        Ok(aside)
    }
}

impl Aside<'_> {
    /// Does what cannot be taken back: git forgets each tree, and deletes each branch.
    pub(super) fn commit(self, run: &mut Run, removal: &mut Removal) {
        for (id, members) in self.moved {
            let path = run.survey.path(id);
            let of_tree = removal.backups_of(id).filter(|_| matches!(id, ItemId::Tree(_)));
            match of_tree
                .filter_map(|backup| backup.unregister(path).transpose())
                .collect::<Result<Vec<_>, _>>()
            {
                Ok(admin) => {
                    if let ItemId::Output(output) = id {
                        run.survey[output].is_in_trash = true;
                    }
                    removal.left.insert(id);
                    removal.trash.extend(members.into_iter().map(|member| (Some(id), member)));
                    removal.trash.extend(admin.into_iter().map(|admin| (None, admin)));
                }
                Err(error) => run.move_back(id, &members, End::Failed, error.into(), removal),
            }
        }
        for branches in self.branches.chunk_by(|a, b| a.repository == b.repository) {
            run.delete_branches(branches, removal);
        }
        if self.has_journal {
            let unclosed = |error| vec![format!("cannot close the journal: {error}")];
            run.errors.extend(Journal::close(&run.context.env).unwrap_or_else(unclosed));
        }
    }
}

impl Run<'_> {
    fn trash_folders(&self, id: ItemId) -> Vec<PathBuf> {
        let env = &self.context.env;
        let mut folders = match (self.survey.tree_around(id), id.entry()) {
            (Some(tree), _) => trash_folders_of(env, &self.survey[tree].tree),
            (_, Some(entry)) => vec![env.state_folder(), self.survey[entry.store].root.clone()],
            // A later run finds what is left in a temp folder, or in the state folder.
            _ => env.temp_folders().iter().cloned().chain([env.state_folder()]).collect(),
        };
        // A clone's git folder goes with it.
        folders.retain(|folder| id.tree().is_none() || !folder.starts_with(self.survey.path(id)));
        folders
    }

    /// Moves aside all the members of an item, or none.
    fn move_members(&mut self, id: ItemId, removal: &mut Removal) -> Option<Vec<TrashEntry>> {
        if let ItemId::Output(output) = id {
            // Its tool's stamp files go first: without one it builds again, and with a stale one it never does.
            let stamps = self.survey[output].candidate.stamps.iter();
            for stamp in stamps.filter(|stamp| self.survey.live.pins_around(stamp).is_empty()) {
                let _ = gleaner_fs::stat(stamp)
                    .and_then(|found| gleaner_fs::unlink_file(stamp, found.identity()));
            }
        }
        let (folders, mut moved) = (self.trash_folders(id), Vec::new());
        let failure = self.survey.members(id).find_map(|(path, identity)| {
            #[expect(clippy::disallowed_methods, reason = "the item is saved and checked")]
            let result = TrashEntry::move_aside(path, identity, &folders);
            result
                .map(|member| moved.push(member))
                .err()
                .map(|error| (path.to_owned(), identity, error))
        });
        let Some((path, identity, error)) = failure else {
            return Some(moved).filter(|it| !it.is_empty());
        };
        let cause = cannot("remove", &path, &error).into();
        let is_one_file = id.entry().is_some() && self.survey.members(id).count() == 1;
        if error.kind() == std::io::ErrorKind::NotFound && id.tree().is_some() {
            self.plan[id].end(End::skipped(cause));
        } else if is_full(&error) && is_one_file && gleaner_fs::unlink_file(&path, identity).is_ok()
        {
            // A rename can need a block, and unlinking one file needs none.
            self.plan[id].end(End::Done);
            removal.left.insert(id);
        } else if is_full(&error)
            && !matches!(id, ItemId::Tree(_))
            && moved.iter().all(|it| it.move_home().is_ok())
        {
            removal.waiting.insert(id, cause);
        } else {
            // The rename itself may have worked.
            removal.left.extend((!is_in_place(&path, &identity.to_string())).then_some(id));
            self.move_back(id, &moved, End::Failed, cause, removal);
        }
        None
    }

    /// No lock keeps a process, or a hook, from entering between the last look and the rename. Once an item
    /// is moved aside none can, so one more look settles it.
    fn move_back_entered(
        &mut self,
        moved: &mut Vec<(ItemId, Vec<TrashEntry>)>,
        removal: &mut Removal,
    ) {
        if moved.is_empty() {
            return;
        }
        let processes = LiveState::read_processes();
        let leases = HookLease::current(&self.context.env).map_err(ItemError::from);
        let in_use = |path: &Path| match (&processes, &leases) {
            (Ok(table), Ok(leases)) => crate::holds::judge::in_use(table, path).or_else(|| {
                let within = leases.iter().filter(|lease| lease.folder().starts_with(path));
                within.map(HookLease::claim).find_map(|claim| match claim.effect {
                    Effect::Keeps(reason) => Some(reason.hold()),
                    Effect::Ended(_) | Effect::Archived(_) => None,
                })
            }),
            (Err(error), _) | (_, Err(error)) => Some(error.hold()),
        };
        // Whoever is in one output needs the tree's others too.
        let whole = |id: ItemId| id.tree().map_or(id, ItemId::Tree);
        let mut entered = HashMap::<ItemId, Hold>::new();
        for (id, members) in moved.iter() {
            let inside = members.iter().find_map(|member| in_use(&member.path()));
            entered.extend(
                inside
                    .or_else(|| {
                        self.survey
                            .host(*id)
                            .and_then(ItemId::tree)
                            .map_or_else(|| in_use(self.survey.path(whole(*id))), |_| None)
                    })
                    .map(|hold| (whole(*id), hold)),
            );
        }
        for (id, members) in moved.extract_if(.., |(id, _)| entered.contains_key(&whole(*id))) {
            self.move_back(id, &members, End::Skipped, entered[&whole(id)].clone().into(), removal);
        }
    }

    /// Ends an item for this `cause`. A member that cannot be moved back is renamed, so that no later run
    /// takes it for trash, and then the item has failed and keeps its backup.
    fn move_back(
        &mut self,
        id: ItemId,
        members: &[TrashEntry],
        mut end: fn(Box<Cause>) -> End,
        cause: Cause,
        removal: &mut Removal,
    ) {
        let mut cause = Box::new(cause);
        for member in members {
            if let Err(error) = member.move_home() {
                let kept_at = member.spare().unwrap_or_else(|_| member.path());
                (end, cause) = (
                    End::Failed,
                    Cause::NotMovedBack(cause, cannot("move back", &kept_at, &error)).into(),
                );
                removal.left.insert(id);
            }
        }
        self.plan[id].end(end(cause));
    }
}
