//! The one store of hints: answers that were costly to find, each in a file of its own under a key.
//!
//! A hint may keep something or skip work. Losing one costs only time, so a damaged one counts as none,
//! and no failure here is reported. What must hold even when it is damaged is a record, and does not
//! belong here: see [`super::json::read_list`].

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
use crate::model::paths::entries_in;
use crate::state::json::{read_json, store_json};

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
    entries_in(&StateDir::of(env).hints())
}

pub(crate) fn recall<T: DeserializeOwned>(env: &Environment, key: &str) -> Option<T> {
    read_json(&file(env, key), SIZE_LIMIT).ok()
}

pub(crate) fn remember(env: &Environment, key: &str, hint: &impl Serialize) {
    let _ = store_json(&file(env, key), hint, Outlast::Kill);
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
