//! What can account for a file by its content, whatever its name and date. Each is read when first asked.

use std::path::Path;
use std::sync::OnceLock;

use gleaner_fs::FileKind;

use super::project::ProjectFiles;
use super::wheels::WheelRecords;
use super::{File, open};
use crate::config::Context;

/// A folder that a package can be installed from has one of these.
const PROJECT_FILES: [&str; 6] =
    ["pyproject.toml", "setup.py", "setup.cfg", "package.json", ".git", "HEAD"];

pub(crate) struct ContentCheck<'a> {
    context: &'a Context,
    tree: &'a Path,
    output: &'a Path,
    /// All those of the tree.
    outputs: &'a [&'a Path],
    project: OnceLock<ProjectFiles>,
    records: OnceLock<WheelRecords>,
}

impl<'a> ContentCheck<'a> {
    pub(crate) fn new(
        context: &'a Context,
        tree: &'a Path,
        output: &'a Path,
        outputs: &'a [&'a Path],
    ) -> Self {
        Self { context, tree, output, outputs, project: OnceLock::new(), records: OnceLock::new() }
    }

    pub(super) fn project(&self) -> &ProjectFiles {
        let disposable = &self.context.config.trees.disposable;
        self.project.get_or_init(|| ProjectFiles::read(self.tree, self.outputs, disposable))
    }

    /// `venv` is the output, or lies in it as tox's do.
    pub(super) fn wheel_records(&self, venv: &Path) -> WheelRecords {
        WheelRecords::read(venv, &|origin| self.lasts(origin))
    }

    /// Whether what a package was installed from will be there for a rebuild. If the whole tree is
    /// gone, what lay in it comes back with it.
    pub(super) fn lasts(&self, origin: &Path) -> bool {
        let is_there = match open(origin) {
            Ok((_, listing)) => PROJECT_FILES.iter().any(|name| listing.kind_of(name).is_some()),
            Err(_) => origin.exists(),
        };
        // Another tree's output may go in the same run.
        let is_an_output = |folder: &Path| {
            let (rules, name) =
                (&self.context.config.outputs.rule, folder.file_name().unwrap_or_default());
            let siblings = || Some(open(folder.parent()?).ok()?.1);
            rules.has_name(name)
                && siblings().is_some_and(|its| !rules.candidates(name, &its).is_empty())
        };
        (is_there || (origin.starts_with(self.tree) && !self.tree.exists()))
            && !origin.ancestors().any(|above| self.outputs.contains(&above) || is_an_output(above))
    }

    /// Whether there is a record or a copy in the project for the file at `path`, or for each in a folder that has any.
    pub(crate) fn account_for(&self, path: &Path) -> bool {
        let records = self.records.get_or_init(|| self.wheel_records(self.output));
        let (mut pending, mut has_files) = (vec![path.to_owned()], false);
        while let Some(path) = pending.pop() {
            let Ok(metadata) = gleaner_fs::stat(&path) else { return false };
            let file = File { path, metadata };
            if metadata.kind == FileKind::Folder {
                let Ok((_, listing)) = open(&file.path) else { return false };
                pending.extend(listing.iter().map(|entry| file.path.join(entry.name)));
            } else if records.has_digest_of(&file) || self.project().has_copy_of(&file) {
                has_files = true;
            } else {
                return false;
            }
        }
        has_files
    }
}
