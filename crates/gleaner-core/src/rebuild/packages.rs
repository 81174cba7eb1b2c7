//! What `package.json` says of a JavaScript project: its scripts, its dependencies and the members
//! of its workspace. A file that cannot be read says nothing.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use gleaner_fs::real_path;
use serde::Deserialize;
use serde_json::Value;

use super::notes::text_of;
use crate::model::paths::without_dots;
use crate::pattern::{Expander, Hidden, Links, Match, PathPattern};

const FILE: &str = "package.json";
const PNPM_WORKSPACE: &str = "pnpm-workspace.yaml";

const DEPENDENCIES: [&str; 4] =
    ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];

/// With one of these, a command only runs the scripts of the workspace's members.
const DELEGATING: [&str; 8] =
    ["--workspaces", "-ws", "-r", "--recursive", "--filter", "foreach", "turbo", "lerna"];
const MANAGERS: [&str; 7] = ["npm", "npx", "pnpm", "yarn", "bun", "turbo", "lerna"];

pub(crate) struct Package(Value);

impl Package {
    pub(crate) fn at(folder: &Path) -> Self {
        let text = text_of(&folder.join(FILE));
        Self(serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default())
    }

    /// Quicker than reading all of the file's values, for where there are thousands.
    pub(crate) fn version_at(folder: &Path) -> Option<String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: String,
        }
        serde_json::from_str::<Versioned>(&text_of(&folder.join(FILE))).ok().map(|its| its.version)
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.0["name"].as_str()
    }

    pub(crate) fn has_script(&self, name: &str) -> bool {
        self.script(name).is_some()
    }

    /// The first of `names` that it has. Only a file that could be read is known to lack one.
    pub(crate) fn first_script<'n>(&self, names: &'n [String]) -> Option<&'n str> {
        names.iter().map(String::as_str).find(|name| !self.0.is_object() || self.has_script(name))
    }

    /// Whether the script does nothing but run the members' own.
    pub(crate) fn only_delegates(&self, script: &str) -> bool {
        let delegates = |command: &str| {
            let words = || command.split([' ', '=']);
            words().any(|word| MANAGERS.contains(&word))
                && words().any(|word| DELEGATING.contains(&word))
        };
        self.script(script).is_some_and(|line| line.split("&&").all(delegates))
    }

    /// Whether `files` names this file or folder at the package's top.
    pub(crate) fn ships(&self, name: &OsStr) -> bool {
        self.0["files"].as_array().into_iter().flatten().any(|path| starts_in(path, name))
    }

    /// Whether those who depend on the package are given something in this folder.
    pub(crate) fn publishes(&self, folder: &OsStr) -> bool {
        let keys = ["main", "module", "browser", "types", "exports", "bin", "files"];
        let mut pending: Vec<_> = keys.iter().map(|key| &self.0[key]).collect();
        while let Some(value) = pending.pop() {
            match value {
                Value::Array(all) => pending.extend(all),
                Value::Object(all) => pending.extend(all.values()),
                path if starts_in(path, folder) => return true,
                _ => {}
            }
        }
        false
    }

    /// The path that the source of a dependency names, if it is one.
    pub(crate) fn path_in(source: &str) -> Option<&str> {
        let is_a_path = ["./", "../", "/"].iter().any(|start| source.starts_with(start));
        source.strip_prefix("file:").or(is_a_path.then_some(source))
    }

    /// The files and folders on this machine that the package in `folder` takes others from, by their names.
    pub(crate) fn local_origins(folder: &Path) -> Vec<(String, PathBuf)> {
        let Self(package) = Self::at(folder);
        let tables =
            DEPENDENCIES.iter().chain(&["overrides", "resolutions"]).map(|key| &package[key]);
        let wanted =
            tables.chain([&package["pnpm"]["overrides"]]).filter_map(Value::as_object).flatten();
        let origin = |(name, source): (&String, &Value)| {
            let source = source.as_str().filter(|source| !source.contains('~'))?;
            Some((name.clone(), without_dots(&folder.join(Self::path_in(source)?))))
        };
        wanted.filter_map(origin).collect()
    }

    pub(crate) fn script(&self, name: &str) -> Option<&str> {
        self.0["scripts"][name].as_str()
    }

    pub(crate) fn is_at(folder: &Path) -> bool {
        folder.join(FILE).is_file()
    }

    /// The packages that the one in `folder` takes from folders of their own.
    pub(crate) fn linked_from(folder: &Path) -> Vec<PathBuf> {
        let Self(package) = Self::at(folder);
        let wanted = DEPENDENCIES.iter().filter_map(|key| package[key].as_object()).flatten();
        (wanted.filter_map(|(_, source)| source.as_str()))
            .filter_map(|source| source.strip_prefix("file:").or(source.strip_prefix("link:")))
            .filter_map(|path| real_path(folder.join(path)).ok())
            .filter(|path| Self::is_at(path))
            .collect()
    }

    pub(crate) fn names_in(&self, key: &str) -> BTreeSet<String> {
        self.0[key].as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn dependencies(&self) -> impl Iterator<Item = String> {
        DEPENDENCIES.into_iter().flat_map(|key| self.names_in(key))
    }

    pub(crate) fn only_for_development(&self) -> BTreeSet<String> {
        &self.names_in("devDependencies") - &self.names_in("dependencies")
    }

    /// The roots, within `tree`, of the workspaces that have `member`. The nearest comes first.
    pub(crate) fn workspaces_around<'a>(
        member: &'a Path,
        tree: &'a Path,
    ) -> impl Iterator<Item = &'a Path> {
        let above = member.ancestors().skip(1).take_while(move |up| up.starts_with(tree));
        above.filter(move |root| Self::has_member(root, member))
    }

    /// pnpm installs the nearest workspace above, even from a folder that is no member of it.
    pub(crate) fn is_outside_its_pnpm_workspace(folder: &Path) -> bool {
        let root = folder.ancestors().find(|above| above.join(PNPM_WORKSPACE).is_file());
        root.is_some_and(|root| root != folder && !Self::has_member(root, folder))
    }

    fn member_patterns(root: &Path) -> Vec<String> {
        let Self(package) = Self::at(root);
        let listed = &package["workspaces"];
        let listed = listed.as_array().or(listed["packages"].as_array()).into_iter().flatten();
        let pnpm = text_of(&root.join(PNPM_WORKSPACE));
        listed.filter_map(Value::as_str).chain(pnpm_patterns(&pnpm)).map(Into::into).collect()
    }

    /// The usual member is told by its path alone, which spares listing a large workspace for each.
    pub(crate) fn has_member(root: &Path, folder: &Path) -> bool {
        let patterns = Self::member_patterns(root);
        let is_it = |pattern: &String| {
            let parent = pattern.strip_suffix("/*").map(|parent| root.join(parent));
            root.join(pattern) == folder || parent.as_deref() == folder.parent()
        };
        (patterns.iter().any(is_it) && !patterns.iter().any(|pattern| pattern.starts_with('!')))
            || Self::members(root).contains(folder)
    }

    /// The real folders of the packages in the workspace whose root is `root`, if it is one.
    pub(crate) fn members(root: &Path) -> BTreeSet<PathBuf> {
        let (mut members, mut excluded) = (BTreeSet::new(), BTreeSet::new());
        for pattern in Self::member_patterns(root) {
            let into = if pattern.starts_with('!') { &mut excluded } else { &mut members };
            let Ok(pattern) = PathPattern::new(pattern.trim_start_matches('!')) else { continue };
            let is_not_installed = |found: &Match| !found.path.ends_with("node_modules");
            let expander = Expander(Hidden::OnlyByDot, Links::Followed);
            let folders = expander.paths(root, &pattern.levels, is_not_installed).into_iter();
            into.extend(folders.filter(|it| Self::is_at(it)).filter_map(|it| real_path(it).ok()));
        }
        members.retain(|member| member != root && !excluded.contains(member));
        members
    }
}

