//! Takes conversations out of an attic record, many at a time, since each step waits for the disk.
//!
//! All are unpacked into drafts first. Then the companions move into place, and last the entries themselves, so
//! that a tool never finds one without its companions.

use std::collections::hash_map::{Entry, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use gleaner_fs::{
    Outlast, convert_file, copy_file, flush_filesystem, mirror_except, write_with_holes,
};
use rayon::prelude::*;

use super::contents::SavedEntry;
use super::put_back::InAttic;
use crate::backup::shelf::draft::Scratch;
use crate::backup::shelf::unpack::{is_on_disk_of, merge};
use crate::model::observer::Stoppable;
use crate::model::threads::in_own_pool;
use crate::model::{ItemError, ItemResult, Observer, OrCannot};

/// An entry on its way back.
struct Returning<'e> {
    entry: &'e SavedEntry,
    /// One for each member.
    drafts: Vec<PathBuf>,
    /// The paths at which something else stands.
    blocked: Vec<PathBuf>,
}

/// Runs one step for each entry that has not failed.
fn each(all: &mut [ItemResult<Returning>], step: impl Fn(&mut Returning) -> io::Result<()>) {
    for one in all {
        if let Ok(its) = one
            && let Err(error) = step(its).or_cannot("write", &its.entry.members[0])
        {
            *one = Err(error);
        }
    }
}

impl InAttic<'_> {
    /// Returns for each the paths at which something else stands.
    pub(crate) fn put_back_entries(
        self,
        entries: &[&SavedEntry],
        observer: &dyn Observer,
    ) -> Vec<ItemResult<Vec<PathBuf>>> {
        let together = self.put_back_together(entries, observer);
        // The drafts of one that was too large may have taken the room that another needed.
        let alone = |(&entry, result): (_, ItemResult<_>)| match result {
            Err(_) if entries.len() > 1 => self.put_back_together(&[entry], observer).remove(0),
            result => result,
        };
        entries.iter().zip(together).map(alone).collect()
    }

    fn put_back_together(
        self,
        entries: &[&SavedEntry],
        observer: &dyn Observer,
    ) -> Vec<ItemResult<Vec<PathBuf>>> {
        let mut scratch = HashMap::new();
        let begin = |entry| {
            if observer.should_stop() {
                return Err(ItemError::Stopped);
            }
            let drafts =
                self.drafts_of(entry, &mut scratch).or_cannot("write", &entry.members[0])?;
            Ok(Returning { entry, drafts, blocked: Vec::new() })
        };
        let mut all: Vec<_> = entries.iter().copied().map(begin).collect();
        let flush = |all: &mut [_]| {
            let flushed = scratch.keys().try_for_each(|folder: &PathBuf| flush_filesystem(folder));
            each(all, |_| {
                flushed.as_ref().map_err(|it| io::Error::new(it.kind(), it.to_string())).copied()
            });
        };
        in_own_pool(|| {
            all.par_chunks_mut(1).for_each(|one| each(one, |its| self.unpack(its, observer)));
        });
        flush(&mut all);
        if entries.iter().any(|entry| entry.members.len() > 1) {
            each(&mut all, |its| (1..its.drafts.len()).rev().try_for_each(|at| its.place(at)));
            flush(&mut all);
        }
        each(&mut all, |its| its.place(0));
        flush(&mut all);
        all.into_iter().map(|one| one.map(|its| its.blocked)).collect()
    }

    /// `scratch` has the folders for drafts, by where each lies.
    fn drafts_of(
        self,
        entry: &SavedEntry,
        scratch: &mut HashMap<PathBuf, Scratch>,
    ) -> io::Result<Vec<PathBuf>> {
        let (root, mut drafts) = (&*self.contents.common_dir, Vec::new());
        for (position, member) in entry.members.iter().enumerate() {
            let parent = member.parent().unwrap_or(member);
            entry.parents.make(parent)?;
            // In the store's root, a later run finds what a killed restore leaves.
            let place = if is_on_disk_of(parent, root) { root } else { parent };
            let folder = match scratch.entry(place.into()) {
                Entry::Occupied(made) => made.into_mut(),
                Entry::Vacant(free) => free.insert(Scratch::new_folder(place)?),
            };
            drafts.push(folder.path().join(format!("{}-{position}", entry.number)));
        }
        Ok(drafts)
    }

    fn unpack(self, its: &Returning, observer: &dyn Observer) -> io::Result<()> {
        observer.step().map_err(io::Error::other)?;
        let gunzip = |from: &Path, to: &Path| {
            convert_file(from, to, Outlast::Kill, |from, to| {
                write_with_holes(GzDecoder::new(Stoppable(from, observer)), to)
            })
        };
        let saved = self.record.entry_folder(its.entry.number);
        let is_packed = saved.parent().is_some_and(|folder| folder.ends_with("packed"));
        let file =
            |from: &Path, to: &Path| if is_packed { gunzip(from, to) } else { copy_file(from, to) };
        its.drafts.iter().enumerate().try_for_each(|(position, draft)| {
            mirror_except(
                &saved.join(position.to_string()),
                draft,
                &|_| false,
                (&file, Outlast::Kill),
            )
        })
    }
}

impl Returning<'_> {
    fn place(&mut self, member: usize) -> io::Result<()> {
        merge(&self.drafts[member], &self.entry.members[member], &mut self.blocked)
    }
}
