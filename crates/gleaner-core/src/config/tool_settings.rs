//! The `setting` tables, each of which says where a tool keeps one of its own retention settings.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::invalid::Invalid;
use crate::model::schema_parts::same_schema;
use crate::model::units::{parse_duration, parse_size};

/// The limit of gleaner's that a setting raises.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Raises {
    /// Nothing that is younger goes, for any reason.
    Grace,
    Ttl,
    Cap,
    Budget,
}

/// One of a tool's own settings, which wins where it keeps longer than gleaner would.
#[derive(Default, Deserialize, JsonSchema)]
#[expect(clippy::struct_excessive_bools, reason = "each is a key of the config")]
#[serde(deny_unknown_fields, default)]
struct SettingTable {
    /// The variable that holds it, as `$NAME`.
    variable: Option<String>,
    /// Or the JSON or TOML file that holds it, below the store's root or the agent's home.
    file: Option<PathBuf>,
    /// Its key in that file, with dots between the levels.
    key: Option<String>,
    /// The limit that it can raise: `ttl`, `cap`, `budget` or `grace`.
    raises: Option<Raises>,
    /// It replaces that limit, and so can lower it too. A limit that is off stays off.
    lowers: bool,
    /// A value of 0 counts as not set.
    zero_is_unset: bool,
    /// A value of 0 means no limit.
    zero_keeps_all: bool,
    /// While it is set, the cap is kept as its tool keeps it: caches without a marker count toward
    /// it, and there is no floor unless `keep_newest` is given.
    exact: bool,
    /// What a bare 1 means, such as "1d" or "1GiB".
    unit: Option<String>,
    /// The same, for a number that is followed by one of these.
    suffixes: BTreeMap<String, String>,
    /// For a switch: the value at which the tool deletes nothing.
    keeps_all_when: Option<bool>,
    /// The buckets that it bears on. By default, all.
    buckets: Vec<String>,
    /// Switches this table off.
    ignore: bool,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "SettingTable")]
pub(crate) struct ToolSetting {
    pub(crate) source: SettingSource,
    pub(crate) raises: Raises,
    pub(crate) force: Force,
    pub(crate) zero: Zero,
    pub(crate) scale: Scale,
    pub(crate) buckets: Vec<String>,
    pub(crate) ignore: bool,
}

/// What a value of 0 means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Zero {
    Amount,
    Unset,
    NoLimit,
}

/// How far a setting overrules the config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Force {
    OnlyRaises,
    Replaces,
    /// It replaces the limit, and its tool's way of counting applies too.
    Exact,
}

#[derive(Debug)]
pub(crate) enum SettingSource {
    Variable(String),
    File { name: PathBuf, key: String },
}

#[derive(Debug)]
pub(crate) enum Scale {
    /// The seconds or bytes that 1 means, by what follows the number.
    Units(BTreeMap<String, u64>),
    Switch {
        keeps_all_when: bool,
    },
}

impl TryFrom<SettingTable> for ToolSetting {
    type Error = Invalid;

    fn try_from(table: SettingTable) -> Result<Self, Invalid> {
        let is_below =
            |file: &Path| file.components().all(|part| matches!(part, Component::Normal(_)));
        let variable = table.variable.as_deref().map(|text| text.strip_prefix('$'));
        let source = match (variable, table.file, table.key) {
            (Some(Some(name)), None, None) => SettingSource::Variable(name.to_owned()),
            (None, Some(name), Some(key)) if is_below(&name) => SettingSource::File { name, key },
            _ => {
                return Err(Invalid::Keys(
                    "a setting needs a variable such as \"$NAME\", or a relative file and a key",
                ));
            }
        };
        let mut units = table.suffixes;
        units.extend(table.unit.map(|unit| (String::new(), unit)));
        let (raises, scale) = match (table.raises, table.keeps_all_when) {
            (Some(raises), None) if !units.is_empty() => {
                let parse = |(suffix, unit): (String, String)| {
                    let amount = match raises {
                        Raises::Grace | Raises::Ttl => {
                            parse_duration(&unit).map(|time| time.as_secs())
                        }
                        Raises::Cap | Raises::Budget => parse_size(&unit),
                    };
                    amount.map(|amount| (suffix, amount))
                };
                (raises, Scale::Units(units.into_iter().map(parse).collect::<Result<_, _>>()?))
            }
            (None, Some(keeps_all_when)) => (Raises::Grace, Scale::Switch { keeps_all_when }),
            _ => return Err(Invalid::Keys("a setting needs raises and a unit, or keeps_all_when")),
        };
        let force = match (table.lowers, table.exact) {
            (true, _) if raises == Raises::Grace => {
                return Err(Invalid::Keys(
                    "a setting can only lower \"ttl\", \"cap\" or \"budget\"",
                ));
            }
            (true, true) => Force::Exact,
            (true, false) => Force::Replaces,
            (false, _) => Force::OnlyRaises,
        };
        let zero = match (table.zero_is_unset, table.zero_keeps_all) {
            (false, false) => Zero::Amount,
            (true, false) => Zero::Unset,
            (false, true) => Zero::NoLimit,
            (true, true) => {
                return Err(Invalid::Keys("zero_is_unset and zero_keeps_all exclude each other"));
            }
        };
        let SettingTable { buckets, ignore, .. } = table;
        Ok(Self { source, raises, force, zero, scale, buckets, ignore })
    }
}

/// A setting that bears on an agent's trees. Those have a wait, and no other limit.
#[derive(Debug, Deserialize)]
#[serde(try_from = "ToolSetting")]
pub(crate) struct TreeSetting(pub(crate) ToolSetting);

impl TryFrom<ToolSetting> for TreeSetting {
    type Error = Invalid;

    fn try_from(setting: ToolSetting) -> Result<Self, Self::Error> {
        let fits = setting.raises == Raises::Grace && setting.buckets.is_empty();
        fits.then_some(Self(setting))
            .ok_or(Invalid::Keys("an agent's setting has no buckets, and can only raise \"grace\""))
    }
}

same_schema!(ToolSetting, TreeSetting => SettingTable);
