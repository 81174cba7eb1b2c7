//! What points into an entry that can be run: a version, a plugin or an environment. A service, a link or
//! an agent's settings may start such a thing long after it was last changed.

use super::facts::EntryFacts;
use crate::kinds::pointers::Pointers;
use crate::kinds::{Reading, Survey};
use crate::model::Reason;

/// For each of `entries`, which are about to go, what points into it.
pub(super) fn references_into(
    entries: &[&EntryFacts],
    survey: &Survey,
    reading: Reading,
) -> Vec<Option<Reason>> {
    let pointers = std::cell::LazyCell::new(|| Pointers::read(survey, reading));
    let reason = |entry: &&EntryFacts| {
        // A cache goes only after its project, and so do that project's own links to it.
        let project = entry.project().map(|(path, _)| path);
        pointers.find(|end, origin| {
            // Pipenv also finds an environment by its bare name, which has its project's hash in it.
            let is_named = project.is_some() && end.file_name() == entry.path().file_name();
            (end.starts_with(entry.path()) || (is_named && !end.exists()))
                && !origin.zip(project).is_some_and(|(origin, its)| origin.starts_with(its))
        })
    };
    entries.iter().map(reason).collect()
}
