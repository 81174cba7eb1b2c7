//! The first step of `restore PATH`: brings back whatever was at that path and is gone. Its outputs are
//! rebuilt afterwards. Nothing is overwritten.
//!
//! Lock order: the collector's lock, which is taken only if there is something to bring back, and is
//! released before any rebuild.

use std::path::{Path, PathBuf};

use crate::model::Result;
use crate::model::paths::resolved;
use crate::ops::Gleaner;
use crate::ops::undo::UndoItem;
use crate::state::shelf::Entry;
use crate::state::shelf::record::Record;

/// Whether to ask for `path` is to ask for what was at `former`: that very path; or, where both are
/// gone, something in it or around it.
fn asks_for(path: &Path, former: &Path) -> bool {
    let is_gone = |path: &Path| path.symlink_metadata().is_err();
    path == former
        || (is_gone(path)
            && is_gone(former)
            && (path.starts_with(former) || former.starts_with(path)))
}

impl Gleaner {
    /// Returns what became of each thing, and the path whose outputs are to be rebuilt next.
    pub(super) fn bring_back(&self, typed: &Path) -> Result<(Vec<UndoItem>, PathBuf)> {
        let path = resolved(&self.env.absolute(typed)?);
        if self.shelved_at(&path)?.is_empty() {
            return Ok((Vec::new(), typed.into()));
        }
        let this = self.as_collector(&())?;
        let shelved = this.shelved_at(&path)?;
        let named = shelved.iter().find(|(entry, _)| entry.folder == path);
        let next = named.map_or(typed.into(), |(_, record)| record.label.path.to_path_buf());
        let items = shelved.iter().filter_map(|(entry, record)| this.unshelve(entry, record, true));
        Ok((items.collect(), next))
    }

    /// The latest entry of each tree that `path` asks for, an outer tree before one in it. An earlier
    /// entry is asked for by its own folder.
    fn shelved_at(&self, path: &Path) -> Result<Vec<(Entry, Record)>> {
        let mut entries = Entry::readable(&self.env)?;
        entries.retain(|(entry, record)| {
            record.tree().is_some()
                && (entry.folder == path || asks_for(path, &resolved(&record.label.path)))
        });
        entries.reverse();
        entries.sort_by(|(_, a), (_, b)| Path::cmp(&a.label.path, &b.label.path));
        entries.dedup_by(|(_, a), (_, b)| *a.label.path == *b.label.path);
        Ok(entries)
    }
}
