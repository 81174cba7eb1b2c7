//! Where items are buried, and what a run that was killed left there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gleaner_fs::{Grave, Usage};

use crate::Environment;
use crate::measure::{Purpose, measure};
use crate::request::Scope;
use crate::stores::survey::StoreFacts;
use crate::trees::Tree;
use crate::trees::inventory::Inventory;

/// The folders in which no tool looks, best first. All exist already: on a full disk even `mkdir`
/// fails.
pub(crate) fn yards(env: &Environment, tree: &Path, git_folder: Option<&Path>) -> Vec<PathBuf> {
    let yards =
        [git_folder, Some(&env.state_folder()), tree.parent()].map(|yard| yard.map(Path::to_owned));
    yards.into_iter().flatten().collect()
}

pub(crate) fn yards_of(env: &Environment, tree: &Tree) -> Vec<PathBuf> {
    yards(env, &tree.path, tree.checkout().map(|checkout| &*checkout.common_dir))
}

/// Whether what has this identity, as the attic and the journal write it, is still at `path`.
pub(crate) fn is_in_place(path: &Path, identity: &str) -> bool {
    gleaner_fs::stat(path).is_ok_and(|found| found.identity().to_string() == identity)
}

#[derive(Default)]
pub(crate) struct Unfinished {
    pub(crate) graves: Vec<Grave>,
    pub(crate) usage: Usage,
}

impl Unfinished {
    pub(crate) fn find(
        env: &Environment,
        inventory: &Inventory,
        stores: &[StoreFacts],
        scope: &Scope,
    ) -> Self {
        let trees = inventory.to_survey(scope, true);
        let repositories =
            inventory.repositories.keys().filter(|key| inventory.covers_repository(scope, key));
        let yards: BTreeSet<_> = (trees.iter().flat_map(|tree| yards_of(env, tree)))
            .chain(repositories.cloned())
            .chain(stores.iter().map(|store| store.root.clone()))
            .chain([env.state_folder()])
            .collect();
        let graves: Vec<_> = yards.iter().flat_map(|yard| Grave::find_in(yard)).collect();
        let mut usage = Usage::default();
        let paths: Vec<_> = graves.iter().map(Grave::path).collect();
        for found in measure(&paths, Purpose::Size) {
            usage.absorb(found.usage);
        }
        Self { graves, usage }
    }
}
