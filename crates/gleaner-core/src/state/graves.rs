//! Where items are buried before they are deleted.

use std::path::{Path, PathBuf};

use crate::model::Environment;

/// The folders in which no tool looks, best first. All exist already: on a full disk even `mkdir`
/// fails.
pub(crate) fn yards(env: &Environment, tree: &Path, best: Option<&Path>) -> Vec<PathBuf> {
    let yards =
        [best, Some(&env.state_folder()), tree.parent()].map(|yard| yard.map(Path::to_owned));
    yards.into_iter().flatten().collect()
}

/// Whether what has this identity, as the attic and the journal write it, is still at `path`.
pub(crate) fn is_in_place(path: &Path, identity: &str) -> bool {
    gleaner_fs::stat(path).is_ok_and(|found| found.identity().to_string() == identity)
}
