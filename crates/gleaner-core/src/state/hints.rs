//! The one store of hints: answers that were costly to find, each in a file of its own under a key.
//!
//! A hint may keep something or skip work. Losing one costs only time, so a damaged one counts as none,
//! and no failure here is reported. What must hold even when it is damaged is a record, and does not
//! belong here: see [`super::lists`].

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use gleaner_fs::Outlast;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::StateDir;
use super::date_file::{name_for, sweep};
use crate::model::Environment;

const SIZE_LIMIT: u64 = 256 << 20;
/// A hint that has not been renewed for so long is forgotten.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// Another release may reason otherwise, so it has other files.
fn file_name(key: &str) -> OsString {
    (name_for(format!("{} {key}", env!("CARGO_PKG_VERSION"))) + ".json").into()
}

fn file(env: &Environment, key: &str) -> PathBuf {
    StateDir::of(env).hints().join(file_name(key))
}

fn files(env: &Environment) -> impl Iterator<Item = std::fs::DirEntry> {
    StateDir::of(env).hints().read_dir().into_iter().flatten().flatten()
}

pub(crate) fn recall<T: DeserializeOwned>(env: &Environment, key: &str) -> Option<T> {
    serde_json::from_slice(&gleaner_fs::read_bounded(&file(env, key), SIZE_LIMIT).ok()?).ok()
}

pub(crate) fn remember(env: &Environment, key: &str, hint: &impl Serialize) {
    let text = serde_json::to_vec(hint).expect("hints are plain data");
    let _ = gleaner_fs::create_private_folder(&StateDir::of(env).hints())
        .and_then(|()| gleaner_fs::write_whole(&file(env, key), &text, Outlast::Kill));
}

pub(crate) fn forget(env: &Environment, key: &str) {
    let file = file(env, key);
    // Most keys have none, and looking is cheaper than deleting.
    if file.exists() {
        let _ = gleaner_fs::remove_own_file(&file);
    }
}

pub(crate) fn forget_the_old(env: &Environment) {
    sweep(&StateDir::of(env).hints(), env, KEPT_FOR);
}

/// Which keys have a hint, so that asking about many that have none takes no system call.
#[derive(Default)]
pub(crate) struct HintIndex(HashSet<OsString>);

impl HintIndex {
    pub(crate) fn read(env: &Environment) -> Self {
        Self(files(env).map(|file| file.file_name()).collect())
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&file_name(key))
    }
}
