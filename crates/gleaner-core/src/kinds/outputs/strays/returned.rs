//! The strays that `restore` has put back. Their dates lie close to the rebuild's or before it, so the
//! next search might take them for the build, and the build for an edit. A list keeps them strays.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Identity, Outlast, stat};
use serde::{Deserialize, Serialize};

use super::dates::MINUTE;
use super::{File, Search};
use crate::model::error::if_present;
use crate::model::text::ExactPath;
use crate::model::{Environment, ItemResult, OrCannot};
use crate::state::StateDir;
use crate::state::json::{read_list, store_json};

#[derive(Serialize, Deserialize)]
pub(super) struct Returned {
    identity: String,
    at: SystemTime,
}

/// By the output's identity, which it keeps when its tree is moved.
fn list_for(env: &Environment, output: Identity) -> PathBuf {
    StateDir::of(env).returned_strays().join(output.to_string())
}

/// By their paths from the top of `output`.
pub(super) fn recall(env: &Environment, output: &Path) -> ItemResult<HashMap<PathBuf, Returned>> {
    let found = if_present(stat(output)).or_cannot("read", output)?;
    let Some(found) = found else { return Ok(HashMap::new()) };
    let files: Vec<(ExactPath, Returned)> = read_list(&list_for(env, found.identity()))?;
    Ok(files.into_iter().map(|(name, file)| (name.to_path_buf(), file)).collect())
}

/// Adds `names`, which lie in `output`.
pub(crate) fn remember<'n>(
    env: &Environment,
    output: &Path,
    names: impl Iterator<Item = &'n Path>,
) -> ItemResult<()> {
    let mut files = recall(env, output)?;
    let write = || {
        for name in names {
            let file = stat(&output.join(name))?;
            let returned = Returned { identity: file.identity().to_string(), at: file.changed };
            files.insert(name.into(), returned);
        }
        let files: Vec<_> = files.iter().map(|(name, it)| (ExactPath::from(&**name), it)).collect();
        store_json(&list_for(env, stat(output)?.identity()), &files, Outlast::PowerCut)
    };
    write().or_cannot("note what was put back in", output)
}

/// For an output that has gone.
pub(crate) fn forget(env: &Environment, output: Identity) {
    let _ = gleaner_fs::remove_own_file(&list_for(env, output));
}

impl Search<'_> {
    /// An editor may have replaced it since. Later than a minute after the rebuild, its date shows that.
    pub(super) fn was_put_back(&self, File { path, metadata }: &File) -> bool {
        let find = || self.returned.get(path.strip_prefix(self.site.path).ok()?);
        !self.returned.is_empty()
            && find().is_some_and(|Returned { identity, at }| {
                metadata.modified <= *at + MINUTE || metadata.identity().to_string() == *identity
            })
    }
}
