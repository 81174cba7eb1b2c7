//! What points into an entry that would go as superseded or orphaned. A version or an environment is
//! something that a service, a link on the `PATH` or an agent's settings can start; a log is not.

use super::survey::EntryFacts;
use crate::config::Context;
use crate::holds::references::{Reference, References, Surroundings};
use crate::model::paths::{resolved, without_dots};
use crate::model::{Fault, Reason};

pub(super) fn note_references(Context { env, config }: &Context, entries: Vec<&mut EntryFacts>) {
    if entries.is_empty() {
        return;
    }
    let around =
        Surroundings { checkouts: Vec::new(), repositories: Vec::new(), outputs: Vec::new() };
    let References { found, failure, .. } = References::read(env, config, &around);
    let targets: Vec<_> =
        found.iter().map(|it| (it, [without_dots(&it.target), resolved(&it.target)])).collect();
    for entry in entries {
        let leads_in =
            |ends: &[std::path::PathBuf]| ends.iter().any(|end| end.starts_with(entry.path()));
        let pointer = targets.iter().find(|(_, ends)| leads_in(ends));
        entry.reasons.extend(pointer.map(|(Reference { pointer, target, .. }, _)| {
            Reason::PointedAt { by: pointer.clone(), target: target.clone() }
        }));
        entry
            .reasons
            .extend(failure.clone().map(|it| Reason::Unread(Fault::UnreadReference(it.into()))));
    }
}
