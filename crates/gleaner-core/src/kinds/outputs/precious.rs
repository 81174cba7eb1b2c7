//! Which files in an output no rebuild brings back. Removal and `restore` both ask here.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use gleaner_fs::{Entry, FileKind};

use crate::config::Outputs;
use crate::config::manifest::Rule;

/// One folder in an output.
pub(crate) struct Level<'a> {
    pub(crate) settings: &'a Outputs,
    pub(crate) rules: &'a [Arc<Rule>],
    /// The output's own name.
    pub(crate) name: &'a OsStr,
    pub(crate) below_top: &'a Path,
    pub(crate) depth: usize,
    /// The tool filled it from packages or sources.
    pub(crate) is_copied: bool,
}

impl Level<'_> {
    pub(crate) fn is_precious(&self, entry: Entry) -> bool {
        let mut precious = (self.rules.iter().flat_map(|rule| rule.precious_for(self.name)))
            .chain([&self.settings.precious])
            .chain((!self.is_copied).then_some(&self.settings.precious_unless_copied));
        entry.kind != FileKind::Symlink
            && precious.any(|patterns| patterns.matches(self.below_top, self.depth, entry))
    }

    pub(crate) fn holds_copies_in(&self, folder: Entry) -> bool {
        self.is_copied
            || self.settings.installed.matches_entry(folder)
            || self.rules.iter().any(|rule| rule.copied.matches(self.below_top, self.depth, folder))
    }
}
