//! Which of the things that a Python project offers were installed: its requirements files, extras
//! and dependency groups. No installer writes that down, so it is inferred from the packages. A wrong
//! guess costs only time, because the result is fixed up and compared package by package.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use toml::Value;

use super::{LockfileState, is_plain, text_of};

/// Versions by normalized name.
type Installed = BTreeMap<String, String>;

fn is_in_a_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "._-".contains(letter)
}

/// The spelling under which installers compare names.
pub(super) fn normalized(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

/// What lockfiles say, without their comments.
pub(super) struct Locked {
    text: String,
    words: HashSet<String>,
}

impl Locked {
    pub(super) fn read(files: &[PathBuf]) -> Self {
        let (mut text, mut words) = (String::new(), HashSet::new());
        for whole in files.iter().map(|file| text_of(file)) {
            // Such a file also mentions packages that it does not lock, as the extras of those it does.
            let has_tables = whole.contains("[[package]]");
            for line in whole.lines().filter(|line| !line.trim_start().starts_with('#')) {
                let line = line.split(" #").next().unwrap_or(line);
                if !has_tables || line.starts_with("name = ") {
                    words.extend(line.split(|letter| !is_in_a_name(letter)).map(normalized));
                }
                text.extend([line, "\n"]);
            }
        }
        Self { text, words }
    }

    pub(super) fn mentions(&self, file: &Path) -> bool {
        file.file_name().is_some_and(|name| self.text.contains(&*name.to_string_lossy()))
    }

    /// Whether they name the package, and the file or repository that it came from, if any.
    pub(super) fn has(&self, name: &str, origin: Option<&String>) -> bool {
        let is_named = |address: &String| {
            let place = address.split('#').next().unwrap_or(address);
            let last = place.rsplit('/').next().and_then(|last| last.split('@').next());
            self.text.contains(last.unwrap_or(place))
        };
        self.words.contains(name) && origin.is_none_or(is_named)
    }
}

struct Requirement {
    name: String,
    pinned: Option<String>,
    /// It applies only on some platforms or interpreters.
    is_conditional: bool,
}

impl Requirement {
    fn parse(line: &str) -> Option<Self> {
        let line = line.split('#').next()?.trim();
        let name =
            line.split(|letter| !is_in_a_name(letter)).next().filter(|name| is_plain(name))?;
        let rest = &line[name.len()..];
        let wanted = rest.split(';').next()?.split_once("==");
        let pinned = wanted.and_then(|(_, version)| version.split_whitespace().next());
        // What begins like a name may be an address or a path.
        (!rest.starts_with([':', '+', '/'])).then(|| Self {
            name: normalized(name),
            pinned: pinned.filter(|version| is_plain(version)).map(Into::into),
            is_conditional: rest.contains(';'),
        })
    }

    fn is_met(&self, installed: &Installed) -> bool {
        installed.get(&self.name).is_some_and(|version| {
            // `==2.1` also accepts `2.1.0` and `2.1+cpu`.
            let accepts = |pinned: &String| {
                let rest = version.strip_prefix(pinned).map(|rest| rest.trim_start_matches(".0"));
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('+'))
            };
            self.pinned.as_ref().is_none_or(accepts)
        })
    }
}

/// Of several requirements files, keeps those that were installed whole, or else the nearest.
pub(super) fn keep_installed(files: &mut Vec<PathBuf>, installed: &Installed) {
    if files.len() < 2 {
        return;
    }
    let tally = |file: PathBuf| {
        let wanted: Vec<_> = text_of(&file).lines().filter_map(Requirement::parse).collect();
        let met = wanted.iter().filter(|one| one.is_met(installed)).count();
        let is_whole = wanted.iter().all(|one| one.is_conditional || one.is_met(installed));
        (met > 0 && is_whole, met, file)
    };
    let tallies: Vec<_> = files.drain(..).map(tally).collect();
    files.extend(tallies.iter().filter(|(is_whole, ..)| *is_whole).map(|(.., file)| file.clone()));
    if files.is_empty() {
        files.extend(tallies.into_iter().max().map(|(.., file)| file));
    }
}

