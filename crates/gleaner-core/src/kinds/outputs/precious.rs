//! Which files in an output no rebuild brings back. Removal and `restore` both ask here.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use gleaner_fs::{Entry, FileKind};

use crate::config::Outputs;
use crate::config::manifest::Rule;
use crate::config::patterns::Patterns;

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
