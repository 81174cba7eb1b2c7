//! Reads a tool's own retention settings, where the config's `setting` tables say that they are.
//!
//! Such a setting only makes gleaner keep more, unless its table says that it `lowers` a limit too. One
//! that cannot be read keeps everything. One that is not set does nothing, whatever the tool's default is.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::config::tool_settings::{Force, Raises, Scale, SettingSource, ToolSetting, Zero};
use crate::model::error::if_present;
use crate::model::text::{inert, quote};
use crate::model::{Environment, Hold, ItemResult, Reason, cannot};
use crate::pattern::DottedKey;

const SIZE_LIMIT: u64 = 16 << 20;

/// What a setting asks for now.
#[derive(Clone, Debug)]
pub(crate) struct Retention {
    pub(crate) raises: Raises,
    pub(crate) force: Force,
    /// Seconds or bytes. `None` is no limit at all, which a setting that cannot be read may mean too.
    pub(crate) amount: Option<u64>,
    /// What is shown for an item that it keeps.
    pub(crate) reason: Reason,
}

impl Retention {
    /// Its hold on an item. If the setting is a time, the hold ends that long after `last_used`.
    pub(crate) fn hold(&self, last_used: SystemTime) -> Hold {
        match (self.raises, self.amount) {
            (Raises::Grace | Raises::Ttl, Some(seconds)) => {
                self.reason.hold().lasting(last_used, Duration::from_secs(seconds))
            }
            _ => self.reason.hold(),
        }
    }

    /// That hold, if the setting is a grace period that has not passed.
    pub(crate) fn keeps(&self, last_used: SystemTime, now: SystemTime) -> Option<Hold> {
        let idle = now.duration_since(last_used).unwrap_or_default();
        let is_young = self.amount.is_none_or(|seconds| idle < Duration::from_secs(seconds));
        (self.raises == Raises::Grace && is_young).then(|| self.hold(last_used))
    }

    /// `None` if it is not set, or asks for nothing. `folder` is the tool's own.
    pub(crate) fn read(setting: &ToolSetting, env: &Environment, folder: &Path) -> Option<Self> {
        if setting.ignore {
            return None;
        }
        let (name, value) = match &setting.source {
            SettingSource::Variable(name) => {
                (inert(name), Ok(env.variable(name).map(|value| value.to_string_lossy().into())))
            }
            SettingSource::File { name, key } => {
                let file = folder.join(name);
                (format!("{} in {}", inert(key), quote(&file)), value_in(&file, key))
            }
        };
        let unknown =
            |why: &str| (None, Reason::UnreadSetting { name: name.clone(), why: why.into() });
        let (amount, reason) = match value.transpose()? {
            Ok(value) => {
                let (text, shown) = (value.trim(), inert(value.trim()));
                let set = Reason::ToolSetting { name: name.clone(), value: text.into() };
                match &setting.scale {
                    _ if text.is_empty() => return None,
                    Scale::Units(units) => match amount_of(text, units) {
                        Some(0) if setting.zero == Zero::Unset => return None,
                        Some(0) if setting.zero == Zero::NoLimit => (None, set),
                        Some(amount) => (Some(amount), set),
                        None => unknown(&format!("{shown} is no amount that it can have")),
                    },
                    Scale::Switch { keeps_all_when } => match switch_of(text) {
                        Some(state) if state == *keeps_all_when => (None, set),
                        Some(_) => return None,
                        None => unknown(&format!("{shown} is neither true nor false")),
                    },
                }
            }
            Err(error) => unknown(&error.to_string()),
        };
        Some(Self { raises: setting.raises, force: setting.force, amount, reason })
    }
}

/// The value at `key`, as text.
pub(crate) fn value_in(file: &Path, key: &str) -> ItemResult<Option<String>> {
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
    // Cargo's older config has no extension.
    let is_toml = file.extension().is_some_and(|its| its == "toml") || file.ends_with("config");
    let parsed = if is_toml { super::syntax::toml(text) } else { super::syntax::json(text) };
    let document = parsed.map_err(|error| cannot("understand", file, &error))?;
    match DottedKey(key).get(&document) {
        Ok(Value::Null) => Ok(None),
        Ok(Value::String(text)) => Ok(Some(text.clone())),
        Ok(other) => Ok(Some(other.to_string())),
        Err(name) => Err(cannot("understand", file, &format!("{} is in no table", inert(name)))),
    }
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
        let amount = number * unit as f64;
        // "-0" and a fraction of a byte are mistakes, which must not become a limit that takes everything.
        (amount.is_sign_positive() && (amount == 0.0 || amount >= 1.0))
            .then(|| amount.ceil() as u64)
    })
}

fn switch_of(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "1" | "on" | "yes" => Some(true),
        "false" | "0" | "off" | "no" => Some(false),
        _ => None,
    }
}
