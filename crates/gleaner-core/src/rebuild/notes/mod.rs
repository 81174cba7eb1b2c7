//! What an output was, noted when it goes, so that `restore` can make the same and check that it did.
//!
//! Notes are taken only by reading files, and whatever cannot be read is simply not noted. They come
//! from a scanned folder, so a reader checks every value that it offers for a command: none can be
//! taken for an option. Notes are stored, so every field has a default and unknown ones are ignored.

pub(crate) mod cargo;
pub(crate) mod cmake;
pub(crate) mod difference;
pub(crate) mod dotnet;
pub(crate) mod names;
pub(crate) mod node;
pub(crate) mod node_options;
pub(crate) mod node_origins;
pub(crate) mod python;
pub(crate) mod requirements;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gleaner_fs::{FileKind, Listing};
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use difference::Difference;
use names::{Names, Products};

use super::recipe::Values;
use super::site::Site;
use crate::config::manifest::{Ecosystem, PackageRole};
use crate::git::identity::TreeIdentity;
use crate::model::paths::from_file_url;
use crate::model::text::ExactPath;
use crate::model::{Environment, ItemError, ItemResult};

/// No lockfile or settings file that a tool can work with is larger.
const TEXT_LIMIT: u64 = 64 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "reader", rename_all = "kebab-case")]
enum ToolNotes {
    Node(node::Install),
    Python(python::Venv),
    Cargo(cargo::Target),
    Cmake(cmake::CmakeCache),
    Dotnet(dotnet::Builds),
}

/// Whether the lockfile is still the one that the noted packages came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LockfileState {
    Same,
    Changed,
}

/// The default stands for an output of which nothing was noted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notes {
    contents: Option<ToolNotes>,
    /// For a folder that a script builds and no reader knows.
    names: Names,
    products: Products,
    /// A digest of each lockfile that it was installed from, by name.
    lockfiles: BTreeMap<String, String>,
    /// It held only hidden files, so its tool may have no reason to make it again.
    pub(crate) was_bare: bool,
    /// A script was there to build it, though another branch may have none.
    pub(crate) had_script: bool,
    /// The tree's other outputs of the same rule, which stayed although nothing in them held them.
    pub(crate) spare: Vec<ExactPath>,
    /// The name of the entry on the shelf that has its strays.
    pub(crate) strays: Option<String>,
    /// If it has strays and was built: a digest of the files that git tracked then.
    pub(crate) sources: Option<String>,
    /// The tree that it was in.
    pub(crate) owner: Option<TreeIdentity>,
}

impl Notes {
    pub(crate) fn take(site: &Site) -> Self {
        let mut lockfiles: Vec<_> = site.lockfiles().collect();
        let contents = site.rule.notes.map(|reader| match reader {
            Ecosystem::Node => ToolNotes::Node(node::Install::note(site, &lockfiles)),
            Ecosystem::Python => ToolNotes::Python(python::Venv::note(site.path, &mut lockfiles)),
            Ecosystem::Cargo => ToolNotes::Cargo(cargo::Target::read(site.path)),
            Ecosystem::Cmake => ToolNotes::Cmake(cmake::CmakeCache::read(site.path)),
            Ecosystem::Dotnet => ToolNotes::Dotnet(dotnet::Builds::read(site)),
        });
        let lockfiles =
            lockfiles.iter().filter(|_| contents.is_some()).filter_map(digest).collect();
        let was_bare = entries(site.path).iter().all(|(name, _)| name.starts_with('.'));
        let had_script = site.rule.runs_a_script() && site.script_home().is_some();
        // A framework's hidden folder also holds what only its development server writes.
        let is_built =
            site.rule.package == Some(PackageRole::Build) && !name_of(site.path).starts_with('.');
        let names = if is_built { Names::read(site.path) } else { Names::default() };
        let products = Products::read(site);
        Self { contents, names, products, lockfiles, was_bare, had_script, ..Self::default() }
    }

    /// Whether a folder that shows no difference is thereby known to be whole.
    pub(crate) fn can_vouch(&self) -> bool {
        match &self.contents {
            Some(ToolNotes::Node(install)) => !install.is_empty(),
            Some(ToolNotes::Python(venv)) => !venv.is_empty(),
            Some(ToolNotes::Cargo(target)) => !target.is_empty(),
            Some(ToolNotes::Dotnet(builds)) => !builds.is_empty(),
            // A cache says how a folder was configured, and not whether it was built.
            Some(ToolNotes::Cmake(_)) | None => false,
        }
    }

    /// Whether the folder that is there now is known to be without something that was noted.
    pub(crate) fn finds_lacking(&self, site: &Site) -> bool {
        self.can_vouch() && self.differences(site).iter().any(Difference::is_loss)
    }

    /// Whether `folder` has a part of what was noted, and nothing else.
    pub(crate) fn say_more_than(&self, folder: &Path) -> bool {
        let differences = match &self.contents {
            Some(ToolNotes::Node(install)) => {
                install.differences(&node::Install::read(folder), LockfileState::Same)
            }
            Some(ToolNotes::Python(venv)) => {
                venv.package_differences(&python::Venv::read(folder), LockfileState::Same)
            }
            Some(ToolNotes::Cargo(target)) => {
                target.product_differences(&cargo::Target::read(folder))
            }
            Some(ToolNotes::Cmake(_) | ToolNotes::Dotnet(_)) | None => Vec::new(),
        };
        !differences.is_empty() && differences.iter().all(Difference::is_loss)
    }

