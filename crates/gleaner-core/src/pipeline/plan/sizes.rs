//! What each item of a plan gives back.

use gleaner_fs::{Footprint, apportion};

use super::{Planned, Subject};
use crate::kinds::trees::contents::Contents;
use crate::pipeline::survey::Survey;

/// Sizes every item. What is hard-linked counts only if every link goes.
pub(crate) fn measure(entries: &mut [Planned], survey: &Survey) {
    let (going, staying): (Vec<_>, Vec<_>) =
        entries.iter_mut().partition(|entry| entry.item.goes());
    for group in [going, staying] {
        let footprints = footprints(survey, &group);
        for (entry, footprint) in group.into_iter().zip(footprints) {
            (entry.item.bytes, entry.item.shared_bytes) = (footprint.bytes, footprint.shared_bytes);
        }
    }
}

/// The footprint of each entry, if all of them go.
pub(super) fn footprints(survey: &Survey, entries: &[&mut Planned]) -> Vec<Footprint> {
    let mut parts =
        apportion(entries.iter().flat_map(|entry| entry.subject.usages(survey))).into_iter();
    let add_up = |entry: &&mut Planned| {
        let mut whole = Footprint::default();
        parts.by_ref().take(entry.subject.usages(survey).count()).for_each(|part| whole += part);
        // What moves to the attic is not freed yet.
        if let (Subject::Tree { tree, .. }, true) = (entry.subject, entry.item.goes()) {
            whole.bytes = whole.bytes.saturating_sub(
                survey.trees[tree].contents.as_ref().map_or(0, Contents::copied_bytes),
            );
        }
        if entry.item.goes() {
            whole.bytes = whole.bytes.saturating_sub(entry.item.attic_bytes);
        }
        whole
    };
    entries.iter().map(add_up).collect()
}
