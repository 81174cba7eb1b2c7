//! A hook's lease whose file cannot be read. Its name and date still say which folder it was for,
//! and which process took it or when it ended, so it holds no more than it would have held whole.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use gleaner_fs::{Liveness, Sight};

use super::hashed::HashedFolder;
use crate::holds::claims::{Effect, SessionClaim, Target};
use crate::holds::recorded_process::Recorded;
use crate::model::Reason;

#[derive(Debug)]
pub(crate) struct DamagedLease {
    pub(super) file: PathBuf,
    /// Why it could not be read.
    pub(super) reason: String,
}

/// What the name of a lease's file says.
enum Name<'a> {
    Running { pid: u32, start: &'a str, folder: &'a str },
    Ended { folder: &'a str },
}

impl DamagedLease {
    /// `None` for a file that gleaner did not name, and that is therefore no lease.
    fn name(&self) -> Option<Name<'_>> {
        let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
        match self.file.file_name()?.to_str()?.split('-').collect::<Vec<_>>()[..] {
            [pid, start, _id, folder] if is_hex(folder) => {
                Some(Name::Running { pid: pid.parse().ok()?, start, folder })
            }
            [folder] if is_hex(folder) => Some(Name::Ended { folder }),
            _ => None,
        }
    }

    fn written(&self) -> Option<SystemTime> {
        self.file.symlink_metadata().and_then(|file| file.modified()).ok()
    }

    fn is_dead(&self, sight: &Sight, pid: u32, start: &str) -> bool {
        Recorded::new(&self.file, pid, Some(start)).liveness(sight) == Liveness::Dead
    }

    pub(crate) fn claim(&self, sight: &Sight) -> Option<SessionClaim> {
        let (folder, effect) = match self.name()? {
            Name::Running { pid, start, .. } if self.is_dead(sight, pid, start) => return None,
            Name::Running { pid, folder, .. } => {
                let (file, why) = (self.file.clone(), self.reason.clone());
                (folder, Effect::Keeps(Reason::DamagedLease { pid, file, why }))
            }
            Name::Ended { folder } => (folder, Effect::Ended(self.written()?)),
        };
        let target = Target::Hashed(Arc::new(HashedFolder::new(folder)));
        Some(SessionClaim { target, effect, session: None })
    }

    /// Whether it can no longer keep anything. `is_past_every_wait` judges the date of an end.
    pub(super) fn is_spent(
        &self,
        sight: &Sight,
        is_past_every_wait: impl Fn(SystemTime) -> bool,
    ) -> bool {
        match self.name() {
            Some(Name::Running { pid, start, .. }) => self.is_dead(sight, pid, start),
            Some(Name::Ended { .. }) => self.written().is_some_and(is_past_every_wait),
            None => false,
        }
    }

    pub(crate) fn warning(&self) -> String {
        let consequence = match self.name() {
            Some(_) => "it can hold only the folder that it was taken for",
            None => "it has no lease's name, and holds nothing",
        };
        format!("{}; {consequence}", self.reason)
    }
}
