//! A virtual environment: its interpreter from `pyvenv.cfg`, and its packages from their
//! `.dist-info` folders, which every installer writes alike.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::difference::Difference;
use super::requirements::{Selection, normalized};
use super::{LockfileState, entries, is_plain, local_path, origin_of, requirements, text_of};
use crate::model::Environment;
use crate::rebuild::recipe::Values;
use crate::rebuild::site::Site;

/// These come with a new environment, in whatever version its maker carries.
const SEEDS: [&str; 3] = ["pip", "setuptools", "wheel"];

/// Stands for the version of a package that is installed from a folder, which follows its source.
const FROM_A_FOLDER: &str = "(from a folder)";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Venv {
    /// Such as `python3.12`. A patch release replaces its forerunner in place, so it is no difference.
    interpreter: String,
    /// The folder that the interpreter is in.
    home: String,
    sees_system_packages: bool,
    by_uv: bool,
    packages: BTreeMap<String, String>,
    /// The address of each package that did not come from an index.
    origins: BTreeMap<String, String>,
    editable: BTreeSet<String>,
    /// The editable packages that pip has cloned into `src`. Their address has the commit.
    cloned: BTreeSet<String>,
    /// The packages that no lockfile named.
    unlocked: BTreeSet<String>,
}

impl Venv {
    pub(super) fn read(folder: &Path) -> Self {
        let text = text_of(&folder.join("pyvenv.cfg"));
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        let settings: BTreeMap<_, _> =
            pairs.map(|(key, value)| (key.trim(), value.trim())).collect();
        let mut venv = Self {
            home: settings.get("home").copied().unwrap_or_default().into(),
            sees_system_packages: settings.get("include-system-site-packages") == Some(&"true"),
            by_uv: settings.contains_key("uv"),
            ..Self::default()
        };
        let version = settings.get("version_info").or(settings.get("version")).unwrap_or(&"");
        let minor = version.split('.').take(2).collect::<Vec<_>>().join(".");
        // The library's folder has the interpreter's name: python3.12, python3.13t or pypy3.10.
        let is_library = |name: &String| {
            let rest = name.strip_prefix("python").or(name.strip_prefix("pypy"));
            is_plain(name) && rest.is_some_and(|rest| rest.trim_end_matches('t') == minor)
        };
        let libraries = entries(&folder.join("lib")).into_iter();
        if let Some(library) = libraries.map(|(name, _)| name).find(is_library) {
            venv.read_packages(folder, &folder.join("lib").join(&library).join("site-packages"));
            venv.interpreter = library;
        }
        venv
    }

    /// Reads `folder`, and narrows `lockfiles` to those that it was installed from.
    pub(super) fn note(folder: &Path, lockfiles: &mut Vec<PathBuf>) -> Self {
        let mut venv = Self::read(folder);
        if !venv.is_empty() {
            requirements::keep_installed(lockfiles, &venv.packages);
        }
        let locked = requirements::Locked::read(lockfiles);
        let is_locked = |name: &&String| {
            locked.has(name, venv.origins.get(*name).filter(|_| !venv.is_from_a_folder(name)))
        };
        venv.unlocked = venv.packages.keys().filter(|name| !is_locked(name)).cloned().collect();
        venv
    }

