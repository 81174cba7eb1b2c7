//! The packages in a `node_modules`, whichever installer laid them out.
//!
//! A package is noted by its name and versions, and not by its place, which hoisting may change. In
//! a store such as pnpm's only what the links lead to counts, since it also keeps what is out of use.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use gleaner_fs::{FileKind, real_path};
use serde::{Deserialize, Serialize};

use super::difference::Difference;
use super::node_options::Options;
use super::node_origins::{PackageOrigin, unlocked};
use super::{LockfileState, entries, text_of};
use crate::rebuild::packages::Package;
use crate::rebuild::recipe::Values;
use crate::rebuild::site::Site;

const MODULES: &str = "node_modules";

/// Stands for the version of a workspace's own package, which may change at any time.
const LINKED: &str = "(linked)";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Install {
    packages: BTreeMap<String, String>,
    origins: Vec<PackageOrigin>,
    /// The packages that were installed by hand.
    unlocked: BTreeSet<String>,
    /// Only a workspace's root has them.
    #[serde(flatten)]
    options: Options,
}

impl Install {
    pub(super) fn read(folder: &Path) -> Self {
        let (packages, origins) = (packages_in(folder), PackageOrigin::all_in(folder));
        Self { packages, origins, ..Self::default() }
    }

    pub(super) fn note(site: &Site, lockfiles: &[PathBuf]) -> Self {
        let install = Self::read(site.path);
        let text: String = lockfiles.iter().map(|file| text_of(file)).collect();
        Self {
            unlocked: unlocked(&text, install.packages.keys(), &install.origins),
            options: if site.is_member() { Options::default() } else { Options::read(site.path) },
            ..install
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.packages.is_empty()
    }

    pub(super) fn values(&self, site: &Site) -> Values {
        // A member's notes are asked only if the root's folder has stayed, and that still tells.
        let roots = site.is_member().then(|| Options::read(&site.folder.join(MODULES)));
        roots.as_ref().unwrap_or(&self.options).values(site.folder)
    }

    pub(super) fn differences(&self, now: &Self, lock: LockfileState) -> Vec<Difference> {
        if self.is_empty() {
            return Vec::new();
        }
        // The installers refuse to depart from a lockfile, so their success vouches for a new one.
        // It says nothing of what was installed by hand.
        let counts = |name: &str| lock == LockfileState::Same || self.unlocked.contains(name);
        let mut differences = Difference::between(&self.packages, &now.packages);
        differences.retain(|difference| counts(difference.name()));
        let origins = self.origins.iter().filter(|origin| counts(origin.name()));
        differences.extend(origins.filter_map(|origin| origin.replaced_in(&now.origins)));
        differences
    }
}

fn packages_in(top: &Path) -> BTreeMap<String, String> {
    let mut versions: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let (mut pending, mut seen) = (vec![top.to_owned()], HashSet::new());
    while let Some(folder) = pending.pop() {
        if !seen.insert(folder.clone()) {
            continue;
        }
        for (name, kind) in package_names(&folder) {
            let mut place = folder.join(&name);
            if kind == FileKind::Symlink {
                let Ok(real) = real_path(&place) else { continue };
                let Some(store) = store_around(&real) else {
                    versions.entry(name).or_default().insert(LINKED.into());
                    continue;
                };
                pending.extend(store.starts_with(top).then_some(store));
                place = real;
            } else {
                pending.push(place.join(MODULES));
            }
            if let Some(version) = Package::version_at(&place) {
                versions.entry(name).or_default().insert(version);
            }
        }
    }
    let joined = |all: BTreeSet<String>| Vec::from_iter(all).join(", ");
    versions.into_iter().map(|(name, all)| (name, joined(all))).collect()
}

/// The `node_modules` that `package` lies directly in. In a store, its dependencies lie there too.
fn store_around(package: &Path) -> Option<PathBuf> {
    package.ancestors().skip(1).take(2).find(|above| above.ends_with(MODULES)).map(Path::to_owned)
}

fn package_names(folder: &Path) -> Vec<(String, FileKind)> {
    let mut names = Vec::new();
    for (name, kind) in entries(folder) {
        if name.starts_with('@') && kind == FileKind::Folder {
            let scoped = entries(&folder.join(&name)).into_iter();
            names.extend(scoped.map(|(inner, kind)| (format!("{name}/{inner}"), kind)));
        } else if !name.starts_with('.') {
            names.push((name, kind));
        }
    }
    names
}
