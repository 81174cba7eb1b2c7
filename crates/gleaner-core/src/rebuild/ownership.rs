//! Whose is the folder that stands where an output was?
//!
//! It is a rebuild's only on proof: it has the fingerprint that was taken when the rebuild ended, or,
//! if gleaner was killed, nothing in it has changed since the moment that a witness wrote down: a
//! small process that outlives gleaner, and dates a file when the rebuild's commands have ended.
//! Whatever cannot be read or dated is the user's.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Entry, Listing, MoreMetadata, Stamp, Witness, unix_time};
use sha1::{Digest, Sha1};

use super::notes::Notes;
use crate::config::manifest::Rule;
use crate::model::error::if_present;
use crate::model::paths::entries_in;
use crate::model::{Attempt, Environment, Fingerprint, OrCannot, Reclaimed, Result};
use crate::state::StateDir;
use crate::state::ledger::Ledger;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// Nothing is there, or only caches.
    Nobody,
    Rebuild,
    User,
}

impl Owner {
    pub(crate) fn of(path: &Path, rule: &Rule, attempt: Option<&Attempt>) -> Self {
        let left = attempt.and_then(Attempt::left);
        if is_vacant(path, rule) {
            Self::Nobody
        } else if left.is_some() && fingerprint(path).as_ref() == left {
            Self::Rebuild
        } else {
            Self::User
        }
    }
}

pub(crate) fn is_vacant(path: &Path, rule: &Rule) -> bool {
    let is_cache = |entry: Entry| entry.name == ".DS_Store" || rule.caches.matches_entry(entry);
    matches!(if_present(path.symlink_metadata()), Ok(None))
        || Listing::of_exact(path).is_ok_and(|all| all.iter().all(is_cache))
}

pub(crate) fn fingerprint(path: &Path) -> Option<Fingerprint> {
    inspect(path).ok().map(|(fingerprint, _)| fingerprint)
}

/// The fingerprint of a folder in which nothing has changed after `moment`.
pub(crate) fn unchanged_since(path: &Path, moment: SystemTime) -> Option<Fingerprint> {
    inspect(path).ok().filter(|(_, changed)| *changed <= moment).map(|(fingerprint, _)| fingerprint)
}

/// A folder's fingerprint, and when anything in it last changed.
fn inspect(top: &Path) -> io::Result<(Fingerprint, SystemTime)> {
    let (mut digest, mut last_change) = (Sha1::new(), SystemTime::UNIX_EPOCH);
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let its = path.symlink_metadata()?;
        // No program can set the time of an inode's last change. But that of a file shared with a
        // package cache moves whenever another project links it.
        let changed =
            if its.is_file() && its.links() > 1 { its.modified()? } else { its.changed() };
        last_change = last_change.max(changed);
        digest.update(path.as_os_str().as_encoded_bytes());
        let (seconds, nanoseconds) = unix_time(Stamp::from(&its).modified);
        digest.update(format!("\0{} {} {seconds} {nanoseconds}\0", its.mode(), its.len()));
        if its.is_dir() {
            let first = pending.len();
            for entry in path.read_dir()? {
                pending.push(entry?.path());
            }
            pending[first..].sort();
        }
    }
    Ok((Fingerprint(hex::encode(digest.finalize())), last_change))
}

/// Starts a witness, and returns the state to record for the outputs that are about to be written.
pub(crate) fn call_witness(env: &Environment) -> Result<(Witness, Attempt)> {
    let folder = StateDir::of(env).rebuilds();
    let shell = env.command("/bin/sh".as_ref(), Path::new("/"))?;
    let start = || {
        gleaner_fs::create_private_folder(&folder)?;
        let number = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let name = format!("{number:016x}");
        Ok((Witness::start(shell, &folder.join(&name))?, Attempt::Running { witness: name }))
    };
    start().or_fail("watch a rebuild from", &folder)
}

/// What became of the rebuilds that were running when gleaner was killed. Call it with the tree's restore lock held.
pub(crate) fn interrupted(env: &Environment, records: &[Reclaimed]) -> Vec<(PathBuf, Attempt)> {
    let mut ends = HashMap::new();
    let mut settled = Vec::new();
    for Reclaimed { path, attempt, .. } in records {
        let Attempt::Running { witness } = attempt else { continue };
        let attempt = if path.exists() {
            let end_of_work = || Witness::end_of_work(&StateDir::of(env).rebuilds().join(witness));
            let end = *ends.entry(witness).or_insert_with(end_of_work);
            Attempt::Failed { left: end.and_then(|end| unchanged_since(path, end)) }
        } else {
            Attempt::Waiting
        };
        settled.push((path.clone(), attempt));
    }
    settled
}

/// Whether the folder is still what an unsuccessful rebuild made of it, or anyone else has made just
/// a part of it. Either way the record's notes say more than new ones would.
pub(crate) fn earlier_notes_say_more(env: &Environment, record: &Reclaimed) -> bool {
    let settled = interrupted(env, std::slice::from_ref(record)).pop();
    let attempt = settled.as_ref().map_or(&record.attempt, |(_, attempt)| attempt);
    let is_untouched = |left| fingerprint(&record.path).as_ref() == Some(left);
    let is_a_part = || {
        let Ok(Some(ledger)) = Ledger::open_existing(env) else { return false };
        ledger.notes(&record.path).is_ok_and(|notes: Notes| notes.say_more_than(&record.path))
    };
    !attempt.is_whole() && (attempt.left().is_some_and(is_untouched) || is_a_part())
}

/// Deletes the witnesses' files once no record waits for one.
pub(crate) fn sweep_witness_files(env: &Environment, records: &[Reclaimed]) {
    if records.iter().any(|record| matches!(record.attempt, Attempt::Running { .. })) {
        return;
    }
    for file in entries_in(&StateDir::of(env).rebuilds()) {
        let _ = gleaner_fs::remove_own_file(&file.path());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_has_the_form_that_ledgers_store() {
        let noticed = gleaner_testkit::changes_noticed(|file| fingerprint(file).unwrap());
        assert_eq!(noticed, "grow touch chmod");

        let file = tempfile::NamedTempFile::new().unwrap();
        let date = SystemTime::UNIX_EPOCH + std::time::Duration::new(1_000, 5);
        file.as_file().set_modified(date).unwrap();
        let text = format!("{}\0{} 0 1000 5\0", file.path().display(), 0o100_600);
        assert_eq!(fingerprint(file.path()).unwrap().0, hex::encode(Sha1::digest(text)));
    }
}
