//! The `references` lists of the config and the profiles.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::patterns::{NameGlob, Patterns};
use super::strings::{deserialize_checked, one_or_many};
use crate::model::schema_parts::OneOrMany;

/// Where a [`Place`] starts.
#[derive(Debug, PartialEq)]
pub(crate) enum Start {
    Root,
    Home,
    /// Each folder that the variable lists.
    Variable(String),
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
    /// Each path that `via` names, or else the profile's home.
    Given,
}

/// A path with a glob for each level.
#[derive(Debug)]
pub(crate) struct Place {
    pub(crate) start: Start,
    pub(crate) levels: Vec<NameGlob>,
}

impl TryFrom<String> for Place {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("the path is empty".to_owned());
        }
        if text.contains("**") {
            return Err(format!("{text:?} has no fixed depth: write * for each level"));
        }
        let (first, rest) = text.split_once('/').unwrap_or((&text, ""));
        let (start, below) = match first {
            "" => (Start::Root, rest),
            "~" => (Start::Home, rest),
            "{checkout}" => (Start::Checkout, rest),
            "{project}" => (Start::Project, rest),
            "{anywhere}" => (Start::Anywhere, rest),
            "{git}" => (Start::Git, rest),
            "{output}" => (Start::Output, rest),
            _ if let Some(name) = first.strip_prefix('$') => (Start::Variable(name.into()), rest),
            _ => (Start::Given, &*text),
        };
        let names = below.split('/').filter(|name| !name.is_empty());
        Ok(Self { start, levels: names.map(NameGlob::new).collect::<Result<_, _>>()? })
    }
}

deserialize_checked!(Place);

/// How a file is read. A link counts in every form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Form {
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
pub(crate) struct Declared {
    /// Files and links. A variable by itself points at the folders that it lists.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) at: Vec<Place>,
    /// Variables or files that name the folders at which `at` starts.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) via: Vec<Place>,
    /// A program whose output is read as text, if it is installed.
    pub(crate) command: Vec<String>,
    /// A `command` that fails with one of these complaints only has nothing to list.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) empty_if: Vec<String>,
    pub(crate) form: Form,
    /// Only these settings count: dotted keys in JSON and TOML, and in text, lines that set them.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) keys: Vec<String>,
    /// Settings of git's that do not count, as `section.name`.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) except: Vec<String>,
    pub(crate) skip: Patterns,
}

/// One entry of a `references` list: a table, or just the path of a text file or a link.
#[derive(Debug)]
pub(crate) struct ReferenceSource(pub(crate) Declared);

impl super::Config {
    /// The names of the files that are references wherever they lie.
    pub(crate) fn sought_files(&self) -> Vec<&NameGlob> {
        let of_agents = self.agent.values().flat_map(|profile| &profile.references);
        let places = self.references.iter().chain(of_agents).flat_map(|source| &source.0.at);
        places
            .filter(|its| its.start == Start::Anywhere)
            .filter_map(|its| its.levels.first())
            .collect()
    }
}

impl ReferenceSource {
    /// Whether it has a relative path, which means something only in a profile.
    fn needs_a_home(&self) -> bool {
        let Declared { at, via, .. } = &self.0;
        if via.is_empty() { at } else { via }.iter().any(|place| place.start == Start::Given)
    }
}

impl<'de> Deserialize<'de> for ReferenceSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Declared;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a path, or a table with `at` or `command`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Declared, E> {
                let place = text.to_owned().try_into().map_err(E::custom)?;
                Ok(Declared { at: vec![place], ..Declared::default() })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Declared, A::Error> {
                let declared = Declared::deserialize(de::value::MapAccessDeserializer::new(table))?;
                if declared.at.is_empty() && declared.command.is_empty() {
                    return Err(de::Error::custom("a reference needs `at` or `command`"));
                }
                Ok(declared)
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
enum Reference {
    Path(String),
    Table(Box<Declared>),
}

crate::model::schema_parts::same_schema!(ReferenceSource => Reference);

pub(crate) const BUILT_IN: &str = include_str!("references.toml");
