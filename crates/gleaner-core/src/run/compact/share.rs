//! Lets identical files share their blocks.

use std::fs::File;

use rayon::prelude::*;

use crate::disk::duplicates::Duplicate;
use crate::kinds::Saving;
use crate::model::error::if_present;
use crate::model::threads::in_own_pool;
use crate::model::{Observer, OrCannot};
use crate::run::plan::decision::{Cause, End};

pub(in crate::run) fn share(duplicates: &[Duplicate], observer: &dyn Observer) -> (End, Saving) {
    // A file that has gone, or differs by now, is passed over.
    let share_one = |Duplicate { original, copy, saves }: &Duplicate| {
        let files = original.open().and_then(|original| Ok((original, copy.open()?)));
        let is_as_long = |file: &File| file.metadata().is_ok_and(|now| now.len() == copy.length);
        let shared = if_present(files).and_then(|files| match files {
            Some((original, open)) if is_as_long(&original) && is_as_long(&open) => {
                gleaner_fs::share_extents(&original, &open, copy.length)
            }
            _ => Ok(false),
        });
        observer.advanced(1);
        shared.map(|it| it.then_some(*saves)).or_cannot("share the blocks of", &copy.path())
    };
    let results: Vec<_> = in_own_pool(|| {
        duplicates.par_iter().filter(|_| !observer.should_stop()).map(share_one).collect()
    });
    let saved: Vec<u64> = results.iter().flatten().flatten().copied().collect();
    let end = match results.into_iter().find_map(Result::err) {
        Some(error) => End::failed(error),
        None if !saved.is_empty() => End::Done,
        None if observer.should_stop() => End::Stopped,
        None => End::skipped(Cause::ChangedSincePlan),
    };
    (end, Saving { files: saved.len(), bytes: saved.iter().sum() })
}
