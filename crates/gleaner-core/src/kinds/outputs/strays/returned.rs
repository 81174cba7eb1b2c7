//! The strays that `restore` has put back. They have their old dates, by which the next search might
//! take them for the build and the new build for an edit. So they are listed, and are strays until they change.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::Outlast;

use super::{File, Search, note_for};
use crate::model::text::ExactPath;
use crate::model::{Answer, Environment, cannot};

const FOLDER: &str = "returned-strays";

/// The date of each, by its path.
pub(super) fn recall(env: &Environment, output: &Path) -> HashMap<PathBuf, SystemTime> {
    let bytes = gleaner_fs::read_bounded(&note_for(env, FOLDER, output), 1 << 30);
    let files: Vec<(ExactPath, SystemTime)> =
        serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default();
    files.into_iter().map(|(path, date)| (path.to_path_buf(), date)).collect()
}

/// Adds `names`, which lie in `output`.
pub(crate) fn remember<'n>(
    env: &Environment,
    output: &Path,
    names: impl Iterator<Item = &'n Path>,
) -> Answer<()> {
    let date = |path: &Path| Some(gleaner_fs::stat(path).ok()?.modified);
    let mut files = recall(env, output);
    files.retain(|path, then| date(path) == Some(*then));
    let paths = names.map(|name| output.join(name));
    files.extend(paths.filter_map(|path| date(&path).map(|date| (path, date))));
    // A date before 1970 has no form in JSON, and is far from any build.
    let files = files.iter().filter(|(_, date)| **date >= SystemTime::UNIX_EPOCH);
    let files: Vec<_> = files.map(|(path, date)| (ExactPath::from(&**path), date)).collect();
    let note = note_for(env, FOLDER, output);
    gleaner_fs::create_private_folder(&env.state_folder().join(FOLDER))
        .and_then(|()| {
            gleaner_fs::write_whole(&note, &serde_json::to_vec(&files)?, Outlast::PowerCut)
        })
        .map_err(|error| cannot("write", &note, &error))
}

/// For an output that has gone.
pub(super) fn forget(env: &Environment, output: &Path) {
    let _ = gleaner_fs::remove_own_file(&note_for(env, FOLDER, output));
}

impl Search<'_> {
    pub(super) fn was_put_back(&self, file: &File) -> bool {
        self.returned.get(&file.path) == Some(&file.modified())
    }
}
