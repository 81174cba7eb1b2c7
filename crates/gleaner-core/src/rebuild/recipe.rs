//! Commands that rebuild an output as it was, with blanks for what was noted of it.
//!
//! A blank is filled once, inside one word, and no shell ever sees the result. So a noted value can
//! neither add a word nor bring a blank of its own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use gleaner_fs::{Entry, FileKind};

use super::site::{BuildCommand, Site};
use crate::config::manifest::{CommandLine, FixUp, Recipe};

/// What a reader offers for the blanks, by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values(BTreeMap<&'static str, Vec<OsString>>);

impl Values {
    pub(crate) fn with(
        mut self,
        name: &'static str,
        values: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Self {
        self.0.insert(name, values.into_iter().map(|value| value.as_ref().into()).collect());
        self
    }

    /// A name that is only asked about, and fills no blank.
    pub(crate) fn flag(self, name: &'static str, is_set: bool) -> Self {
        self.with(name, is_set.then_some(""))
    }

    fn of(&self, name: &str) -> &[OsString] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// `word` once for each value of its blank, and so not at all if there is none.
    fn fill(&self, word: &str) -> Vec<OsString> {
        let blank =
            word.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        let Some((before, (name, after))) = blank else { return vec![word.into()] };
        let put = |value: &OsString| [before, after].map(OsStr::new).join(value.as_os_str());
        self.of(name).iter().map(put).collect()
    }

    fn at(&self, site: &Site) -> Self {
        site.blanks().into_iter().fold(self.clone(), |all, (name, values)| all.with(name, values))
    }
}

/// One fix-up, ready to run.
pub(crate) struct ReadyFixUp {
    pub(crate) together: BuildCommand,
    /// One package that cannot be had must not keep the others away.
    pub(crate) apart: Vec<BuildCommand>,
}

/// The first of the rule's recipes that applies.
pub(crate) fn find<'a>(site: &Site<'a>, values: &Values) -> Option<&'a Recipe> {
    site.rule.recipes.iter().find(|recipe| {
        let is_its = |name| recipe.lockfile.matches_entry(Entry { name, kind: FileKind::File });
        (recipe.lockfile.is_empty() || values.of("lockfile").iter().any(|name| is_its(name)))
            && recipe.when.iter().all(|name| !values.of(name).is_empty())
    })
}

pub(crate) fn steps(recipe: &Recipe, site: &Site, values: &Values) -> Vec<BuildCommand> {
    let values = values.at(site);
    recipe.run.iter().filter_map(|words| step(recipe, site, words, &values)).collect()
}

pub(crate) fn fix_ups(recipe: &Recipe, site: &Site, values: &Values) -> Vec<ReadyFixUp> {
    let values = values.at(site);
    let ready = |FixUp { each, run }: &FixUp| {
        let (&name, all) = values.0.get_key_value(each.as_str())?;
        let alone = |one| step(recipe, site, run, &values.clone().with(name, [one]));
        Some(ReadyFixUp {
            together: step(recipe, site, run, &values).filter(|_| !all.is_empty())?,
            apart: all.iter().filter(|_| all.len() > 1).filter_map(alone).collect(),
        })
    };
    let fix_ups = recipe.fix_up.iter().filter_map(|name| site.rule.fix_ups.get(name));
    fix_ups.flatten().filter_map(ready).collect()
}

fn step(
    recipe: &Recipe,
    site: &Site,
    CommandLine(words): &CommandLine,
    values: &Values,
) -> Option<BuildCommand> {
    let own =
        recipe.env.iter().filter_map(|(key, text)| Some((key.clone(), values.fill(text).pop()?)));
    let words: Vec<_> = words.iter().flat_map(|word| values.fill(word)).collect();
    (!words.is_empty()).then(|| BuildCommand {
        folder: site.folder.to_owned(),
        words,
        variables: site.variables().into_iter().chain(own).collect(),
    })
}
