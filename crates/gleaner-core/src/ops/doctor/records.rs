//! Reads the ledger, the attic and the shelf through, to see that they are whole.

use super::{Finding, or_passed};
use crate::backup::catalogue::Catalogue;
use crate::backup::shelf::{self, NOTE};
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
    let catalogue = Catalogue::of(env);
    if let Err(error) = catalogue.check_attic() {
        return vec![Finding::failed("attic", error, "make that folder readable for you")];
    }
    let damaged = catalogue.attic().iter().filter_map(|(record, contents)| {
        let error =
            contents.as_ref().map_err(Clone::clone).and_then(|its| record.verify(its)).err()?;
        let remedy = format!(
            "run {} cannot be undone in full: restore {} from a backup, or delete it",
            record.run,
            quote(&record.folder)
        );
        Some(Finding::failed("attic", error, remedy))
    });
    let detail = format!("it is whole, with {}", count(catalogue.attic().len(), "record"));
    or_passed(damaged.collect(), "attic", detail)
}

pub(super) fn shelf(env: &Environment) -> Vec<Finding> {
    let catalogue = Catalogue::of(env);
    let records = match catalogue.shelf() {
        Ok(records) => records,
        Err(error) => {
            return vec![Finding::failed("shelf", error, "make that folder readable for you")];
        }
    };
    let damaged = records.iter().filter_map(|(record, contents)| {
        let error =
            contents.as_ref().map_err(Clone::clone).and_then(|its| record.verify(its)).err()?;
        let remedy = match error {
            ItemError::LaterShelf { .. } => "upgrade gleaner".to_owned(),
            _ => format!(
                "restore that entry from a backup, or save what is left of it as {} says",
                quote(record.folder.join(NOTE))
            ),
        };
        Some(Finding::failed("shelf", error, remedy))
    });
    let detail = format!("it is whole, with {}", count(records.len(), "entry"));
    let place = shelf::warning(env)
        .map(|warning| Finding::failed("shelf", warning, "keep it outside the temp folders"));
    or_passed(damaged.chain(place).collect(), "shelf", detail)
}
