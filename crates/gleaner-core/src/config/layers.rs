//! Joins the layers of the settings: the user's file over the built-in ones, and then the files that
//! other programs add. Each value keeps its position in its file, so every error names its line.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue, Deserializer, ValueDeserializer};

use super::Config;
use super::added::Addition;
use super::files::ConfigFiles;
use crate::model::text::quote;
use crate::model::units::TimeLimit;
use crate::model::{Environment, Error, Result};

/// Naming one more of these must not drop the built-in ones. Only an empty list does that.
const JOINED: &[&str] = &[
    "precious",
    "precious_unless_copied",
    "locks",
    "handwritten",
    "made",
    "built",
    "old",
    "traces",
    "made_in_packages",
    "installed",
    "signs_of_plugins",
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

/// Where the user sets one of these keys, the built-in ones beside it would overrule it, so they are dropped.
const REPLACED: &[(&str, &[&str])] = &[
    ("rebuild", &["lockfiles", "then", "also", "recipes", "script", "workspace"]),
    ("lockfile_search", &["workspace"]),
    ("lockfiles", &["recipes", "script"]),
    ("prune", &["drops", "drops_unlinked", "spares_others"]),
    ("root", &["roots"]),
    ("roots", &["root"]),
    ("then", &["recipes"]),
    ("also", &["recipes"]),
    ("inside", &["or_plain", "or_links", "or_sdist"]),
];

pub(crate) fn load(env: &Environment, named: Option<&Path>) -> Result<(Config, ConfigFiles)> {
    let files = ConfigFiles::read(env, named)?;
    Ok((files.config()?, files))
}

/// The settings as they would be if the user's own file had this `text`.
pub(crate) fn with_text(files: &ConfigFiles, text: String) -> Result<(Config, ConfigFiles)> {
    let mut files = files.clone();
    files.own.text = Some(text);
    Ok((files.config()?, files))
}

/// The settings for taking leases while the real ones cannot be loaded. Under them no session is abandoned.
pub(crate) fn stand_in(env: &Environment) -> (Config, ConfigFiles) {
    let files = ConfigFiles::none(env);
    let mut config = files.config().expect("the built-in settings load");
    (config.sessions.abandon_after, config.is_stand_in) = (TimeLimit(None), true);
    (config, files)
}

impl ConfigFiles {
    fn config(&self) -> Result<Config> {
        let mut table = self.without_additions()?;
        let names_in = |tables: Option<&Spanned<DeValue>>| -> Vec<String> {
            let tables = tables.and_then(|its| its.get_ref().as_table());
            tables.into_iter().flat_map(DeTable::keys).map(|it| it.get_ref().to_string()).collect()
        };
        let known = names_in(table.get_ref().get("agent"));
        let rules =
            names_in(table.get_ref().get("outputs").and_then(|its| its.get_ref().get("rule")));
        let branches = table.get_ref().get("branches").and_then(|its| its.get_ref().get("protect"));
        // A mistake in it is reported with the rest.
        let bases = branches.and_then(|patterns| read_value(patterns).ok()).unwrap_or_default();
        self.add_to(table.get_mut())?;
        let set_keys = self.set_keys("", table.get_ref()).into_iter().collect();
        let config = Config::deserialize(Deserializer::from(table));
        let mut config = config.map_err(|error| self.located(&error))?;
        if let Some(name) = config.outputs.unknown_layout() {
            return Err(self.unknown_layout(name));
        }
        (config.branches.bases, config.digest) = (bases, self.digest());
        config.set_keys = set_keys;
        config.outputs.rule.mark_as_added(|name| !rules.contains(name));
        for (name, profile) in &mut config.agent {
            profile.is_added = !known.contains(name);
        }
        config
            .agent
            .sort_by(|one, its, other, others| (its.is_added, one).cmp(&(others.is_added, other)));
        Ok(config)
    }

    /// The keys below `prefix` whose values are not built in.
    fn set_keys(&self, prefix: &str, table: &DeTable) -> Vec<String> {
        let mut keys = Vec::new();
        for (name, value) in table {
            let key = || format!("{prefix}{}", name.get_ref());
            match value.get_ref() {
                DeValue::Table(inner) => keys.extend(self.set_keys(&(key() + "."), inner)),
                _ => keys.extend(self.locate(value.span().start).map(|_| key())),
            }
        }
        keys
    }

    /// Names the file, the user's or an added one, in which a rule or a layout gives that name.
    fn unknown_layout(&self, name: &str) -> Error {
        let message = format!("there is no table outputs.layout.{}", quote(name));
        let place = self.layered().ok().and_then(|table| {
            let outputs = table.get_ref().get("outputs")?.get_ref();
            let lists = |tables: &'static str, key: &'static str| {
                let tables = outputs.get(tables).and_then(|its| its.get_ref().as_table());
                let tables = tables.into_iter().flat_map(DeTable::values);
                tables.filter_map(move |table| table.get_ref().get(key)?.get_ref().as_array())
            };
            let mut names = lists("rule", "layouts").chain(lists("layout", "folders")).flatten();
            let position = names.find(|its| its.get_ref().as_str() == Some(name))?.span().start;
            Some((self.locate(position)?.0, position))
        });
        place.map_or_else(
            || Error::config(&message),
            |(file, position)| file.error_at(position, &message),
        )
    }

    pub(super) fn layered(&self) -> Result<Spanned<DeTable<'_>>> {
        let mut table = self.without_additions()?;
        self.add_to(table.get_mut()).map(|()| table)
    }

    fn without_additions(&self) -> Result<Spanned<DeTable<'_>>> {
        let mut table = self.own.parsed()?;
        let sources = [
            include_str!("defaults.toml"),
            super::manifest::BUILT_IN,
            super::caches::BUILT_IN,
            super::layouts::BUILT_IN,
            super::forges::BUILT_IN,
            super::references::BUILT_IN,
        ];
        for text in sources.iter().chain(super::profiles::BUILT_IN) {
            let built_in = DeTable::parse(text).expect("the built-in settings are TOML");
            fill_in(table.get_mut(), built_in.into_inner());
        }
        Ok(table)
    }

    fn add_to<'i>(&'i self, table: &mut DeTable<'i>) -> Result<()> {
        self.added.iter().try_for_each(|file| {
            Addition { files: self, file }.add(table, file.parsed()?.into_inner(), &[])
        })
    }
}

pub(super) fn read_value<T: DeserializeOwned>(
    value: &Spanned<DeValue>,
) -> Result<T, toml::de::Error> {
    T::deserialize(ValueDeserializer::from(value.clone()))
}

/// Adds to `own` every key that it lacks. Tables are joined; most lists are replaced whole.
pub(super) fn fill_in<'i>(own: &mut DeTable<'i>, built_in: DeTable<'i>) {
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
                join(own, built_in);
            }
            _ => {}
        }
    }
}

/// Appends the values that `list` lacks.
pub(super) fn join<'i>(list: &mut DeArray<'i>, more: DeArray<'i>) {
    for value in more {
        let text = value.get_ref().as_str();
        if text.is_none() || list.iter().all(|its| its.get_ref().as_str() != text) {
            list.push(value);
        }
    }
}
