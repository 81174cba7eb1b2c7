//! Tells by their dates which files were not written along with the others.
//!
//! A tool writes its files one after another, and so does whatever copies a tree or sets its dates.
//! So a file is not late for being newer than the rest, but only if a pause comes before it.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::File;

/// No tool is idle for this long between two small files.
pub(super) const PAUSE: Duration = Duration::from_secs(1);
/// In bytes a second. A large file is dated when its last byte is written.
const SLOWEST_COPY: u64 = 5 << 20;

pub(super) fn date_of(file: impl AsRef<Path>) -> Option<SystemTime> {
    Some(gleaner_fs::stat(file.as_ref()).ok()?.modified)
}

/// The date by which half of the files had been written.
pub(super) fn middle(files: &[File], date: impl Fn(&File) -> SystemTime) -> Option<SystemTime> {
    let mut dates: Vec<_> = files.iter().map(date).collect();
    let middle = dates.len().checked_sub(1)? / 2;
    Some(*dates.select_nth_unstable(middle).1)
}

pub(super) fn time_to_write(bytes: u64) -> Duration {
    Duration::from_secs(bytes / SLOWEST_COPY)
}

/// The date of the file that ends the first pause since `start`.
pub(super) fn first_after_a_pause(
    files: &[File],
    start: SystemTime,
    date: impl Fn(&File) -> SystemTime,
) -> Option<SystemTime> {
    let mut later: Vec<_> = files.iter().filter(|file| date(file) > start).collect();
    later.sort_by_key(|file| date(file));
    let mut previous = start;
    let first = later.into_iter().find(|file| {
        let gap = date(file).duration_since(std::mem::replace(&mut previous, date(file)));
        gap.is_ok_and(|gap| gap > PAUSE + time_to_write(file.metadata.length))
    });
    first.map(date)
}
