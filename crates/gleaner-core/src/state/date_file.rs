//! Empty files whose dates say when something was last begun.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::Lock;
use sha2::{Digest, Sha256};

use crate::model::Environment;

pub(crate) struct DateFile(pub(crate) PathBuf);

impl DateFile {
    pub(crate) fn date(&self) -> Option<SystemTime> {
        self.0.metadata().and_then(|file| file.modified()).ok()
    }

    pub(crate) fn is_older_than(&self, env: &Environment, interval: Duration) -> bool {
        let age = self.date().and_then(|set| env.now().duration_since(set).ok());
        age.is_none_or(|age| age >= interval)
    }

    /// Says whether `interval` has passed, and if so starts it again. Of many who ask at once, one
    /// is told yes. One that cannot be written, as on a full disk, is always due.
    pub(crate) fn claim(&self, env: &Environment, interval: Duration) -> bool {
        if !self.is_older_than(env, interval) {
            return false;
        }
        let _ = gleaner_fs::create_private_folder(&env.state_folder());
        let turn = Lock::try_acquire(&self.0.with_extension("lock"));
        if matches!(turn, Ok(None)) || !self.is_older_than(env, interval) {
            return false;
        }
        self.set(env);
        true
    }

    pub(crate) fn set(&self, env: &Environment) {
        let mut options = std::fs::File::options();
        let file = options.read(true).write(true).create(true).truncate(false).open(&self.0);
        let _ = file.and_then(|file| file.set_modified(env.now()));
    }
}

/// A short name for a file that is about `subject`.
pub(crate) fn name_for(subject: impl AsRef<OsStr>) -> String {
    hex::encode(&Sha256::digest(subject.as_ref().as_encoded_bytes())[..16])
}

/// Deletes the files in one of gleaner's own folders that are older than `age`.
pub(super) fn sweep(folder: &Path, env: &Environment, age: Duration) {
    for file in folder.read_dir().into_iter().flatten().flatten().map(|file| DateFile(file.path()))
    {
        if file.date().is_some_and(|written| written + age < env.now()) {
            let _ = gleaner_fs::remove_own_file(&file.0);
        }
    }
}
