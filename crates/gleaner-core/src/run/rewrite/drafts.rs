//! The folder that holds the shorter records, and the originals once the two have been exchanged.
//!
//! A host can write a record at any moment, so what comes out of an exchange may be its only copy.
//! Trash entries are swept unread, and this folder is therefore no trash entry: it begins as one, and nothing is
//! exchanged until it has been renamed. It lists the versions that gleaner read and wrote, and is
//! deleted only when each file in it is one of those. A later run can tell that as well as this one.

use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{Metadata, ProcessTable, Stamp, TrashEntry, stat, sync_folder};
use serde::{Deserialize, Serialize};

use crate::holds::live_state::LiveState;
use crate::model::error::if_present;
use crate::model::paths::{entries_in, identity_at};
use crate::model::report::timestamp;
use crate::model::text::ExactPath;
use crate::model::{ItemError, ItemResult, OrCannot, cannot};
use crate::state::json::read_json;

const PREFIX: &str = ".gleaner-rewrite-";
const LIST: &str = "versions.json";
const LIST_LIMIT: u64 = 4 << 20;

/// One record that is being rewritten.
#[derive(Serialize, Deserialize)]
pub(super) struct Swap {
    /// The name of its draft in the folder.
    pub(super) draft: String,
    record: ExactPath,
    /// The original as it was read, and the draft as it was written. Each can stand for the other.
    versions: [String; 2],
}

impl Swap {
    pub(super) fn new(draft: String, record: &Path, versions: [&Metadata; 2]) -> Self {
        Self { draft, record: record.into(), versions: versions.map(version) }
    }
}

/// The part of its stamp that differs once a file has been written or replaced, as it is stored.
pub(super) fn version(file: &Metadata) -> String {
    let Stamp { identity, length, modified, .. } = file.into();
    format!("{identity} {length} {}", timestamp(modified))
}

pub(super) fn is_unused(processes: &ItemResult<ProcessTable>, path: &Path) -> bool {
    processes.as_ref().is_ok_and(|table| table.use_within(path).is_none())
}

pub(crate) struct Drafts(PathBuf);

impl Drafts {
    /// Takes the drafts out of the `trashed` that they were written in.
    pub(super) fn out_of(trashed: &TrashEntry, root: &Path, swaps: &[&Swap]) -> io::Result<Self> {
        std::fs::write(trashed.path().join(LIST), serde_json::to_vec(swaps)?)?;
        let folder = root.join(format!("{PREFIX}{}", stat(&trashed.path())?.identity()));
        trashed.move_back(&folder)?;
        // Or after a power cut the exchanges could be on the disk, and the new name not.
        sync_folder(root)?;
        Ok(Self(folder))
    }

    /// Deletes those that earlier runs left in `root`, and says why the others stay.
    pub(crate) fn discard_left_in(root: &Path) -> Vec<String> {
        let is_ours = |entry: &std::fs::DirEntry| {
            let own_name = || identity_at(&entry.path()).map(|it| format!("{PREFIX}{it}"));
            entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
                && own_name().is_ok_and(|name| entry.file_name() == *name)
        };
        let left: Vec<_> = entries_in(root).filter(is_ours).map(|it| Self(it.path())).collect();
        left.into_iter().filter_map(|left| left.discard().err()).map(String::from).collect()
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// Deletes the folder, or says why it stays.
    pub(super) fn discard(self) -> ItemResult<()> {
        let (folder, list) = (&self.0, self.0.join(LIST));
        let swaps: Vec<Swap> = read_json(&list, LIST_LIMIT).or_cannot("read", &list)?;
        // The processes come first: with no writer left, what the files hold is final.
        if !is_unused(&LiveState::read_processes(), folder) {
            return Err(cannot("delete", folder, &"a version of a record in it may be in use"));
        }
        for Swap { draft, record, versions } in &swaps {
            let file = folder.join(draft);
            let found = if_present(stat(&file)).or_cannot("read", &file)?;
            if found.is_some_and(|found| !versions.contains(&version(&found))) {
                let record = record.to_path_buf();
                return Err(ItemError::WrittenMeanwhile { record, draft: file });
            }
        }
        let root = folder.parent().unwrap_or(folder).to_owned();
        let _ = TrashEntry::move_own_aside(folder, root).or_cannot("delete", folder)?.purge();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_outlasts_the_swap_of_its_file() {
        let noticed = gleaner_testkit::changes_noticed(|file| version(&stat(file).unwrap()));
        assert_eq!(noticed, "grow touch replace");
    }
}
