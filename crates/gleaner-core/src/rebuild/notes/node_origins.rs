//! Where the packages in a `node_modules` came from, and which of them no lockfile asked for.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::difference::Difference;
use super::text_of;

const MODULES: &str = "node_modules/";

/// One copy of a package, as npm lists it. A fork may have the name and version of the original.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct PackageOrigin {
    name: String,
    version: String,
    resolved: String,
    integrity: String,
}

impl PackageOrigin {
    pub(super) fn all_in(folder: &Path) -> Vec<Self> {
        #[derive(Default, Deserialize)]
        struct NpmList {
            packages: BTreeMap<String, PackageOrigin>,
        }
        let text = text_of(&folder.join(".package-lock.json"));
        let NpmList { packages } = serde_json::from_str(&text).unwrap_or_default();
        let named = packages.into_iter().filter_map(|(place, origin)| {
            Some(Self { name: place.rsplit_once(MODULES)?.1.to_owned(), ..origin })
        });
        named.filter(|origin| !origin.version.is_empty()).collect()
    }

    fn is_same(&self, other: &Self) -> bool {
        let algorithm = |its: &Self| its.integrity.split_once('-').map(|(name, _)| name.to_owned());
        // A mirror changes the address. What is packed from a repository has no steady digest.
        if algorithm(self).is_some()
            && algorithm(self) == algorithm(other)
            && !self.resolved.starts_with("git")
        {
            self.integrity == other.integrity
        } else {
            // npm can be set to leave the address out.
            self.resolved == other.resolved || self.resolved.is_empty() || other.resolved.is_empty()
        }
    }

    /// If `now` has this version of the package, but only from elsewhere.
    pub(super) fn replaced_in(&self, now: &[Self]) -> Option<Difference> {
        let same_version =
            || now.iter().filter(|its| its.name == self.name && its.version == self.version);
        let other =
            same_version().next().filter(|_| !same_version().any(|its| self.is_same(its)))?;
        let source = |its: &Self| {
            let is_told_apart = self.resolved != other.resolved && !its.resolved.is_empty();
            format!("from {}", if is_told_apart { &its.resolved } else { &its.integrity })
        };
        let name = format!("{} {}", self.name, self.version);
        Some(Difference::Changed { name, was: source(self), is: source(other) })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }
}

/// Those of `names` that the `lockfile`'s text lacks, or has from another origin.
pub(super) fn unlocked<'a>(
    lockfile: &str,
    names: impl Iterator<Item = &'a String>,
    origins: &[PackageOrigin],
) -> BTreeSet<String> {
    let strings: HashSet<_> = lockfile.split('"').collect();
    let places = strings.iter().filter_map(|place| Some(place.rsplit_once(MODULES)?.1));
    let places: HashSet<_> = places.collect();
    if lockfile.contains("\"lockfileVersion\"") && !places.is_empty() {
        let is_fork = |its: &&PackageOrigin| {
            let marks = [&its.integrity, &its.resolved].into_iter();
            let mut marks = marks.filter(|mark| !mark.is_empty()).peekable();
            marks.peek().is_some() && !marks.any(|mark| strings.contains(mark.as_str()))
        };
        let forks = origins.iter().filter(is_fork).map(|its| &its.name);
        let absent = names.filter(|name| !places.contains(name.as_str())).cloned();
        return absent.chain(forks.cloned()).collect();
    }
    // The other formats differ too much for more than a search by words.
    let is_in_a_name = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let words: HashSet<_> = lockfile.split(|letter| !is_in_a_name(letter)).collect();
    let is_named =
        |name: &str| name.trim_start_matches('@').split('/').all(|part| words.contains(part));
    names.filter(|name| !is_named(name)).cloned().collect()
}
