//! What forges have answered, as JSON under a key: a project's address, or the name of a rate limit.

use std::time::SystemTime;

use rusqlite::OptionalExtension;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{KEPT_MILLISECONDS, Ledger, from_json, milliseconds, to_json};
use crate::Result;

impl Ledger {
    pub(crate) fn forge_memory<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let query = "SELECT memory FROM forge_memory WHERE project = ?";
        self.read(|connection| {
            connection.query_row(query, [key], |row| from_json(row, "memory")).optional()
        })
    }

    pub(crate) fn remember_forge(
        &self,
        key: &str,
        memory: &impl Serialize,
        now: SystemTime,
    ) -> Result<()> {
        self.write(|connection| {
            let now = milliseconds(now);
            connection
                .execute("DELETE FROM forge_memory WHERE written < ?", [now - KEPT_MILLISECONDS])?;
            connection
                .execute(
                    "INSERT OR REPLACE INTO forge_memory VALUES (?, ?, ?)",
                    (key, now, to_json(memory)),
                )
                .map(drop)
        })
    }

    pub(crate) fn forget_forge(&self, key: &str) -> Result<()> {
        let statement = "DELETE FROM forge_memory WHERE project = ?";
        self.write(|connection| connection.execute(statement, [key]).map(drop))
    }
}
