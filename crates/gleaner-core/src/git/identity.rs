//! Tells a repository, or a tree, from a stranger that has taken its path. This is stored, so add only
//! what has a default.

use std::io;
use std::path::Path;

use gleaner_fs::read_bounded;
use serde::{Deserialize, Serialize};

use super::Git;
use super::layout::Checkout;
use crate::model::paths::{identity_at, is_in_place, resolved};
use crate::model::text::ExactPath;
use crate::model::{Environment, ItemError, ItemResult};

/// In the git folder of a tree that came back without its repository: that repository's identity.
const FORMER: &str = "gleaner-former-repository";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RepositoryIdentity {
    git_dir: ExactPath,
    /// Of that folder. It outlasts a move, and a history that is rewritten.
    identity: String,
    /// A few from its HEAD backwards. They outlast a new clone, and a copy from a backup.
    commits: Vec<String>,
}

impl RepositoryIdentity {
    pub(crate) fn of(env: &Environment, common_dir: &Path) -> Option<Self> {
        let list = |start| {
            let call = Git::in_module(env, common_dir).call(["rev-list", "--first-parent"]);
            let listed = call.args(["--max-count=256", "--ignore-missing", start, "--"]).output();
            listed.ok().filter(|listed| !listed.is_empty())
        };
        // HEAD may name a branch that does not exist, as it often does in a bare repository.
        let listed =
            String::from_utf8(list("HEAD").or_else(|| list("--all")).unwrap_or_default()).ok()?;
        let commits: Vec<_> = listed.lines().collect();
        let is_sampled = |at: usize| (at + 1).is_power_of_two() || at + 1 == commits.len();
        let sample = (0..commits.len()).filter(|&at| is_sampled(at)).map(|at| commits[at].into());
        let identity = identity_at(common_dir).ok()?;
        Some(Self { git_dir: common_dir.into(), identity, commits: sample.collect() })
    }

    /// Whether `common_dir` is the very same folder, which that of a new clone is not.
    pub(crate) fn is_of_the_folder(&self, common_dir: &Path) -> bool {
        is_in_place(common_dir, &self.identity)
    }

    pub(crate) fn is_that_of(&self, env: &Environment, common_dir: &Path) -> ItemResult<bool> {
        let former = || read_bounded(&common_dir.join(FORMER), 1 << 10);
        if self.is_of_the_folder(common_dir)
            || former().is_ok_and(|its| its == self.identity.as_bytes())
        {
            return Ok(true);
        }
        if resolved(&self.git_dir) != resolved(common_dir) {
            return Ok(false);
        }
        let commits: Vec<_> = self.commits.iter().map(String::as_str).collect();
        let shared = Git::in_module(env, common_dir).existing_commits(&commits)?;
        Ok(commits.is_empty() || !shared.is_empty())
    }

    /// Lets the new repository at `git_dir` count as this one.
    pub(crate) fn pass_on_to(&self, git_dir: &Path) -> io::Result<()> {
        std::fs::write(git_dir.join(FORMER), &self.identity)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TreeIdentity {
    /// Of its top folder.
    identity: String,
    repository: RepositoryIdentity,
}

impl TreeIdentity {
    /// `None` for a folder that is no working copy.
    pub(crate) fn of(env: &Environment, root: &Path) -> Option<Self> {
        let repository = RepositoryIdentity::of(env, &Checkout::at(root).ok()??.common_dir)?;
        Some(Self { identity: identity_at(root).ok()?, repository })
    }

    /// Fails if what stands at `root` is neither this very folder nor a working copy of its repository.
    pub(crate) fn check(&self, env: &Environment, root: &Path) -> ItemResult<()> {
        if identity_at(root).ok().is_none_or(|identity| identity == self.identity) {
            return Ok(());
        }
        match Checkout::at(root)? {
            Some(its) if self.repository.is_that_of(env, &its.common_dir)? => Ok(()),
            _ => Err(ItemError::Stranger {
                path: root.into(),
                repository: self.repository.git_dir.to_path_buf(),
            }),
        }
    }
}
