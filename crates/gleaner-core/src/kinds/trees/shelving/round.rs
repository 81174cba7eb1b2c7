//! Shelving's steps in a round: the entry is written, the tree is seen to be untouched since, it is
//! moved aside, and its registration goes. If it stays after all, its entry is deleted again.

use std::io;
use std::path::PathBuf;

use gleaner_fs::TrashEntry;

use crate::backup::shelf::ShelfRecord;
use crate::backup::shelf::contents::ShelfContents;
use crate::backup::shelf::packing::{ShelfSource, stamp_of};
use crate::backup::shelf::tree::Shape;
use crate::kinds::Round;
use crate::kinds::round::move_back;
use crate::model::{Environment, ItemError, Kind, Observer, Outcome, Reason, Stage, cannot};
use crate::state::trash::{self, is_in_place};

/// An entry that was written in this round, for the item at `index` in the plan.
pub(crate) struct Shelved {
    index: usize,
    record: ShelfRecord,
    contents: ShelfContents,
}

/// Buries a shelved worktree's admin folder, if that is still the one which was shelved.
fn unregister(contents: &ShelfContents) -> io::Result<Option<TrashEntry>> {
    let Some((tree, Shape::Worktree { admin, admin_identity })) =
        contents.tree().map(|tree| (tree, &tree.shape))
    else {
        return Ok(None);
    };
    trash::move_aside_if_still(admin, admin_identity, &tree.repository)
}

impl Round<'_> {
    fn source(&self, index: usize) -> Option<&ShelfSource> {
        let estimate = self.survey.trees[self.plan[index].subject.group].estimate.as_ref();
        estimate?
            .as_ref()
            .ok()
            .filter(|_| self.plan[index].item.is_shelved())
            .map(|estimate| &estimate.source)
    }

    pub(crate) fn shelve_trees(&mut self) {
        for index in self.pending(Kind::Tree) {
            let Some(source) = self.source(index) else { continue };
            if self.observer.should_stop() {
                self.plan[index].item.skip_as_stopped();
                continue;
            }
            let (context, observer) = (self.context, self.observer);
            observer.stage(Stage::Saving);
            let shelved = source.shelve(context, observer, self.run);
            let item = &mut self.plan[index].item;
            match shelved.map_err(|refusal| *refusal.0) {
                Ok((record, contents)) => {
                    item.detail =
                        format!("on the shelf as {}: {}", record.name, contents.label.summary);
                    self.work.shelved.push(Shelved { index, record, contents });
                }
                Err(Reason::Unread(error)) => self.lack_a_backup(index, &error),
                Err(reason) => item.skip(&reason.hold()),
            }
        }
    }

    /// A tree that is to be shelved goes on only if it has an entry, and nothing has touched it since.
    pub(crate) fn check_shelved_trees(&mut self) {
        for index in self.pending(Kind::Tree) {
            let Some(source) = self.source(index) else { continue };
            let shelved = self.work.shelved.iter().find(|shelved| shelved.index == index);
            let then = shelved.and_then(|shelved| shelved.contents.tree());
            let now = then.map(|then| source.stamp(self.observer).map(|now| now == then.stamp));
            let item = &mut self.plan[index].item;
            match now {
                Some(Ok(true)) => {}
                Some(Err(ItemError::Stopped)) => item.skip_as_stopped(),
                _ => item.end(Outcome::Skipped, "it was changed while it was shelved"),
            }
        }
    }

    pub(crate) fn unregister_shelved_trees(&mut self) {
        let work = &mut *self.work;
        for Shelved { index, contents, .. } in &work.shelved {
            let Some(position) = work.moved.iter().position(|(moved, _)| moved == index) else {
                continue;
            };
            match unregister(contents) {
                Ok(trashed) => work.other_trash.extend(trashed),
                Err(error) => {
                    let item = &mut self.plan[*index].item;
                    item.end(Outcome::Failed, cannot("unregister", &item.path, &error));
                    move_back(&work.moved.remove(position).1, item);
                }
            }
        }
    }

    /// Deletes the entry of each tree that has stayed where it was.
    pub(crate) fn unshelve_trees_that_stayed(&mut self) {
        for Shelved { index, record, contents } in std::mem::take(&mut self.work.shelved) {
            if !self.plan[index].item.goes()
                && is_in_place(&contents.label.path, &contents.label.identity)
            {
                self.work.errors.extend(record.discard(&self.context.env).err().map(String::from));
            }
        }
    }
}

/// Completes what a killed run or restore began: a moved aside tree loses its registration, and a tree that is in its
/// place and untouched loses its entry. Call it with the run lock held, before trash entries are deleted.
pub(crate) fn recover(env: &Environment, observer: &dyn Observer) -> Vec<String> {
    let recover = |(record, contents): (ShelfRecord, ShelfContents)| {
        let (tree, path, identity) =
            (contents.tree()?, &*contents.label.path, &contents.label.identity);
        if is_in_place(path, identity) {
            let admin =
                if let Shape::Worktree { admin, .. } = &tree.shape { Some(&**admin) } else { None };
            let is_untouched =
                stamp_of(path, admin, &|_| false, observer).is_ok_and(|now| now == tree.stamp);
            return is_untouched.then(|| record.discard(env).err()).flatten();
        }
        let is_in_trash = trash::is_in_trash(env, path, identity, &tree.repository);
        is_in_trash
            .then(|| unregister(&contents).err())
            .flatten()
            .map(|error| cannot("unregister", path, &error))
    };
    let mut errors = crate::backup::tree::restoring::recover(env);
    let records = ShelfRecord::readable(env).unwrap_or_default().into_iter();
    errors.extend(records.filter_map(recover).map(String::from));
    errors
}

/// A tree that was on another disk than the state folder is moved aside, and made again, beside its path.
pub(crate) fn trash_folders(env: &Environment) -> impl Iterator<Item = PathBuf> {
    let records = ShelfRecord::readable(env).unwrap_or_default().into_iter();
    records.filter_map(|(_, contents)| {
        contents.tree().and(contents.label.path.parent().map(Into::into))
    })
}
