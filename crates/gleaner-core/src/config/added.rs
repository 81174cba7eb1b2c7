//! What a file from `config.d` or `--with` may do to the settings.
//!
//! It may lengthen the lists in [`LISTS`], and define stores, profiles and rules under names that are
//! free. Everything else is refused, so a key that is new in the config is closed to it until it is
//! named here. Where the user has set a key of its definitions, the user's value stands.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::files::{ConfigFile, ConfigFiles};
use super::layers::{fill_in, join};
use crate::model::{Error, Result};
use crate::pattern::DottedKey;

/// The lists of places and of protections. `*` is any name.
const LISTS: &[&str] = &[
    "roots",
    "keep",
    "references",
    "trees.places",
    "trees.images",
    "trees.possible_images",
    "branches.protect",
    "outputs.precious",
    "outputs.precious_unless_copied",
    "outputs.generic",
    "outputs.handwritten",
    "outputs.rule.*.precious",
    "outputs.rule.*.locks",
    "store.*.bucket.*.protect",
    "agent.*.references",
    "agent.*.folders",
];

/// What a file may define, each with the keys that say where it applies. A table of the user's that has
/// none of them only adjusts what an added file defines.
const DEFINITIONS: &[(&str, &[&str])] = &[
    ("store.*", &["root", "roots", "in_repositories"]),
    ("agent.*", &["home", "places", "repository_places", "moved_places", "marks", "branches"]),
    ("outputs.rule.*", &["folder", "any_name"]),
];

/// The keys of a rule that lift a protection, even from a folder that another rule knows too.
const LIFTING: &[&str] = &["signature", "copied", "clones"];

pub(super) struct Addition<'a> {
    pub(super) files: &'a ConfigFiles,
    pub(super) file: &'a ConfigFile,
}

impl Addition<'_> {
    /// Adds `added` to `settings`. Both are the table at the dotted key `above`.
    pub(super) fn add<'i>(
        &self,
        settings: &mut DeTable<'i>,
        added: DeTable<'i>,
        above: &[String],
    ) -> Result<()> {
        for (name, value) in added {
            let key = [above, &[name.get_ref().to_string()]].concat();
            let present = settings.get_mut(name.get_ref().as_ref());
            if self.defines(&key, present.as_deref()) {
                self.check_definition(&key, &value)?;
                match (present.map(Spanned::get_mut), value.get_ref()) {
                    (Some(DeValue::Table(users)), DeValue::Table(added)) => {
                        fill_in(users, added.clone());
                    }
                    _ => drop(settings.insert(name, value)),
                }
                continue;
            }
            let is_a_list = LISTS.iter().any(|list| DottedKey(list).matches(&key));
            let is_in_a_definition = DEFINITIONS.iter().any(|(its, _)| {
                (1..key.len()).any(|length| DottedKey(its).matches(&key[..length]))
            });
            match present {
                Some(present) if is_a_list => self.lengthen(present, value)?,
                None if is_a_list => drop(settings.insert(name, value)),
                Some(present)
                    if let (DeValue::Table(_), DeValue::Table(added)) =
                        (present.get_ref(), value.get_ref()) =>
                {
                    if let DeValue::Table(inner) = present.get_mut() {
                        self.add(inner, added.clone(), &key)?;
                    }
                }
                // The user's value wins, and a second copy of a file says nothing new.
                Some(present)
                    if is_in_a_definition
                        && (self.files.is_own(present.span().start)
                            || is_same(present, &value)) => {}
                _ => return Err(self.refusal(&value, is_in_a_definition)),
            }
        }
        Ok(())
    }

    /// Whether `key` is that of a store, profile or rule which nobody has defined so far.
    fn defines(&self, key: &[String], present: Option<&Spanned<DeValue>>) -> bool {
        let Some((_, anchors)) = DEFINITIONS.iter().find(|(its, _)| DottedKey(its).matches(key))
        else {
            return false;
        };
        present.is_none_or(|present| {
            let only_adjusts = |table: &DeTable| {
                table.iter().all(|(name, value)| {
                    self.files.is_own(value.span().start)
                        && !anchors.contains(&name.get_ref().as_ref())
                })
            };
            present.get_ref().as_table().is_some_and(only_adjusts)
        })
    }

    fn check_definition(&self, key: &[String], value: &Spanned<DeValue>) -> Result<()> {
        let Some(table) = value.get_ref().as_table() else {
            return Err(self.file.error_at(value.span().start, "expected a table"));
        };
        let lifting = table.iter().find(|(name, value)| {
            LIFTING.contains(&name.get_ref().as_ref())
                || (name.get_ref() == "generic" && value.get_ref().as_bool() == Some(false))
        });
        match lifting.filter(|_| key[0] == "outputs") {
            Some((_, value)) => Err(self.file.error_at(
                value.span().start,
                "an added file cannot lift a protection that every output has",
            )),
            None => Ok(()),
        }
    }

    fn lengthen<'i>(
        &self,
        list: &mut Spanned<DeValue<'i>>,
        more: Spanned<DeValue<'i>>,
    ) -> Result<()> {
        if list.get_ref().is_str() {
            *list.get_mut() = DeValue::Array([list.clone()].into_iter().collect());
        }
        let more = match more.get_ref() {
            DeValue::Array(more) => more.clone(),
            DeValue::String(_) => [more].into_iter().collect(),
            _ => return Err(self.file.error_at(more.span().start, "expected a list")),
        };
        // Anything else is a mistake in an earlier file, which loading goes on to report.
        if let DeValue::Array(list) = list.get_mut() {
            join(list, more);
        }
        Ok(())
    }

    fn refusal(&self, mut value: &Spanned<DeValue>, is_in_a_definition: bool) -> Error {
        while let Some(inner) = value.get_ref().as_table().and_then(|table| table.values().next()) {
            value = inner;
        }
        let message = if is_in_a_definition {
            "this name is defined elsewhere, so an added file may only add protections to it"
        } else {
            "an added file may only add stores, profiles, rules, places and protections, and cannot set this"
        };
        self.file.error_at(value.span().start, message)
    }
}

fn is_same(one: &Spanned<DeValue>, other: &Spanned<DeValue>) -> bool {
    let plain = super::layers::read_value::<toml::Value>;
    plain(one).is_ok_and(|one| plain(other).is_ok_and(|other| one == other))
}
