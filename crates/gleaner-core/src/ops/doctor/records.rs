//! Reads the ledger, the attic and the shelf through, to see that they are whole.

use super::{Finding, or_passed};
use crate::model::text::{count, quote};
use crate::model::{Environment, ItemError};
use crate::state::attic::{self, Parcel};
use crate::state::ledger::Ledger;
use crate::state::shelf::{Entry, NOTE};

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
    let folder = attic::attic(env);
    if let Err(error) = crate::model::error::if_present(folder.read_dir()) {
        let item_error = crate::model::cannot("read", &folder, &error);
        return vec![Finding::failed("attic", item_error, "make that folder readable for you")];
    }
    let parcels = Parcel::all(env);
    let damage = |parcel: &Parcel| {
        let remedy = format!(
            "run {} cannot be undone in full: restore {} from a backup, or delete it",
            parcel.run(),
            quote(&parcel.folder)
        );
        Some(Finding::failed("attic", parcel.verify().err()?, remedy))
    };
    let detail = format!("it is whole, with {}", count(parcels.len(), "parcel"));
    or_passed(parcels.iter().filter_map(damage).collect(), "attic", detail)
}

pub(super) fn shelf(env: &Environment) -> Vec<Finding> {
    let entries = match Entry::all(env) {
        Ok(entries) => entries,
        Err(item_error) => {
            return vec![Finding::failed("shelf", item_error, "make that folder readable for you")];
        }
    };
    let damage = |entry: &Entry| {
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
    let place = crate::state::shelf::warning(env)
        .map(|warning| Finding::failed("shelf", warning, "keep it outside the temp folders"));
    or_passed(entries.iter().filter_map(damage).chain(place).collect(), "shelf", detail)
}
