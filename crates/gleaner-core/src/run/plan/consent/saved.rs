//! Reads a plan from a file. That of a large store is far larger than what is kept of it, so it is never
//! in memory as a whole.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Agreed, Consent};
use crate::model::report::SCHEMA;
use crate::model::text::quote;
use crate::model::{Action, Error, Looked, Mode, Proof, Result, Stance, cannot};

/// What a report says that it is, and the rest of it.
#[derive(Deserialize)]
struct Saved<T> {
    schema: u32,
    mode: Mode,
    #[serde(default)]
    action: Action,
    created: Option<Timestamp>,
    items: T,
    #[serde(default)]
    looked: Looked,
}

#[derive(Deserialize)]
struct Going(#[serde(deserialize_with = "those_that_go")] Vec<Agreed>);

impl<T> Saved<T> {
    fn if_a_plan(self, path: &Path) -> Result<Self> {
        let why_not = match self {
            Self { action: Action::Compact, .. } => {
                "it is of compact, which deletes nothing".into()
            }
            Self { schema: SCHEMA, mode: Mode::Plan, .. } => return Ok(self),
            Self { schema: SCHEMA, .. } => "it is a receipt".into(),
            Self { schema, .. } => {
                format!("its schema is {schema}, and this gleaner reads {SCHEMA}")
            }
        };
        Err(not_a_plan(path, &why_not))
    }
}

impl Consent {
    /// Reads what `gleaner scan --json` printed. Items may have been taken out of it.
    pub fn read(path: &Path) -> Result<Self> {
        let file = gleaner_fs::open_regular(path).map_err(|error| unreadable(path, &error))?;
        let saved = parse::<Saved<Going>>(&file, path).or_else(|error| {
            // The items of another schema may not be readable, and then the schema is the cause to name.
            parse::<Saved<Option<IgnoredAny>>>(&file, path)?.if_a_plan(path).and(Err(error))
        })?;
        let Saved { created, items: Going(items), looked, .. } = saved.if_a_plan(path)?;
        let paths =
            items.iter().map(|item| &*item.path).chain(looked.paths.iter().map(AsRef::as_ref));
        let relative = paths.filter(|path| !path.is_absolute()).map(quote).next();
        match relative {
            Some(other) => Err(not_a_plan(path, &format!("{other} is not an absolute path"))),
            None => Ok(Self { created, items, looked, summed: HashSet::new() }),
        }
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
    struct Items;

    impl<'de> Visitor<'de> for Items {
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
    items.deserialize_seq(Items)
}

/// An item's `reason`, if that is a proof which this release knows.
pub(super) fn proof<'de, D: Deserializer<'de>>(reason: D) -> Result<Option<Proof>, D::Error> {
    Ok(serde_json::from_value(Deserialize::deserialize(reason)?).ok())
}
