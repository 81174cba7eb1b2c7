//! A folder that is known only by the hash of its path, as in the name of a damaged lease.
//!
//! A session can start anywhere in a tree, so the only way to tell whether the folder lies in one is
//! to hash the path of each folder there. That is done once for a tree, and only until it is found.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use gleaner_fs::bytes_of;
use sha1::{Digest, Sha1};

use crate::model::error::if_present;

pub(super) fn hash(bytes: &[u8]) -> String {
    hex::encode(&Sha1::digest(bytes)[..10])
}

pub(super) fn hash_of_folder(folder: &Path) -> String {
    hash(bytes_of(folder))
}

#[derive(Debug, Default)]
pub(crate) struct HashedFolder {
    hash: String,
    found: OnceLock<PathBuf>,
    answers: Mutex<HashMap<PathBuf, bool>>,
}

impl HashedFolder {
    pub(super) fn new(hash: &str) -> Self {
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
