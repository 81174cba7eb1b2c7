//! Protects the entries that share files with another entry or with gleaner's own state, since removing
//! one would damage the other.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use gleaner_fs::bytes_of;
use rayon::prelude::*;

use super::facts::EntryFacts;
use super::survey::StoreFacts;
use super::units::{Unit, are_near};
use crate::model::reason::Protection;

/// Up to so many measured paths, comparing each other path with them is quicker than sorting all.
const FEW: usize = 16;

/// Many entries that are each one name in the same folder, and so cannot overlap one another.
#[derive(Debug)]
pub(crate) struct Siblings {
    pub(super) folder: PathBuf,
    pub(super) entries: Range<usize>,
}

/// A path's bytes, with the numbers of its store and its entry. Those that were not measured come after the last.
type Member<'s> = (&'s [u8], (usize, usize));

/// The members of all entries, but for the siblings that nothing else comes near.
fn members<'s>(stores: &'s [StoreFacts], siblings: &[(usize, Siblings)]) -> Vec<Member<'s>> {
    let of = |store: usize, entry: usize| {
        stores[store].entries[entry].paths().map(move |path| (bytes_of(path), (store, entry)))
    };
    let mut members = Vec::new();
    for (store, facts) in stores.iter().enumerate() {
        let own = siblings.iter().filter(|(its, _)| *its == store).map(|(_, all)| &all.entries);
        let apart = (0..facts.entries.len()).filter(|it| own.clone().all(|all| !all.contains(it)));
        members.extend(apart.flat_map(|entry| of(store, entry)));
    }
    // To explain one entry, it is enough to know the few that come near it.
    let measured = || stores.iter().flat_map(|it| &it.entries).flat_map(EntryFacts::paths);
    let few = measured().nth(FEW).is_none().then(|| measured().map(bytes_of).collect::<Vec<_>>());
    for (store, facts) in stores.iter().enumerate() {
        let paths = facts.unmeasured.iter().flat_map(Unit::paths).map(bytes_of);
        let matters =
            |path: &&[u8]| few.as_ref().is_none_or(|few| few.iter().any(|it| are_near(it, path)));
        members.extend(paths.filter(matters).map(|path| (path, (store, facts.entries.len()))));
    }
    let singles = members.len();
    for (store, Siblings { folder, entries }) in siblings {
        let own = bytes_of(folder);
        let is_near = |path: &[u8]| are_near(path, own);
        let folders = siblings.iter().filter(|(_, other)| is_near(bytes_of(&other.folder))).count();
        if folders > 1 || members[..singles].iter().any(|(path, _)| is_near(path)) {
            members.extend(entries.clone().flat_map(|entry| of(*store, entry)));
        }
    }
    members
}

/// No rule of one bucket may take what another names, nor gleaner's own state. Entries that overlap are
/// held, and of two with one path, one is left.
pub(super) fn hold_overlaps(stores: &mut [StoreFacts], state: &Path) {
    let mut siblings = Vec::new();
    for (store, facts) in stores.iter_mut().enumerate() {
        siblings.extend(facts.siblings.drain(..).map(|all| (store, all)));
    }
    let mut members = members(stores, &siblings);
    members.par_sort_unstable();
    let mut overlapping: HashMap<(usize, usize), bool> = HashMap::new();
    for (position, &(path, owner)) in members.iter().enumerate() {
        let later = members[position + 1..].iter();
        for &(other_path, other) in later.take_while(|(other, _)| other.starts_with(path)) {
            if other != owner && matches!(other_path.get(path.len()), None | Some(b'/')) {
                overlapping.entry(owner).or_insert(false);
                let is_at_path = |(store, entry): (usize, usize)| {
                    stores[store].entries.get(entry).is_some_and(|it| bytes_of(it.path()) == path)
                };
                *overlapping.entry(other).or_insert(false) |=
                    is_at_path(owner) && is_at_path(other);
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
            let is_duplicate = overlapping.get(&(store, number)).copied();
            number += 1;
            if is_duplicate.is_some() {
                entry.protect(Protection::Overlap);
            }
            if may_hold_state
                && entry.paths().any(|path| state.starts_with(path) || path.starts_with(state))
            {
                entry.protect(Protection::OwnState);
            }
            is_duplicate != Some(true)
        });
    }
}
