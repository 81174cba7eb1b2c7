//! A record's `entry.json`. Every later release must read it, so add only what has a default. What an
//! earlier release must not pass over needs a new [`Sort`], or a new [`VERSION`].

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::backup::extras::{Modes, Parents, SavedExtras};
use crate::git::Git;
use crate::git::content::Conversion;
use crate::git::identity::{RepositoryIdentity, TreeIdentity};
use crate::git::settings::Setting;
use crate::git::submodules::Submodule;
use crate::model::text::ExactPath;
use crate::model::{Environment, ItemResult};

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
    pub(crate) owner: Option<TreeIdentity>,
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

/// The archive of the tree's own git folder: a worktree's admin folder, or a clone's `.git`.
pub(crate) const GIT_FILES: &str = "git.tar.gz";
/// The archive of the Git LFS objects that a worktree's bundle points to, if there are any.
pub(crate) const LFS_FILES: &str = "lfs.tar.gz";
/// The bundle of the tree itself. A clone whose objects are all in the archive has none.
pub(crate) const COMMITS: &str = "commits.bundle";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ShelvedTree {
    #[serde(flatten)]
    pub(crate) shape: Shape,
    /// The git folder of the repository that stays.
    pub(crate) repository: ExactPath,
    #[serde(default)]
    pub(crate) repository_id: Option<RepositoryIdentity>,
    /// The commit that gives the files which the archive lacks.
    pub(crate) head: String,
    pub(crate) branch: Option<String>,
    /// Those of a worktree's branch, such as its upstream.
    pub(crate) settings: Vec<Setting>,
    /// The repository's remotes and the like, for a worktree that has to come back without it.
    #[serde(default)]
    pub(crate) config: Vec<Setting>,
    pub(crate) submodules: Vec<Submodule>,
    pub(crate) histories: Vec<History>,
    /// The committed files that are not simply written from their blobs.
    pub(crate) converted: Vec<(ExactPath, Conversion)>,
    pub(crate) modes: Modes,
    pub(crate) git_folder_mode: u32,
    /// A hash of every name, mode and byte in the tree, outside its git folder and its outputs.
    pub(crate) content: String,
    /// A hash of the files' inodes and dates, which is the same only while nothing has touched them.
    pub(crate) stamp: String,
}

impl ShelvedTree {
    /// A worktree's admin folder, and that folder's identity.
    pub(crate) fn admin(&self) -> Option<(&Path, &str)> {
        let Shape::Worktree { admin, admin_identity } = &self.shape else { return None };
        Some((admin, admin_identity))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "shape", rename_all = "kebab-case")]
pub(crate) enum Shape {
    Worktree {
        admin: ExactPath,
        admin_identity: String,
    },
    Clone,
    /// One that git no longer knew.
    Folder,
}

/// One bundle, and the repository that had what it builds on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct History {
    pub(crate) bundle: String,
    #[serde(rename = "lender")]
    pub(crate) base_repository: ExactPath,
    pub(crate) bases: Vec<String>,
    /// The repository, relative to the tree's git folder, that was archived without its objects. With
    /// `None`, the objects are the base repository's own.
    #[serde(rename = "borrower")]
    pub(crate) thin_repository: Option<ExactPath>,
    /// Where its history ends, if the base repository is a shallow clone.
    pub(crate) cut: Vec<String>,
}

/// Where a record of version 1 has its keep-refs, which stop git from pruning its bases.
pub(super) fn keep_refs_of(record: &str) -> String {
    format!("refs/gleaner/shelf/{record}")
}

impl History {
    pub(super) fn drop_keep_refs(&self, env: &Environment, record: &str) -> ItemResult<()> {
        Git::in_module(env, &self.base_repository).delete_refs(&keep_refs_of(record), &self.bases)
    }
}
