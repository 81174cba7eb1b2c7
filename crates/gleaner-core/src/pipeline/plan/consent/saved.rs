//! Reads a plan from a file. That of a large store is far larger than what is kept of it, so it is never
//! in memory as a whole.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Agreed, Consent};
use crate::model::report::SCHEMA;
use crate::model::text::quote;
use crate::model::{Action, Error, Mode, Proof, Result, Stance, cannot};

#[derive(Deserialize)]
struct Header {
    schema: u32,
    mode: Mode,
    #[serde(default)]
    action: Action,
}

impl Consent {
    /// Reads what `gleaner scan --json` printed. Items may have been taken out of it.
    pub fn read(path: &Path) -> Result<Self> {
        let file = gleaner_fs::open_regular(path).map_err(|error| unreadable(path, &error))?;
        let why_not = match parse(&file, path)? {
            Header { action: Action::Compact, .. } => {
                "it is of compact, which deletes nothing".into()
            }
            Header { schema: SCHEMA, mode: Mode::Plan, .. } => {
                let consent: Self = parse(&file, path)?;
                let paths = consent.items.iter().map(|item| &*item.path);
                let mut paths = paths.chain(consent.paths().iter().map(AsRef::as_ref));
                match paths.find(|path| !path.is_absolute()).map(quote) {
                    Some(relative) => format!("{relative} is not an absolute path"),
                    None => return Ok(consent),
                }
            }
            Header { schema: SCHEMA, .. } => "it is a receipt".into(),
            Header { schema, .. } => {
                format!("its schema is {schema}, and this gleaner reads {SCHEMA}")
            }
        };
        Err(not_a_plan(path, &why_not))
    }
}

fn parse<T: DeserializeOwned>(mut file: &File, path: &Path) -> Result<T> {
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
    file.rewind().map_err(|error| unreadable(path, &error))?;
    let mut text = BufReader::with_capacity(64 << 10, file);
    let start = text.fill_buf().map_err(|error| unreadable(path, &error))?;
    // The buffer may end in the middle of a letter.
    if str::from_utf8(start).is_err_and(|error| error.error_len().is_some()) {
        return Err(not_a_plan(path, &"it is not saved as UTF-8"));
    }
    if start.starts_with(BYTE_ORDER_MARK) {
        text.consume(BYTE_ORDER_MARK.len());
    }
    serde_json::from_reader(text).map_err(|error| {
        if error.is_io() { unreadable(path, &error) } else { not_a_plan(path, &error) }
    })
}

fn unreadable(path: &Path, why: &dyn Display) -> Error {
    Error::usage(cannot("read the plan", path, why))
}

fn not_a_plan(path: &Path, why: &dyn Display) -> Error {
    Error::usage(format!("{} is not a plan: {why}", quote(path)))
        .with_hint("save one with: gleaner scan --json > plan.json")
}

/// The items of a plan, without those that it keeps.
pub(super) fn those_that_go<'de, D: Deserializer<'de>>(items: D) -> Result<Vec<Agreed>, D::Error> {
    struct Going;

    impl<'de> Visitor<'de> for Going {
        type Value = Vec<Agreed>;

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("a list of items")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| items.next_element::<Agreed>().transpose())
                .filter(|item| !item.as_ref().is_ok_and(|item| item.verdict != Stance::Reclaim))
                .collect()
        }
    }
    items.deserialize_seq(Going)
}

/// An item's `reason`, if that is a proof which this release knows.
pub(super) fn proof<'de, D: Deserializer<'de>>(reason: D) -> Result<Option<Proof>, D::Error> {
    Ok(serde_json::from_value(Deserialize::deserialize(reason)?).ok())
}
