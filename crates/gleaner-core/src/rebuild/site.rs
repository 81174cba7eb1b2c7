//! An output's project: its lockfile, its sources, and the commands that build it. Nothing here runs them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use gleaner_fs::{Entry, FileKind, Listing};

use super::notes::text_of;
use super::packages::Package;
use super::workspaces;
use crate::config::manifest::{
    CommandLine, Lockfile, LockfileSearch, Manifest, PackageRole, Rule, Workspace,
};
use crate::model::text::quote;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BuildCommand {
    pub(crate) folder: PathBuf,
    /// Never empty.
    pub(crate) words: Vec<OsString>,
    pub(crate) variables: Vec<(String, OsString)>,
}

impl std::fmt::Display for BuildCommand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.words.iter().map(quote).collect::<Vec<_>>().join(" "))
    }
}

/// An output's place in its project: the lockfile that governs it, and where its commands run.
pub(crate) struct Site<'a> {
    pub(crate) rule: &'a Rule,
    pub(crate) marks: &'a [String],
    pub(crate) tree: &'a Path,
    pub(crate) path: &'a Path,
    /// Where its commands run.
    pub(crate) folder: &'a Path,
    found: Option<FoundLockfile<'a>>,
}

impl<'a> Site<'a> {
    pub(crate) fn of(rule: &'a Rule, marks: &'a [String], tree: &'a Path, path: &'a Path) -> Self {
        let parent = path.parent().unwrap_or(path);
        let is_standalone = rule.standalone.iter().any(|mark| marks.contains(mark));
        let search = if is_standalone { LockfileSearch::Beside } else { rule.lockfile_search };
        let root = rule.workspace.map_or(parent, |tool| workspaces::root_of(tool, parent, tree));
        let is_for_it = |found: &FoundLockfile| {
            rule.workspace != Some(Workspace::Node)
                || workspaces::installs(found.folder, &found.folder.join(&found.names[0]), parent)
        };
        let found = find_lockfile(rule, search, tree, root).filter(is_for_it);
        let folder = match (&found, search) {
            (Some(found), LockfileSearch::Workspace | LockfileSearch::Outermost) => found.folder,
            _ => root,
        };
        Self { rule, marks, tree, path, folder, found }
    }

    /// Whether its commands run further up, for a whole workspace.
    pub(crate) fn is_member(&self) -> bool {
        self.path.parent() != Some(self.folder)
    }

    /// The package whose script builds it: its own, or else the root of its workspace.
    pub(crate) fn script_home(&self) -> Option<&'a Path> {
        if !self.rule.runs_a_script() || self.script().is_some() {
            return Some(self.folder);
        }
        Package::workspaces_around(self.folder, self.tree).find(|root| {
            let root = Package::at(root);
            let script = root.first_script(&self.rule.script);
            script.is_some_and(|script| root.has_script(script) && !root.only_delegates(script))
        })
    }

    /// The script that its rebuild runs, of those in the folder where its commands run.
    pub(crate) fn script(&self) -> Option<&'a str> {
        let names = &self.rule.script;
        self.rule.runs_a_script().then(|| Package::at(self.folder).first_script(names))?
    }

    pub(crate) fn lockfiles(&self) -> impl Iterator<Item = PathBuf> {
        self.found.iter().flat_map(|found| found.names.iter().map(|name| found.folder.join(name)))
    }

    /// The steps that need no notes. None at all means a cache that refills itself.
    pub(crate) fn plain_steps(&self) -> Vec<BuildCommand> {
        let Self { rule, marks, folder, found, .. } = self;
        let main = found.as_ref().map_or([&rule.rebuild, &rule.then], |found| {
            [&found.lockfile.rebuild, &found.lockfile.then]
        });
        let also =
            rule.also.iter().filter(|also| marks.contains(&also.inside)).map(|also| &also.rebuild);
        let fill = |word: &String| match main[0].0.first() {
            Some(program) if word == "{program}" => self.fill(program),
            _ => self.fill(word),
        };
        (main.into_iter().chain(also))
            .map(|CommandLine(words)| words.iter().flat_map(fill).collect::<Vec<_>>())
            .filter(|words| !words.is_empty())
            .map(|words| BuildCommand { folder: folder.into(), words, variables: self.variables() })
            .collect()
    }

    pub(crate) fn variables(&self) -> Vec<(String, OsString)> {
        (self.found.iter().flat_map(|found| &found.lockfile.env))
            .flat_map(|(key, value)| self.fill(value).into_iter().map(|value| (key.clone(), value)))
            .collect()
    }

    fn fill(&self, word: &str) -> Vec<OsString> {
        if !word.contains('{') {
            return vec![word.into()];
        }
        let blanks = self.blanks().into_iter();
        let lockfiles = self.found.as_ref().map_or(Vec::new(), |found| found.names.clone());
        let mut blanks = [("lockfile", lockfiles)].into_iter().chain(blanks);
        let filled = blanks.find_map(|(name, values)| {
            let parts: Vec<_> = word.split(&format!("{{{name}}}")).map(OsStr::new).collect();
            (parts.len() > 1)
                .then(|| values.iter().map(|value| parts.join(value.as_os_str())).collect())
        });
        filled.unwrap_or_else(|| vec![word.into()])
    }

    /// The blanks that need no notes. A word is repeated for each value, and left out if there is none.
    pub(crate) fn blanks(&self) -> [(&'static str, Vec<OsString>); 5] {
        let is_apart = self.rule.package == Some(PackageRole::Install)
            && Package::is_outside_its_pnpm_workspace(self.folder);
        let from_folder = |found: &FoundLockfile| {
            let levels = self.folder.iter().count().saturating_sub(found.folder.iter().count());
            let up = if levels == 0 { "./".to_owned() } else { "../".repeat(levels) };
            Path::new(&up).join(&found.names[0]).into_os_string()
        };
        let script = self.script().or(self.rule.script.first().map(String::as_str));
        [
            ("lockfile_path", self.found.iter().map(from_folder).collect()),
            ("script", Vec::from_iter(script.map(Into::into))),
            ("folder", Vec::from_iter(self.path.file_name().map(Into::into))),
            ("path", vec![self.path.into()]),
            ("ignore_workspace", Vec::from_iter(is_apart.then(|| "--ignore-workspace".into()))),
        ]
    }
}

