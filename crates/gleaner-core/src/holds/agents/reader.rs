//! What the readers of the agents' own records share. A reader changes nothing, and whatever it does not
//! recognise becomes the hold `unknown` on all that the record could have been about, for as long
//! as its session could be running or be resumed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{FileLocks, Liveness, Sight};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::git::layout::Checkout;
use crate::holds::claims::{Effect, SessionClaim, Target};
use crate::holds::recorded_process::{RecordedProcess, is_before_the_boot};
use crate::model::error::if_present;
use crate::model::paths::{read_if_present, resolved};
use crate::model::reason::{Doing, Owner};
use crate::model::units::TimeLimit;
use crate::model::{Environment, ItemResult, Reason, cannot};

const RECORD_LIMIT: u64 = 64 << 20;

/// Gathers the claims in one home of one agent.
pub(super) struct AgentReader<'a> {
    pub(super) env: &'a Environment,
    pub(super) agent: &'a str,
    pub(super) home: PathBuf,
    pub(super) locks: &'a FileLocks,
    pub(super) sight: &'a Sight,
    pub(super) abandon_after: TimeLimit,
    /// Activity before this moment is past every wait.
    pub(super) horizon: SystemTime,
    pub(super) claims: &'a mut Vec<SessionClaim>,
}

impl AgentReader<'_> {
    pub(super) fn report(
        &mut self,
        targets: impl IntoIterator<Item = Target>,
        effect: &Effect,
        session: Option<&str>,
    ) {
        let claim = |target| SessionClaim {
            target,
            effect: effect.clone(),
            session: session.map(Into::into),
        };
        self.claims.extend(targets.into_iter().map(claim));
    }

    /// Holds all of this agent's trees and branches, if `read` failed.
    pub(super) fn or_hold_all<T>(&mut self, read: ItemResult<T>) -> Option<T> {
        let everything = [Target::Agent(self.agent.to_owned())];
        read.map_err(|reason| self.report(everything, &Effect::Keeps(Reason::Unread(reason)), None))
            .ok()
    }

    /// Reads each `<pid>.json` in `folder`. One that fails holds everything while its process lives.
    pub(super) fn each_process_file(
        &mut self,
        folder: &Path,
        read: impl Fn(&mut Self, &Path) -> ItemResult<()>,
    ) {
        for file in self.or_hold_all(files_ending(folder, "json")).unwrap_or_default() {
            let Err(reason) = read(self, &file) else { continue };
            let has_ended = match name_of(&file.with_extension("")).parse() {
                Ok(pid) => {
                    let process = RecordedProcess::new(&file, pid, None);
                    // After a restart, whatever has that PID is another process.
                    process.liveness(self.sight) == Liveness::Dead
                        || process.is_of_an_earlier_boot(self.sight)
                }
                Err(_) => self.is_abandoned(&file),
            };
            if !has_ended {
                self.or_hold_all::<()>(Err(reason));
            }
        }
    }

    /// Whether the age of a record shows, whatever it says, that its process is dead and that its
    /// session has been given up.
    pub(super) fn is_abandoned(&self, file: &Path) -> bool {
        let written = written_before_the_boot(self.sight, file);
        let age = written.and_then(|written| self.env.now().duration_since(written).ok());
        age.zip(self.abandon_after.0).is_some_and(|(age, wait)| age > wait)
    }
}

pub(super) fn session_is(owner: &Owner, doing: Doing) -> Effect {
    Effect::Keeps(Reason::Session(owner.clone(), doing))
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
pub(crate) fn json<T: DeserializeOwned>(file: &Path) -> ItemResult<Option<T>> {
    let bytes = read_if_present(file, RECORD_LIMIT)?;
    let parsed = bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    parsed.map_err(|error| cannot("understand", file, &error))
}

/// What is in a folder, if there is one, without hidden files.
pub(super) fn children(folder: &Path) -> ItemResult<Vec<PathBuf>> {
    let list = || -> std::io::Result<Vec<PathBuf>> {
        let entries = if_present(std::fs::read_dir(folder))?.into_iter().flatten();
        entries.map(|entry| Ok(entry?.path())).collect()
    };
    let mut paths = list().map_err(|error| cannot("read", folder, &error))?;
    paths.retain(|path| !name_of(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

pub(super) fn files_ending(folder: &Path, extension: &str) -> ItemResult<Vec<PathBuf>> {
    Ok(children(folder)?
        .into_iter()
        .filter(|path| path.extension().is_some_and(|its| its == extension))
        .collect())
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// What the dates of some transcripts say of their session. `None` if there are none after the `horizon`.
/// One whose date cannot be read may be growing just now, so it keeps.
pub(super) fn activity_in(
    transcripts: impl IntoIterator<Item = impl AsRef<Path>>,
    horizon: SystemTime,
) -> Option<Effect> {
    let mut last = None;
    for file in transcripts {
        match if_present(file.as_ref().metadata().and_then(|its| its.modified())) {
            Ok(date) => last = last.max(date),
            Err(error) => {
                return Some(Effect::Keeps(Reason::Unread(cannot("read", file.as_ref(), &error))));
            }
        }
    }
    last.filter(|&date| date > horizon).map(Effect::Ended)
}

pub(super) fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// A process's start as text, whether the agent wrote text or a number.
pub(super) fn start_text(start: Option<Value>) -> Option<String> {
    start.map(|start| start.as_str().map_or(start.to_string(), Into::into))
}

/// When `file` was written, if that was before the machine last started. Its writer is then dead.
pub(crate) fn written_before_the_boot(sight: &Sight, file: &Path) -> Option<SystemTime> {
    let written = modified(file)?;
    is_before_the_boot(sight, file, written).then_some(written)
}
