//! The packages that were copied from a file or folder on this machine. Where that is gone, the
//! installed copy may be the last.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::MODULES;
use crate::kinds::outputs::strays::Search;
use crate::model::paths::without_dots;
use crate::rebuild::notes::text_of;
use crate::rebuild::packages::Package;

impl Search<'_> {
    /// Their names, scope included. `modules` is the folder with the installer's records.
    pub(super) fn packages_without_origin(&self, modules: &Path) -> HashSet<String> {
        let root = modules.parent().unwrap_or(modules);
        let mut origins = listed_by_npm(&modules.join(".package-lock.json"));
        for lockfile in self.site.lockfiles().chain([modules.join(".pnpm/lock.yaml")]) {
            origins.extend(named_in(&text_of(&lockfile)));
        }
        // Yarn and Bun keep a path as a workspace's member has written it.
        let members = std::cell::LazyCell::new(|| Package::members(root));
        let lasts = |origin: &PathBuf| {
            let mut folders = [root].into_iter().chain(members.iter().map(PathBuf::as_path));
            folders.any(|folder| self.content.lasts(&without_dots(&folder.join(origin))))
        };
        origins.into_iter().filter(|(_, origin)| !lasts(origin)).map(|(name, _)| name).collect()
    }
}

/// What `folder` is called as a package.
pub(super) fn name_of(folder: &Path) -> Option<&str> {
    Some(folder.to_str()?.rsplit_once(&format!("{MODULES}/"))?.1)
}

fn listed_by_npm(record: &Path) -> Vec<(String, PathBuf)> {
    let record: Value = serde_json::from_str(&text_of(record)).unwrap_or_default();
    let origin = |(place, package): (&String, &Value)| {
        let resolved = package["resolved"].as_str()?;
        Some((name_of(place.as_ref())?.to_owned(), local_path(resolved)?))
    };
    record["packages"].as_object().into_iter().flatten().filter_map(origin).collect()
}

/// pnpm, Yarn and Bun all write a package as its name, an `@` and where it is from.
fn named_in(lockfile: &str) -> impl Iterator<Item = (String, PathBuf)> {
    let keys = lockfile.lines().filter(|line| line.contains('@'));
    keys.flat_map(|line| line.split(['"', '\''])).filter_map(|key| {
        let key = key.trim().trim_end_matches(": {}").trim_end_matches(':');
        let at = key.get(1..)?.find('@')? + 1;
        let (name, origin) = (&key[..at], key[at + 1..].split("::").next()?);
        // pnpm adds the peers.
        let origin = if origin.ends_with(')') { origin.split('(').next()? } else { origin };
        Some((name.to_owned(), local_path(origin)?))
    })
}

/// A lockfile may add a commit, and say that the folder is a repository.
fn local_path(origin: &str) -> Option<PathBuf> {
    Package::path_in(origin.split('#').next()?.trim_start_matches("git+")).map(Into::into)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_lockfile_names_its_local_packages() {
        let text = r#"
  pad@file:../a b/pad.tgz:
  '@my/ui@file:ui.tgz(react@19.0.0)': {}
  left@1.3.0:
"old@file:/x/old.tgz::locator=shop%40workspace%3A.":
    "bun": ["bun@./vendor/bun.tgz", {}],
  "remote@https://example.invalid/remote.tgz":"#;
        let found: Vec<_> = super::named_in(text).collect();
        let expected = [
            ("pad", "../a b/pad.tgz"),
            ("@my/ui", "ui.tgz"),
            ("old", "/x/old.tgz"),
            ("bun", "./vendor/bun.tgz"),
        ];
        assert_eq!(found, expected.map(|(name, path)| (name.into(), path.into())));
    }
}
