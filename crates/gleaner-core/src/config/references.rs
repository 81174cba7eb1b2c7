//! The `references` lists of the config and the profiles.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::model::schema_parts::OneOrMany;
use crate::pattern::strings::{deserialize_from_str, one_or_many};
use crate::pattern::{Location, NameGlob, PathPattern, PatternError, Patterns, Start};

/// The folders at which a [`ReferencePath`] starts.
#[derive(Debug)]
pub(crate) enum Within {
    /// A variable may list several folders. A relative location starts at each folder that `via` names,
    /// or else at the profile's home.
    Location(Location),
    /// Each working copy.
    Checkout,
    /// Each working copy, and each folder in it that may be a member of its workspace.
    Project,
    /// Each folder with a file of the next name, as far as links are searched for.
    Anywhere,
    /// Each repository's git folder.
    Git,
    /// Each build folder.
    Output,
}

#[derive(Debug)]
pub(crate) struct ReferencePath {
    pub(crate) within: Within,
    pub(crate) levels: Vec<NameGlob>,
}

impl FromStr for ReferencePath {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        if text.trim().is_empty() {
            return Err(PatternError::Empty);
        }
        if text.contains("**") {
            return Err(PatternError::NoFixedDepth(text.into()));
        }
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let within = match first {
            "{checkout}" => Within::Checkout,
            "{project}" => Within::Project,
            "{anywhere}" => Within::Anywhere,
            "{git}" => Within::Git,
            "{output}" => Within::Output,
            _ => Within::Location(Location::new(text)),
        };
        let below = if let Within::Location(location) = &within { &location.below } else { rest };
        Ok(Self { levels: PathPattern::new(below)?.levels, within })
    }
}

deserialize_from_str!(ReferencePath);

/// How a file is read. A link counts in every form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FileForm {
    /// Not at all.
    Link,
    #[default]
    Text,
    /// As text, if it starts with `#!`.
    Script,
    /// As one path, which is all of its text.
    Path,
    Json,
    Toml,
    /// As git's settings, with the files that they include.
    Git,
    /// As the socket of a container engine, which is asked what its containers have mounted.
    Containers,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct ReferenceTable {
    /// Files and links. A variable by itself points at the folders that it lists.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) at: Vec<ReferencePath>,
    /// Variables or files that name the folders at which `at` starts.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) via: Vec<ReferencePath>,
    /// A program whose output is read as text, if it is installed.
    pub(crate) command: Vec<String>,
    /// A `command` that fails with one of these complaints only has nothing to list.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) empty_if: Vec<String>,
    /// How to read the files. By default they are read as text.
    pub(crate) form: FileForm,
    /// Only these settings count: dotted keys in JSON and TOML, and in text, lines that set them.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) keys: Vec<String>,
    /// Settings of git's that do not count, as `section.name`.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) except: Vec<String>,
    /// Patterns for paths to leave out.
    pub(crate) skip: Patterns,
}

/// One entry of a `references` list: a table, or just the path of a text file or a link.
#[derive(Debug)]
pub(crate) struct ReferenceSource(pub(crate) ReferenceTable);

impl super::Config {
    /// The names of the files that are references wherever they lie.
    pub(crate) fn sought_files(&self) -> Vec<&NameGlob> {
        let of_agents = self.agent.values().flat_map(|profile| &profile.references);
        let paths = self.references.iter().chain(of_agents).flat_map(|source| &source.0.at);
        let sought = paths.filter(|its| matches!(its.within, Within::Anywhere));
        sought.filter_map(|its| its.levels.first()).collect()
    }
}

impl ReferenceSource {
    /// Whether it has a relative path, which means something only in a profile.
    fn needs_a_home(&self) -> bool {
        let ReferenceTable { at, via, .. } = &self.0;
        let mut paths = if via.is_empty() { at } else { via }.iter();
        paths
            .any(|path| matches!(&path.within, Within::Location(it) if it.start == Start::Relative))
    }
}

impl<'de> Deserialize<'de> for ReferenceSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = ReferenceTable;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a path, or a table with `at` or `command`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<ReferenceTable, E> {
                let path = text.parse().map_err(E::custom)?;
                Ok(ReferenceTable { at: vec![path], ..ReferenceTable::default() })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                let table =
                    ReferenceTable::deserialize(de::value::MapAccessDeserializer::new(table))?;
                if table.at.is_empty() && table.command.is_empty() {
                    return Err(de::Error::custom("a reference needs `at` or `command`"));
                }
                Ok(table)
            }
        }

        deserializer.deserialize_any(Visitor).map(Self)
    }
}

/// Reads the list at the top of the config, which has no profile's home to start from.
pub(crate) fn outside_a_profile<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<ReferenceSource>, D::Error> {
    let sources = Vec::<ReferenceSource>::deserialize(deserializer)?;
    if sources.iter().any(ReferenceSource::needs_a_home) {
        return Err(de::Error::custom("a reference has a relative path: start it with / or ~/"));
    }
    Ok(sources)
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum PathOrTable {
    Path(String),
    Table(Box<ReferenceTable>),
}

crate::model::schema_parts::same_schema!(ReferenceSource => PathOrTable);

pub(crate) const BUILT_IN: &str = include_str!("references.toml");