fn starts_in(path: &Value, name: &OsStr) -> bool {
    let first = |path: &str| path.split('/').find(|it| !["", "."].contains(it)) == name.to_str();
    path.as_str().is_some_and(first)
}

/// The list under `packages:`, written on one line or with a line for each item.
fn pnpm_patterns(yaml: &str) -> Vec<&str> {
    let mut lines = yaml.lines().skip_while(|line| !line.starts_with("packages:"));
    let first = lines.next().and_then(|line| line.strip_prefix("packages:"));
    let rest = lines.take_while(|line| !line.starts_with(char::is_alphabetic));
    (first.into_iter().chain(rest))
        .flat_map(|line| line.split('#').next().unwrap_or_default().split(','))
        .map(|item| item.trim_start_matches([' ', '-', '[']).trim_end_matches([' ', ']', '\r']))
        .map(|item| item.trim_matches(['"', '\'']))
        .filter(|item| !item.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::pnpm_patterns;

    #[test]
    fn pnpm_lists_its_members_in_either_style() {
        let lines =
            "# Ours\npackages:\n  - 'apps/*' # all\n\n- \"!**/test\"\ncatalog:\n  - other\n";
        assert_eq!(pnpm_patterns(lines), ["apps/*", "!**/test"]);
        assert_eq!(pnpm_patterns("packages: [apps/*, 'my-lib']\n"), ["apps/*", "my-lib"]);
    }
}
