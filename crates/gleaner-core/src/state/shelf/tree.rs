//! What a record says of a whole tree. This is stored, so add only what has a default.

use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::git::content::Conversion;
use crate::git::settings::Setting;
use crate::model::text::ExactPath;
use crate::model::{Answer, Environment};
use crate::state::attic::modes::Modes;

/// The archive of the tree's own git folder: a worktree's admin folder, or a clone's `.git`.
pub(crate) const GIT_FILES: &str = "git.tar";
/// The bundle of the tree itself. A clone whose objects are all in the archive has none.
pub(crate) const COMMITS: &str = "commits.bundle";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ShelvedTree {
    #[serde(flatten)]
    pub(crate) shape: Shape,
    /// The git folder of the repository that stays.
    pub(crate) repository: ExactPath,
    /// The commit that gives the files which the archive lacks.
    pub(crate) head: String,
    pub(crate) branch: Option<String>,
    /// Those of a worktree's branch, such as its upstream.
    pub(crate) settings: Vec<Setting>,
    pub(crate) submodules: Vec<ShelvedSubmodule>,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ShelvedSubmodule {
    /// Relative to the tree.
    pub(crate) path: ExactPath,
    /// Relative to the tree's git folder.
    pub(crate) git_dir: ExactPath,
    pub(crate) head: String,
}

/// One bundle, and the repository that has what it builds on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct History {
    pub(crate) bundle: String,
    pub(crate) lender: ExactPath,
    pub(crate) bases: Vec<String>,
    /// The repository, relative to the tree's git folder, that was archived without its objects. With
    /// `None`, the objects are the lender's own.
    pub(crate) borrower: Option<ExactPath>,
    /// Where its history ends, if the lender is a shallow clone.
    pub(crate) cut: Vec<String>,
}

/// Below this, an entry's refs keep its bases.
pub(crate) fn anchors_of(entry: &str) -> String {
    format!("refs/gleaner/shelf/{entry}")
}

impl ShelvedTree {
    /// From here on, no `git gc` takes what the bundles build on, whatever becomes of the branches.
    pub(crate) fn anchor(&self, env: &Environment, entry: &str) -> Answer<()> {
        self.histories.iter().try_for_each(|History { lender, bases, .. }| {
            Git::in_module(env, lender).anchor(&anchors_of(entry), bases)
        })
    }

    pub(super) fn drop_anchors(&self, env: &Environment, entry: &str) -> Answer<()> {
        let mut present = self.histories.iter().filter(|history| history.lender.is_dir());
        present.try_for_each(|History { lender, bases, .. }| {
            Git::in_module(env, lender).drop_anchors(&anchors_of(entry), bases)
        })
    }
}
