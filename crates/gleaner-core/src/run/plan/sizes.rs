//! What each item of a plan gives back.

use gleaner_fs::{Footprint, apportion};

use crate::kinds::{Planned, Survey};

/// Sizes every item. What is hard-linked counts only if every link goes.
pub(crate) fn measure(entries: &mut [Planned], survey: &Survey) {
    let (going, staying): (Vec<_>, Vec<_>) =
        entries.iter_mut().partition(|entry| entry.item.goes());
    // Apart, so that the other sizes are the same in a brief report, which leaves these out.
    let (within_limits, held) =
        staying.into_iter().partition(|entry| entry.item.is_within_limits());
    for group in [going, held, within_limits] {
        let footprints = footprints(survey, &group);
        for (entry, footprint) in group.into_iter().zip(footprints) {
            (entry.item.bytes, entry.item.shared_bytes) = (footprint.bytes, footprint.shared_bytes);
            entry.item.snapshot_bytes = footprint.snapshot_bytes;
        }
    }
}

/// The footprint of each entry, if all of them go.
pub(super) fn footprints(survey: &Survey, entries: &[&mut Planned]) -> Vec<Footprint> {
    let mut usages = Vec::with_capacity(entries.len());
    let in_part = |entry: &Planned| {
        entry.item.goes().then(|| entry.kind().gives_back(survey, entry.subject)).flatten()
    };
    let gather = |entry: &&mut Planned| {
        let before = usages.len();
        if in_part(entry).is_none() {
            entry.kind().usages(survey, entry.subject, &mut usages);
        }
        usages.len() - before
    };
    let counts: Vec<_> = entries.iter().map(gather).collect();
    let mut parts = apportion(usages.iter().copied()).into_iter();
    let add_up = |(entry, count): (&&mut Planned, usize)| {
        let mut whole = Footprint { bytes: in_part(entry).unwrap_or(0), ..Footprint::default() };
        parts.by_ref().take(count).for_each(|part| whole += part);
        if entry.item.goes() {
            let share = entry.kind().attic_share(survey, entry);
            let saved = share.moved + share.shelved;
            whole.snapshot_bytes =
                whole.snapshot_bytes.saturating_sub(saved.saturating_sub(whole.bytes));
            whole.bytes = whole.bytes.saturating_sub(saved);
        }
        whole
    };
    entries.iter().zip(counts).map(add_up).collect()
}
