//! Lets identical files share their blocks.
//!
//! The kernel compares two files and shares their blocks in one step, and changes neither content
//! nor date. So a plan cannot go stale in a way that loses anything.

use rayon::prelude::*;

use super::duplicates::Duplicate;
use crate::model::error::if_present;
use crate::model::text::count;
use crate::model::threads::in_own_pool;
use crate::model::{Item, Observer, Outcome, cannot};

pub(super) fn share(item: &mut Item, duplicates: &[Duplicate], observer: &dyn Observer) {
    // A file that has gone, or differs by now, is passed over.
    let share_one = |Duplicate { original, copy, saves }: &Duplicate| {
        let files = original.open().and_then(|original| Ok((original, copy.open()?)));
        let shared = if_present(files).and_then(|files| match files {
            Some((original, open))
                if [&original, &open]
                    .iter()
                    .all(|file| file.metadata().is_ok_and(|now| now.len() == copy.length)) =>
            {
                gleaner_fs::share_extents(&original, &open, copy.length)
            }
            _ => Ok(false),
        });
        observer.advanced(1);
        shared
            .map(|is_shared| is_shared.then_some(*saves))
            .map_err(|error| cannot("share the blocks of", &copy.path(), &error))
    };
    let results: Vec<_> = in_own_pool(|| {
        duplicates.par_iter().filter(|_| !observer.should_stop()).map(share_one).collect()
    });
    let saved: Vec<u64> = results.iter().flatten().flatten().copied().collect();
    item.bytes = saved.iter().sum();
    match results.into_iter().find_map(Result::err) {
        Some(why) => item.end(Outcome::Failed, why),
        None if !saved.is_empty() => {
            item.end(Outcome::Compacted, format!("{} now stored once", count(saved.len(), "file")));
        }
        None if observer.should_stop() => item.end(Outcome::Skipped, "the run was stopped"),
        None => item.end(Outcome::Skipped, "it was changed after the plan was made"),
    }
}
