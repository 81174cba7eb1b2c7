//! The `[store]` tables.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::forms;
use super::repeats::Repeat;
use crate::config::strings::{deserialize_checked, one_or_many};
use crate::config::{Locations, Patterns, glob};
use crate::profiles::setting::ToolSetting;
use crate::schemas::OneOrMany;
use crate::units::{SizeLimit, TimeLimit};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Store {
    /// A path, or a list in which the first whose `$VARIABLE` is set counts.
    pub(crate) root: Locations,
    /// A percentage is of the filesystem.
    #[serde(default)]
    pub(super) budget: SizeLimit,
    #[serde(default)]
    pub(super) budget_min: SizeLimit,
    #[serde(default)]
    pub(super) budget_max: SizeLimit,
    /// An entry that changed within this time stays.
    #[serde(default = "ten_minutes")]
    pub(super) grace: TimeLimit,
    /// The user has opted this store's history in.
    #[serde(default)]
    pub(super) history: bool,
    /// The user has agreed that `store boot` sets the buckets' `repeats` to null.
    #[serde(default)]
    pub(super) drop_repeats: bool,
    #[serde(default)]
    pub(super) bucket: IndexMap<String, Bucket>,
    /// Its tool's own settings, which win where they keep longer.
    #[serde(default)]
    pub(super) setting: IndexMap<String, ToolSetting>,
}

fn ten_minutes() -> TimeLimit {
    TimeLimit(Some(std::time::Duration::from_mins(10)))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Bucket {
    /// Patterns below the root. One that ends in `/` matches folders only. They may hold name forms
    /// such as `<uuid>` and `<number>`.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(super) entries: Vec<EntryPattern>,
    /// A folder is an entry only if this file is in it.
    pub(super) holding: Option<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(super) companions: Vec<Companion>,
    #[serde(default)]
    pub(super) skip: Patterns,
    #[serde(default)]
    pub(super) protect: Patterns,
    /// So many of the newest are protected, even from `ttl`.
    #[serde(default)]
    pub(super) protect_newest: usize,
    /// Why its entries are sized and shown, and never removed.
    pub(super) report_only: Option<String>,
    #[serde(default)]
    pub(super) ttl: TimeLimit,
    /// A percentage is of the store's budget.
    #[serde(default)]
    pub(super) cap: SizeLimit,
    /// A floor under `cap` and `budget`.
    #[serde(default = "one")]
    pub(super) keep_newest: usize,
    #[serde(default)]
    pub(super) class: Class,
    #[serde(default)]
    pub(super) owner: Vec<Marker>,
    #[serde(default)]
    pub(super) repeats: Vec<Repeat>,
}

fn one() -> usize {
    1
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Class {
    #[default]
    Derived,
    History,
}

/// A JSON file in an entry, and the key in it that names the entry's project.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Marker {
    pub(super) file: String,
    pub(super) key: String,
}

fn names_below(text: &str) -> Result<Vec<String>, String> {
    let names: Vec<_> = text.trim_end_matches('/').split('/').map(str::to_owned).collect();
    if names.iter().any(|name| ["", ".", "..", "~"].contains(&name.trim())) {
        return Err(format!("{text:?} is not a path inside the store's root"));
    }
    Ok(names)
}

/// A glob for each level below the root.
#[derive(Debug)]
pub(super) struct EntryPattern {
    pub(super) names: Vec<String>,
    pub(super) folders_only: bool,
}

impl TryFrom<String> for EntryPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let names = names_below(&text.replace("{uid}", &gleaner_fs::current_user().to_string()))?;
        names.iter().try_for_each(|name| glob(name).map(drop))?;
        let names: Vec<_> = names.iter().map(|name| forms::expand(name)).collect();
        if names.last().is_some_and(|name| name == "**") {
            return Err(format!(
                "{text:?} does not say which level the entries are at: end it in a name or *"
            ));
        }
        Ok(Self { names, folders_only: text.ends_with('/') })
    }
}

/// A path beside the entry, or with a leading slash below the root, that has the entry's name in it.
#[derive(Debug)]
pub(super) struct Companion {
    pub(super) from_root: bool,
    before: String,
    /// `{stem}` is the name without its last extension; `{name}` is all of it.
    pub(super) by_stem: bool,
    after: String,
}

impl TryFrom<String> for Companion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = names_below(text.strip_prefix('/').unwrap_or(&text))?.join("/");
        let split = path
            .split_once("{stem}")
            .or(path.split_once("{name}"))
            .filter(|(a, b)| !format!("{a}{b}").contains(['*', '?', '{']));
        let (before, after) = split.ok_or_else(|| {
            format!("{text:?} must have {{stem}} or {{name}} once, and no wildcard")
        })?;
        Ok(Self {
            from_root: text.starts_with('/'),
            before: before.into(),
            by_stem: path.contains("{stem}"),
            after: after.into(),
        })
    }
}

impl Companion {
    pub(super) fn filled(&self, part: &OsStr) -> OsString {
        [self.before.as_ref(), self.after.as_ref()].map(|text: &OsStr| text).join(part)
    }

    /// What stands for the placeholder, if `name` is that of such a companion.
    pub(super) fn part_of<'n>(&self, name: &'n OsStr) -> Option<&'n OsStr> {
        let part = name
            .as_bytes()
            .strip_prefix(self.before.as_bytes())?
            .strip_suffix(self.after.as_bytes())?;
        (!self.from_root && !part.is_empty() && part.len() < name.len())
            .then(|| OsStr::from_bytes(part))
    }
}

deserialize_checked!(EntryPattern, Companion);
