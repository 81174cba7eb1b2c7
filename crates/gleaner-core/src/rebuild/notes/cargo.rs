//! What Cargo built: a folder for each profile, below one for each target that was named, and in
//! each the programs, libraries and examples.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gleaner_fs::FileKind;
use serde::{Deserialize, Serialize};

use super::difference::Difference;
use super::{entries, is_plain};
use crate::rebuild::recipe::Values;
use crate::rebuild::site::Site;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Target {
    builds: Vec<CargoBuild>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct CargoBuild {
    triple: Option<String>,
    /// The name of the profile's folder.
    profile: String,
    /// Each by the name of its file, without an extension.
    products: BTreeSet<String>,
    examples: BTreeSet<String>,
}

impl CargoBuild {
    fn read(above: &Path, triple: Option<&String>, profile: String) -> Option<Self> {
        let folder = above.join(&profile);
        let is_cargos = folder.join(".cargo-lock").exists()
            && [".fingerprint", "build"].iter().any(|name| folder.join(name).is_dir());
        is_cargos.then(|| Self {
            triple: triple.cloned(),
            profile,
            products: products_in(&folder),
            examples: products_in(&folder.join("examples")),
        })
    }

    fn folder(&self) -> String {
        self.triple.iter().chain([&self.profile]).cloned().collect::<Vec<_>>().join("/")
    }

    fn values(&self) -> Values {
        Values::default()
            .flag("noted", true)
            .with("profile", Some(&self.profile).filter(|folder| *folder != "debug"))
            .with("triple", &self.triple)
    }
}

/// Cargo writes a list of sources, `NAME.d`, beside each thing that it was asked for.
fn products_in(folder: &Path) -> BTreeSet<String> {
    let is_intermediate = |name: &str| {
        let hash = name.rsplit_once('-').map_or("", |(_, hash)| hash);
        hash.len() == 16 && hash.chars().all(|digit| digit.is_ascii_hexdigit())
    };
    let names = entries(folder).into_iter();
    let names = names.filter_map(|(name, _)| name.strip_suffix(".d").map(String::from));
    names.filter(|name| is_plain(name) && !is_intermediate(name)).collect()
}

fn folders_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let named = entries(folder).into_iter();
    named.filter(|(name, kind)| *kind == FileKind::Folder && is_plain(name)).map(|(name, _)| name)
}

impl Target {
    pub(super) fn read(target: &Path) -> Self {
        let mut builds = Vec::new();
        for name in folders_in(target) {
            let folder = target.join(&name);
            // Editors and coverage tools keep whole target folders of their own in this one.
            let is_triple = name.contains('-') && !folder.join(".rustc_info.json").exists();
            if let Some(build) = CargoBuild::read(target, None, name.clone()) {
                builds.push(build);
            } else if is_triple {
                let profiles = folders_in(&folder);
                builds
                    .extend(profiles.filter_map(|its| CargoBuild::read(&folder, Some(&name), its)));
            }
        }
        Self { builds }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.builds.is_empty()
    }

    pub(super) fn runs(&self, site: &Site) -> Vec<Values> {
        let mut above = site.folder.ancestors().take_while(|folder| folder.starts_with(site.tree));
        let locked = above.any(|folder| folder.join("Cargo.lock").is_file()).then_some("--locked");
        if self.is_empty() && locked.is_some() {
            // The plain commands would be free to rewrite the lockfile.
            let release = site.marks.iter().find(|mark| *mark == "release");
            let run = |profile| Values::default().with("profile", profile).with("locked", locked);
            return [None].into_iter().chain(release.map(Some)).map(run).collect();
        }
        // A build for a named target also makes the host's folder, for its build scripts.
        let is_by_product = |build: &&CargoBuild| {
            let is_crossed =
                |other: &CargoBuild| other.triple.is_some() && other.profile == build.profile;
            build.triple.is_none()
                && build.products.is_empty()
                && self.builds.iter().any(is_crossed)
        };
        let builds = self.builds.iter().filter(|build| !is_by_product(build));
        builds.map(|build| build.values().with("locked", locked)).collect()
    }

    pub(super) fn fix_ups(&self, now: &Self) -> Vec<Values> {
        let lacks = |noted: &CargoBuild| {
            let built = now.builds.iter().find(|build| build.folder() == noted.folder())?;
            let values = noted.values().flag("members", !noted.products.is_subset(&built.products));
            Some(values.with("example", noted.examples.difference(&built.examples)))
        };
        self.builds.iter().filter_map(lacks).collect()
    }

    /// What is built besides is no loss.
    pub(super) fn differences(&self, now: &Self) -> Vec<Difference> {
        let mut differences = Difference::between(&self.paths(), &now.paths());
        differences.retain(|difference| !difference.is_addition());
        differences
    }

    /// A profile in which nothing was built, as after an editor's `cargo check`, is no addition.
    pub(super) fn product_differences(&self, now: &Self) -> Vec<Difference> {
        let is_profile = |name: &str| now.builds.iter().any(|build| build.folder() == name);
        let mut differences = Difference::between(&self.paths(), &now.paths());
        differences.retain(|difference| !is_profile(difference.name()));
        differences
    }

    fn paths(&self) -> BTreeMap<String, String> {
        let mut paths = Vec::new();
        for build in &self.builds {
            let folder = build.folder();
            paths.extend(build.products.iter().map(|name| format!("{folder}/{name}")));
            paths.extend(build.examples.iter().map(|name| format!("{folder}/examples/{name}")));
            paths.push(folder);
        }
        paths.into_iter().map(|path| (path, String::new())).collect()
    }
}
