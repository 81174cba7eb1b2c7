//! Names in a folder that no reader knows, by which a partial build shows.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::difference::Difference;
use super::entries;
use crate::rebuild::site::Site;

/// No bundler's hash is shorter.
const SHORTEST_HASH: usize = 6;

/// Those at the top of a folder that a script builds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Names(BTreeSet<String>);

impl Names {
    pub(super) fn read(folder: &Path) -> Self {
        let names = entries(folder).into_iter().map(|(name, _)| name);
        Self(names.filter(|name| !name.starts_with('.')).collect())
    }

    /// A name with a hash in it is not missing if a new one has the same form.
    pub(super) fn differences(&self, now: &Self) -> Vec<Difference> {
        let new: BTreeSet<_> =
            now.0.difference(&self.0).filter_map(|name| without_hash(name)).collect();
        (self.0.difference(&now.0))
            .filter(|name| without_hash(name).is_none_or(|form| !new.contains(&form)))
            .map(Difference::missing)
            .collect()
    }
}

/// The first word and the extension, if a hash can lie between them. A number or a hash is no word.
fn without_hash(name: &str) -> Option<(&str, &str)> {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let (word, rest) = stem.split_once(['.', '-']).unwrap_or((stem, ""));
    let is_hash = word.chars().all(|letter| letter.is_ascii_digit())
        || (word.len() >= SHORTEST_HASH && word.contains(|letter: char| letter.is_ascii_digit()));
    if is_hash {
        Some(("", extension))
    } else {
        (rest.len() >= SHORTEST_HASH).then_some((word, extension))
    }
}

/// The paths in a folder that its rule lists as `products`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Products(BTreeSet<String>);

impl Products {
    pub(super) fn read(site: &Site) -> Self {
        let found = site.rule.products.all_in(site.path).into_iter();
        let name = |path: PathBuf| Some(path.strip_prefix(site.path).ok()?.to_str()?.into());
        Self(found.filter_map(name).collect())
    }

    /// Such a folder keeps the jars of earlier versions, which no build makes again.
    pub(super) fn differences(&self, now: &Self) -> Vec<Difference> {
        let built: BTreeSet<_> = now.0.iter().map(|path| without_version(path)).collect();
        let lost = self.0.iter().filter(|path| !built.contains(&without_version(path)));
        lost.map(Difference::missing).collect()
    }
}

fn without_version(path: &str) -> Vec<&str> {
    let is_version = |part: &&str| {
        part.contains(|letter: char| letter.is_ascii_digit())
            || ["SNAPSHOT", "dirty"].contains(part)
    };
    path.split(['-', '.']).filter(|part| !is_version(part)).collect()
}
