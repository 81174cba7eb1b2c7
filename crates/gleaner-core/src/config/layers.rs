//! Lays the user's file over the built-in settings. The two are joined while each value still
//! knows its place in the text, so that every error names its line.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::Config;
use crate::model::text::{lossy, quote};
use crate::model::{Environment, Error, Result, cannot, trace};

const SIZE_LIMIT: u64 = 1 << 20;

/// Naming one more of these must not drop the built-in ones. Only an empty list does that.
const JOINED: &[&str] = &[
    "precious",
    "precious_unless_copied",
    "locks",
    "handwritten",
    "made",
    "made_in_packages",
    "installed",
    "generic",
    "images",
    "possible_images",
    "protect",
    "disposable",
    "disposable_links",
    "folders",
    "skip",
    "references",
];

/// Where the user sets one of these keys, the built-in ones beside it would overrule that word.
const REPLACED: &[(&str, &[&str])] = &[
    ("rebuild", &["lockfiles", "then", "also", "recipes", "script"]),
    ("lockfiles", &["recipes", "script"]),
    ("prune", &["drops", "spares_others"]),
    ("root", &["roots"]),
    ("roots", &["root"]),
    ("then", &["recipes"]),
    ("also", &["recipes"]),
    ("inside", &["or_plain", "or_links", "or_sdist"]),
];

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
    /// The folder in which gleaner keeps its own state.
    #[serde(serialize_with = "lossy::path")]
    pub state: PathBuf,
    /// Every setting.
    pub settings: Vec<Setting>,
}

/// The user's file, as read.
#[derive(Debug)]
pub(crate) struct UserFile {
    path: PathBuf,
    text: Option<String>,
}

pub(crate) fn load(env: &Environment, named: Option<&Path>) -> Result<(Config, UserFile)> {
    let path = named.map_or_else(|| Ok(env.config_file()), |named| env.absolute(named))?;
    let unreadable =
        |cause: &dyn std::fmt::Display| Error::config(cannot("read the config", &path, cause));
    let text = match gleaner_fs::read_bounded(&path, SIZE_LIMIT) {
        Ok(bytes) => {
            Some(String::from_utf8(bytes).map_err(|_| unreadable(&"it is not saved as UTF-8"))?)
        }
        Err(error) if named.is_none() && is_absent(&path, &error) => None,
        Err(error) => return Err(unreadable(&error)),
    };
    trace::read(if text.is_some() { "config" } else { "no config" }, &path);
    let file = UserFile { path, text };
    let config = Config::deserialize(Deserializer::from(file.layered()?));
    let config = config.map_err(|error| file.complaint(&error))?;
    if let Some(name) = config.outputs.unknown_layout() {
        let (path, name) = (quote(&file.path), quote(name));
        return Err(Error::usage(format!("{path}: there is no table outputs.layout.{name}")));
    }
    Ok((config, file))
}

/// A link that leads nowhere is a config that did not load, with `keep` patterns for all we know.
fn is_absent(path: &Path, error: &std::io::Error) -> bool {
    error.kind() == std::io::ErrorKind::NotFound
        && !path.ancestors().any(|above| above.is_symlink() && !above.exists())
}

impl UserFile {
    fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    fn line_at(&self, offset: usize) -> usize {
        self.text().get(..offset).unwrap_or_default().matches('\n').count() + 1
    }

