//! Which files in an output no rebuild brings back. Removal and `restore` both ask here.
//!
//! Names say which those are, unless an installer's record or a copy in the project accounts for one.
//! Its date never does, since a build can make a key.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gleaner_fs::{Entry, FileKind, Listing};

use super::strays::ContentCheck;
use super::survey::OutputFacts;
use crate::config::manifest::Rule;
use crate::config::{Context, Outputs};
use crate::disk::findings::Example;
use crate::model::{ItemResult, OrCannot};
use crate::pattern::Patterns;

/// Hands each file and folder in the output at `top` to `visit`, with whether its name is precious.
pub(crate) fn walk(
    settings: &Outputs,
    rules: &[Arc<Rule>],
    top: &Path,
    mut visit: impl FnMut(PathBuf, bool),
) -> ItemResult<()> {
    let name = top.file_name().unwrap_or_default();
    let mut pending = vec![(top.to_owned(), 0, false)];
    while let Some((folder, depth, is_copied)) = pending.pop() {
        let below_top = folder.strip_prefix(top).unwrap_or(&folder);
        let level = Level::new(settings, (rules, name), (below_top, depth), is_copied);
        for entry in Listing::of_exact(&folder).or_cannot("read", &folder)?.iter() {
            if entry.kind == FileKind::Folder {
                pending.push((folder.join(entry.name), depth + 1, level.holds_copies_in(entry)));
            }
            visit(folder.join(entry.name), level.is_precious(entry));
        }
    }
    Ok(())
}

/// Drops the precious files that a record or a copy accounts for. The survey has kept only one example for
/// each output, so the output is read again if that one is dropped.
pub(crate) fn account_for_the_precious(context: &Context, tree: &Path, facts: &mut [OutputFacts]) {
    let outputs: Vec<_> = facts.iter().map(|it| it.candidate.path.clone()).collect();
    let outputs: Vec<_> = outputs.iter().map(PathBuf::as_path).collect();
    for output in facts {
        let (candidate, found) = (&output.candidate, &mut output.findings.precious);
        let content_check = ContentCheck::new(context, tree, &candidate.path, &outputs);
        if !found.get().is_some_and(|file| content_check.account_for(file)) {
            continue;
        }
        let mut left = Example::default();
        let note = |path: PathBuf, is_precious: bool| {
            if is_precious && !content_check.account_for(&path) {
                left.note(path);
            }
        };
        if walk(&context.config.outputs, &candidate.rules, &candidate.path, note).is_ok() {
            *found = left;
        }
    }
}

/// One folder in an output.
pub(crate) struct Level<'a> {
    settings: &'a Outputs,
    rules: &'a [Arc<Rule>],
    precious: Vec<&'a Patterns>,
    below_top: &'a Path,
    depth: usize,
    /// The tool filled it from packages or sources.
    is_copied: bool,
}

impl<'a> Level<'a> {
    /// `name` is the output's own, and the folder lies at `below_top` in it, `depth` levels down.
    pub(crate) fn new(
        settings: &'a Outputs,
        (rules, name): (&'a [Arc<Rule>], &'a OsStr),
        (below_top, depth): (&'a Path, usize),
        is_copied: bool,
    ) -> Self {
        let precious = (rules.iter().flat_map(|rule| rule.precious_for(name)))
            .chain([&settings.precious])
            .chain((!is_copied).then_some(&settings.precious_unless_copied));
        let precious = precious.filter(|patterns| !patterns.is_empty()).collect();
        Self { settings, rules, precious, below_top, depth, is_copied }
    }

    pub(crate) fn is_precious(&self, entry: Entry) -> bool {
        entry.kind != FileKind::Symlink
            && self.precious.iter().any(|its| its.matches(self.below_top, self.depth, entry))
    }

    /// Whether the tool locks this file while it builds.
    pub(crate) fn is_lock(&self, entry: Entry) -> bool {
        entry.kind == FileKind::File
            && self.rules.iter().any(|rule| rule.locks.matches(self.below_top, self.depth, entry))
    }

    pub(crate) fn holds_copies_in(&self, folder: Entry) -> bool {
        self.is_copied
            || self.settings.installed.matches_entry(folder)
            || self.rules.iter().any(|rule| rule.copied.matches(self.below_top, self.depth, folder))
    }
}
