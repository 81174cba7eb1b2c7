//! How a CMake build folder was configured. `CMakeCache.txt` does not say which settings a person
//! chose, so all that a person can choose are noted and given again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gleaner_fs::{FileKind, real_path};
use serde::{Deserialize, Serialize};

use super::difference::Difference;
use super::{entries, is_plain, text_of};
use crate::rebuild::recipe::Values;

/// CMake calls these internal, but its command line sets them. Each has its name in a recipe.
const CHOICES: [(&str, &str); 4] = [
    ("CMAKE_GENERATOR", "generator"),
    ("CMAKE_GENERATOR_PLATFORM", "platform"),
    ("CMAKE_GENERATOR_TOOLSET", "toolset"),
    ("CMAKE_HOME_DIRECTORY", "source"),
];

const SETTABLE: [&str; 5] = ["BOOL", "STRING", "PATH", "FILEPATH", "UNINITIALIZED"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CmakeCache {
    /// The type and the value of each.
    settings: BTreeMap<String, (String, String)>,
    /// Where it was configured, if it was copied or moved from there. Its settings still lead there.
    came_from: Option<String>,
    /// Those that were built, where the generator has several.
    configs: BTreeSet<String>,
}

impl CmakeCache {
    pub(super) fn read(folder: &Path) -> Self {
        let setting = |line: &str| {
            let (declaration, value) = line.split_once('=')?;
            let (name, kind) = declaration.split_once(':')?;
            let is_chosen =
                SETTABLE.contains(&kind) || CHOICES.iter().any(|(choice, _)| *choice == name);
            (is_chosen && is_plain(name) && !value.ends_with("NOTFOUND"))
                .then(|| (name.to_owned(), (kind.to_owned(), value.to_owned())))
        };
        let text = text_of(&folder.join("CMakeCache.txt"));
        let own_path =
            text.lines().find_map(|line| line.strip_prefix("CMAKE_CACHEFILE_DIR:INTERNAL="));
        let is_other = |path: &&str| !real_path(Path::new(path)).is_ok_and(|real| real == folder);
        let settings: BTreeMap<_, _> = text.lines().filter_map(setting).collect();
        let offered = settings.get("CMAKE_CONFIGURATION_TYPES");
        Self {
            configs: offered.map(|(_, list)| built_configs(folder, list)).unwrap_or_default(),
            settings,
            came_from: own_path.filter(is_other).map(Into::into),
        }
    }

    /// A folder of another checkout's that these settings would have CMake write to.
    pub(super) fn leads_out_of(&self, tree: &Path) -> Option<&Path> {
        let source = self.settings.get("CMAKE_HOME_DIRECTORY").map(|(_, value)| Path::new(value));
        let is_outside =
            |source: &&Path| !real_path(source).is_ok_and(|real| real.starts_with(tree));
        source.filter(is_outside).or(self.came_from.as_deref().map(Path::new))
    }

    pub(super) fn runs(&self, folder: &Path) -> Vec<Values> {
        let values = self.values(folder);
        if self.configs.is_empty() {
            return vec![values];
        }
        self.configs.iter().map(|config| values.clone().with("config", [config])).collect()
    }

    fn values(&self, folder: &Path) -> Values {
        let can_be_given = |(name, (kind, value)): &(&String, &(String, String))| {
            let path = Path::new(value);
            // CMake searches again for a file that is gone, and the comparison names what it found.
            let is_gone = kind == "FILEPATH" && path.is_absolute() && !path.exists();
            let is_made_by_cmake = path.starts_with(folder) && kind == "FILEPATH";
            // Dozens of CMake's own settings are empty by default.
            let is_blank = value.is_empty() && name.starts_with("CMAKE_") && !name.contains("TYPE");
            SETTABLE.contains(&kind.as_str()) && !(is_gone || is_made_by_cmake || is_blank)
        };
        let given = self.settings.iter().filter(can_be_given);
        let given = given.map(|(name, (kind, value))| format!("{name}:{kind}={value}"));
        CHOICES.iter().fold(Values::default().with("setting", given), |values, (name, key)| {
            let value = self.settings.get(*name).map(|(_, value)| value);
            values.with(key, value.filter(|value| !value.is_empty()))
        })
    }

    /// A setting that the project has gained since is no difference.
    pub(super) fn differences(&self, now: &Self) -> Vec<Difference> {
        let plain = |cache: &Self| {
            cache.settings.iter().map(|(name, (_, value))| (name.clone(), value.clone())).collect()
        };
        let mut differences = Difference::between(&plain(self), &plain(now));
        differences.retain(|difference| match difference {
            Difference::Missing { was, .. } => !was.is_empty(),
            other => !other.is_addition(),
        });
        let unbuilt = self.configs.difference(&now.configs);
        differences
            .extend(unbuilt.map(|config| Difference::missing(format!("the {config} build"))));
        differences
    }
}

/// Those in the list `offered` for which a folder of that name holds a file.
fn built_configs(top: &Path, offered: &str) -> BTreeSet<String> {
    let (mut built, mut pending) = (BTreeSet::new(), vec![(top.to_owned(), None::<&str>)]);
    while let Some((folder, config)) = pending.pop() {
        for (name, kind) in entries(&folder) {
            if kind != FileKind::Folder {
                built.extend(config.map(String::from));
            } else if !name.starts_with("CompilerId") && !name.ends_with("-src") {
                let own = offered.split(';').find(|its| *its == name && is_plain(its));
                pending.push((folder.join(name), config.or(own)));
            }
        }
    }
    built
}
