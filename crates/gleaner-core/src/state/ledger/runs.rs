//! The log of receipts, which bounds itself. Unattended passes are many, so theirs stay only for as
//! long as they can be undone.

use rusqlite::Row;

use super::stored_receipt::StoredReceipt;
use super::{KEPT_MILLISECONDS, Ledger, milliseconds, run_parts, stored_receipt, to_json};
use crate::model::sums::LISTED;
use crate::model::{Environment, Kind, Report, Result};
use crate::state::attic::{AtticFolder, KEPT_FOR};
use crate::state::clock::Clock;

/// Of the runs that found nothing to do, only so many of the latest stay.
const IDLE_RUNS_KEPT: u32 = 20;

impl Ledger {
    /// Records a receipt, in the place of run `number` if given, and returns its number. Its sums are
    /// left out, since their parts were recorded batch by batch.
    pub(crate) fn record_run(
        &self,
        env: &Environment,
        number: Option<i64>,
        receipt: &Report,
    ) -> Result<i64> {
        // The attic outlives a ledger that was deleted, and its numbers stay taken.
        let taken = AtticFolder::all(env).iter().map(|its| its.run).max();
        let eventful =
            receipt.has_work() || receipt.items.iter().any(|item| item.verdict.is_reclaim());
        let going =
            receipt.items.iter().filter(|item| item.verdict.is_reclaim() && item.sum.is_none());
        let mut entries = 0;
        let (listed, apart): (Vec<_>, Vec<_>) = going.partition(|item| {
            entries += usize::from(item.kind == Kind::Entry);
            item.kind != Kind::Entry || entries <= LISTED
        });
        let text = to_json(&StoredReceipt::new(receipt, &listed));
        let created = receipt.created.as_millisecond();
        let now = milliseconds(Clock::read(env).earliest());
        self.write(|connection| {
            connection.execute(
                "INSERT OR REPLACE INTO runs VALUES
                 (ifnull(?1, (SELECT ?2 + 1 WHERE NOT EXISTS (SELECT * FROM runs WHERE number >= ?2))), ?3, ?4, ?5)",
                (number, taken, created, eventful, text),
            )?;
            let number = connection.last_insert_rowid();
            run_parts::replace(connection, number, None, &apart)?;
            connection.execute(
                "DELETE FROM runs WHERE created < ? OR number IN
                 (SELECT number FROM runs WHERE NOT eventful ORDER BY number DESC LIMIT -1 OFFSET ?)",
                (now - KEPT_MILLISECONDS, IDLE_RUNS_KEPT),
            )?;
            connection.execute(
                "DELETE FROM runs WHERE created < ? AND iif(json_valid(receipt), receipt ->> 'action', '') = 'unattended'",
                [now - i64::try_from(KEPT_FOR.as_millis()).unwrap_or_default()],
            )?;
            connection.execute("DELETE FROM run_parts WHERE run NOT IN (SELECT number FROM runs)", [])?;
            Ok(number)
        })
    }

    /// The latest first.
    pub(crate) fn run_numbers(&self) -> Result<Vec<i64>> {
        self.rows("SELECT number FROM runs ORDER BY number DESC", [], |row| row.get(0))
    }

    /// A run of very many entries has sums.
    pub(crate) fn run(&self, env: &Environment, number: i64) -> Result<Option<Report>> {
        let query = "SELECT number, created, receipt FROM runs WHERE number = ?";
        self.row(query, [number], |row| {
            let mut receipt = receipt_in(row)?;
            receipt.items.extend(run_parts::sums(&self.connection, env, row.get("number")?)?);
            Ok(receipt)
        })
    }
}

fn receipt_in(row: &Row) -> rusqlite::Result<Report> {
    let text = row.get_ref("receipt")?.as_bytes()?;
    Ok(stored_receipt::read(text, row.get("number")?, row.get("created")?))
}
