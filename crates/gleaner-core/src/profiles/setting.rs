//! The `setting` tables, each of which says where a tool keeps one of its own retention settings.
//!
//! Such a setting is the user's word. It can only make gleaner keep more, and one that is not set
//! does nothing: a tool's default is nobody's word.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::error::{Answer, cannot, if_present};
use crate::schemas::same_schema;
use crate::text::{inert, quote};
use crate::units::{parse_duration, parse_size};
use crate::{Environment, Hold, HoldKind};

const SIZE_LIMIT: u64 = 16 << 20;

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
#[serde(deny_unknown_fields, default)]
struct SettingTable {
    /// The variable that holds it, as `$NAME`.
    variable: Option<String>,
    /// Or the JSON or TOML file that holds it, below the store's root or the agent's home.
    file: Option<PathBuf>,
    /// Its key in that file, with dots between the levels.
    key: Option<String>,
    raises: Option<Raises>,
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
    source: Source,
    raises: Raises,
    scale: Scale,
    pub(crate) buckets: Vec<String>,
    ignore: bool,
}

#[derive(Debug)]
enum Source {
    Variable(String),
    File { name: PathBuf, key: String },
}

#[derive(Debug)]
enum Scale {
    /// The seconds or bytes that 1 means, by what follows the number.
    Units(BTreeMap<String, u64>),
    Switch {
        keeps_all_when: bool,
    },
}

impl TryFrom<SettingTable> for ToolSetting {
    type Error = String;

    fn try_from(table: SettingTable) -> Result<Self, String> {
        let is_below =
            |file: &Path| file.components().all(|part| matches!(part, Component::Normal(_)));
        let variable = table.variable.as_deref().map(|text| text.strip_prefix('$'));
        let source =
            match (variable, table.file, table.key) {
                (Some(Some(name)), None, None) => Source::Variable(name.to_owned()),
                (None, Some(name), Some(key)) if is_below(&name) => Source::File { name, key },
                _ => return Err(
                    "a setting needs a variable such as \"$NAME\", or a relative file and a key"
                        .into(),
                ),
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
                    amount.map(|amount| (suffix, amount)).map_err(|error| error.to_string())
                };
                (raises, Scale::Units(units.into_iter().map(parse).collect::<Result<_, _>>()?))
            }
            (None, Some(keeps_all_when)) => (Raises::Grace, Scale::Switch { keeps_all_when }),
            _ => return Err("a setting needs raises and a unit, or keeps_all_when".into()),
        };
        Ok(Self { source, raises, scale, buckets: table.buckets, ignore: table.ignore })
    }
}

/// A setting that bears on an agent's trees. Those have a wait, and no other limit.
#[derive(Debug, Deserialize)]
#[serde(try_from = "ToolSetting")]
pub(crate) struct TreeSetting(pub(crate) ToolSetting);

impl TryFrom<ToolSetting> for TreeSetting {
    type Error = &'static str;

    fn try_from(setting: ToolSetting) -> Result<Self, Self::Error> {
        let fits = setting.raises == Raises::Grace && setting.buckets.is_empty();
        fits.then_some(Self(setting))
            .ok_or("an agent's setting has no buckets, and can only raise \"grace\"")
    }
}

same_schema!(ToolSetting, TreeSetting => SettingTable);

/// What a setting asks for now.
#[derive(Clone, Debug)]
pub(crate) struct Retention {
    pub(crate) raises: Raises,
    /// Seconds or bytes. `None` is no limit at all, which a setting that cannot be read may mean too.
    pub(crate) amount: Option<u64>,
    /// For what stays because of it.
    pub(crate) hold: Hold,
}

impl Retention {
    /// Its hold, if it keeps outright what was last used at that moment.
    pub(crate) fn hold_on(&self, last_used: SystemTime, now: SystemTime) -> Option<Hold> {
        let idle = now.duration_since(last_used).unwrap_or_default();
        let is_young = self.amount.is_none_or(|seconds| idle < Duration::from_secs(seconds));
        (self.raises == Raises::Grace && is_young).then(|| self.hold.clone())
    }
}

impl ToolSetting {
    /// `None` if it is not set, or asks for nothing. `folder` is the tool's own.
    pub(crate) fn read(&self, env: &Environment, folder: &Path) -> Option<Retention> {
        if self.ignore {
            return None;
        }
        let (name, value) = match &self.source {
            Source::Variable(name) => {
                (inert(name), Ok(env.variable(name).map(|value| value.to_string_lossy().into())))
            }
            Source::File { name, key } => {
                let file = folder.join(name);
                (format!("{} in {}", inert(key), quote(&file)), value_in(&file, key))
            }
        };
        let unknown = |why: &str| (None, Hold::unknown(format!("{name} is not known: {why}")));
        let (amount, hold) = match value.transpose()? {
            Ok(value) => {
                let (text, shown) = (value.trim(), inert(value.trim()));
                let detail = format!("{name} is {shown}, which keeps it");
                let hold = Hold::new(HoldKind::WithinLimits, detail, "change that setting");
                match &self.scale {
                    _ if text.is_empty() => return None,
                    Scale::Units(units) => match amount_of(text, units) {
                        Some(amount) => (Some(amount), hold),
                        None => unknown(&format!("{shown} is no amount that it can have")),
                    },
                    Scale::Switch { keeps_all_when } => match switch_of(text) {
                        Some(state) if state == *keeps_all_when => (None, hold),
                        Some(_) => return None,
                        None => unknown(&format!("{shown} is neither true nor false")),
                    },
                }
            }
            Err(reason) => unknown(&reason),
        };
        Some(Retention { raises: self.raises, amount, hold })
    }
}

/// The value at `key`, as text.
fn value_in(file: &Path, key: &str) -> Answer<Option<String>> {
    let bytes = match if_present(gleaner_fs::read_bounded(file, SIZE_LIMIT)) {
        Ok(Some(bytes)) => bytes,
        Ok(None) if file.is_symlink() => {
            return Err(cannot("read", file, &"it is a link that leads nowhere"));
        }
        Ok(None) => return Ok(None),
        Err(error) => return Err(cannot("read", file, &error)),
    };
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    let parsed: Result<Value, String> = if file.extension().is_some_and(|its| its == "toml") {
        toml::from_str(text).map_err(|error| error.message().to_owned())
    } else {
        // Several tools allow comments in their JSON.
        jsonc_parser::parse_to_serde_value(text, &jsonc_parser::ParseOptions::default())
            .map_err(|error| error.to_string())
    };
    let mut value = parsed.map_err(|error| cannot("understand", file, &error))?;
    for name in key.split('.') {
        value = match value {
            Value::Object(mut members) => members.remove(name).unwrap_or_default(),
            Value::Null => Value::Null,
            _ => {
                return Err(cannot("understand", file, &format!("{} is in no table", inert(name))));
            }
        };
    }
    Ok(match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    })
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    clippy::cast_sign_loss,
    reason = "it is not negative, and the cast saturates"
)]
fn amount_of(text: &str, units: &BTreeMap<String, u64>) -> Option<u64> {
    units.iter().find_map(|(suffix, &unit)| {
        let number: f64 = text.strip_suffix(suffix.as_str())?.trim().parse().ok()?;
        (number >= 0.0).then(|| (number * unit as f64).ceil() as u64)
    })
}

fn switch_of(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "1" | "on" | "yes" => Some(true),
        "false" | "0" | "off" | "no" => Some(false),
        _ => None,
    }
}
