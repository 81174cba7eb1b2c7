//! A virtual environment: its interpreter from `pyvenv.cfg`, and its packages from their
//! `.dist-info` folders, which every installer writes alike.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::difference::Difference;
use super::requirements::{Selection, normalized};
use super::{Lock, entries, is_plain, requirements, text_of};
use crate::kinds::outputs::rebuild::Site;
use crate::kinds::outputs::recipe::Values;
use crate::model::Environment;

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
            venv.read_packages(&folder.join("lib").join(&library).join("site-packages"));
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

    fn read_packages(&mut self, site_packages: &Path) {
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
            self.origins.extend(address(&direct).map(|address| (name.clone(), address)));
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

    /// For an environment of which nothing is known.
    pub(super) fn default_values() -> Values {
        Values::default().with("python", ["python3"])
    }

    pub(super) fn values(&self, site: &Site, lock: Lock, env: &Environment) -> Values {
        if self.interpreter.is_empty() {
            return Self::default_values();
        }
        let found = self.find_interpreter(site, env);
        let members: Vec<_> = (self.editable.iter())
            .filter_map(|name| self.origins.get(name)?.strip_prefix("file://"))
            .map(PathBuf::from)
            .filter(|member| member.starts_with(site.folder) && member != site.folder)
            .collect();
        let Selection { extras, groups, skipped_groups, has_members } =
            Selection::of(site.folder, &members, &self.packages, lock);
        Values::default()
            // With the wrong interpreter there is at least something to work with, and to report.
            .with("python", [found.as_deref().unwrap_or("python3")])
            // uv can fetch one that is not on the machine.
            .with("python_request", [found.as_deref().unwrap_or(&self.interpreter)])
            .with("system_packages", self.sees_system_packages.then_some("--system-site-packages"))
            .with("all_packages", has_members.then_some("--all-packages"))
            .with("extra", extras)
            .with("group", groups)
            .with("skipped_group", skipped_groups)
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

    pub(super) fn package_differences(&self, now: &Self, lock: Lock) -> Vec<Difference> {
        let is_seed = |name: &String| SEEDS.contains(&name.as_str());
        let mut differences = Difference::between(&self.packages, &now.packages);
        differences.extend(self.replaced(now));
        differences.retain(|difference| match difference {
            // A new lockfile decides what it names, and says nothing of what was installed by hand.
            Difference::Missing { name, .. } => lock == Lock::Same || self.unlocked.contains(name),
            Difference::Changed { name, .. }
                if self.unlocked.contains(name) && self.origins.contains_key(name) =>
            {
                true
            }
            Difference::Changed { name, .. } | Difference::Added { name, .. } => {
                lock == Lock::Same && !is_seed(name)
            }
        });
        differences
    }

    pub(super) fn differences(&self, now: &Self, lock: Lock) -> Vec<Difference> {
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

    pub(super) fn mends(&self, now: &Self, lock: Lock) -> Values {
        let (mut missing, mut surplus, mut lacks_pip) = (Vec::new(), Vec::new(), false);
        if !self.interpreter.is_empty() {
            for difference in self.package_differences(now, lock) {
                match difference {
                    Difference::Added { name, .. } => surplus.push(name),
                    Difference::Missing { name, .. } if name == "pip" => lacks_pip = true,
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
        let needs_pip = !now.packages.contains_key("pip") && missing.len() + surplus.len() > 0;
        Values::default()
            .flag("lost_pip", lacks_pip)
            .flag("needs_pip", lacks_pip || needs_pip)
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
