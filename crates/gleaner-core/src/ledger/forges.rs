use std::time::SystemTime;

use rusqlite::OptionalExtension;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{KEPT_MILLISECONDS, Ledger, from_json, milliseconds, to_json};
use crate::Result;

impl Ledger {
    pub(crate) fn forge_memory<T: DeserializeOwned>(&self, project: &str) -> Result<Option<T>> {
        let query = "SELECT memory FROM forge_memory WHERE project = ?";
        self.read(|connection| {
            connection.query_row(query, [project], |row| from_json(row, "memory")).optional()
        })
    }

    pub(crate) fn remember_forge(
        &self,
        project: &str,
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
                    (project, now, to_json(memory)),
                )
                .map(drop)
        })
    }
}