/// The categories of a `Pipfile.lock` of which something is installed that the default one lacks, with
/// that one, as Pipenv takes them.
pub(super) fn pipenv_categories(lockfiles: &[PathBuf], installed: &Installed) -> Option<String> {
    let file = lockfiles.iter().find(|file| file.ends_with("Pipfile.lock"))?;
    let lock: BTreeMap<String, serde_json::Map<String, serde_json::Value>> =
        serde_json::from_str(&text_of(file)).ok()?;
    let is_its_own = |name: &String| {
        installed.contains_key(&normalized(name))
            && lock.get("default").is_none_or(|default| !default.contains_key(name))
    };
    let chosen = lock.iter().filter_map(|(category, packages)| match category.as_str() {
        "default" => Some("packages"),
        "develop" if installed.is_empty() || packages.keys().any(is_its_own) => {
            Some("dev-packages")
        }
        "develop" | "_meta" => None,
        other => (is_plain(other) && packages.keys().any(is_its_own)).then_some(other),
    });
    Some(chosen.collect::<Vec<_>>().join(","))
}

/// What to ask for, of all that `pyproject.toml` offers now.
#[derive(Default)]
pub(super) struct Selection {
    pub(super) extras: BTreeSet<String>,
    pub(super) groups: BTreeSet<String>,
    /// Groups of which nothing was installed. Some come by default.
    pub(super) skipped_groups: BTreeSet<String>,
    /// It is a uv workspace, and members of it were installed.
    pub(super) has_members: bool,
}

impl Selection {
    pub(super) fn of(
        root: &Path,
        members: &[PathBuf],
        installed: &Installed,
        lock: LockfileState,
    ) -> Self {
        let project = pyproject(root);
        let has_members = !members.is_empty() && at(&project, "tool.uv.workspace").is_some();
        let members: Vec<_> =
            members.iter().filter(|_| has_members).map(|m| pyproject(m)).collect();
        let projects = || members.iter().chain([&project]);
        let mut selection = Self { has_members, ..Self::default() };

        // What is installed anyway is no sign of an extra that also lists it.
        let always = projects().filter_map(|project| at(project, "project.dependencies"));
        let mut explained: HashSet<_> = always.flat_map(listed).map(|one| one.name).collect();
        let mut was_installed = |wanted: Vec<Requirement>| {
            let is_there = |one: &Requirement| installed.contains_key(&one.name);
            let is_chosen =
                wanted.iter().any(|one| is_there(one) && !explained.contains(&one.name))
                    && (lock == LockfileState::Changed
                        || wanted.iter().all(|one| is_there(one) || one.is_conditional));
            explained.extend(wanted.into_iter().filter(|_| is_chosen).map(|one| one.name));
            is_chosen
        };
        for project in projects() {
            let extras = offers(project, ["project.optional-dependencies", "tool.poetry.extras"]);
            let chosen = extras.filter_map(|(name, wanted)| was_installed(wanted).then_some(name));
            selection.extras.extend(chosen);
        }
        for (name, wanted) in offers(&project, ["dependency-groups", "tool.poetry.group"]) {
            if !wanted.is_empty() && wanted.iter().all(|one| !installed.contains_key(&one.name)) {
                selection.skipped_groups.insert(name);
            } else if was_installed(wanted) {
                selection.groups.insert(name);
            }
        }
        selection
    }
}

fn pyproject(folder: &Path) -> Value {
    Value::Table(text_of(&folder.join("pyproject.toml")).parse().unwrap_or_default())
}

fn at<'v>(value: &'v Value, dotted_key: &str) -> Option<&'v Value> {
    dotted_key.split('.').try_fold(value, |value, key| value.get(key))
}

/// The named lists of requirements in these tables.
fn offers<'v>(
    project: &'v Value,
    tables: [&'v str; 2],
) -> impl Iterator<Item = (String, Vec<Requirement>)> + 'v {
    let tables = tables.into_iter().filter_map(|key| at(project, key)?.as_table());
    let named = tables.flatten().filter(|(name, _)| is_plain(name));
    named.map(|(name, its)| (name.clone(), listed(its)))
}

/// A list of requirements, or a group of Poetry's, which has them as the keys of a table.
fn listed(value: &Value) -> Vec<Requirement> {
    let lines = value.as_array().into_iter().flatten().filter_map(Value::as_str);
    let keys = value.get("dependencies").and_then(Value::as_table).into_iter().flatten();
    lines.chain(keys.map(|(name, _)| name.as_str())).filter_map(Requirement::parse).collect()
}
