//! Reads what only agent-code's own files can say about its store: which bundles a person saved, which
//! recordings are still open, and which sessions its workspace still has.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;

use gleaner_fs::Sight;
use serde::Deserialize;
use serde_json::Value;

use super::survey::StoreFacts;
use crate::holds::agents::reader::{json, written_before_the_boot};
use crate::holds::recorded_process::RecordedProcess;
use crate::model::paths::read_if_present;
use crate::model::reason::{Doing, Owner, Protection};
use crate::model::{ItemResult, Reason, cannot};

const LEDGER_LIMIT: u64 = 512 << 20;
/// How the `reason` of a save that no person asked for begins.
const AUTOMATIC: &str = "autosave-";

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    event: Cow<'a, str>,
    #[serde(borrow, rename = "bundlePath")]
    bundle: Cow<'a, str>,
    #[serde(default)]
    reason: Value,
}

#[derive(Deserialize)]
struct ProcessLock {
    pid: u32,
}

pub(super) fn hold_entries(store: &mut StoreFacts, home: &Path) {
    // As text, since a session may be named in any of several places there.
    let workspace = std::cell::LazyCell::new(|| {
        json::<Value>(&home.join(".config/agent-code/workspace.json"))
            .map(|it| it.unwrap_or_default().to_string())
    });
    let [manual, legacy, recordings, ghosts] =
        ["manual-bundles", "legacy-bundles", "recordings", "ghost-logs"]
            .map(|name| store.buckets.iter().position(|bucket| bucket.name == name));
    let saves = std::cell::LazyCell::new(|| {
        Saves::read(&store.root.join("debug-bundles/saved-debug-bundles.jsonl"))
    });
    let sight = Sight::default();
    for entry in &mut store.entries {
        match Some(entry.bucket) {
            bucket if bucket == legacy => match &*saves {
                Ok(saves) => {
                    let name = entry.path().file_name().unwrap_or_default().to_string_lossy();
                    if let Some(why) = saves.protection(&name) {
                        entry.protect(why);
                        // It counts toward the budget, but not toward the cap of the others.
                        entry.bucket = manual.unwrap_or(entry.bucket);
                    }
                }
                Err(reason) => entry.add_reasons([Reason::Unread(reason.clone())]),
            },
            bucket if bucket == ghosts => {
                let name = entry.path().file_name().unwrap_or_default().to_string_lossy();
                let id = name.split('.').next().unwrap_or_default().to_owned();
                entry.add_reasons(match &*workspace {
                    Ok(text) => text
                        .contains(&id)
                        .then_some(Reason::Session(Owner::AgentCode(id), Doing::Unfinished)),
                    Err(error) => Some(Reason::Unread(error.clone())),
                });
            }
            bucket if bucket == recordings => {
                let meta = json::<Value>(&entry.path().join("meta.json"));
                let has_ended =
                    meta.is_ok_and(|meta| meta.is_some_and(|meta| !meta["endedAtWall"].is_null()));
                if !has_ended {
                    let folders = [&store.root, entry.path()];
                    let reason = folders.into_iter().find_map(|folder| recorder(&sight, folder));
                    entry.add_reasons(reason);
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
        Ok(lock) => {
            RecordedProcess::new(&file, lock?.pid, None).while_alive(sight, Reason::Recording)
        }
        Err(_) if written_before_the_boot(sight, &file).is_some() => None,
        Err(reason) => Some(Reason::Unread(reason)),
    }
}

/// What the ledger says of the bundles. By name, since it may spell the root otherwise than that
/// resolves today.
#[derive(Default)]
struct Saves {
    by_hand: HashSet<String>,
    automatic: HashSet<String>,
    /// The names in its damaged lines, or as much of each as is left.
    torn: Vec<String>,
}

impl Saves {
    fn read(ledger: &Path) -> ItemResult<Self> {
        if ledger.is_symlink() && !ledger.exists() {
            return Err(cannot("read", ledger, &"it is a link that leads nowhere"));
        }
        let bytes = read_if_present(ledger, LEDGER_LIMIT)?.unwrap_or_default();
        let mut saves = Self::default();
        for line in bytes.split(|&byte| byte == b'\n') {
            match serde_json::from_slice::<Line>(line) {
                Ok(line) if line.event == "saved" => {
                    let is_automatic =
                        line.reason.as_str().is_some_and(|why| why.starts_with(AUTOMATIC));
                    let names =
                        if is_automatic { &mut saves.automatic } else { &mut saves.by_hand };
                    names.insert(last_name(&line.bundle).to_owned());
                }
                Ok(_) => {}
                Err(_) => saves.torn.extend(names_in(&String::from_utf8_lossy(line))),
            }
        }
        Ok(saves)
    }

    fn protection(&self, name: &str) -> Option<Protection> {
        if self.by_hand.contains(name) {
            return Some(Protection::SavedByHand);
        }
        let is_in_doubt =
            !self.automatic.contains(name) && self.torn.iter().any(|start| name.starts_with(start));
        is_in_doubt.then_some(Protection::MaybeSavedByHand)
    }
}

fn last_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// The bundles that a damaged line names, unless it also shows that they were autosaved. A write that
/// was cut short has no line end, so the next record can follow it on the same line.
fn names_in(line: &str) -> Vec<String> {
    let name = |record: &str| {
        let (_, rest) = record.split_once("\"bundlePath\"")?;
        let path = rest.split('"').nth(1)?.trim_end_matches(['\0', '\r']);
        let reason = record.split_once("\"reason\"").and_then(|(_, rest)| rest.split('"').nth(1));
        let is_automatic = reason.is_some_and(|reason| reason.starts_with(AUTOMATIC));
        Some(last_name(path).to_owned()).filter(|name| !name.is_empty() && !is_automatic)
    };
    line.split("{\"").filter_map(|record| name(&format!("\"{record}"))).collect()
}
