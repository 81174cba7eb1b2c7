//! A record's `entry.json`. Every later release must read it, so add only what has a default. What an
//! earlier release must not pass over needs a new [`Sort`], or a new [`VERSION`].

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tree::ShelvedTree;
use crate::backup::extras::{Parents, SavedExtras};
use crate::git::identity::TreeId;
use crate::model::text::ExactPath;

/// Version 1 has archives that are not compressed, and refs in a repository in place of its history.
pub(crate) const VERSION: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ShelfContents {
    pub(crate) version: u32,
    pub(crate) created: Timestamp,
    #[serde(flatten)]
    pub(crate) label: Label,
    /// The SHA-256 of each archive and bundle beside it, by name.
    pub(crate) parts: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) extras: SavedExtras,
    /// The folder that it was taken from, and those above that.
    #[serde(default)]
    pub(crate) parents: Parents,
    /// The tree that its strays lay in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<TreeId>,
}

/// What a record's maker says of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Label {
    /// The folder that it was taken from.
    pub(crate) path: ExactPath,
    /// Tells that folder from another that takes its path.
    pub(crate) identity: String,
    /// The run that made it. Numbers start again when the ledger is lost, so this alone names no run.
    pub(crate) run: Option<i64>,
    /// What is in it, in a few words.
    pub(crate) summary: String,
    /// It is a finished tree that had only ignored files of its own, and went with no option.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) leftovers: bool,
    #[serde(flatten)]
    pub(crate) sort: Sort,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "sort", rename_all = "kebab-case")]
pub(crate) enum Sort {
    /// Some files from inside a build output, which lay in `tree` and was known by `rule`.
    Strays { tree: ExactPath, rule: String },
    /// A whole tree.
    Tree(Box<ShelvedTree>),
    /// A later release made it.
    #[serde(other)]
    Unknown,
}

impl ShelfContents {
    pub(crate) fn tree(&self) -> Option<&ShelvedTree> {
        if let Sort::Tree(tree) = &self.label.sort { Some(tree) } else { None }
    }
}
