//! The outputs that were removed, so that `restore` knows what to bring back.
//!
//! A value that this release cannot read counts as unknown, and never as damage: the output is then
//! rebuilt without notes, and whatever stands in its place is taken to be the user's.

use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use jiff::Timestamp;

use super::{Ledger, blob, from_json, path_from, to_json, version};
use crate::model::{Attempt, Reclaimed, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The first format of the ledger that has notes.
const NOTES_SINCE: usize = 2;

impl Ledger {
    pub(crate) fn reclaimed(&self) -> Result<Vec<Reclaimed>> {
        self.select_reclaimed(None)
    }

    /// Those whose tree may be at or around `folder`.
    pub(crate) fn reclaimed_above(&self, folder: &Path) -> Result<Vec<Reclaimed>> {
        self.select_reclaimed(Some(folder))
    }

    fn select_reclaimed(&self, above: Option<&Path>) -> Result<Vec<Reclaimed>> {
        let query = "SELECT * FROM reclaimed WHERE ?1 IS NULL OR substr(?1, 1, length(tree)) = tree ORDER BY +path";
        self.rows(query, [above.map(blob)], |row| {
            let attempted = row.get("attempted")?;
            let all_that_is_known =
                if attempted { Attempt::Failed { left: None } } else { Attempt::Waiting };
            Ok(Reclaimed {
                path: path_from(row.get("path")?),
                tree: path_from(row.get("tree")?),
                rule: row.get("rule")?,
                marks: from_json(row, "marks").unwrap_or_default(),
                bytes: row.get::<_, i64>("bytes")?.unsigned_abs(),
                removed: Timestamp::from_millisecond(row.get("removed")?).unwrap_or_default(),
                attempted,
                fallback: None,
                attempt: from_json(row, "attempt").unwrap_or(all_that_is_known),
            })
        })
    }

    pub(crate) fn notes<Notes: DeserializeOwned + Default>(&self, path: &Path) -> Result<Notes> {
        if self.read(version)? < NOTES_SINCE {
            return Ok(Notes::default());
        }
        let packed =
            self.row("SELECT notes FROM notes WHERE path = ?", [blob(path)], |row| row.get(0))?;
        let unpack = |packed: Vec<u8>| {
            let text = std::io::read_to_string(ZlibDecoder::new(&packed[..])).ok()?;
            serde_json::from_str(&text).ok()
        };
        Ok(packed.and_then(unpack).unwrap_or_default())
    }

    /// Each takes the place of any earlier record of its path, and of that one's notes.
    pub(crate) fn add_reclaimed<Notes: Serialize>(
        &self,
        outputs: &[(&Reclaimed, Option<&Notes>)],
    ) -> Result<()> {
        if outputs.is_empty() {
            return Ok(());
        }
        self.write(|connection| {
            let mut forget = connection.prepare("DELETE FROM reclaimed WHERE path = ?")?;
            let mut insert =
                connection.prepare("INSERT INTO reclaimed VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
            let mut annotate = connection.prepare("INSERT INTO notes VALUES (?, ?)")?;
            for (Reclaimed { path, tree, rule, marks, bytes, removed, attempt, .. }, notes) in
                outputs
            {
                forget.execute([blob(path)])?;
                insert.execute((
                    blob(path),
                    blob(tree),
                    rule,
                    to_json(marks),
                    bytes.cast_signed(),
                    removed.as_millisecond(),
                    attempt.is_unfinished(),
                    to_json(attempt),
                ))?;
                if let Some(notes) = notes {
                    annotate.execute((blob(path), packed(notes)))?;
                }
            }
            Ok(())
        })
    }

    pub(crate) fn set_attempts(&self, attempts: &[(PathBuf, Attempt)]) -> Result<()> {
        let rows = attempts.iter().map(|(path, it)| (it.is_unfinished(), to_json(it), blob(path)));
        self.execute_each("UPDATE reclaimed SET attempted = ?, attempt = ? WHERE path = ?", rows)
    }

    pub(crate) fn forget_reclaimed<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        self.execute_each("DELETE FROM reclaimed WHERE path = ?", paths.map(|path| [blob(path)]))
    }
}

fn packed(notes: &impl Serialize) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    let written = encoder.write_all(to_json(notes).as_bytes());
    written.and_then(|()| encoder.finish()).expect("it is written to memory")
}
