//! What a run that was killed had buried and not yet deleted.

use std::collections::BTreeSet;

use gleaner_fs::{Grave, Usage};

use crate::disk::measure::{Purpose, measure};
use crate::kinds::entries::survey::StoreFacts;
use crate::kinds::trees::inventory::Inventory;
use crate::kinds::trees::yards_of;
use crate::model::{Environment, Scope};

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
