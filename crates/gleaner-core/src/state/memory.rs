//! Answers that were costly to find, each in a file of its own, for later runs to build on.
//!
//! A remembered answer may keep something or skip work, and never lets anything go. So losing one costs
//! only time, and no failure here is reported.

use std::path::PathBuf;
use std::time::Duration;

use gleaner_fs::Outlast;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::model::Environment;

const SIZE_LIMIT: u64 = 256 << 20;
/// An answer that has not been renewed for so long is forgotten.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

pub(super) fn folder(env: &Environment) -> PathBuf {
    env.state_folder().join("memory")
}

/// Another release may reason otherwise, so it has other files.
pub(super) fn file_name(key: &str) -> String {
    let digest = Sha256::digest(format!("{} {key}", env!("CARGO_PKG_VERSION")));
    format!("{}.json", hex::encode(&digest[..16]))
}

pub(crate) fn recall<T: DeserializeOwned>(env: &Environment, key: &str) -> Option<T> {
    let bytes = gleaner_fs::read_bounded(&folder(env).join(file_name(key)), SIZE_LIMIT).ok()?;
    serde_json::from_slice(&bytes).ok()
}

pub(crate) fn remember(env: &Environment, key: &str, answer: &impl Serialize) {
    let (folder, text) = (folder(env), serde_json::to_vec(answer).expect("answers are plain data"));
    let _ = gleaner_fs::create_private_folder(&folder)
        .and_then(|()| gleaner_fs::write_whole(&folder.join(file_name(key)), &text, Outlast::Kill));
}

pub(crate) fn forget_the_old(env: &Environment) {
    for file in folder(env).read_dir().into_iter().flatten().flatten() {
        let written = file.metadata().and_then(|found| found.modified());
        if written.is_ok_and(|written| written + KEPT_FOR < env.now()) {
            let _ = gleaner_fs::remove_own_file(&file.path());
        }
    }
}
