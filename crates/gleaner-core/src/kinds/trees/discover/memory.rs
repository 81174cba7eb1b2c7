//! What one search for repositories leaves for the next, since listing a home takes long.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use gleaner_fs::{Stamp, StampNumbers};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::search::SearchResults;
use crate::git::layout::Checkout;
use crate::model::text::ExactPath;
use crate::model::{Environment, trace};
use crate::state::hints;

/// A search of fewer names is made at every pass.
const LARGE: usize = 5_000;

/// How a search treats the ones before and after it.
#[derive(Clone, Copy)]
pub(crate) enum Search<'a> {
    Whole,
    /// The same, and the passes of the next hour may go by it.
    ForThePasses,
    /// It goes by that one, if there is any. Nothing may go on such an inventory.
    Recalled,
    /// It lists no folder again that had nothing, and has not changed.
    After(&'a Visited),
}

/// Each folder that a search has come to. One in which it found nothing has its stamp.
#[derive(Debug, Default)]
pub(crate) struct Visited(pub(super) Vec<(PathBuf, Option<StampNumbers>)>);

impl Visited {
    /// The outermost folders below which there is still nothing to find. A folder's stamp changes with any name
    /// in it, and a link cannot be changed without being made anew.
    pub(super) fn still_barren(&self) -> Vec<PathBuf> {
        let is_as_it_was = |path: &Path, then: StampNumbers| {
            path.symlink_metadata().is_ok_and(|now| Stamp::from(&now).numbers() == then)
        };
        let due =
            self.0.par_iter().filter(|(path, then)| !then.is_some_and(|it| is_as_it_was(path, it)));
        let mut on_the_way = HashSet::new();
        for (path, _) in due.collect::<Vec<_>>() {
            let _ = path.ancestors().all(|above| on_the_way.insert(above.as_os_str()));
        }
        let is_on_the_way = |path: &Path| on_the_way.contains(path.as_os_str());
        let paths = self.0.iter().map(|(path, _)| path);
        paths
            .filter(|path| !is_on_the_way(path) && path.parent().is_some_and(is_on_the_way))
            .cloned()
            .collect()
    }
}

#[derive(Serialize, Deserialize)]
struct Found {
    checkouts: Vec<(ExactPath, bool)>,
    bare: Vec<ExactPath>,
    subfolders: Vec<ExactPath>,
}

fn key(starts: &BTreeSet<PathBuf>) -> String {
    format!(
        "repositories under {}",
        starts.iter().map(crate::model::text::quote).collect::<Vec<_>>().join(" ")
    )
}

pub(super) fn remember(env: &Environment, starts: &BTreeSet<PathBuf>, found: &SearchResults) {
    if found.names < LARGE {
        return hints::forget(env, &key(starts));
    }
    let found = Found {
        checkouts: found
            .checkouts
            .iter()
            .map(|(it, hidden)| ((*it.root).into(), *hidden))
            .collect(),
        bare: found.bare.iter().map(|it| it.as_path().into()).collect(),
        subfolders: found.subfolders.iter().map(|it| it.as_path().into()).collect(),
    };
    hints::remember(env, &key(starts), &found);
}

/// Those of the repositories of that search which are still there.
pub(super) fn recall(env: &Environment, starts: &BTreeSet<PathBuf>) -> Option<SearchResults> {
    let Found { checkouts, bare, subfolders } = hints::recall(env, &key(starts))?;
    trace::skipped(&key(starts));
    let checkout = |(root, hidden): &(ExactPath, bool)| Some((Checkout::at(root).ok()??, *hidden));
    Some(SearchResults {
        checkouts: checkouts.par_iter().filter_map(checkout).collect(),
        bare: bare.iter().filter(|it| it.is_dir()).map(|it| it.to_path_buf()).collect(),
        subfolders: subfolders.iter().map(|it| it.to_path_buf()).collect(),
        ..SearchResults::default()
    })
}
