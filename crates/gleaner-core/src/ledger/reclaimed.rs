//! The outputs that were removed, so that `restore` knows what to bring back.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Ledger, blob, from_json, path_from, to_json};
use crate::Result;
use crate::schemas::Moment;
use crate::text::lossy;

/// An output that gleaner removed.
#[derive(Clone, Debug, Serialize, serde::Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Reclaimed {
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    #[serde(serialize_with = "lossy::path")]
    pub tree: PathBuf,
    pub rule: String,
    #[serde(skip)]
    pub(crate) marks: Vec<String>,
    pub bytes: u64,
    #[schemars(with = "Moment")]
    pub removed: Timestamp,
    /// A rebuild began and did not finish.
    pub attempted: bool,
}

impl Ledger {
    pub(crate) fn reclaimed(&self) -> Result<Vec<Reclaimed>> {
        self.select_reclaimed(None)
    }

    /// Those whose tree may be at or around `folder`.
    pub(crate) fn reclaimed_above(&self, folder: &Path) -> Result<Vec<Reclaimed>> {
        self.select_reclaimed(Some(folder))
    }

    fn select_reclaimed(&self, above: Option<&Path>) -> Result<Vec<Reclaimed>> {
        self.read(|connection| {
            let mut query = connection.prepare(
                "SELECT * FROM reclaimed WHERE ?1 IS NULL OR substr(?1, 1, length(tree)) = tree ORDER BY +path",
            )?;
            let rows = query.query_map([above.map(blob)], |row| {
                Ok(Reclaimed {
                    path: path_from(row.get("path")?),
                    tree: path_from(row.get("tree")?),
                    rule: row.get("rule")?,
                    marks: from_json(row, "marks")?,
                    bytes: row.get::<_, i64>("bytes")?.unsigned_abs(),
                    removed: Timestamp::from_millisecond(row.get("removed")?).unwrap_or_default(),
                    attempted: row.get("attempted")?,
                })
            })?;
            rows.collect()
        })
    }

    /// An output that was only half rebuilt keeps its first record, which knew all of it.
    pub(crate) fn add_reclaimed(&self, outputs: &[Reclaimed]) -> Result<()> {
        self.write(|connection| {
            let mut insert = connection.prepare(
                "INSERT INTO reclaimed VALUES (?1, ?2, ?3, ?4, ?5, ?6, 0) ON CONFLICT (path) DO UPDATE
                 SET tree = ?2, rule = ?3, marks = ?4, bytes = ?5, removed = ?6 WHERE NOT attempted",
            )?;
            for Reclaimed { path, tree, rule, marks, bytes, removed, .. } in outputs {
                insert.execute((blob(path), blob(tree), rule, to_json(marks), bytes.cast_signed(), removed.as_millisecond()))?;
            }
            Ok(())
        })
    }

    pub(crate) fn mark_attempted<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        self.for_each_path("UPDATE reclaimed SET attempted = 1 WHERE path = ?", paths)
    }

    pub(crate) fn forget_reclaimed<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        self.for_each_path("DELETE FROM reclaimed WHERE path = ?", paths)
    }

    pub(super) fn for_each_path<'a>(
        &self,
        statement: &str,
        paths: impl Iterator<Item = &'a Path>,
    ) -> Result<()> {
        let mut paths = paths.peekable();
        if paths.peek().is_none() {
            return Ok(());
        }
        self.write(|connection| {
            let mut statement = connection.prepare(statement)?;
            paths.try_for_each(|path| statement.execute([blob(path)]).map(drop))
        })
    }
}
