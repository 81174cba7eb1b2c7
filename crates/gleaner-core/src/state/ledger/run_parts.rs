//! The entries of a run that are too many for its receipt. They are stored compressed, beside their
//! sums, so that listing the runs reads only the sums.

use std::io::{self, BufWriter, Write};

use jiff::Timestamp;
use rusqlite::Connection;

use super::stored_receipt::{item_from_json, item_to_json};
use super::{Ledger, damaged, version};
use crate::model::sums::{Parts, Sums};
use crate::model::{Environment, Error, Item, Result};

/// The most items in one part, which is what is unpacked at a time.
const PART: usize = 8_192;

impl Ledger {
    /// Records the entries of one batch of a run, in the place of what was recorded for that batch.
    pub(crate) fn record_batch(&self, run: i64, batch: u32, items: &[&Item]) -> Result<()> {
        self.write(|connection| replace(connection, run, Some(batch), items))
    }

    pub(crate) fn forget_batches_from(&self, run: i64, batch: u32) -> Result<()> {
        self.execute("DELETE FROM run_parts WHERE run = ? AND batch >= ?", (run, batch)).map(drop)
    }
}

/// `batch` is `None` for the items that are written with the receipt.
pub(super) fn replace(
    connection: &Connection,
    run: i64,
    batch: Option<u32>,
    items: &[&Item],
) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM run_parts WHERE run = ? AND batch IS ?", (run, batch))?;
    for items in items.chunks(PART) {
        // Nothing that goes has a date on which it is due.
        let mut sums = Sums::new(Timestamp::default());
        let numbers: Vec<_> = items.iter().map(|item| sums.add(item)).collect();
        for (number, sum) in sums.into_items().iter().enumerate() {
            let alike = items.iter().zip(&numbers).filter(|(_, its)| **its == number);
            let packed = pack(alike.map(|(item, _)| *item))
                .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
            let count = u32::try_from(sum.count()).unwrap_or(u32::MAX);
            connection.execute(
                "INSERT INTO run_parts VALUES (NULL, ?, ?, ?, ?, ?)",
                (run, batch, count, item_to_json(sum), packed),
            )?;
        }
    }
    Ok(())
}

fn pack<'i>(items: impl Iterator<Item = &'i Item>) -> io::Result<Vec<u8>> {
    let mut lines = BufWriter::new(zstd::Encoder::new(Vec::new(), 1)?);
    for item in items {
        writeln!(lines, "{}", item_to_json(item))?;
    }
    lines.into_inner()?.finish()
}

/// The sums of a run. Each reads its parts from the ledger when it is asked for them.
pub(super) fn sums(
    connection: &Connection,
    env: &Environment,
    run: i64,
) -> rusqlite::Result<Vec<Item>> {
    if version(connection)? < 2 {
        return Ok(Vec::new());
    }
    let query = "SELECT part, count, sum FROM run_parts WHERE run = ? ORDER BY part";
    let mut query = connection.prepare(query)?;
    let (mut rows, mut sums) = (query.query([run])?, Sums::new(Timestamp::default()));
    let mut parts: Vec<Vec<i64>> = Vec::new();
    while let Some(row) = rows.next()? {
        let Some(sum) = item_from_json(row.get_ref("sum")?.as_bytes()?) else { continue };
        let number = sums.add(&sum.standing_for(row.get::<_, u32>("count")? as usize));
        parts.resize_with(parts.len().max(number + 1), Vec::new);
        parts[number].push(row.get("part")?);
    }
    let link = |(sum, parts): (Item, _)| sum.with_parts(Logged { env: env.clone(), run, parts });
    Ok(sums.into_items().into_iter().zip(parts).map(link).collect())
}

struct Logged {
    env: Environment,
    run: i64,
    parts: Vec<i64>,
}

impl Logged {
    fn unpack(&self, part: i64) -> Result<Vec<Item>> {
        let ledger = Ledger::open_existing(&self.env)?;
        let ledger = ledger.ok_or_else(|| Error::failed("the ledger has gone"))?;
        let query = "SELECT items FROM run_parts WHERE part = ? AND run = ?";
        let packed: Option<Vec<u8>> = ledger.row(query, [part, self.run], |row| row.get(0))?;
        // A run that is still under way replaces its latest part.
        let Some(packed) = packed else { return Ok(Vec::new()) };
        let lines = zstd::decode_all(&*packed).map_err(|error| damaged(&ledger.file, &error))?;
        Ok(lines.split(|&byte| byte == b'\n').filter_map(item_from_json).collect())
    }
}

impl Parts for Logged {
    fn each(&self) -> Box<dyn Iterator<Item = Result<Item>> + '_> {
        Box::new(self.parts.iter().flat_map(|&part| match self.unpack(part) {
            Ok(items) => items.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }))
    }
}
