//! What an install was asked for: with or without the development packages, and for which projects of
//! a workspace. Installers write little of that down, so the rest is inferred from what is there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{entries, is_plain, text_of};
use crate::rebuild::packages::Package;
use crate::rebuild::recipe::Values;

const MODULES: &str = "node_modules";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    without_dev: bool,
    /// Only pnpm says so. Under the others, such a package may just be for another platform.
    without_optional: bool,
    by_yarn_berry: bool,
    /// Bun's, where the default may be another.
    linker: Option<String>,
    /// The projects that were installed, unless all were, by their paths from the root. Its own is empty.
    only: BTreeSet<String>,
}

struct NodeProject {
    folder: PathBuf,
    name: Option<String>,
    /// Neither list has the workspace's own packages.
    needs: BTreeSet<String>,
    develops_with: BTreeSet<String>,
}

/// A workspace, or a single package, with its `node_modules`.
struct InstalledWorkspace<'a> {
    modules: &'a Path,
    root: NodeProject,
    members: Vec<NodeProject>,
    /// The packages in the store of pnpm or Bun, if each project has links into one.
    store: Option<BTreeSet<String>>,
}

impl Options {
    /// `modules` is the folder at the root.
    pub(super) fn read(modules: &Path) -> Self {
        if !modules.is_dir() {
            return Self::default();
        }
        let mark = |name: &str| text_of(&modules.join(name)).replace(['"', ' '], "");
        let (pnpm, yarn, npm) =
            (mark(".modules.yaml"), mark(".yarn-integrity"), mark(".package-lock.json"));
        let installed = InstalledWorkspace::read(modules, !pnpm.is_empty());
        let without_dev = if pnpm.is_empty() && yarn.is_empty() {
            !npm.contains("dev:true") && installed.lacks_dev_dependencies(!npm.is_empty())
        } else {
            pnpm.contains("devDependencies:false")
                || yarn.lines().any(|line| line.trim_end_matches(',') == "production")
        };
        let is_isolated = modules.join(".bun").is_dir();
        // Only a Bun that knows the option writes this, and isolates a workspace by default.
        let would_isolate = !installed.members.is_empty()
            && text_of(&modules.with_file_name("bun.lock")).contains("\"configVersion\": 1");
        Self {
            without_dev,
            without_optional: pnpm.contains("optionalDependencies:false"),
            by_yarn_berry: modules.join(".yarn-state.yml").exists(),
            linker: (is_isolated != would_isolate)
                .then(|| if is_isolated { "isolated" } else { "hoisted" }.into()),
            only: installed.selection(!without_dev).unwrap_or_default(),
        }
    }

    pub(super) fn values(&self, root: &Path) -> Values {
        let projects: Vec<_> =
            self.only.iter().filter(|it| Package::is_at(&root.join(it))).collect();
        let members: Vec<_> = projects.iter().filter(|path| !path.is_empty()).collect();
        let name = |path: &&String| {
            let name = Package::at(&root.join(path)).name()?.to_owned();
            name.trim_start_matches('@').split('/').all(is_plain).then_some(name)
        };
        let names: Option<Vec<_>> = projects.iter().map(name).collect();
        let has_root = members.len() < projects.len();
        Values::default()
            .flag("without_dev", self.without_dev)
            .flag("without_optional", self.without_optional)
            .flag("berry", self.by_yarn_berry)
            .flag("with_root", has_root && !members.is_empty())
            .flag("only_root", has_root && members.is_empty())
            .with("linker", &self.linker)
            .with("project_name", names.unwrap_or_default())
            .with("member", members)
            .with("project", projects)
    }
}

