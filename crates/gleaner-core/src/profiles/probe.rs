//! What the readers of the agents' own records share. A probe only reads, and whatever it does not
//! recognise becomes the hold `unknown` on all that the record could have been about.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{FileLocks, Process};
use serde::de::DeserializeOwned;

use crate::claims::{Claim, Effect, Target};
use crate::environment::resolved;
use crate::error::{Answer, cannot, if_present};
use crate::git::layout::Checkout;
use crate::units::TimeLimit;
use crate::{Environment, Hold, HoldKind};

const RECORD_LIMIT: u64 = 64 << 20;

pub(super) struct Probe<'a> {
    pub(super) env: &'a Environment,
    pub(super) agent: &'a str,
    pub(super) home: PathBuf,
    pub(super) locks: &'a FileLocks,
    pub(super) abandon_after: TimeLimit,
    pub(super) claims: &'a mut Vec<Claim>,
}

impl Probe<'_> {
    pub(super) fn claim(
        &mut self,
        targets: impl IntoIterator<Item = Target>,
        effect: &Effect,
        session: Option<&str>,
    ) {
        let claim =
            |target| Claim { target, effect: effect.clone(), session: session.map(Into::into) };
        self.claims.extend(targets.into_iter().map(claim));
    }

    /// Holds all of this agent's trees and branches, if `read` failed.
    pub(super) fn or_hold_all<T>(&mut self, read: Answer<T>) -> Option<T> {
        let everything = [Target::Agent(self.agent.to_owned())];
        read.map_err(|reason| self.claim(everything, &Effect::Hold(Hold::unknown(reason)), None))
            .ok()
    }
}

pub(super) fn hold(kind: HoldKind, detail: impl Into<String>, release: &str) -> Effect {
    Effect::Hold(Hold::new(kind, detail, release))
}

/// The trees around a path that an agent recorded.
pub(super) fn at(path: &Path) -> Option<Target> {
    path.is_absolute().then(|| Target::At(resolved(path)))
}

/// A branch of the repository at `checkout`; of any repository, if that cannot be read.
pub(super) fn branch(checkout: Option<&Path>, name: &str) -> Target {
    let found = checkout
        .filter(|path| path.is_absolute())
        .and_then(|path| Checkout::at(&resolved(path)).ok().flatten());
    let name = name.strip_prefix("refs/heads/").unwrap_or(name).to_owned();
    Target::Branch { repository: found.map(|checkout| checkout.common_dir), name }
}

/// `None` if there is no such file.
pub(super) fn json<T: DeserializeOwned>(file: &Path) -> Answer<Option<T>> {
    let bytes = if_present(gleaner_fs::read_bounded(file, RECORD_LIMIT))
        .map_err(|error| cannot("read", file, &error))?;
    let parsed = bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    parsed.map_err(|error| cannot("understand", file, &error))
}

/// What is in a folder, if there is one, without hidden files.
pub(super) fn children(folder: &Path) -> Answer<Vec<PathBuf>> {
    let list = || -> std::io::Result<Vec<PathBuf>> {
        let entries = if_present(std::fs::read_dir(folder))?.into_iter().flatten();
        entries.map(|entry| Ok(entry?.path())).collect()
    };
    let mut paths = list().map_err(|error| cannot("read", folder, &error))?;
    paths.retain(|path| !name_of(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

pub(super) fn files_ending(folder: &Path, extension: &str) -> Answer<Vec<PathBuf>> {
    Ok(children(folder)?
        .into_iter()
        .filter(|path| path.extension().is_some_and(|its| its == extension))
        .collect())
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether the process that an agent recorded is provably gone: no process has its PID, or one that
/// started at another time. `start` is clock ticks, a Unix time, or what `ps -o lstart=` prints.
pub(super) fn is_dead(pid: u32, start: Option<&str>) -> bool {
    match Process::find(pid) {
        Ok(Some(process)) => start.is_some_and(|start| started_otherwise(&process, start.trim())),
        Ok(None) => true,
        Err(_) => false,
    }
}

fn started_otherwise(process: &Process, start: &str) -> bool {
    // `ps` prints local time without naming the zone, and zones reach 14 hours from UTC.
    const ANY_ZONE: Duration = Duration::from_hours(15);
    let Ok(actual) = process.started_at() else { return false };
    let is_far = |since_epoch: Duration| {
        actual
            .duration_since(SystemTime::UNIX_EPOCH)
            .is_ok_and(|actual| actual.abs_diff(since_epoch) > ANY_ZONE)
    };
    if let Ok(number) = start.parse::<u64>() {
        return number != process.started
            && is_far(Duration::from_secs(number))
            && is_far(Duration::from_millis(number));
    }
    let spaced = start.split_whitespace().collect::<Vec<_>>().join(" ");
    let stated = jiff::Timestamp::strptime("%a %b %d %H:%M:%S %Y %z", format!("{spaced} +0000"));
    stated.is_ok_and(|stated| is_far(stated.as_duration().unsigned_abs()))
}