struct FoundLockfile<'a> {
    lockfile: &'a Lockfile,
    folder: &'a Path,
    /// Never empty.
    names: Vec<OsString>,
}

fn find_lockfile<'a>(
    rule: &'a Rule,
    search: LockfileSearch,
    tree: &Path,
    parent: &'a Path,
) -> Option<FoundLockfile<'a>> {
    if rule.lockfiles.is_empty() {
        return None;
    }
    let look_in = |folder: &'a Path| {
        let listing = Listing::of_exact(folder).ok()?;
        rule.lockfiles.iter().find_map(|lockfile| {
            let matching = listing.iter().filter(|entry| lockfile.file.matches_entry(*entry));
            let mut names: Vec<_> = matching.map(|entry| entry.name.to_owned()).collect();
            names.sort();
            (!names.is_empty()).then_some(FoundLockfile { lockfile, folder, names })
        })
    };
    let mut upward = parent.ancestors().take_while(|folder| folder.starts_with(tree));
    match search {
        LockfileSearch::Beside => look_in(parent),
        LockfileSearch::Upward | LockfileSearch::Workspace => upward.find_map(look_in),
        LockfileSearch::Outermost => upward.map_while(look_in).last(),
    }
}

/// What lies at the top of a project, in lower case, and is not what it is built from.
const ENDINGS: [&str; 11] = [
    ".md",
    ".txt",
    ".json",
    ".yaml",
    ".yml",
    ".toml",
    ".lock",
    ".lockb",
    ".sln",
    ".slnx",
    ".tsbuildinfo",
];
const BEGINNINGS: [&str; 8] =
    [".", "readme", "licen", "changelog", "copying", "notice", "gradle", "mvnw"];

/// Whether `folder` is a build that came from elsewhere, without its sources.
pub(crate) fn is_vendored(folder: &Path, rule: &Rule, manifest: &Manifest) -> bool {
    let Some(project) = folder.parent().filter(|_| rule.runs_a_script()) else { return false };
    let has_a_script = rule.script.iter().any(|name| Package::at(project).has_script(name));
    !has_sources(project, rule, manifest) && (!has_a_script || was_compiled(folder, rule))
}

pub(crate) fn was_compiled(folder: &Path, rule: &Rule) -> bool {
    let is_published = |(project, name)| Package::at(project).publishes(name);
    let has_content = |file: &PathBuf| file.metadata().is_ok_and(|found| found.len() > 0);
    (rule.runs_a_script() && folder.parent().zip(folder.file_name()).is_some_and(is_published))
        || rule.compiled.all_in(folder).iter().any(has_content)
}

/// False only if the project has nothing beside its outputs but settings, documents and what it publishes.
pub(crate) fn has_sources(project: &Path, rule: &Rule, manifest: &Manifest) -> bool {
    let Ok(listing) = Listing::of_exact(project) else { return true };
    let package = std::cell::LazyCell::new(|| Package::at(project));
    let is_source = |entry: Entry| {
        let name = entry.name.to_string_lossy().to_lowercase();
        if rule.is_project_file(entry) {
            // It may take its sources from outside its folder.
            let text = text_of(&project.join(entry.name));
            return text.contains("../") || text.contains("..\\");
        }
        let is_other = if entry.kind == FileKind::Folder {
            name.starts_with('.')
                || name == "gradle"
                || !manifest.candidates(entry.name, &listing).is_empty()
        } else {
            BEGINNINGS.iter().any(|start| name.starts_with(start))
                || ENDINGS.iter().any(|end| name.ends_with(end))
                || name.contains(".config.")
        };
        name == "src" || !(is_other || (rule.runs_a_script() && package.ships(entry.name)))
    };
    listing.kind_of("src").is_some() || listing.iter().any(is_source)
}
