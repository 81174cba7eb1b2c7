//! Protects the entries that share files with another entry or with gleaner's own state, since removing
//! one would damage the other.

use std::collections::HashMap;
use std::path::Path;

use super::survey::StoreFacts;
use crate::model::reason::Protection;

/// No rule of one bucket may take what another names, nor gleaner's own state. Entries that overlap are
/// held, and of two with one path, one is left.
pub(super) fn hold_overlaps(stores: &mut [StoreFacts], state: &Path) {
    let count = stores.iter().map(|store| store.entries.len()).sum();
    let mut members: Vec<(&[u8], (usize, usize))> = Vec::with_capacity(count);
    for (store, facts) in stores.iter().enumerate() {
        for (entry, its) in facts.entries.iter().enumerate() {
            members.extend(
                its.paths().map(|path| (path.as_os_str().as_encoded_bytes(), (store, entry))),
            );
        }
    }
    members.sort();
    let mut overlapping: HashMap<(usize, usize), bool> = HashMap::new();
    for (position, &(path, owner)) in members.iter().enumerate() {
        for &(other_path, other) in
            members[position + 1..].iter().take_while(|(other, _)| other.starts_with(path))
        {
            if other != owner && matches!(other_path.get(path.len()), None | Some(b'/')) {
                overlapping.entry(owner).or_insert(false);
                let is_twin = |(store, entry): (usize, usize)| {
                    stores[store].entries[entry].path().as_os_str().as_encoded_bytes() == path
                };
                *overlapping.entry(other).or_insert(false) |= is_twin(owner) && is_twin(other);
            }
        }
    }
    for (store, facts) in stores.iter_mut().enumerate() {
        let may_hold_state = state.starts_with(&facts.root) || facts.root.starts_with(state);
        if overlapping.is_empty() && !may_hold_state {
            continue;
        }
        let mut number = 0;
        facts.entries.retain_mut(|entry| {
            let is_twin = overlapping.get(&(store, number)).copied();
            number += 1;
            if is_twin.is_some() {
                entry.protect(Protection::Overlap);
            }
            if may_hold_state
                && entry.paths().any(|path| state.starts_with(path) || path.starts_with(state))
            {
                entry.protect(Protection::OwnState);
            }
            is_twin != Some(true)
        });
    }
}
