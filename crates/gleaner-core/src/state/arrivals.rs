//! When each clone or plain folder came to its path. `cp -a`, `tar` and `mv` keep the dates of the files,
//! so what was put there a minute ago can look idle for years.
//!
//! A folder that the last run did not know has arrived since, at the latest when its inode last changed.
//! That moment is kept, because gleaner's own removals change the inode again. What the very first run
//! finds is taken to be as old as it looks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::Outlast;
use serde::{Deserialize, Serialize};

use crate::model::Environment;
use crate::model::paths::is_in_place;
use crate::model::text::ExactPath;
use crate::state::StateDir;
use crate::state::json::{read_json, write_json};

const SIZE_LIMIT: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Arrival {
    path: ExactPath,
    identity: String,
    arrived: Option<SystemTime>,
}

/// The time of each of `folders` that has arrived since the first run. A run that has the run lock stores them.
pub(crate) fn of<'a>(
    env: &Environment,
    folders: impl Iterator<Item = &'a Path>,
) -> HashMap<PathBuf, SystemTime> {
    let file = StateDir::of(env).arrivals();
    let written = file.metadata().and_then(|its| its.modified()).ok();
    // If it is damaged, every folder counts as new.
    let mut known: Vec<Arrival> = read_json(&file, SIZE_LIMIT).unwrap_or_default();
    known.retain(|its| is_in_place(&its.path, &its.identity));
    // No entry is later than the file that holds it, whatever clock dated it.
    let mut arrived: HashMap<_, _> =
        known.iter().map(|its| (its.path.to_path_buf(), its.arrived.min(written))).collect();
    let count = known.len();
    for path in folders {
        if !arrived.contains_key(path)
            && let Ok(found) = gleaner_fs::stat(path)
        {
            let moment = written.map(|_| found.changed.min(env.now()));
            let identity = found.identity().to_string();
            arrived.insert(path.into(), moment);
            known.push(Arrival { path: path.into(), identity, arrived: moment });
        }
    }
    if (written.is_none() || known.len() > count) && env.run_lock.get().is_some() {
        for its in &mut known {
            its.arrived = arrived[&*its.path];
        }
        // If this fails, the next run looks at the inodes again, which can only make them younger.
        let _ = write_json(&file, &known, Outlast::Kill);
    }
    arrived.into_iter().filter_map(|(path, moment)| Some((path, moment?))).collect()
}
