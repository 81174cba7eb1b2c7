//! agent-code's ledger of manual bundles, and its open recordings.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::probe::{is_dead, json};
use crate::error::{Answer, cannot, if_present};
use crate::stores::survey::StoreFacts;
use crate::{Hold, HoldKind};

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
    let is_running = |folder: &Path| {
        Ok::<_, String>(
            json::<ProcessLock>(&folder.join("agent-code.process-lock.json"))?
                .is_some_and(|lock| !is_dead(lock.pid, None)),
        )
    };
    for entry in &mut store.entries {
        match store.buckets[entry.bucket].name.as_str() {
            "legacy-bundles" => match &*manual {
                Ok(names) if entry.path().file_name().is_some_and(|name| names.contains(name)) => {
                    entry.protect("it was saved by hand");
                }
                Ok(_) => {}
                Err(reason) => entry.holds.push(Hold::unknown(reason)),
            },
            "recordings" => {
                let meta = json::<Value>(&entry.path().join("meta.json"));
                let has_ended =
                    meta.is_ok_and(|meta| meta.is_some_and(|meta| !meta["endedAtWall"].is_null()));
                match if has_ended {
                    Ok(false)
                } else {
                    is_running(&store.root)
                        .and_then(|running| Ok(running || is_running(entry.path())?))
                } {
                    Ok(true) => entry.holds.push(Hold::new(
                        HoldKind::InUse,
                        "agent-code is still recording it",
                        "end that session",
                    )),
                    Ok(false) => {}
                    Err(reason) => entry.holds.push(Hold::unknown(reason)),
                }
            }
            _ => {}
        }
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
