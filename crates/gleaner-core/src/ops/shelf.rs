//! Lists the shelf, and deletes from it.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::Gleaner;
use crate::backup::catalogue::{Catalogue, ReadShelf};
use crate::backup::shelf::contents::Sort;
use crate::model::report::{SCHEMA, system_time};
use crate::model::schema_parts::Moment;
use crate::model::text::{lossy, quote};
use crate::model::{Error, Kind, Observer, Result};
use crate::state::clock::Clock;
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
    /// It has only the ignored files of a finished tree, and `shelf drop --older-than` clears it out.
    pub leftovers: bool,
}

impl ShelfEntry {
    fn of((record, contents): &ReadShelf) -> Self {
        let label = contents.as_ref().map(|contents| &contents.label);
        let path = label.ok().map(|label| label.path.to_path_buf());
        let (kind, tree, branch) = match label.map(|label| &label.sort) {
            Ok(Sort::Tree(tree)) => (Some(Kind::Tree), path.clone(), tree.branch.clone()),
            Ok(Sort::Strays { tree, .. }) => (Some(Kind::Output), Some(tree.to_path_buf()), None),
            Ok(Sort::Unknown) | Err(_) => (None, None, None),
        };
        Self {
            name: record.name.clone(),
            kind,
            path,
            tree,
            branch,
            created: contents.as_ref().ok().map(|contents| contents.created),
            bytes: record.bytes(),
            leftovers: label.is_ok_and(|label| label.leftovers),
            summary: label.map_or_else(String::from, |label| label.summary.clone()),
        }
    }
}

impl Gleaner {
    /// Lists the shelf. Changes nothing.
    pub fn shelf(&self) -> Result<Shelf> {
        let mut entries: Vec<_> =
            Catalogue::of(&self.env).shelf()?.iter().map(ShelfEntry::of).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.created));
        let warnings = Vec::from_iter(crate::backup::shelf::warning(&self.env));
        Ok(Shelf { schema: SCHEMA, folder: self.env.shelf_folder(), entries, warnings })
    }

    /// The same, once it holds the run lock.
    pub(super) fn with_run_lock(&self, observer: &dyn Observer) -> Result<Self> {
        let lock = StateLock::Run.wait_for(&self.env, observer)?;
        Ok(Self { env: self.env.clone().holding(Some(lock)), ..self.clone() })
    }
}

fn named<'c>(catalogue: &'c Catalogue, name: &str) -> Result<&'c ReadShelf> {
    let name = name.trim().trim_end_matches('/');
    catalogue.named(name)?.ok_or_else(|| {
        Error::not_found(format!("nothing on the shelf is called {}", quote(name)))
            .with_hint("`gleaner shelf` lists the names")
    })
}

/// The entry with this name.
pub fn shelf_entry(gleaner: &Gleaner, name: &str) -> Result<ShelfEntry> {
    named(&Catalogue::of(&gleaner.env), name).map(ShelfEntry::of)
}

/// The leftovers of finished trees that have been on the shelf for at least so long.
pub fn old_leftovers(gleaner: &Gleaner, age: Duration) -> Result<Vec<ShelfEntry>> {
    // Deleting cannot be undone, so it goes by the time that is sure.
    let now = Clock::read(&gleaner.env).earliest();
    let is_old = |created| now.duration_since(system_time(created)).is_ok_and(|its| its >= age);
    let mut entries = gleaner.shelf()?.entries;
    entries.retain(|entry| entry.leftovers && entry.created.is_some_and(is_old));
    Ok(entries)
}

/// Deletes these entries for good, although each may be the only copy of what is in it.
pub fn drop_from_shelf(
    gleaner: &Gleaner,
    names: &[&str],
    observer: &dyn Observer,
) -> Result<Vec<ShelfEntry>> {
    let this = gleaner.with_run_lock(observer)?;
    let catalogue = Catalogue::of(&this.env);
    let drop = |name: &&str| {
        let read @ (record, _) = named(&catalogue, name)?;
        let described = ShelfEntry::of(read);
        record.discard(&this.env)?;
        Ok(described)
    };
    names.iter().map(drop).collect()
}