    fn read_packages(&mut self, venv: &Path, site_packages: &Path) {
        for (entry, _) in entries(site_packages) {
            let (name, mut version) = match entry.rsplit_once('.') {
                Some((name, "egg-link")) => (name, FROM_A_FOLDER),
                Some((stem, "dist-info" | "egg-info")) => {
                    let mut parts = stem.split('-');
                    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
                }
                _ => continue,
            };
            let name = normalized(name);
            let direct = text_of(&site_packages.join(&entry).join("direct_url.json"));
            let direct: Value = serde_json::from_str(&direct).unwrap_or_default();
            if direct["dir_info"].is_object() {
                version = FROM_A_FOLDER;
            }
            if direct["dir_info"]["editable"] == true {
                self.editable.insert(name.clone());
            }
            let source = direct["url"].as_str().and_then(local_path).or_else(|| {
                let link =
                    entry.ends_with(".egg-link").then(|| text_of(&site_packages.join(&entry)));
                Some(link?.lines().next()?.into())
            });
            let clone = source.and_then(|source| clone_address(venv, &source));
            self.cloned.extend(clone.is_some().then(|| name.clone()));
            self.origins.extend(clone.or(address(&direct)).map(|address| (name.clone(), address)));
            self.packages.insert(name, version.into());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.packages.is_empty()
    }

    fn is_from_a_folder(&self, name: &str) -> bool {
        self.packages.get(name).is_some_and(|version| version == FROM_A_FOLDER)
    }

    /// The packages that `now` has at the same version, but from elsewhere, as a fork's original is.
    fn replaced(&self, now: &Self) -> Vec<Difference> {
        let source = |venv: &Self, name: &String| {
            format!("from {}", venv.origins.get(name).map_or("an index", String::as_str))
        };
        (self.packages.iter())
            .filter(|(name, version)| now.packages.get(*name) == Some(version))
            .filter(|(name, _)| self.origins.get(*name) != now.origins.get(*name))
            .map(|(name, _)| Difference::Changed {
                name: name.clone(),
                was: source(self, name),
                is: source(now, name),
            })
            .collect()
    }

    /// The file or folder on this machine that a package came from, if that is gone.
    fn lost_origin(&self, name: &str) -> Option<PathBuf> {
        let address = self.origins.get(name)?.split('#').next()?;
        let repository = address.strip_prefix("git+").and_then(|rest| rest.rsplit_once('@'));
        local_path(repository.map_or(address, |(url, _)| url)).filter(|path| !path.exists())
    }

    /// The packages that the lockfile takes from a file or folder that is gone.
    fn unavailable(&self, site: &Site) -> Vec<&str> {
        let locked = requirements::Locked::read(&site.lockfiles().collect::<Vec<_>>());
        let is_unavailable = |name: &&str| {
            is_plain(name) && self.lost_origin(name).is_some_and(|path| locked.mentions(&path))
        };
        self.packages.keys().map(String::as_str).filter(is_unavailable).collect()
    }

    pub(super) fn values(&self, site: &Site, lock: LockfileState, env: &Environment) -> Values {
        let lockfiles: Vec<_> = site.lockfiles().collect();
        let categories = requirements::pipenv_categories(&lockfiles, &self.packages);
        let values = Values::default().with("categories", categories);
        if self.interpreter.is_empty() {
            return values.with("python", ["python3"]);
        }
        let unavailable = self.unavailable(site);
        let found = self.find_interpreter(site, env);
        let members: Vec<_> = (self.editable.iter())
            .filter_map(|name| self.origins.get(name)?.strip_prefix("file://"))
            .map(PathBuf::from)
            .filter(|member| member.starts_with(site.folder) && member != site.folder)
            .collect();
        let Selection { extras, groups, skipped_groups, has_members } =
            Selection::of(site.folder, &members, &self.packages, lock);
        values
            // With the wrong interpreter there is at least something to work with, and to report.
            .with("python", [found.as_deref().unwrap_or("python3")])
            // uv can fetch one that is not on the machine.
            .with("python_request", [found.as_deref().unwrap_or(&self.interpreter)])
            .with("system_packages", self.sees_system_packages.then_some("--system-site-packages"))
            .with("all_packages", has_members.then_some("--all-packages"))
            .with("extra", extras)
            .with("group", groups)
            .with("skipped_group", skipped_groups)
            // The notes cannot stand in for a lockfile that has changed.
            .flag("lockfile_fails", !unavailable.is_empty() && lock == LockfileState::Same)
            .with("unavailable", unavailable)
            .flag("noted", true)
            .flag("by_uv", self.by_uv)
    }

    /// The same interpreter where it was, or else on the `PATH`. Never one that the tree supplies.
    fn find_interpreter(&self, site: &Site, env: &Environment) -> Option<String> {
        let noted = Path::new(&self.home).join(&self.interpreter);
        let is_outside =
            gleaner_fs::real_path(&noted).is_ok_and(|real| !real.starts_with(site.tree));
        if noted.is_absolute() && !noted.starts_with(site.tree) && is_outside {
            return noted.to_str().map(Into::into);
        }
        let is_on_path = env.command(self.interpreter.as_ref(), site.folder).is_ok();
        is_on_path.then(|| self.interpreter.clone())
    }

    pub(super) fn package_differences(&self, now: &Self, lock: LockfileState) -> Vec<Difference> {
        let is_seed = |name: &String| SEEDS.contains(&name.as_str());
        let is_by_hand = |it: &String| self.unlocked.contains(it) && self.origins.contains_key(it);
        let mut differences = Difference::between(&self.packages, &now.packages);
        differences.extend(self.replaced(now));
        differences.retain(|difference| match difference {
            // A new lockfile decides what it names, and says nothing of what was installed by hand.
            Difference::Missing { name, .. } => {
                lock == LockfileState::Same || self.unlocked.contains(name)
            }
            Difference::Changed { name, .. } if is_by_hand(name) => true,
            Difference::Changed { name, .. } | Difference::Added { name, .. } => {
                lock == LockfileState::Same && !is_seed(name)
            }
        });
        differences
    }

    pub(super) fn differences(&self, now: &Self, lock: LockfileState) -> Vec<Difference> {
        if self.interpreter.is_empty() {
            return Vec::new();
        }
        let facts = |venv: &Self| {
            let system = venv.sees_system_packages.to_string();
            BTreeMap::from([
                ("the interpreter".to_owned(), venv.interpreter.clone()),
                ("include-system-site-packages".to_owned(), system),
            ])
        };
        [Difference::between(&facts(self), &facts(now)), self.package_differences(now, lock)]
            .concat()
    }

    pub(super) fn fix_ups(&self, site: &Site, now: &Self, lock: LockfileState) -> Values {
        let (mut missing, mut surplus, mut lacks_pip) = (Vec::new(), Vec::new(), false);
        let (mut clones, unavailable) = (Vec::new(), self.unavailable(site));
        if !self.interpreter.is_empty() {
            for difference in self.package_differences(now, lock) {
                match difference {
                    Difference::Added { name, .. } => surplus.push(name),
                    Difference::Missing { name, .. } if name == "pip" => lacks_pip = true,
                    // Asking for it would fail the others. Its files come back from the shelf.
                    _ if unavailable.contains(&difference.name()) => {}
                    _ if self.cloned.contains(difference.name()) => {
                        let origin = self.origins.get(difference.name());
                        clones.extend(origin.filter(|it| is_address(it)));
                    }
                    // The noted folder may be in the checkout that this one was copied from, and
                    // an install writes there.
                    Difference::Changed { name, .. }
                        if self.is_from_a_folder(&name) && now.is_from_a_folder(&name) => {}
                    Difference::Missing { name, .. } | Difference::Changed { name, .. } => {
                        missing.extend(self.requirement(&name));
                    }
                }
            }
        }
        surplus.retain(|name| is_plain(name));
        let needs_pip =
            !now.packages.contains_key("pip") && missing.len() + surplus.len() + clones.len() > 0;
        Values::default()
            .flag("lost_pip", lacks_pip || (needs_pip && !clones.is_empty()))
            .flag("needs_pip", lacks_pip || needs_pip)
            .with("clone", clones)
            .with("missing", missing)
            .with("surplus", surplus)
    }

    /// The one word that asks an installer for this very package, if that can be said safely.
    fn requirement(&self, name: &str) -> Option<String> {
        let version = &self.packages[name];
        match self.origins.get(name) {
            _ if !is_plain(name) => None,
            // An index may have another package of that name, so that is no way out.
            Some(address) if !is_address(address) => None,
            Some(address) if self.editable.contains(name) => Some(format!("--editable={address}")),
            Some(address) => Some(format!("{name} @ {address}")),
            None => is_plain(version).then(|| format!("{name}=={version}")),
        }
    }
}

/// Whether a package of the environment in `venv` was installed from the repository at `clone`. pip
/// leaves an editable package there, and Poetry what it has built one from.
pub(crate) fn is_installed_from(venv: &Path, clone: &Path) -> bool {
    let Some(origin) = origin_of(clone) else { return false };
    let start = format!("git+{}@", without_credentials(&origin));
    Venv::read(venv).origins.values().any(|address| address.starts_with(&start))
}

/// What makes pip clone again the repository in the environment's `src` that has the folder `source`.
fn clone_address(venv: &Path, source: &Path) -> Option<String> {
    // The environment may have been made under another path.
    let (_, below) =
        source.to_str()?.rsplit_once(&format!("/{}/src/", venv.file_name()?.to_str()?))?;
    let (name, subdirectory) = below.split_once('/').unwrap_or((below, ""));
    let clone = venv.join("src").join(name);
    let log = text_of(&clone.join(".git/logs/HEAD"));
    let commit = log.lines().next_back()?.split(' ').nth(1)?;
    let origin = without_credentials(&origin_of(&clone)?);
    let within = if subdirectory.is_empty() { "" } else { "&subdirectory=" };
    let address = format!("git+{origin}@{commit}#egg={name}{within}{subdirectory}");
    is_address(&address).then_some(address)
}

/// As in a `direct_url.json`, which keeps only the user that is called git.
fn without_credentials(url: &str) -> String {
    let parts =
        url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.split_once('@')?)));
    match parts {
        Some((scheme, (user, rest))) if user != "git" && !user.contains('/') => {
            format!("{scheme}://{rest}")
        }
        _ => url.to_owned(),
    }
}

/// The address in a `direct_url.json`, as installers take it.
fn address(direct: &Value) -> Option<String> {
    let url = direct["url"].as_str()?;
    let mut address = match direct["vcs_info"]["vcs"].as_str() {
        Some(vcs) => format!("{vcs}+{url}@{}", direct["vcs_info"]["commit_id"].as_str()?),
        None => url.to_owned(),
    };
    if let Some(subdirectory) = direct["subdirectory"].as_str() {
        address = format!("{address}#subdirectory={subdirectory}");
    }
    Some(address)
}

fn is_address(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| is_plain(scheme))
        && !text.contains(char::is_whitespace)
}
