//! Lists the settings in effect, each with the file and the line that it came from.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::files::ConfigFiles;
use super::layers::read_value;
use crate::model::text::lossy;
use crate::model::{Environment, Result};

/// Where a setting's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "source", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Source {
    /// The built-in settings, or a built-in profile.
    BuiltIn,
    /// The user's config file.
    File {
        /// The line that sets it, counted from 1.
        line: usize,
    },
    /// A file from `config.d`, or one that was added to the environment.
    Added {
        /// The line that sets it, counted from 1.
        line: usize,
    },
}

/// One setting as it is in effect.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Setting {
    /// The dotted key, as TOML writes it.
    pub key: String,
    /// Its value.
    pub value: serde_json::Value,
    /// The value as TOML writes it.
    #[serde(skip)]
    pub text: String,
    /// Where that value comes from.
    #[serde(flatten)]
    pub source: Source,
    /// The added file that sets it, if that is its source.
    #[serde(serialize_with = "lossy::option", skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// For a list: the added files that have lengthened it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extended_by: Vec<Extension>,
}

/// Where an added file lengthens a list.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Extension {
    /// That file.
    #[serde(serialize_with = "lossy::path")]
    pub file: PathBuf,
    /// The line of the first value that it adds, counted from 1.
    pub line: usize,
}

/// The effective settings, and where each came from.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Settings {
    /// The version of this JSON.
    pub schema: u32,
    /// The config file that was read, or would be.
    #[serde(serialize_with = "lossy::path")]
    pub file: PathBuf,
    /// Whether that file is there.
    pub file_exists: bool,
    /// The added files, in the order in which they were read.
    #[serde(serialize_with = "lossy::list")]
    pub added_files: Vec<PathBuf>,
    /// The folder in which gleaner keeps its own state.
    #[serde(serialize_with = "lossy::path")]
    pub state: PathBuf,
    /// Every setting.
    pub settings: Vec<Setting>,
}

impl ConfigFiles {
    pub(crate) fn settings(&self, env: &Environment) -> Result<Settings> {
        let mut settings = Vec::new();
        self.list("", self.layered()?.get_ref(), &mut settings)?;
        Ok(Settings {
            schema: crate::model::report::SCHEMA,
            file: self.own.path.clone(),
            file_exists: self.own.text.is_some(),
            added_files: self.added.iter().map(|file| file.path.clone()).collect(),
            state: env.state_folder(),
            settings,
        })
    }

    fn list(&self, prefix: &str, table: &DeTable, into: &mut Vec<Setting>) -> Result<()> {
        for (name, value) in table {
            let name = name.get_ref();
            let is_bare =
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            let key = if is_bare { format!("{prefix}{name}") } else { format!("{prefix}{name:?}") };
            match value.get_ref() {
                DeValue::Table(inner) => self.list(&format!("{key}."), inner, into)?,
                _ => into.push(self.setting(key, value)?),
            }
        }
        Ok(())
    }

    fn setting(&self, key: String, value: &Spanned<DeValue>) -> Result<Setting> {
        let place = self.locate(value.span().start);
        let source = match place {
            None => Source::BuiltIn,
            Some((_, line)) if self.is_own(value.span().start) => Source::File { line },
            Some((_, line)) => Source::Added { line },
        };
        let file = place.map(|(file, _)| file.path.clone());
        let members = value.get_ref().as_array().into_iter().flatten();
        let mut extended_by: Vec<_> = members
            .filter_map(|member| self.locate(member.span().start))
            .filter(|(its, _)| Some(&its.path) != file.as_ref())
            .map(|(its, line)| Extension { file: its.path.clone(), line })
            .collect();
        extended_by.dedup_by(|later, earlier| later.file == earlier.file);
        let file = file.filter(|_| matches!(source, Source::Added { .. }));
        let plain: toml::Value = read_value(value).map_err(|error| self.located(&error))?;
        let value = serde_json::to_value(&plain).unwrap_or_default();
        Ok(Setting { key, value, text: plain.to_string(), source, file, extended_by })
    }
}
