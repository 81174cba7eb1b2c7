//! What points into an entry that can be run: a version, a plugin or an environment. A service, a link or
//! an agent's settings may start such a thing long after it was last changed.

use std::path::{Path, PathBuf};

use super::survey::EntryFacts;
use crate::holds::references::Reference;
use crate::kinds::trees::inventory::Inventory;
use crate::kinds::trees::links::all_references;
use crate::kinds::{Reading, Survey};
use crate::model::paths::{resolved, without_dots};
use crate::model::{Fault, Reason};

/// For each of `entries`, what points into it. This searches afresh and reads every working copy, so it
/// is asked only about entries that are about to go.
pub(super) fn references_into(
    entries: &[&EntryFacts],
    survey: &Survey,
    Reading { context, observer }: Reading,
) -> Vec<Option<Reason>> {
    if entries.is_empty() {
        return Vec::new();
    }
    let inventory =
        Inventory::take(&context.env, &context.config, &survey.scope, &survey.guards, observer);
    let (found, failure) = all_references(context, &inventory, observer);
    let ends: Vec<[PathBuf; 2]> =
        found.iter().map(|it| [without_dots(&it.target), resolved(&it.target)]).collect();
    let reason = |entry: &&EntryFacts| {
        // A cache goes only after its project, and so do that project's own links to it.
        let is_its_project =
            |origin: &Path| entry.project.as_ref().is_some_and(|(its, _)| origin.starts_with(its));
        let leads_in = |(reference, ends): &(&Reference, &[PathBuf; 2])| {
            ends.iter().any(|end| end.starts_with(entry.path()))
                && !reference.origin.as_deref().is_some_and(is_its_project)
        };
        match found.iter().zip(&ends).find(leads_in) {
            Some((Reference { pointer, target, .. }, _)) => {
                Some(Reason::PointedAt { by: pointer.clone(), target: target.clone() })
            }
            None => {
                failure.clone().map(|fault| Reason::Unread(Fault::UnreadReference(fault.into())))
            }
        }
    };
    entries.iter().map(reason).collect()
}
