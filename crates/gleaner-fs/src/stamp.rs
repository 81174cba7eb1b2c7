//! Tells whether a file has changed, without reading it.
//!
//! Any change moves a file's change time (ctime), which no program can set back. But so does a rename
//! or a new hard link, and gleaner makes both. So a caller chooses how much to compare:
//!
//! | Compare | Misses |
//! |---|---|
//! | the whole [`Stamp`], or its [`numbers`](Stamp::numbers) | nothing |
//! | [`despite_moves`](Stamp::despite_moves) | a write that keeps the length and puts the mtime back |

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use crate::dir::system_time;
use crate::{Identity, Metadata, MoreMetadata};

/// A file or folder as it was at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub identity: Identity,
    pub length: u64,
    pub permissions: u32,
    pub modified: SystemTime,
    changed: SystemTime,
}

/// Inode, length, and the seconds and nanoseconds of the change time. Files of earlier releases have this form.
pub type StampNumbers = (u64, u64, i64, i64);

impl Stamp {
    /// What stays the same when the file is renamed or linked.
    #[must_use]
    pub fn despite_moves(self) -> Self {
        Self { changed: SystemTime::UNIX_EPOCH, ..self }
    }

    /// The short form, for storing.
    pub fn numbers(self) -> StampNumbers {
        let (seconds, nanoseconds) = unix_time(self.changed);
        (self.identity.inode, self.length, seconds, nanoseconds)
    }
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        let Metadata { length, permissions, modified, changed, .. } = *file;
        Self { identity: file.identity(), length, permissions, modified, changed }
    }
}

impl From<&fs::Metadata> for Stamp {
    fn from(file: &fs::Metadata) -> Self {
        Self {
            identity: Identity::new(file.ino(), file.created().ok()),
            length: file.len(),
            permissions: MetadataExt::mode(file) & 0o7777,
            modified: system_time(file.mtime(), file.mtime_nsec().try_into().unwrap_or(0)),
            changed: file.changed(),
        }
    }
}

/// Seconds and nanoseconds as `stat` gives them: before 1970, only the seconds are negative.
pub fn unix_time(time: SystemTime) -> (i64, i64) {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => (after.as_secs().cast_signed(), after.subsec_nanos().into()),
        Err(before) => match (before.duration().as_secs(), before.duration().subsec_nanos()) {
            (seconds, 0) => (-seconds.cast_signed(), 0),
            (seconds, part) => (-seconds.cast_signed() - 1, 1_000_000_000 - i64::from(part)),
        },
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use gleaner_testkit::changes_noticed;

    use super::*;

    #[test]
    fn only_the_change_time_shows_a_link_a_move_and_a_hidden_write() {
        let stamp = |file: &Path| Stamp::from(&crate::stat(file).unwrap());
        let numbers = |file: &Path| Stamp::from(&file.metadata().unwrap()).numbers();
        assert_eq!(changes_noticed(numbers), "rewrite grow touch chmod link move replace");
        assert_eq!(changes_noticed(|file| stamp(file).despite_moves()), "grow touch chmod replace");
    }

    #[test]
    fn a_date_splits_as_the_kernel_gave_it() {
        for (seconds, part) in [(7, 5), (0, 0), (-7, 0), (-7, 5)] {
            assert_eq!(unix_time(system_time(seconds, part)), (seconds, part.into()));
        }
    }
}
