//! Everything that points anywhere, for the items that are no trees and that something may run from.
//!
//! This searches afresh and reads every working copy, so it is read only when such an item is about to go.

use std::path::{Path, PathBuf};

use super::trees::discover::memory::Search;
use super::trees::inventory::Inventory;
use super::trees::links::all_references;
use super::{Reading, Survey};
use crate::config::stores::Bucket;
use crate::holds::references::Reference;
use crate::holds::references::remembered::{Remembered, Targets};
use crate::model::paths::{resolved, without_dots};
use crate::model::threads::in_own_pool;
use crate::model::{ItemError, Reason};

pub(crate) struct Pointers {
    /// Each with its target as it is written, and as it resolves.
    found: Vec<(Reference, [PathBuf; 2])>,
    failure: Option<ItemError>,
}

impl Pointers {
    pub(crate) fn read(survey: &Survey, Reading { context, observer }: Reading) -> Self {
        let inventory = in_own_pool(|| {
            Inventory::take(
                &context.env,
                &context.config,
                (&survey.scope, Search::After(&survey.inventory.visited)),
                &survey.live,
                observer,
            )
        });
        let (found, failure) = all_references(context, &inventory, observer);
        let pointers = Self { found: Vec::new(), failure }.and(found);
        let remembered = match Remembered::read(&context.env, Targets::Installed) {
            Ok(remembered) => remembered,
            Err(error) => return Self { failure: Some(error), ..pointers },
        };
        let pointers = pointers.and(remembered.standing());
        if pointers.failure.is_none() && !observer.should_stop() {
            let stores = context.config.store.values();
            let stores = stores.filter(|store| store.bucket.values().any(Bucket::is_runnable));
            let caches = inventory.caches.iter().map(|cache| cache.folder.clone());
            let roots: Vec<_> =
                stores.flat_map(|it| it.roots(&context.env)).chain(caches).collect();
            let is_installed = |end: &PathBuf| roots.iter().any(|root| end.starts_with(root));
            let holding = pointers.found.iter().filter(|(_, ends)| ends.iter().any(is_installed));
            remembered.replace(holding.map(|(reference, _)| reference));
        }
        pointers
    }

    pub(crate) fn and(mut self, more: impl IntoIterator<Item = impl Into<Reference>>) -> Self {
        self.found.extend(more.into_iter().map(Into::into).map(|reference| {
            let ends = [without_dots(&reference.target), resolved(&reference.target)];
            (reference, ends)
        }));
        self
    }

    /// The first that `counts`, which is given where it leads and on whose behalf it points.
    pub(crate) fn find(&self, counts: impl Fn(&Path, Option<&Path>) -> bool) -> Option<Reason> {
        let found = self
            .found
            .iter()
            .find(|(its, ends)| ends.iter().any(|end| counts(end, its.origin.as_deref())));
        match found {
            Some((Reference { pointer, target, .. }, _)) => {
                Some(Reason::PointedAt { by: pointer.clone(), target: target.clone() })
            }
            None => self
                .failure
                .clone()
                .map(|error| Reason::Unread(ItemError::UnreadReference(error.into()))),
        }
    }
}
