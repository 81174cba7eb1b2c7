//! What was built of one .NET project. Its `bin` and its `obj` each have a folder for each build, at
//! `[platform/]configuration/[framework/][runtime/]`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gleaner_fs::{Entry, FileKind};
use serde::{Deserialize, Serialize};

use super::difference::Difference;
use super::{entries, is_plain, text_of};
use crate::rebuild::recipe::Values;
use crate::rebuild::site::Site;

const DEEPEST: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Builds {
    /// Those in both folders, which the same commands make.
    all: BTreeSet<DotnetBuild>,
    /// The folders of those in this one.
    own: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
struct DotnetBuild {
    /// The name of the project's file.
    project: String,
    platform: Option<String>,
    config: String,
    framework: Option<String>,
    runtime: Option<String>,
    is_self_contained: bool,
    is_published: bool,
}

impl DotnetBuild {
    /// The build in `folder`, which is `levels` below the top of its output.
    fn at(folder: &Path, levels: &[String], project: &str) -> Option<Self> {
        let is_framework = |name: &String| {
            let rest = name.trim_start_matches(|letter: char| letter.is_ascii_lowercase());
            name.starts_with("net") && rest.starts_with(|first: char| first.is_ascii_digit())
        };
        let (before, after) =
            levels.split_at(levels.iter().position(is_framework).unwrap_or(levels.len()));
        let (platform, config) = match before {
            [config] => (None, config),
            [platform, config] => (Some(platform), config),
            _ => return None,
        };
        let runtime = match after {
            [] | [_] => None,
            [_, runtime] if runtime.contains('-') => Some(runtime),
            _ => return None,
        };
        let has_file = |name: &str| folder.join(name).exists();
        Some(Self {
            project: project.into(),
            platform: platform.cloned(),
            config: config.clone(),
            framework: after.first().cloned(),
            runtime: runtime.cloned(),
            is_self_contained: has_file("System.Private.CoreLib.dll"),
            is_published: has_file("publish"),
        })
    }

    fn values(&self) -> Values {
        Values::default()
            .with("verb", [if self.is_published { "publish" } else { "build" }])
            .with("project", [format!("./{}", self.project)])
            .with("platform", &self.platform)
            .with("config", [&self.config])
            .with("framework", &self.framework)
            .with("runtime", &self.runtime)
            .with("self_contained", self.is_self_contained.then_some("true"))
    }
}

fn projects_of(site: &Site) -> Vec<String> {
    let names = entries(site.folder).into_iter();
    let is_project =
        |name: &str, kind| site.rule.is_project_file(Entry { name: name.as_ref(), kind });
    names.filter(|(name, kind)| is_project(name, *kind)).map(|(name, _)| name).collect()
}

/// The folders below `obj` in which a project was compiled, as the list of what it wrote shows. An
/// editor makes such folders too, without that list.
fn compiled_in(obj: &Path, projects: &[String]) -> Vec<(Vec<String>, String)> {
    let (mut found, mut pending) = (Vec::new(), vec![Vec::<String>::new()]);
    while let Some(levels) = pending.pop() {
        for (name, kind) in entries(&obj.join(PathBuf::from_iter(&levels))) {
            if kind == FileKind::Folder && is_plain(&name) && levels.len() < DEEPEST {
                pending.push([&levels[..], &[name]].concat());
            } else if let Some(project) = name.strip_suffix(".FileListAbsolute.txt")
                && projects.iter().any(|its| its == project)
            {
                found.push((levels.clone(), project.to_owned()));
            }
        }
    }
    found
}

/// The same below `bin`, where only the name of an assembly tells, if that.
fn placed_in(bin: &Path, projects: &[String]) -> Vec<(Vec<String>, String)> {
    let (mut found, mut pending) = (Vec::new(), vec![Vec::<String>::new()]);
    while let Some(levels) = pending.pop() {
        let inside = entries(&bin.join(PathBuf::from_iter(&levels)));
        let is_its = |project: &&String| {
            let stem = project.rsplit_once('.').map(|(stem, _)| stem);
            let mut assemblies =
                inside.iter().filter_map(|(name, _)| name.strip_suffix(".deps.json"));
            assemblies.any(|name| projects.len() == 1 || Some(name) == stem)
        };
        found.extend(projects.iter().filter(is_its).map(|its| (levels.clone(), its.clone())));
        let is_level = |name: &str| is_plain(name) && name != "publish" && levels.len() < DEEPEST;
        let below =
            inside.into_iter().filter(|(name, kind)| *kind == FileKind::Folder && is_level(name));
        pending.extend(below.map(|(name, _)| [&levels[..], &[name]].concat()));
    }
    found
}

impl Builds {
    pub(super) fn read(site: &Site) -> Self {
        let (projects, bin) = (projects_of(site), site.folder.join("bin"));
        let in_bin = placed_in(&bin, &projects).into_iter().map(|found| (found, "bin"));
        let in_obj = compiled_in(&site.folder.join("obj"), &projects);
        // The folders of a framework stay when the project has moved on to the next.
        let targets = text_of(&site.folder.join("obj/project.assets.json"));
        let is_former = |name: &String| {
            targets.contains("targetAlias") && !targets.contains(&format!("\"{name}\""))
        };
        let mut builds = Self::default();
        for ((levels, project), top) in in_bin.chain(in_obj.into_iter().map(|it| (it, "obj"))) {
            let below = levels.join("/");
            let Some(build) = DotnetBuild::at(&bin.join(&below), &levels, &project) else {
                continue;
            };
            if build.framework.as_ref().is_some_and(is_former) {
                continue;
            }
            if site.path.ends_with(top) {
                builds.own.extend(
                    (build.is_published && top == "bin").then(|| format!("{below}/publish")),
                );
                builds.own.insert(below);
            }
            builds.all.insert(build);
        }
        builds
    }

    pub(super) fn is_empty(&self) -> bool {
        self.own.is_empty()
    }

    pub(super) fn runs(&self, site: &Site) -> Vec<Values> {
        let projects = projects_of(site);
        let builds = self.all.iter().filter(|build| projects.contains(&build.project));
        let runs: Vec<_> = builds.map(DotnetBuild::values).collect();
        let plain = |project| {
            Values::default().with("verb", ["build"]).with("project", [format!("./{project}")])
        };
        if runs.is_empty() { projects.iter().map(plain).collect() } else { runs }
    }

    pub(super) fn differences(&self, now: &Self) -> Vec<Difference> {
        self.own.difference(&now.own).map(Difference::missing).collect()
    }
}
