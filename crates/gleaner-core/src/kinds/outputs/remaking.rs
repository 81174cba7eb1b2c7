//! Whether a folder that a rule knows by its name can be made again: from what, and by which command.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::Candidate;
use crate::config::manifest::{Manifest, PackageRole};
use crate::model::Reason;
use crate::model::paths::without_dots;
use crate::rebuild::notes::text_of;
use crate::rebuild::packages::Package;
use crate::rebuild::site::{Site, has_sources, was_compiled};
use crate::rebuild::workspaces::excluder_of;

/// Whether the project has no script or no sources to build the folder from, as with a vendored library.
/// Then it is no output.
pub(super) fn has_no_build(candidate: &Candidate, tree: &Path, manifest: &Manifest) -> bool {
    let (rule, project) = (candidate.rule(), candidate.path.parent().unwrap_or(tree));
    let lacks_sources = || !has_sources(project, rule, manifest);
    // A framework's hidden folder is also made by its development server.
    if rule.runs_a_script() && !candidate.name().as_encoded_bytes().starts_with(b".") {
        let Some(home) = site_of(candidate, tree).script_home() else { return true };
        if home != project {
            return lacks_sources();
        }
    }
    !rule.compiled.is_empty() && lacks_sources() && was_compiled(&candidate.path, rule)
}

fn site_of<'a>(candidate: &'a Candidate, tree: &'a Path) -> Site<'a> {
    Site::of(candidate.rule(), &candidate.marks, tree, &candidate.path)
}

/// Finds what would make the rebuild of one of a tree's outputs fail.
pub(super) struct Obstacles<'a> {
    tree: &'a Path,
    /// The folders that may go, and with them any tarball that they hold.
    outputs: Vec<PathBuf>,
    /// By the root of each workspace, which is read once.
    lost_origins: HashMap<PathBuf, Option<PathBuf>>,
}

impl<'a> Obstacles<'a> {
    pub(super) fn new(tree: &'a Path, outputs: Vec<PathBuf>) -> Self {
        Self { tree, outputs, lost_origins: HashMap::new() }
    }

    pub(super) fn of(&mut self, candidate: &Candidate) -> Option<Reason> {
        let (rule, project, tree) = (candidate.rule(), candidate.path.parent()?, self.tree);
        let name = |path: &Path| path.strip_prefix(tree).unwrap_or(path).to_owned();
        if rule.package == Some(PackageRole::Install) {
            let site = site_of(candidate, tree);
            let lost = self.lost_origins.entry(site.folder.into());
            let lost = lost.or_insert_with(|| lost_origin(&site, &self.outputs));
            return lost.as_deref().map(name).map(Reason::OriginGone);
        }
        excluder_of(rule.workspace?, project, tree).map(|file| Reason::LeftOutOf(name(&file)))
    }
}

/// No installer for JavaScript can leave out one package of its lockfile.
fn lost_origin(site: &Site, outputs: &[PathBuf]) -> Option<PathBuf> {
    let root = site.folder;
    let projects: Vec<_> = Package::members(root).into_iter().chain([root.to_owned()]).collect();
    let lasts = |path: &Path| {
        path.is_dir() || (path.exists() && !outputs.iter().any(|output| path.starts_with(output)))
    };
    let mut has_local_origins = false;
    for project in &projects {
        for (name, origin) in Package::local_origins(project) {
            // A link that leads nowhere is made again as it is.
            let is_copy = |above: &&Path| above.join("node_modules").join(&name).is_dir();
            if !lasts(&origin) && [project, root].iter().any(is_copy) {
                return Some(origin);
            }
            has_local_origins = true;
        }
    }
    // Only such a package can need a tarball in its turn, so no other lockfile has to be read.
    let text: String =
        site.lockfiles().filter(|_| has_local_origins).map(|it| text_of(&it)).collect();
    let tarballs = text.split("file:").skip(1).filter_map(|rest| {
        let path = rest.split(['"', '\'', '#', ':', ',', '}', '(', ')', '\n']).next()?;
        [".tgz", ".tar.gz"].iter().any(|ending| path.ends_with(ending)).then_some(path)
    });
    let is_lost = |path: &&str| !projects.iter().any(|from| lasts(&without_dots(&from.join(path))));
    let first = tarballs.collect::<BTreeSet<_>>().into_iter().find(is_lost)?;
    Some(without_dots(&root.join(first)))
}
