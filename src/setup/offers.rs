//! The settings that are off unless set, and that setup offers to write into the user's config.
//!
//! A new offer is a constant here, a place in [`OFFERS`], and a flag in `commands/setup.rs`.

use std::path::PathBuf;

use gleaner_core::Result;
use gleaner_core::internal::units::check_size_limit;
use gleaner_core::internal::{Settings, Source};
use schemars::JsonSchema;
use serde::Serialize;
use toml_edit::{DocumentMut, Item, Value};

use super::change::{Change, EditError};

#[derive(Serialize, JsonSchema)]
pub struct Offer {
    /// Dotted, as the config has it.
    pub key: &'static str,
    /// What a yes sets it to, as TOML.
    pub value: &'static str,
    /// The option of setup that says yes without a question.
    pub flag: &'static str,
    /// What passes then do, to follow "Passes can also".
    pub effect: &'static str,
}

pub const KEEP_FREE: Offer = Offer {
    key: "keep_free",
    value: "\"10%\"",
    flag: "--keep-free 10%",
    effect: "shorten their waits when a disk has under 10% free, down to an hour for build folders and a day for worktrees",
};

pub const SHELVE: Offer = Offer {
    key: "trees.shelve",
    value: "true",
    flag: "--shelve",
    effect: "remove long-idle trees that have unsaved work, once that work is on the shelf, which never expires",
};

const OFFERS: [&Offer; 2] = [&KEEP_FREE, &SHELVE];

/// A value that the user has asked for.
pub struct Choice {
    key: &'static str,
    value: Value,
}

impl Offer {
    pub fn accepted(&self) -> Choice {
        self.set_to(self.value.parse::<Value>().expect("an offer's value is TOML"))
    }

    pub fn set_to(&self, value: impl Into<Value>) -> Choice {
        Choice { key: self.key, value: value.into() }
    }
}

/// For a flag whose value goes into the config as it was typed.
pub fn size_limit(text: &str) -> Result<String> {
    check_size_limit(text).map(|()| text.trim().to_owned())
}

/// The offers that neither the config nor one of the `choices` has answered, either way.
pub fn open(settings: &Settings, choices: &[Choice]) -> Vec<&'static Offer> {
    let set = settings.settings.iter().filter(|setting| setting.source != Source::BuiltIn);
    let answered: Vec<_> =
        set.map(|setting| &*setting.key).chain(choices.iter().map(|choice| choice.key)).collect();
    OFFERS.into_iter().filter(|offer| !answered.contains(&offer.key)).collect()
}

pub(super) fn change(config: PathBuf, choices: &[Choice]) -> Change {
    let lines: Vec<_> = choices.iter().map(|its| format!("{} = {}", its.key, its.value)).collect();
    Change::new("config", config, lines.join(", "), |text| {
        with_choices(text.unwrap_or_default(), choices).map(Some)
    })
}

/// Every comment and every other line stays as it is.
fn with_choices(text: &str, choices: &[Choice]) -> Result<String, EditError> {
    let (mark, body) = text.split_at(if text.starts_with('\u{feff}') { 3 } else { 0 });
    // Editors read a directive such as `#:schema` only at the very top.
    let directives = body
        .split_inclusive('\n')
        .take_while(|line| line.starts_with("#:") && line.ends_with('\n'));
    let (directives, body) = body.split_at(directives.map(str::len).sum());
    let mut document: DocumentMut = body.parse().map_err(|_| EditError::NotTheConfig)?;
    for Choice { key, value } in choices {
        let mut place = document.as_item_mut();
        for name in key.split('.') {
            if place.is_none() {
                *place = toml_edit::table();
            }
            place = place.get_mut(name).ok_or(EditError::NotTheConfig)?;
        }
        let mut value = value.clone();
        if let Some(old) = place.as_value() {
            *value.decor_mut() = old.decor().clone();
        }
        *place = Item::Value(value);
    }
    let mut edited = document.to_string();
    if text.contains("\r\n") {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Ok([mark, directives, &edited].concat())
}
