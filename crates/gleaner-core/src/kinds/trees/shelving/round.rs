//! Shelving's steps in a round: the entry is written, the tree is seen to be untouched since, it is
//! moved aside, and its registration goes. If it stays after all, its entry is deleted again.

use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::TrashEntry;

use super::listing::{list, stamp};
use super::pack::Load;
use super::{Refusal, Sort, Source};
use crate::kinds::round::move_back;
use crate::kinds::{Reading, Round};
use crate::model::{
    Environment, ItemError, ItemResult, Kind, Observer, Outcome, Reason, Stage, cannot,
};
use crate::state::shelf::Entry;
use crate::state::shelf::record::Record;
use crate::state::shelf::tree::Shape;
use crate::state::trash::{self, is_in_place};

/// An entry that was written in this round, for the item at `index` in the plan.
pub(crate) struct Shelved {
    index: usize,
    entry: Entry,
    record: Record,
}

/// The stamp of the tree at `root`, and of a worktree's `admin` folder.
fn stamp_of(
    root: &Path,
    admin: Option<&Path>,
    is_output: &dyn Fn(&Path) -> bool,
    observer: &dyn Observer,
) -> ItemResult<String> {
    let mut listed = list(root, is_output, observer)?;
    listed.extend(
        admin.map(|admin| list(admin, &|_| false, observer)).transpose()?.into_iter().flatten(),
    );
    Ok(stamp(&listed))
}

impl Source {
    fn stamp(&self, observer: &dyn Observer) -> ItemResult<String> {
        let admin = (self.sort == Sort::Worktree).then_some(&*self.checkout.git_dir);
        stamp_of(&self.checkout.root, admin, &|path| self.outputs.contains(path), observer)
    }

    /// The stamp comes first, so that any change during the reading shows at the last look.
    fn shelve(&self, reading: Reading, run: Option<i64>) -> Result<(Entry, Record), Refusal> {
        let stamp = self.stamp(reading.observer)?;
        Load::weigh(reading, self, 0)?.shelve(reading, run, stamp)
    }
}

/// Buries a shelved worktree's admin folder, if that is still the one which was shelved.
fn unregister(record: &Record) -> io::Result<Option<TrashEntry>> {
    let Some((tree, Shape::Worktree { admin, admin_identity })) =
        record.tree().map(|tree| (tree, &tree.shape))
    else {
        return Ok(None);
    };
    trash::move_aside_if_still(admin, admin_identity, &tree.repository)
}

impl Round<'_> {
    fn source(&self, index: usize) -> Option<&Source> {
        let weighed = self.survey.trees[self.plan[index].subject.group].weighed.as_ref();
        weighed?
            .as_ref()
            .ok()
            .filter(|_| self.plan[index].item.is_shelved())
            .map(|weighed| &weighed.source)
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
            let shelved = source.shelve(Reading { context, observer }, self.run);
            let item = &mut self.plan[index].item;
            match shelved.map_err(|refusal| *refusal.0) {
                Ok((entry, record)) => {
                    item.detail =
                        format!("on the shelf as {}: {}", entry.name, record.label.summary);
                    self.work.shelved.push(Shelved { index, entry, record });
                }
                Err(Reason::Unread(error)) => self.lack_a_way_back(index, &error),
                Err(reason) => item.skip(&reason.hold()),
            }
        }
    }

    /// A tree that is to be shelved goes on only if it has an entry, and nothing has touched it since.
    pub(crate) fn check_shelved_trees(&mut self) {
        for index in self.pending(Kind::Tree) {
            let Some(source) = self.source(index) else { continue };
            let shelved = self.work.shelved.iter().find(|shelved| shelved.index == index);
            let then = shelved.and_then(|shelved| shelved.record.tree());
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
        for Shelved { index, record, .. } in &work.shelved {
            let Some(position) = work.moved.iter().position(|(moved, _)| moved == index) else {
                continue;
            };
            match unregister(record) {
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
        for Shelved { index, entry, record } in std::mem::take(&mut self.work.shelved) {
            if !self.plan[index].item.goes()
                && is_in_place(&record.label.path, &record.label.identity)
            {
                self.work.errors.extend(entry.discard(&self.context.env).err().map(String::from));
            }
        }
    }
}

/// Completes what a killed run or restore began: a moved aside tree loses its registration, and a tree that is in its
/// place and untouched loses its entry. Call it with the run lock held, before trash entries are deleted.
pub(crate) fn recover(env: &Environment, observer: &dyn Observer) -> Vec<String> {
    let recover = |(entry, record): (Entry, Record)| {
        let (tree, path, identity) = (record.tree()?, &*record.label.path, &record.label.identity);
        if is_in_place(path, identity) {
            let admin =
                if let Shape::Worktree { admin, .. } = &tree.shape { Some(&**admin) } else { None };
            let is_untouched =
                stamp_of(path, admin, &|_| false, observer).is_ok_and(|now| now == tree.stamp);
            return is_untouched.then(|| entry.discard(env).err()).flatten();
        }
        let is_in_trash = trash::is_in_trash(env, path, identity, &tree.repository);
        is_in_trash
            .then(|| unregister(&record).err())
            .flatten()
            .map(|error| cannot("unregister", path, &error))
    };
    let mut errors = crate::kinds::trees::restoring::recover(env);
    let entries = Entry::readable(env).unwrap_or_default().into_iter();
    errors.extend(entries.filter_map(recover).map(String::from));
    errors
}

/// A tree that was on another disk than the state folder is moved aside, and made again, beside its path.
pub(crate) fn trash_folders(env: &Environment) -> impl Iterator<Item = PathBuf> {
    let entries = Entry::readable(env).unwrap_or_default().into_iter();
    entries.filter_map(|(_, record)| record.tree().and(record.label.path.parent().map(Into::into)))
}
