//! What a tool puts into its output, as data. Whatever a layout does not account for is a stray.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Outputs;
use super::evidence::Clues;
use crate::pattern::Patterns;

pub(crate) const BUILT_IN: &str = include_str!("layouts.toml");

/// Describes a folder and all below it, except the folders that another layout takes over.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Layout {
    /// It is for a folder with one of these names. With neither this nor `inside`, it is for any.
    pub(crate) called: Patterns,
    /// It is for a folder that holds one of these.
    pub(crate) inside: Clues,
    /// What the tool alone uses, whatever its date. Nothing in such a folder is looked at.
    pub(crate) made: Patterns,
    /// What the tool writes. It is the tool's if its date is from a time when the tool was running.
    pub(crate) built: Patterns,
    /// The same for files that may also be older than any build, as a copy from a cache is.
    pub(crate) old: Patterns,
    /// Files that nobody but the tool writes, so that each one's date shows when it ran.
    pub(crate) traces: Patterns,
    /// Another way to tell when the tool ran.
    pub(crate) builder: Option<Builder>,
    /// For `script`: the files of the project from which it builds one of the same name.
    pub(crate) sources: Patterns,
    /// The layouts that take over folders in it. The first that fits counts.
    pub(crate) folders: Vec<String>,
    /// The tool writes any name here, so all is `built` but what matches `outputs.handwritten`.
    pub(crate) open: bool,
    /// The tool copies files from the project into it.
    pub(crate) copies: bool,
    /// Files that are the tool's unless they were written after a pause in its work.
    pub(crate) dated: Patterns,
    /// Files whose date says when the tool last worked.
    pub(crate) stamps: Patterns,
    /// More of those, beside a `node_modules`.
    pub(crate) stamps_beside: Clues,
    /// Files of the tool's whose text names what it makes.
    pub(crate) named_in: Clues,
    /// Files of the tool's that are called `<kind>-<name>`, for each name that it makes.
    pub(crate) named_by: Clues,
    /// Files of the project whose text names what the tool is to write.
    pub(crate) named_in_project: Patterns,
    /// The installer's records, which account for its packages.
    pub(crate) installer: Option<Installer>,
    /// What tools write into a package after it is installed.
    pub(crate) made_in_packages: Patterns,
    /// What a package's own install script builds in it.
    pub(crate) built_in_packages: Patterns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Installer {
    Node,
    Python,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Builder {
    /// The folder is one of Cargo's profiles, whose fingerprints tell.
    Cargo,
    /// A script of the project's builds it from the sources, whose dates tell.
    Script,
}

impl Outputs {
    /// A name that a rule or a layout gives, and that no layout has.
    pub(super) fn unknown_layout(&self) -> Option<&String> {
        let of_rules = self.rule.all().flat_map(|rule| &rule.layouts);
        let of_layouts = self.layout.values().flat_map(|layout| &layout.folders);
        of_rules.chain(of_layouts).find(|name| !self.layout.contains_key(*name))
    }
}
