//! A hook's lease whose file cannot be read. Its name and date still say which folder it was for,
//! and which process took it or when it ended, so it holds no more than it would have held whole.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use gleaner_fs::{Liveness, Sight, bytes_of};
use sha1::{Digest, Sha1};

use crate::holds::claims::{Effect, SessionClaim, Target};
use crate::holds::recorded_process::RecordedProcess;
use crate::model::error::if_present;
use crate::model::{ItemError, Reason};

#[derive(Debug)]
pub(crate) struct DamagedLease {
    pub(super) file: PathBuf,
    /// Why it could not be read.
    pub(super) reason: ItemError,
}

/// What the name of a lease's file says.
enum FileName<'a> {
    Running { pid: u32, start: &'a str, folder: &'a str },
    Ended { folder: &'a str },
}

impl DamagedLease {
    /// `None` for a file that gleaner did not name, and that is therefore no lease.
    fn name(&self) -> Option<FileName<'_>> {
        let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
        match self.file.file_name()?.to_str()?.split('-').collect::<Vec<_>>()[..] {
            [pid, start, _id, folder] if is_hex(folder) => {
                Some(FileName::Running { pid: pid.parse().ok()?, start, folder })
            }
            [folder] if is_hex(folder) => Some(FileName::Ended { folder }),
            _ => None,
        }
    }

    fn written(&self) -> Option<SystemTime> {
        self.file.symlink_metadata().and_then(|file| file.modified()).ok()
    }

    fn is_dead(&self, sight: &Sight, pid: u32, start: &str) -> bool {
        RecordedProcess::new(&self.file, pid, Some(start)).liveness(sight) == Liveness::Dead
    }

    pub(crate) fn claim(&self, sight: &Sight) -> Option<SessionClaim> {
        let (folder, effect) = match self.name()? {
            FileName::Running { pid, start, .. } if self.is_dead(sight, pid, start) => return None,
            FileName::Running { pid, folder, .. } => {
                let (file, why) = (self.file.clone(), self.reason.to_string());
                (folder, Effect::Keeps(Reason::DamagedLease { pid, file, why }))
            }
            FileName::Ended { folder } => (folder, Effect::Ended(self.written()?)),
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
            Some(FileName::Running { pid, start, .. }) => self.is_dead(sight, pid, start),
            Some(FileName::Ended { .. }) => self.written().is_some_and(is_past_every_wait),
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

pub(super) fn hash(bytes: &[u8]) -> String {
    hex::encode(&Sha1::digest(bytes)[..10])
}

pub(super) fn hash_of_folder(folder: &Path) -> String {
    hash(bytes_of(folder))
}

/// A folder that is known only by the hash of its path.
///
/// A session can start anywhere in a tree, so the only way to tell whether the folder lies in one is
/// to hash the path of each folder there. That is done once for a tree, and only until it is found.
#[derive(Debug, Default)]
pub(crate) struct HashedFolder {
    hash: String,
    found: OnceLock<PathBuf>,
    answers: Mutex<HashMap<PathBuf, bool>>,
}

impl HashedFolder {
    fn new(hash: &str) -> Self {
        Self { hash: hash.to_owned(), ..Self::default() }
    }

    /// It may also be in a tree that cannot be read whole.
    pub(crate) fn may_be_in(&self, tree: &Path) -> bool {
        if let Some(folder) = self.found.get() {
            return folder.starts_with(tree);
        }
        let answers = || self.answers.lock().expect("nothing panics under this lock");
        let known = answers().get(tree).copied();
        known.unwrap_or_else(|| {
            let answer = self.search(tree).unwrap_or(true);
            answers().insert(tree.to_owned(), answer);
            answer
        })
    }

    fn search(&self, tree: &Path) -> io::Result<bool> {
        let mut pending = vec![tree.to_owned()];
        while let Some(folder) = pending.pop() {
            if hash_of_folder(&folder) == self.hash {
                self.found.get_or_init(|| folder);
                return Ok(true);
            }
            for entry in if_present(folder.read_dir())?.into_iter().flatten() {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    pending.push(entry.path());
                }
            }
        }
        Ok(false)
    }
}
