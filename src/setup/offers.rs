//! The settings that are off unless set, and that setup offers to write into the user's config.
//!
//! A new offer is a constant here, a place in [`OFFERS`], and a flag in `commands/setup.rs`.

use std::path::PathBuf;

use gleaner_core::internal::units::{check_size_limit, format_size};
use gleaner_core::internal::{self, Settings, Source};
use gleaner_core::{Gleaner, Report, Result};
use schemars::JsonSchema;
use serde::Serialize;
use toml_edit::{DocumentMut, Item, Value};

use super::change::{Change, EditError, read};
use crate::progress::Progress;

#[derive(Clone, Serialize, JsonSchema)]
pub struct Offer {
    /// Dotted, as the config has it.
    pub key: &'static str,
    /// What a yes sets it to, as TOML.
    pub value: &'static str,
    /// The option of setup that says yes without a question.
    pub flag: &'static str,
    /// What passes then do, to follow "Passes can also".
    pub effect: &'static str,
    /// What the next pass would then free, beyond what it frees anyway.
    pub bytes: u64,
}

pub const BUDGET: Offer = Offer {
    key: "trees.budget",
    value: "\"10%\"",
    flag: "--budget 10%",
    effect: "keep all worktrees under 10% of the disk, by taking the cheapest losses early",
    bytes: 0,
};

pub const ALL_TREES: Offer = Offer {
    key: "trees.all",
    value: "true",
    flag: "--all-trees",
    effect: "remove hand-made worktrees, on the same proof as an agent's",
    bytes: 0,
};

pub const SHELVE: Offer = Offer {
    key: "trees.shelve",
    value: "true",
    flag: "--shelve",
    effect: "remove long-idle trees that have unsaved work, once that work is on the shelf, which never expires",
    bytes: 0,
};

const OFFERS: [Offer; 3] = [BUDGET, ALL_TREES, SHELVE];

/// Setup writes this one unless the user declines.
pub const KEEP_FREE: &str = "keep_free";

/// A value that the user has asked for.
#[derive(Clone)]
pub struct Choice {
    pub key: &'static str,
    pub value: Value,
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

/// Whether the config or one of the `choices` has answered it, either way.
pub fn is_answered(key: &str, settings: &Settings, choices: &[Choice]) -> bool {
    let mut set = settings.settings.iter().filter(|setting| setting.source != Source::BuiltIn);
    set.any(|setting| setting.key == key) || choices.iter().any(|choice| choice.key == key)
}

pub fn open(settings: &Settings, choices: &[Choice]) -> Vec<Offer> {
    OFFERS.into_iter().filter(|offer| !is_answered(offer.key, settings, choices)).collect()
}

/// What the next pass would do, if the config had these `choices`.
pub fn first_pass(gleaner: &Gleaner, choices: &[Choice]) -> Result<Report> {
    let text = read(&internal::settings(gleaner)?.file).ok().flatten().unwrap_or_default();
    // A config that cannot be edited is left alone, and the passes go by it as it is.
    let text = with_choices(&text, choices).unwrap_or(text);
    internal::preview_pass(&internal::with_config_text(gleaner, text)?, &Progress::new())
}

impl Offer {
    /// The same, with what it adds to `first_pass`, which is the one with these `choices`.
    pub fn sized(self, gleaner: &Gleaner, choices: &[Choice], first_pass: &Report) -> Result<Self> {
        let with_it = self::first_pass(gleaner, &[choices, &[self.accepted()]].concat())?;
        Ok(Self {
            bytes: with_it.totals.forecast().saturating_sub(first_pass.totals.forecast()),
            ..self
        })
    }

    pub fn sentence(&self) -> String {
        let size = if self.bytes == 0 { "nothing".into() } else { format_size(self.bytes) };
        format!("Passes can also {}. That would free {size} more now.", self.effect)
    }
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
