//! What forges have answered, as JSON under a key: a project's address, or the name of a rate limit.
//! Losing any of it costs only another question, so no failure here is reported.

use serde_json::Value;

use super::{KEPT_MILLISECONDS, Ledger, from_json, milliseconds, to_json};
use crate::forge::answers::AnswerStore;
use crate::model::Environment;

/// The ledger of this environment, which is opened anew for each key.
pub(crate) struct StoredAnswers<'a>(pub(crate) &'a Environment);

impl AnswerStore for StoredAnswers<'_> {
    fn read(&self, key: &str) -> Option<Value> {
        let query = "SELECT memory FROM forge_memory WHERE project = ?";
        let ledger = Ledger::open_existing(self.0).ok()??;
        ledger.row(query, [key], |row| from_json(row, "memory")).ok()?
    }

    fn write(&self, key: &str, value: &Value) {
        let (Ok(ledger), now) = (Ledger::open(self.0), milliseconds(self.0.now())) else { return };
        let _ = ledger.write(|connection| {
            connection
                .execute("DELETE FROM forge_memory WHERE written < ?", [now - KEPT_MILLISECONDS])?;
            connection.execute(
                "INSERT OR REPLACE INTO forge_memory VALUES (?, ?, ?)",
                (key, now, to_json(value)),
            )
        });
    }

    fn remove(&self, key: &str) {
        let Ok(ledger) = Ledger::open(self.0) else { return };
        let _ = ledger.execute("DELETE FROM forge_memory WHERE project = ?", [key]);
    }
}
