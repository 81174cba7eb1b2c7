//! Reads what only agent-code's own files can say about its store: which bundles a person saved, and
//! which recordings are still open.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use gleaner_fs::Sight;
use serde::Deserialize;
use serde_json::Value;

use super::survey::StoreFacts;
use crate::holds::agents::reader::{json, written_before_the_boot};
use crate::holds::recorded_process::Recorded;
use crate::model::error::if_present;
use crate::model::reason::Protection;
use crate::model::{Answer, Reason, cannot};

const LEDGER_LIMIT: u64 = 512 << 20;

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    event: Cow<'a, str>,
    #[serde(borrow, rename = "bundlePath")]
    bundle: Cow<'a, str>,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct ProcessLock {
    pid: u32,
}

pub(super) fn hold_entries(store: &mut StoreFacts) {
    let manual = std::cell::LazyCell::new(|| {
        manual_bundles(&store.root.join("debug-bundles/saved-debug-bundles.jsonl"))
    });
    let sight = Sight::default();
    for entry in &mut store.entries {
        match store.buckets[entry.bucket].name.as_str() {
            "legacy-bundles" => match &*manual {
                Ok(names) if entry.path().file_name().is_some_and(|name| names.contains(name)) => {
                    entry.protect(Protection::SavedByHand);
                }
                Ok(_) => {}
                Err(reason) => entry.reasons.push(Reason::Unread(reason.clone())),
            },
            "recordings" => {
                let meta = json::<Value>(&entry.path().join("meta.json"));
                let has_ended =
                    meta.is_ok_and(|meta| meta.is_some_and(|meta| !meta["endedAtWall"].is_null()));
                if !has_ended {
                    let folders = [&store.root, entry.path()];
                    let reason = folders.into_iter().find_map(|folder| recorder(&sight, folder));
                    entry.reasons.extend(reason);
                }
            }
            _ => {}
        }
    }
}

/// The process whose lock is in `folder`, while that may be running.
fn recorder(sight: &Sight, folder: &Path) -> Option<Reason> {
    let file = folder.join("agent-code.process-lock.json");
    match json::<ProcessLock>(&file) {
        Ok(lock) => Recorded::new(&file, lock?.pid, None).while_alive(sight, Reason::Recording),
        Err(_) if written_before_the_boot(sight, &file).is_some() => None,
        Err(reason) => Some(Reason::Unread(reason)),
    }
}

/// By name, since the ledger may spell the root otherwise than it resolves today.
fn manual_bundles(ledger: &Path) -> Answer<HashSet<OsString>> {
    if ledger.is_symlink() && !ledger.exists() {
        return Err(cannot("read", ledger, &"it is a link that leads nowhere"));
    }
    let bytes = if_present(gleaner_fs::read_bounded(ledger, LEDGER_LIMIT))
        .map_err(|error| cannot("read", ledger, &error))?
        .unwrap_or_default();
    let mut names = HashSet::new();
    for line in serde_json::Deserializer::from_slice(&bytes).into_iter::<Option<Line>>() {
        let Some(line) = line.map_err(|error| cannot("understand", ledger, &error))? else {
            continue;
        };
        if line.event == "saved"
            && !line.reason.is_some_and(|reason| reason.starts_with("autosave-"))
        {
            names.extend(Path::new(&*line.bundle).file_name().map(OsString::from));
        }
    }
    Ok(names)
}
