//! Reads a receipt from the log. It may have words that a later release wrote, or be damaged. Neither
//! may hide the run, so what is understood is kept, and a warning says that there was more.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::report::SCHEMA;
use crate::model::text::inert;
use crate::model::{Item, Mode, Proof, Report};

pub(super) fn read(text: &[u8], created: i64) -> Report {
    serde_json::from_slice(text).unwrap_or_else(|_| {
        let created = Timestamp::from_millisecond(created).unwrap_or_default();
        let mut known = json!({
            "schema": SCHEMA, "mode": Mode::Receipt, "created": created, "items": [], "totals": {}
        });
        let mut stored: serde_json::Map<_, _> = serde_json::from_slice(text).unwrap_or_default();
        let items = stored.remove("items").unwrap_or_default();
        for (key, value) in stored {
            let mut tried = known.clone();
            tried[key] = value;
            if Report::deserialize(&tried).is_ok() {
                known = tried;
            }
        }
        let mut receipt = Report::deserialize(&known).expect("each part was tried");
        receipt.items = items.as_array().into_iter().flatten().filter_map(item).collect();
        receipt.warnings.push("this release does not understand all of this receipt".to_owned());
        receipt
    })
}

fn item(stored: &Value) -> Option<Item> {
    Item::deserialize(stored).ok().or_else(|| {
        let mut known = stored.as_object()?.clone();
        let proof = known.insert("reason".to_owned(), json!(Proof::Unrecognized))?;
        let mut item = Item::deserialize(Value::from(known)).ok()?;
        item.detail = format!("{}: {}", inert(proof.as_str()?), item.detail);
        Some(item)
    })
}
