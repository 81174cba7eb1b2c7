//! Gives records another text, while their tool may write them at any moment.
//!
//! A rename would overwrite whatever the host wrote meanwhile. So a record is *exchanged* with its
//! draft, and what came out is then compared with what was read; if it differs, or some process has
//! it open, the two are exchanged again. [`Drafts`] sees to it that no version is lost meanwhile.

use std::cell::LazyCell;
use std::fs::File;
use std::io;
use std::io::Write;
use std::path::Path;

use gleaner_fs::{
    Extras, Metadata, MoreMetadata, TrashEntry, exchange, permissions, set_owner, stat,
};

use super::drafts::{Drafts, Swap, is_unused, version};
use crate::holds::live_state::LiveState;
use crate::model::cannot;

pub(crate) const SIZE_LIMIT: u64 = 512 << 20;

struct Ready<'a> {
    number: usize,
    path: &'a Path,
    original: Metadata,
    draft: Metadata,
    swap: Swap,
}

/// Records of one store that share one look at the processes. All the slow work comes first, so that
/// a record is out of its place only between two such looks.
pub(crate) struct Batch<'a> {
    root: &'a Path,
    trashed: TrashEntry,
    ready: Vec<Ready<'a>>,
}

fn is_at(file: &Metadata, path: &Path) -> bool {
    stat(path).is_ok_and(|now| version(&now) == version(file))
}

impl<'a> Batch<'a> {
    pub(crate) fn begin(root: &'a Path) -> io::Result<Self> {
        Ok(Self { root, trashed: TrashEntry::new_folder(root)?, ready: Vec::new() })
    }

    /// Drafts `text` with the record's owner, mode, extended attributes and date. `original` is from before it was read.
    pub(crate) fn add(
        &mut self,
        number: usize,
        path: &'a Path,
        original: Metadata,
        text: &[u8],
    ) -> io::Result<()> {
        let name = number.to_string();
        let draft = self.trashed.path().join(&name);
        let mut file = File::create_new(&draft)?;
        set_owner(&file, Some(original.owner), path.symlink_metadata()?.group())?;
        file.set_permissions(permissions(original.permissions))?;
        file.write_all(text)?;
        Extras::of(path)?.give_to(&draft)?;
        file.set_modified(original.modified)?;
        file.sync_all()?;
        let draft = stat(&draft)?;
        let swap = Swap::new(name, path, [&original, &draft]);
        self.ready.push(Ready { number, path, original, draft, swap });
        Ok(())
    }

    pub(crate) fn abandon(self) {
        let _ = self.trashed.purge();
    }

    /// Returns the number of each record that now has its new text, and that file.
    pub(crate) fn exchange(
        mut self,
        warnings: &mut Vec<String>,
    ) -> io::Result<Vec<(usize, Metadata)>> {
        let swaps: Vec<_> = self.ready.iter().map(|record| &record.swap).collect();
        let drafts = (!swaps.is_empty()).then(|| Drafts::out_of(&self.trashed, self.root, &swaps));
        let drafts = match drafts.transpose() {
            Ok(Some(drafts)) => drafts,
            none => {
                self.abandon();
                return none.map(|_| Vec::new());
            }
        };
        let before = LiveState::read_processes();
        self.ready.retain(|record| {
            is_unused(&before, record.path)
                && is_at(&record.original, record.path)
                && exchange(record.path, &drafts.path().join(&record.swap.draft))
                    .map_err(|error| warnings.push(cannot("rewrite", record.path, &error).into()))
                    .is_ok()
        });
        let (after, mut done) = (LazyCell::new(LiveState::read_processes), Vec::new());
        for Ready { number, path, original, draft, swap } in self.ready {
            let old = drafts.path().join(swap.draft);
            if is_unused(&after, &old) && is_at(&original, &old) {
                done.push((number, draft));
            } else if let Err(error) = take_back(path, &old, &draft) {
                warnings.push(cannot("put back", path, &error).into());
                // The draft may still be in its place, and then needs its backup.
                done.extend(is_at(&draft, path).then_some((number, draft)));
            }
        }
        warnings.extend(drafts.discard().err().map(String::from));
        Ok(done)
    }
}

/// Puts the host's version back in its place, unless it has written a later one over the draft.
fn take_back(record: &Path, old: &Path, draft: &Metadata) -> io::Result<()> {
    exchange(record, old)?;
    if version(&stat(old)?) == version(draft) { Ok(()) } else { exchange(record, old) }
}
