//! Where a path in the config starts: at the root, the home, a variable or one of the platform's folders.
//!
//! No location means "here". A relative one starts at a folder that its key defines, and a key that
//! defines none refuses it.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;

use super::PatternError;
use super::strings::{deserialize_from_str, one_or_many};
use crate::model::Environment;
use crate::model::paths::resolved;
use crate::model::schema_parts::{OneOrMany, same_schema};

/// One of the XDG folders, and its counterpart on macOS. Both count on every platform, since many
/// tools use the XDG folders on macOS too.
#[derive(Debug, PartialEq)]
pub(crate) struct BaseFolder {
    word: &'static str,
    variable: &'static str,
    usual: &'static str,
    on_macos: &'static str,
}

#[rustfmt::skip]
const BASE_FOLDERS: &[BaseFolder] = &[
    BaseFolder { word: "{cache}", variable: "XDG_CACHE_HOME", usual: ".cache", on_macos: "Library/Caches" },
    BaseFolder { word: "{config}", variable: "XDG_CONFIG_HOME", usual: ".config", on_macos: "Library/Application Support" },
    BaseFolder { word: "{data}", variable: "XDG_DATA_HOME", usual: ".local/share", on_macos: "Library/Application Support" },
    BaseFolder { word: "{state}", variable: "XDG_STATE_HOME", usual: ".local/state", on_macos: "Library/Logs" },
];

#[derive(Debug, PartialEq)]
pub(crate) enum Start {
    Root,
    Home,
    Variable(String),
    Temp,
    Base(&'static BaseFolder),
    Relative,
}

#[derive(Debug)]
pub(crate) struct Location {
    /// As it is written.
    pub(crate) text: String,
    pub(crate) start: Start,
    /// What follows the start. Some keys take it as a pattern.
    pub(crate) below: String,
}

impl Location {
    /// Why a location that is not relative has no start.
    pub(crate) const UNSET: &str = "its variable is not set";

    /// A text that has none of the other starts is relative.
    pub(crate) fn new(text: &str) -> Self {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let start = match first {
            "" if !text.is_empty() => Start::Root,
            "~" => Start::Home,
            "{temp}" => Start::Temp,
            _ if let Some(name) = first.strip_prefix('$') => Start::Variable(name.to_owned()),
            _ if let Some(base) = BASE_FOLDERS.iter().find(|base| base.word == first) => {
                Start::Base(base)
            }
            _ => Start::Relative,
        };
        let below = if start == Start::Relative { text } else { rest };
        Self { text: text.to_owned(), start, below: below.trim_matches('/').to_owned() }
    }

    /// The folders at which it starts. There are none if it is relative, or its variable is not set.
    pub(crate) fn starts(&self, env: &Environment) -> Vec<PathBuf> {
        match &self.start {
            Start::Root => vec!["/".into()],
            Start::Home => vec![env.home().into()],
            // This one lists several folders, of which Go writes to the first.
            Start::Variable(name) if name == "GOPATH" => {
                let list = env.folder_variable(name);
                Vec::from_iter(list.and_then(|list| std::env::split_paths(list).next()))
            }
            Start::Variable(name) => Vec::from_iter(env.folder_variable(name).map(Into::into)),
            Start::Temp => env.temp_folders().to_vec(),
            Start::Base(base) => vec![
                env.folder_variable(base.variable).map_or(env.home().join(base.usual), Into::into),
                env.home().join(base.on_macos),
            ],
            Start::Relative => Vec::new(),
        }
    }

    /// The same, where a relative location starts at `folder`.
    pub(crate) fn starts_or(&self, folder: Option<&Path>, env: &Environment) -> Vec<PathBuf> {
        match self.start {
            Start::Relative => Vec::from_iter(folder.map(Into::into)),
            _ => self.starts(env),
        }
    }

    fn all_paths(&self, env: &Environment) -> Vec<PathBuf> {
        let whole =
            |start: PathBuf| if self.below.is_empty() { start } else { start.join(&self.below) };
        self.starts(env).into_iter().map(whole).collect()
    }

    /// What it names, with no link resolved. Of several paths, those that exist, or else the first.
    pub(crate) fn paths(&self, env: &Environment) -> Vec<PathBuf> {
        let mut paths = self.all_paths(env);
        let is_there = |path: &PathBuf| path.symlink_metadata().is_ok();
        if paths.len() > 1 && paths.iter().any(is_there) {
            paths.retain(is_there);
        } else {
            paths.truncate(1);
        }
        paths
    }
}

/// For a key that takes no relative location.
impl FromStr for Location {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let is_a_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let location = Self::new(text);
        Err(match &location.start {
            Start::Relative if text.trim().is_empty() => PatternError::Empty,
            Start::Relative if text.starts_with('{') => {
                PatternError::UnknownStart(text.split('/').next().unwrap_or(text).into())
            }
            Start::Relative => PatternError::Relative(text.into()),
            Start::Variable(name) if !is_a_name(name) => PatternError::NoVariable(text.into()),
            Start::Root | Start::Home if text.trim_end() != text => {
                PatternError::TrailingSpace(text.into())
            }
            _ => return Ok(location),
        })
    }
}

deserialize_from_str!(Location);
same_schema!(Location => String);

/// The locations at which a tool may keep one folder. The first whose variable is set counts.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Choices(#[serde(deserialize_with = "one_or_many")] Vec<Location>);

same_schema!(Choices => OneOrMany);

impl Choices {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it is a variable and nothing more, which can name any folder at all.
    pub(crate) fn is_any_folder(&self) -> bool {
        self.0
            .first()
            .is_some_and(|it| matches!(it.start, Start::Variable(_)) && it.below.is_empty())
    }

    fn chosen(&self, env: &Environment) -> Vec<PathBuf> {
        self.0.iter().map(|it| it.all_paths(env)).find(|all| !all.is_empty()).unwrap_or_default()
    }

    /// The real paths of those of its folders that exist. Most tools are not installed, so this looks for
    /// each folder once before it resolves any link.
    pub(crate) fn existing(&self, env: &Environment) -> Vec<PathBuf> {
        self.chosen(env).iter().filter(|folder| folder.exists()).map(|it| resolved(it)).collect()
    }

    /// For where one folder is needed: the first that exists, or else the first.
    pub(crate) fn resolve(&self, env: &Environment) -> Option<PathBuf> {
        let mut folders = self.chosen(env);
        folders.sort_by_key(|folder| !folder.exists());
        folders.first().map(|folder| resolved(folder))
    }
}
