//! Where a tool may keep a folder: at a path, below a variable, or below one of the platform's folders.

use std::path::PathBuf;

use serde::Deserialize;

use super::paths::UserPath;
use super::strings::{deserialize_checked, one_or_many};
use crate::model::Environment;
use crate::model::paths::resolved;
use crate::model::schema_parts::{OneOrMany, same_schema};

/// One of the XDG folders, and its counterpart on macOS. Both count on every platform, since many
/// tools use the XDG folders on macOS too.
#[derive(Debug)]
struct BaseFolder {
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

/// Variables that list several folders, of which their tool writes to the first.
const LISTS: [&str; 1] = ["GOPATH"];

#[derive(Clone, Debug)]
enum Start {
    Variable(String),
    Temp,
    Base(&'static BaseFolder),
}

#[derive(Clone, Debug)]
enum Location {
    Path(UserPath),
    Below(Start, String),
}

impl TryFrom<String> for Location {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (first, below) = text.split_once('/').unwrap_or((&text, ""));
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let start = match first.strip_prefix('$') {
            Some(name) if is_name(name) => Start::Variable(name.to_owned()),
            Some(_) => {
                return Err(format!("{text:?} names no variable: write it like $NAME/folder"));
            }
            None if first == "{temp}" => Start::Temp,
            None if let Some(base) = BASE_FOLDERS.iter().find(|base| base.word == first) => {
                Start::Base(base)
            }
            None if first.starts_with('{') => {
                return Err(format!(
                    "{first} is none of {{temp}}, {{cache}}, {{config}}, {{data}} and {{state}}"
                ));
            }
            None => return text.try_into().map(Self::Path),
        };
        Ok(Self::Below(start, below.trim_matches('/').to_owned()))
    }
}

deserialize_checked!(Location);

impl Location {
    /// As they are written. Empty if its variable is not set.
    fn folders(&self, env: &Environment) -> Vec<PathBuf> {
        let (start, below) = match self {
            Self::Path(path) => {
                let (base, rest) = path.split(env);
                return vec![base.join(rest)];
            }
            Self::Below(start, below) => (start, below),
        };
        let bases = match start {
            Start::Variable(name) if LISTS.contains(&&**name) => env
                .folder_variable(name)
                .into_iter()
                .flat_map(std::env::split_paths)
                .take(1)
                .collect(),
            Start::Variable(name) => Vec::from_iter(env.folder_variable(name).map(Into::into)),
            Start::Temp => env.temp_folders().to_vec(),
            Start::Base(base) => vec![
                env.folder_variable(base.variable).map_or(env.home().join(base.usual), Into::into),
                env.home().join(base.on_macos),
            ],
        };
        bases.iter().map(|base| base.join(below)).collect()
    }
}

/// Choices for one folder. The first whose variable is set counts.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Locations(#[serde(deserialize_with = "one_or_many")] Vec<Location>);

same_schema!(Locations => OneOrMany);

impl Locations {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it is a variable and nothing more, which can name any folder at all.
    pub(crate) fn is_any_folder(&self) -> bool {
        matches!(self.0.first(), Some(Location::Below(Start::Variable(_), below)) if below.is_empty())
    }

    fn chosen(&self, env: &Environment) -> Vec<PathBuf> {
        let mut choices = self.0.iter().map(|location| location.folders(env));
        choices.find(|folders| !folders.is_empty()).unwrap_or_default()
    }

    /// The folders that the choice stands for, as far as they exist. Most tools are not installed, so
    /// this looks for each once before it resolves any link.
    pub(crate) fn existing(&self, env: &Environment) -> Vec<PathBuf> {
        self.chosen(env)
            .iter()
            .filter(|folder| folder.exists())
            .map(|folder| resolved(folder))
            .collect()
    }

    /// For where one folder is needed: the first that exists, or else the first.
    pub(crate) fn resolve(&self, env: &Environment) -> Option<PathBuf> {
        let mut folders = self.chosen(env);
        folders.sort_by_key(|folder| !folder.exists());
        folders.first().map(|folder| resolved(folder))
    }
}