    /// Fails if a recipe that is given these notes would work on another project than this one.
    pub(crate) fn check_they_fit(&self, site: &Site) -> ItemResult<()> {
        let elsewhere = match &self.contents {
            Some(ToolNotes::Cmake(cache)) if !site.rule.recipes.is_empty() => {
                cache.leads_out_of(site.tree)
            }
            _ => None,
        };
        elsewhere.map_or(Ok(()), |folder| Err(ItemError::ConfiguredElsewhere(folder.into())))
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.contents.is_none()
    }

    pub(crate) fn lock(&self, site: &Site) -> LockfileState {
        let now: BTreeMap<_, _> = self.used_lockfiles(site).iter().filter_map(digest).collect();
        if self.is_blank() || now == self.lockfiles {
            LockfileState::Same
        } else {
            LockfileState::Changed
        }
    }

    /// Those that were noted, or all that are there if none of those is left.
    fn used_lockfiles(&self, site: &Site) -> Vec<PathBuf> {
        let is_noted = |file: &PathBuf| self.lockfiles.contains_key(&name_of(file));
        let noted: Vec<_> = site.lockfiles().filter(is_noted).collect();
        if noted.is_empty() { site.lockfiles().collect() } else { noted }
    }

    /// The values for a recipe, once for each time that it is to run.
    pub(crate) fn runs(&self, site: &Site, env: &Environment) -> Vec<Values> {
        let runs = match (&self.contents, site.rule.notes) {
            (Some(ToolNotes::Node(install)), _) => vec![install.values(site)],
            (Some(ToolNotes::Python(venv)), _) => vec![venv.values(site, self.lock(site), env)],
            (None, Some(Ecosystem::Python)) => {
                vec![python::Venv::default().values(site, LockfileState::Same, env)]
            }
            (Some(ToolNotes::Cargo(target)), _) => target.runs(site),
            (None, Some(Ecosystem::Cargo)) => cargo::Target::default().runs(site),
            (Some(ToolNotes::Cmake(cache)), _) => cache.runs(site.path),
            (Some(ToolNotes::Dotnet(builds)), _) => builds.runs(site),
            (None, Some(Ecosystem::Dotnet)) => dotnet::Builds::default().runs(site),
            (None, _) => Vec::new(),
        };
        let names = self.used_lockfiles(site);
        let names = || names.iter().filter_map(|file| file.file_name().map(OsString::from));
        runs.into_iter().map(|values| values.with("lockfile", names())).collect()
    }

    /// The values for the commands that fix what a recipe left different.
    pub(crate) fn fix_ups(&self, site: &Site) -> Vec<Values> {
        match &self.contents {
            Some(ToolNotes::Python(venv)) => {
                vec![venv.fix_ups(site, &python::Venv::read(site.path), self.lock(site))]
            }
            Some(ToolNotes::Cargo(target)) => target.fix_ups(&cargo::Target::read(site.path)),
            _ => Vec::new(),
        }
    }

    /// How the folder that is there now differs from the one that was noted.
    pub(crate) fn differences(&self, site: &Site) -> Vec<Difference> {
        match &self.contents {
            Some(ToolNotes::Node(install)) => {
                install.differences(&node::Install::read(site.path), self.lock(site))
            }
            Some(ToolNotes::Python(venv)) => {
                venv.differences(&python::Venv::read(site.path), self.lock(site))
            }
            Some(ToolNotes::Cargo(target)) => target.differences(&cargo::Target::read(site.path)),
            Some(ToolNotes::Cmake(cache)) => cache.differences(&cmake::CmakeCache::read(site.path)),
            Some(ToolNotes::Dotnet(builds)) => builds.differences(&dotnet::Builds::read(site)),
            None => [
                self.names.differences(&Names::read(site.path)),
                self.products.differences(&Products::read(site)),
            ]
            .concat(),
        }
    }
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[expect(clippy::ptr_arg, reason = "it is mapped over lists of paths")]
fn digest(file: &PathBuf) -> Option<(String, String)> {
    let bytes = gleaner_fs::read_bounded(file, TEXT_LIMIT).ok()?;
    Some((name_of(file), hex::encode(Sha1::digest(bytes))))
}

/// A file's text, or none at all if it cannot be read.
pub(crate) fn text_of(file: &Path) -> String {
    read_text(file).unwrap_or_default()
}

pub(crate) fn read_text(file: &Path) -> std::io::Result<String> {
    Ok(String::from_utf8_lossy(&gleaner_fs::read_bounded(file, TEXT_LIMIT)?).into())
}

/// What is in `folder`, in the order of names. No tool writes a name that is not UTF-8.
pub(crate) fn entries(folder: &Path) -> Vec<(String, FileKind)> {
    let listing = Listing::of(folder).unwrap_or_default();
    let named = listing.iter().filter_map(|entry| Some((entry.name.to_str()?.into(), entry.kind)));
    let mut entries: Vec<(String, _)> = named.collect();
    entries.sort_by(|first, second| first.0.cmp(&second.0));
    entries
}

/// Whether `text` is a name or a version, which no program takes for an option, a path or an address.
fn is_plain(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-+!".contains(letter))
}

/// The address that the clone at `root` was made from.
pub(crate) fn origin_of(root: &Path) -> Option<String> {
    let text = text_of(&root.join(".git/config"));
    let section = text.split_once("[remote \"origin\"]")?.1.split("\n[").next()?;
    let mut settings = section.lines().filter_map(|line| line.split_once('='));
    settings.find(|(key, _)| key.trim() == "url").map(|(_, address)| address.trim().into())
}

/// The file or folder that an address names, if it is on this machine.
pub(crate) fn local_path(address: &str) -> Option<PathBuf> {
    from_file_url(address.as_bytes()).or_else(|| address.starts_with('/').then(|| address.into()))
}
