//! Lists the shelf, deletes from it, and brings a tree back from it.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::Gleaner;
use super::undo::unpack::unless_stopped;
use super::undo::{RestoreOutcome, UndoItem};
use crate::backup::restore_note::is_vacant;
use crate::backup::shelf::ShelfRecord;
use crate::backup::shelf::contents::{ShelfContents, Sort};
use crate::backup::tree::bring_back::Return;
use crate::backup::tree::put_back::position;
use crate::kinds::trees::shelving::round::recover;
use crate::model::report::SCHEMA;
use crate::model::schema_parts::Moment;
use crate::model::text::{lossy, quote};
use crate::model::{Error, Kind, Observer, Result};
use crate::state::locks::StateLock;

/// What is on the shelf.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Shelf {
    /// The version of this JSON.
    pub schema: u32,
    /// Where the shelf is.
    #[serde(serialize_with = "lossy::path")]
    pub folder: PathBuf,
    /// The latest first.
    pub entries: Vec<ShelfEntry>,
    /// What endangers it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// One thing on the shelf: a tree, or some files from an output.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ShelfEntry {
    /// Its name, which is also that of its folder.
    pub name: String,
    /// What it was taken from. This and what follows are `None` for an entry that cannot be read.
    pub kind: Option<Kind>,
    /// Where that was.
    #[serde(serialize_with = "lossy::option")]
    pub path: Option<PathBuf>,
    /// The tree that it is, or lay in.
    #[serde(serialize_with = "lossy::option")]
    pub tree: Option<PathBuf>,
    /// The branch that a tree had out.
    pub branch: Option<String>,
    /// When it was shelved.
    #[schemars(with = "Option<Moment>")]
    pub created: Option<Timestamp>,
    /// What it takes on the shelf.
    pub bytes: u64,
    /// What is in it, or why it cannot be read.
    pub summary: String,
}

impl ShelfEntry {
    fn of(entry: &ShelfRecord) -> Self {
        let record = entry.contents();
        let summary =
            record.as_ref().map_or_else(String::from, |record| record.label.summary.clone());
        let record = record.ok();
        let path = record.as_ref().map(|record| record.label.path.to_path_buf());
        let (kind, tree, branch) = match record.as_ref().map(|record| &record.label.sort) {
            Some(Sort::Tree(tree)) => (Some(Kind::Tree), path.clone(), tree.branch.clone()),
            Some(Sort::Strays { tree, .. }) => (Some(Kind::Output), Some(tree.to_path_buf()), None),
            Some(Sort::Unknown) | None => (None, None, None),
        };
        let created = record.map(|record| record.created);
        Self {
            name: entry.name.clone(),
            kind,
            path,
            tree,
            branch,
            created,
            bytes: entry.bytes(),
            summary,
        }
    }
}

impl Gleaner {
    /// Lists the shelf. Changes nothing.
    pub fn shelf(&self) -> Result<Shelf> {
        let mut entries: Vec<_> = ShelfRecord::all(&self.env)?.iter().map(ShelfEntry::of).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.created));
        let warnings = Vec::from_iter(crate::backup::shelf::warning(&self.env));
        Ok(Shelf { schema: SCHEMA, folder: self.env.shelf_folder(), entries, warnings })
    }

    fn entry_named(&self, name: &str) -> Result<ShelfRecord> {
        let name = name.trim().trim_end_matches('/');
        let is_named = |entry: &ShelfRecord| entry.name == name || entry.folder.as_os_str() == name;
        ShelfRecord::all(&self.env)?.into_iter().find(is_named).ok_or_else(|| {
            Error::not_found(format!("nothing on the shelf is called {}", quote(name)))
                .with_hint("`gleaner shelf` lists the names")
        })
    }

    /// The same collector, once it holds the run lock.
    pub(super) fn with_run_lock(&self, observer: &dyn Observer) -> Result<Self> {
        let lock = StateLock::Run.wait_for(&self.env, observer)?;
        Ok(Self { env: self.env.clone().holding(Some(lock)), ..self.clone() })
    }

    /// Brings back a shelved tree, or only says what that would do. For real, it needs the run lock.
    pub(super) fn unshelve(
        &self,
        entry: &ShelfRecord,
        record: &ShelfContents,
        for_real: bool,
        observer: &dyn Observer,
    ) -> Option<UndoItem> {
        let (tree, path) = (record.tree()?, record.label.path.to_path_buf());
        if for_real {
            // Or the next run would finish a killed one's removal after it was undone.
            recover(&self.env, observer);
        }
        let (outcome, detail) = if !is_vacant(&path) {
            // Git would go on looking for a worktree at its old path.
            let how = if path.join(".git").is_file() { " with git worktree move" } else { "" };
            let advice =
                format!("something is at that path; move it away{how} to get {} back", entry.name);
            (
                RestoreOutcome::Skipped,
                if entry.folder.exists() { advice } else { "it never left".to_owned() },
            )
        } else if for_real {
            unless_stopped(observer, || {
                let standing = Return { env: &self.env, observer, entry, record, tree }.run()?;
                Ok(format!("from the shelf, {standing}"))
            })
        } else {
            (
                RestoreOutcome::Planned,
                format!("from the shelf, {}", position(tree.branch.as_deref(), true)),
            )
        };
        Some(UndoItem { kind: Kind::Tree, path, branch: None, outcome, detail })
    }
}

/// The entry with this name.
pub fn shelf_entry(gleaner: &Gleaner, name: &str) -> Result<ShelfEntry> {
    gleaner.entry_named(name).map(|entry| ShelfEntry::of(&entry))
}

/// Deletes an entry for good, although it may be the only copy of what is in it.
pub fn drop_from_shelf(
    gleaner: &Gleaner,
    name: &str,
    observer: &dyn Observer,
) -> Result<ShelfEntry> {
    let this = gleaner.with_run_lock(observer)?;
    let entry = this.entry_named(name)?;
    let described = ShelfEntry::of(&entry);
    entry.discard(&this.env).map(|()| described).map_err(Error::from)
}