    fn parsed(&self) -> Result<Spanned<DeTable<'_>>> {
        DeTable::parse(self.text()).map_err(|error| self.complaint(&error))
    }

    fn layered(&self) -> Result<Spanned<DeTable<'_>>> {
        let mut table = self.parsed()?;
        let sources = [
            include_str!("defaults.toml"),
            crate::config::manifest::BUILT_IN,
            crate::config::caches::BUILT_IN,
            crate::config::layouts::BUILT_IN,
            crate::config::forges::BUILT_IN,
            crate::config::references::BUILT_IN,
        ];
        for text in sources.iter().chain(crate::config::profiles::BUILT_IN) {
            let built_in = DeTable::parse(text).expect("the built-in settings are TOML");
            fill_in(table.get_mut(), built_in.into_inner());
        }
        Ok(table)
    }

    fn complaint(&self, error: &toml::de::Error) -> Error {
        let (file, message) = (quote(&self.path), clipped(error.message()));
        let Some(span) = error.span() else { return Error::config(format!("{file}: {message}")) };
        let line = self.line_at(span.start);
        let text = clipped(self.text().lines().nth(line - 1).unwrap_or_default().trim());
        let key =
            DeTable::parse(self.text()).ok().and_then(|top| key_at(top.get_ref(), span.start));
        let key = key.map(|key| format!(" (in {})", clipped(&key))).unwrap_or_default();
        Error::config(format!("{file}, line {line}: {message}{key}"))
            .with_hint(format!("that line reads: {}", text.replace('\u{a0}', "<no-break space>")))
    }

    pub(crate) fn settings(&self, env: &Environment) -> Result<Settings> {
        let layered = toml::Table::deserialize(Deserializer::from(self.layered()?));
        let layered = layered.map_err(|error| self.complaint(&error))?;
        let mut settings = Vec::new();
        self.list("", &layered, Some(self.parsed()?.get_ref()), &mut settings);
        Ok(Settings {
            schema: crate::model::report::SCHEMA,
            file: self.path.clone(),
            file_exists: self.text.is_some(),
            state: env.state_folder(),
            settings,
        })
    }

    fn list(
        &self,
        prefix: &str,
        table: &toml::Table,
        own: Option<&DeTable>,
        into: &mut Vec<Setting>,
    ) {
        for (name, value) in table {
            let is_bare =
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            let key = if is_bare { format!("{prefix}{name}") } else { format!("{prefix}{name:?}") };
            let own = own.and_then(|own| own.get(name.as_str()));
            if let toml::Value::Table(inner) = value {
                self.list(
                    &format!("{key}."),
                    inner,
                    own.and_then(|own| own.get_ref().as_table()),
                    into,
                );
                continue;
            }
            let source = own.map_or(Source::BuiltIn, |own| Source::File {
                line: self.line_at(own.span().start),
            });
            let json = serde_json::to_value(value).unwrap_or_default();
            into.push(Setting { key, value: json, text: value.to_string(), source });
        }
    }
}

/// The dotted key whose value lies at `offset`.
fn key_at(table: &DeTable, offset: usize) -> Option<String> {
    table.iter().find_map(|(key, value)| match value.get_ref() {
        DeValue::Table(inner) => Some(format!("{}.{}", key.get_ref(), key_at(inner, offset)?)),
        _ => value.span().contains(&offset).then(|| key.get_ref().to_string()),
    })
}

/// Keeps both ends of a text that would flood the terminal.
fn clipped(text: &str) -> String {
    const END: usize = 250;
    if text.len() <= 3 * END {
        return text.to_owned();
    }
    let (start, end) = (text.floor_char_boundary(END), text.floor_char_boundary(text.len() - END));
    format!("{} ... {}", &text[..start], &text[end..])
}

/// Adds to `own` every key that it lacks. Tables are joined; most lists are replaced whole.
fn fill_in<'i>(own: &mut DeTable<'i>, built_in: DeTable<'i>) {
    let silenced = REPLACED.iter().filter(|(key, _)| own.contains_key(*key));
    let silenced: Vec<_> = silenced.flat_map(|(_, others)| *others).collect();
    for (key, value) in built_in {
        if silenced.contains(&&key.get_ref().as_ref()) {
            continue;
        }
        let Some(own_value) = own.get_mut(key.get_ref().as_ref()) else {
            own.insert(key, value);
            continue;
        };
        let protects = JOINED.contains(&key.get_ref().as_ref());
        if protects && own_value.get_ref().is_str() {
            *own_value.get_mut() = DeValue::Array([own_value.clone()].into_iter().collect());
        }
        match (own_value.get_mut(), value.into_inner()) {
            (DeValue::Table(own), DeValue::Table(built_in)) => fill_in(own, built_in),
            (DeValue::Array(own), DeValue::Array(built_in)) if protects && !own.is_empty() => {
                for pattern in built_in {
                    let text = pattern.get_ref().as_str();
                    if text.is_none() || own.iter().all(|its| its.get_ref().as_str() != text) {
                        own.push(pattern);
                    }
                }
            }
            _ => {}
        }
    }
}
