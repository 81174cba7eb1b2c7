//! Finds out what each tree would put on the shelf. That reads all of it, so it is done only for the
//! trees that nothing else holds.

use std::path::{Path, PathBuf};

use gleaner_fs::as_path;
use rayon::prelude::*;

use super::Estimate;
use crate::backup::shelf::packing::{Refusal, ShelfLoad, ShelfSource, SourceForm};
use crate::config::Context;
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::kinds::bases::Bases;
use crate::kinds::trees::contents::Contents;
use crate::kinds::trees::inventory::Inventory;
use crate::kinds::trees::survey::TreeFacts;
use crate::kinds::trees::{Form, Origin};
use crate::kinds::{Reading, Survey};
use crate::model::paths::{is_own, resolved};
use crate::model::reason::Unshelvable;
use crate::model::{Environment, ItemResult, Reason};

impl Survey {
    pub(super) fn only_lacks_an_estimate(&self, facts: &TreeFacts) -> bool {
        self.inventory.covers(&self.scope, &facts.tree)
            && self.judge().only_lacks_an_estimate(facts)
    }

    /// Asking again estimates only the trees that have been found to need it since.
    pub(crate) fn estimate_for_the_shelf(&mut self, reading @ Reading { observer, .. }: Reading) {
        let due: Vec<_> =
            self.trees.iter().map(|facts| self.only_lacks_an_estimate(facts)).collect();
        let trees = self.trees.par_iter_mut().zip(due);
        trees.filter(|(_, is_due)| *is_due && !observer.should_stop()).for_each(|(facts, _)| {
            facts.estimate = Some(estimate(reading, &self.inventory, facts, 0));
        });
    }
}

/// Committed files shorter than `unread_below` are taken to be unchanged, which only a forecast may do.
pub(super) fn estimate(
    reading: Reading,
    inventory: &Inventory,
    facts: &TreeFacts,
    unread_below: u64,
) -> Result<Estimate, Refusal> {
    let source = source_of(reading.context, inventory, facts)?;
    let load = ShelfLoad::estimate(reading.context, reading.observer, &source, unread_below)?;
    let (bytes, summary) = (load.bytes(), load.summary);
    Ok(Estimate { source, bytes, summary })
}

fn source_of(
    Context { env, config }: &Context,
    inventory: &Inventory,
    facts: &TreeFacts,
) -> Result<ShelfSource, Refusal> {
    let root = &facts.tree.path;
    let refuse = |why| Refusal::from(Reason::Unshelvable(why));
    let (sort, checkout, repository) = match &facts.tree.form {
        Form::Git(checkout) if checkout.is_linked() => {
            (SourceForm::Worktree, checkout.clone(), checkout.common_dir.clone())
        }
        Form::Git(checkout) if checkout.git_dir == root.join(".git") => {
            if let Some(thin_repository) = inventory.thin_repository_on(root) {
                return Err(refuse(Unshelvable::Lends(thin_repository.clone())));
            }
            let original = inventory.original_of(env, checkout)?;
            (
                SourceForm::Clone,
                checkout.clone(),
                original.ok_or_else(|| refuse(Unshelvable::NoRepository))?,
            )
        }
        Form::Orphan { common_dir } => {
            let [git_dir, common_dir] = [common_dir.clone(), common_dir.clone()];
            (
                SourceForm::Folder,
                Checkout { root: root.clone(), git_dir, common_dir: common_dir.clone() },
                common_dir,
            )
        }
        _ => return Err(refuse(Unshelvable::GitFolderApart)),
    };
    if !is_own(&repository) {
        return Err(Reason::AnotherUsersFolder(repository).into());
    }
    let git = Git::in_git_dir(env, &repository);
    let settings = git.settings()?;
    let is_lasting = inventory.is_lasting(env, &repository);
    let mut kept = Vec::new();
    if is_lasting && sort != SourceForm::Clone {
        let bases = Bases::find(config, &git.refs(&["refs/heads", "refs/remotes"])?, &settings);
        kept.extend(bases.all().map(|base| base.tip.clone()));
        // With no base branch, the main checkout's own history is the best guess at what is not the tree's.
        kept.extend(if kept.is_empty() { git.head()? } else { None });
    }
    let outputs = facts.outputs.iter().map(|output| output.candidate.path.clone()).collect();
    Ok(ShelfSource {
        sort,
        checkout,
        repository,
        is_lasting,
        kept,
        outputs,
        has_only_leftovers: false,
        differing: facts.contents.as_ref().and_then(Contents::differing),
    })
}

impl Inventory {
    pub(super) fn is_lasting(&self, env: &Environment, common_dir: &Path) -> bool {
        self.tree_around(common_dir)
            .map_or(!env.is_temp(common_dir), |tree| tree.origin == Origin::Checkout)
    }

    /// The lasting repository here that has the most of a clone's history, and of several the one that it
    /// was cloned from.
    fn original_of(&self, env: &Environment, clone: &Checkout) -> ItemResult<Option<PathBuf>> {
        let commits = Git::in_checkout(env, clone).first_and_last_commits()?;
        let commits: Vec<_> = commits.iter().map(String::as_str).collect();
        let settings = Git::in_checkout(env, clone).settings()?;
        let origin = settings
            .into_iter()
            .find(|(key, _)| key == "remote.origin.url")
            .and_then(|(_, url)| url);
        let origin = origin.map(|url| resolved(url.trim_start_matches("file://").as_ref()));
        let is_origin = |other: &Path| {
            origin.as_ref().is_some_and(|its| other == its || other == its.join(".git"))
        };
        let others = self.repositories.par_iter().map(|(common_dir, _)| common_dir);
        let shared = others
            .filter(|other| is_own(other) && self.is_lasting(env, other))
            .filter_map(|other| {
                let shared = Git::in_module(env, other).existing_commits(&commits).ok()?.len();
                (shared > 0).then_some((std::cmp::Reverse((shared, is_origin(other))), other))
            });
        Ok(shared.min().map(|(_, other)| other.clone()))
    }

    /// A repository that reads objects from inside `root`, as after `git clone --shared`.
    fn thin_repository_on(&self, root: &Path) -> Option<&PathBuf> {
        self.repositories.keys().filter(|other| !other.starts_with(root)).find(|other| {
            let objects = other.join("objects");
            let listed = gleaner_fs::read_bounded(&objects.join("info/alternates"), 1 << 20)
                .unwrap_or_default();
            let mut base_repositories =
                listed.split(|&byte| byte == b'\n').map(|line| objects.join(as_path(line)));
            base_repositories.any(|base_repository| resolved(&base_repository).starts_with(root))
        })
    }
}
