//! Reads the ledger, the attic and the shelf through, to see that they are whole.

use super::{Finding, or_passed};
use crate::backup::attic::AtticRecord;
use crate::backup::shelf::{NOTE, ShelfRecord};
use crate::model::text::{count, quote};
use crate::model::{Environment, ItemError};
use crate::state::ledger::Ledger;

pub(super) fn ledger(env: &Environment) -> Finding {
    let pins = |ledger: Ledger| ledger.verify().and_then(|()| ledger.pins());
    match Ledger::open_existing(env).and_then(|ledger| ledger.map(pins).transpose()) {
        Ok(Some(pins)) => {
            Finding::passed("ledger", format!("it is whole, with {}", count(pins.len(), "pin")))
        }
        Ok(None) => Finding::passed("ledger", "nothing has been recorded yet"),
        Err(error) => Finding::of_error(
            "ledger",
            &error.into(),
            "make that file readable and writable for you",
        ),
    }
}

pub(super) fn attic(env: &Environment) -> Vec<Finding> {
    let folder = crate::state::attic::attic(env);
    if let Err(error) = crate::model::error::if_present(folder.read_dir()) {
        let item_error = crate::model::cannot("read", &folder, &error);
        return vec![Finding::failed("attic", item_error, "make that folder readable for you")];
    }
    let attic_records = AtticRecord::all(env);
    let damage = |attic_record: &AtticRecord| {
        let remedy = format!(
            "run {} cannot be undone in full: restore {} from a backup, or delete it",
            attic_record.run(),
            quote(&attic_record.folder)
        );
        Some(Finding::failed("attic", attic_record.verify().err()?, remedy))
    };
    let detail = format!("it is whole, with {}", count(attic_records.len(), "parcel"));
    or_passed(attic_records.iter().filter_map(damage).collect(), "attic", detail)
}

pub(super) fn shelf(env: &Environment) -> Vec<Finding> {
    let entries = match ShelfRecord::all(env) {
        Ok(entries) => entries,
        Err(item_error) => {
            return vec![Finding::failed("shelf", item_error, "make that folder readable for you")];
        }
    };
    let damage = |entry: &ShelfRecord| {
        let item_error = entry.verify().err()?;
        let remedy = match item_error {
            ItemError::LaterShelf { .. } => "upgrade gleaner".to_owned(),
            _ => format!(
                "restore that entry from a backup, or save what is left of it as {} says",
                quote(entry.folder.join(NOTE))
            ),
        };
        Some(Finding::failed("shelf", item_error, remedy))
    };
    let detail = format!("it is whole, with {}", count(entries.len(), "entry"));
    let place = crate::backup::shelf::warning(env)
        .map(|warning| Finding::failed("shelf", warning, "keep it outside the temp folders"));
    or_passed(entries.iter().filter_map(damage).chain(place).collect(), "shelf", detail)
}