impl<'a> InstalledWorkspace<'a> {
    fn read(modules: &'a Path, is_pnpms: bool) -> Self {
        let root = modules.parent().unwrap_or(modules);
        let folders = Package::members(root).into_iter().chain([root.to_owned()]);
        let packages: Vec<_> = folders.map(|folder| (Package::at(&folder), folder)).collect();
        let own = packages.iter().filter_map(|(package, _)| Some(package.name()?.into())).collect();
        let project = |(package, folder): (Package, PathBuf)| NodeProject {
            folder,
            name: package.name().map(Into::into),
            needs: &package.names_in("dependencies") - &own,
            develops_with: &package.only_for_development() - &own,
        };
        let mut members: Vec<_> = packages.into_iter().map(project).collect();
        let store = modules.join(if is_pnpms { ".pnpm" } else { ".bun" });
        let name = |(entry, _): (String, _)| {
            let end = entry.get(1..)?.find('@')? + 1;
            Some(entry[..end].replace('+', "/"))
        };
        Self {
            modules,
            root: members.pop().expect("the root comes last"),
            members,
            store: store.is_dir().then(|| entries(&store).into_iter().filter_map(name).collect()),
        }
    }

    fn is_at_the_top(&self, name: &str) -> bool {
        self.modules.join(name).symlink_metadata().is_ok()
    }

    fn has(&self, project: &NodeProject, name: &str) -> bool {
        self.is_at_the_top(name)
            || project.folder.join(MODULES).join(name).exists()
            || self.store.as_ref().is_some_and(|store| store.contains(name))
    }

    /// Without a store, each member that was installed is linked at the top. A member's own folder may
    /// have been reclaimed, so its absence shows nothing.
    fn has_member(&self, member: &NodeProject, with_dev: bool) -> bool {
        let inside = entries(&member.folder.join(MODULES));
        let mut wanted =
            member.needs.iter().chain(member.develops_with.iter().filter(|_| with_dev));
        inside.iter().any(|(name, _)| !name.starts_with('.'))
            || match &self.store {
                Some(_) => wanted.all(|name| self.has(member, name)),
                None => member.name.as_ref().is_none_or(|name| self.is_at_the_top(name)),
            }
    }

    /// A few of them may be there because another package needs them. `is_certain` says that npm has
    /// marked none as only for development.
    fn lacks_dev_dependencies(&self, is_certain: bool) -> bool {
        let members = self.members.iter().filter(|member| self.has_member(member, false));
        let projects: Vec<_> = members.chain([&self.root]).collect();
        let is_there = |name: &&String| projects.iter().any(|project| self.has(project, name));
        let wanted: BTreeSet<_> = projects.iter().flat_map(|its| &its.develops_with).collect();
        let absent = wanted.iter().filter(|name| !is_there(name)).count();
        // Then it is the root that was left out.
        let is_one_complete = projects.len() <= self.members.len()
            && projects.iter().any(|its| {
                !its.develops_with.is_empty()
                    && its.develops_with.iter().all(|name| is_there(&name))
            });
        absent > 0 && (is_certain || (absent * 2 >= wanted.len() && !is_one_complete))
    }

    /// `None` if all projects were installed, or if those that were cannot be named safely.
    fn selection(&self, with_dev: bool) -> Option<BTreeSet<String>> {
        let wanted = |its: &NodeProject| {
            if with_dev { &its.needs | &its.develops_with } else { its.needs.clone() }
        };
        let mut chosen: Vec<_> =
            self.members.iter().filter(|member| self.has_member(member, with_dev)).collect();
        let roots_own = chosen.iter().fold(wanted(&self.root), |left, its| &left - &wanted(its));
        if roots_own.is_empty() || roots_own.iter().any(|name| self.is_at_the_top(name)) {
            chosen.push(&self.root);
        }
        let path = |project: &&NodeProject| {
            let path = project.folder.strip_prefix(&self.root.folder).ok()?.to_str()?;
            let mut names = path.split_terminator('/').map(|name| name.trim_start_matches('@'));
            names.all(is_plain).then(|| path.to_owned())
        };
        (chosen.len() <= self.members.len()).then(|| chosen.iter().map(path).collect())?
    }
}
