//! An attic record's `record.json`. Later releases must read this whole, so add only what has a default.
//! An earlier release may write it again, and then keeps each field that it does not know.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::backup::extras::{Modes, Parents, SavedExtras};
use crate::git::content::Conversion;
use crate::git::identity::RepositoryIdentity;
use crate::git::settings::Setting;
use crate::git::submodules::Submodule;
use crate::model::text::ExactPath;
use crate::state::Unknown;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AtticContents {
    pub(crate) common_dir: ExactPath,
    pub(crate) checkout: ExactPath,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repository_id: Option<RepositoryIdentity>,
    pub(crate) branches: Vec<SavedBranch>,
    pub(crate) trees: Vec<SavedTree>,
    /// Where the history in its pack ends, if the repository was a shallow clone.
    #[serde(default)]
    pub(crate) cut: Vec<String>,
    /// A store's conversations. With these, `common_dir` and `checkout` are the store's root.
    #[serde(default)]
    pub(crate) entries: Vec<SavedEntry>,
    /// A store's files that `store boot` made shorter. Here too, those two are the store's root.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) originals: Vec<SavedOriginal>,
    /// It lists only what was removed. Until then, it lists all that its run meant to remove.
    pub(crate) finished: bool,
    #[serde(flatten)]
    pub(crate) unknown: Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedBranch {
    pub(crate) name: String,
    pub(crate) tip: String,
    pub(crate) settings: Vec<Setting>,
    /// The commits that its reflog named, and that file's text where there was one.
    pub(crate) former: Vec<String>,
    pub(crate) reflog: Option<String>,
    #[serde(flatten)]
    pub(crate) unknown: Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedTree {
    /// Its folder in the attic record, below `trees`.
    pub(crate) number: usize,
    pub(crate) path: ExactPath,
    pub(crate) identity: String,
    pub(crate) admin: ExactPath,
    pub(crate) admin_identity: String,
    pub(crate) head: String,
    pub(crate) branch: Option<String>,
    pub(crate) copies: Vec<ExactPath>,
    pub(crate) converted: Vec<(ExactPath, Conversion)>,
    #[serde(default)]
    pub(crate) modes: Modes,
    /// Those of `copies` that had other links.
    #[serde(default)]
    pub(crate) hard_links: Vec<SavedLink>,
    /// The repositories in its admin folder that were saved without their objects.
    #[serde(default)]
    pub(crate) thin_modules: Vec<ThinModule>,
    #[serde(default)]
    pub(crate) submodules: Vec<SavedSubmodule>,
    /// The text of its `.git` file.
    #[serde(default)]
    pub(crate) pointer: Option<ExactPath>,
    #[serde(default)]
    pub(crate) extras: SavedExtras,
    #[serde(default)]
    pub(crate) parents: Parents,
    #[serde(flatten)]
    pub(crate) unknown: Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedLink {
    pub(crate) file: ExactPath,
    pub(crate) identity: String,
    /// The main checkout's file, which may be another link to it.
    pub(crate) original: Option<ExactPath>,
}

/// Its objects are those of `main_copy`, and those in the tree's `module-<position in the list>.pack`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ThinModule {
    pub(crate) git_dir: ExactPath,
    #[serde(rename = "twin")]
    pub(crate) main_copy: ExactPath,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedSubmodule {
    #[serde(flatten)]
    pub(crate) submodule: Submodule,
    /// The text of its `.git` file.
    pub(crate) pointer: ExactPath,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedEntry {
    pub(crate) number: usize,
    /// The entry, and then its companions.
    pub(crate) members: Vec<ExactPath>,
    #[serde(default)]
    pub(crate) parents: Parents,
    #[serde(flatten)]
    pub(crate) unknown: Unknown,
}

/// A store's file as it was before it was rewritten.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedOriginal {
    /// Its file in the attic record is `original-<number>.gz`.
    pub(crate) number: usize,
    pub(crate) path: ExactPath,
    /// The SHA-256 of the shorter text, which is the only one that undo may replace.
    pub(crate) replaced_by: String,
    #[serde(flatten)]
    pub(crate) unknown: Unknown,
}

impl AtticContents {
    /// For a record of the store at `root`, with nothing in it yet.
    pub(super) fn of_store(root: &Path) -> Self {
        Self { common_dir: root.into(), checkout: root.into(), ..Self::default() }
    }

    /// A list that this release does not know may name things that a later one has saved.
    pub(crate) fn is_empty(&self) -> bool {
        let lists_something =
            |value: &serde_json::Value| value.as_array().is_some_and(|list| !list.is_empty());
        self.branches.is_empty()
            && self.trees.is_empty()
            && self.entries.is_empty()
            && self.originals.is_empty()
            && !self.unknown.values().any(lists_something)
    }
}
