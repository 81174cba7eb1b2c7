//! The table of pins.

use std::path::PathBuf;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Ledger, blob, milliseconds, path_from};
use crate::model::Result;
use crate::model::text::lossy;

/// Keeps a path with all that is in it, or one branch of the repository there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Pin {
    /// The pinned path, or for a branch its repository's main checkout.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// The branch, if only that is pinned.
    pub branch: Option<String>,
    #[serde(skip)]
    pub(crate) identity: Option<String>,
}

impl Ledger {
    pub(crate) fn pins(&self) -> Result<Vec<Pin>> {
        let query = "SELECT path, nullif(branch, ''), identity FROM pins ORDER BY path, branch";
        self.rows(query, [], |row| {
            Ok(Pin { path: path_from(row.get(0)?), branch: row.get(1)?, identity: row.get(2)? })
        })
    }

    pub(crate) fn add_pin(&self, pin: &Pin, now: SystemTime) -> Result<()> {
        let branch = pin.branch.as_deref().unwrap_or_default();
        let values = (blob(&pin.path), branch, &pin.identity, milliseconds(now));
        self.execute("INSERT OR REPLACE INTO pins VALUES (?, ?, ?, ?)", values).map(drop)
    }

    /// Says whether there was such a pin.
    pub(crate) fn remove_pin(&self, pin: &Pin) -> Result<bool> {
        let values = (blob(&pin.path), pin.branch.as_deref().unwrap_or_default());
        Ok(self.execute("DELETE FROM pins WHERE path = ? AND branch = ?", values)? > 0)
    }
}
