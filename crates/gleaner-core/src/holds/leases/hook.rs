//! The leases that agents' hooks take. One holds its folder, and never makes it eligible.
//!
//! A hook must not keep its agent waiting, and a write to the ledger waits for the disk. So these are
//! plain files, and take no lock: a run looks at them once more after it has moved something aside.
//!
//! ```text
//! hooks/running/<pid>-<process start>-<hash of id>-<hash of folder>
//! hooks/ended/<hash of folder>       only the last end in a folder bears on its age
//! ```

use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{Liveness, Outlast, Process, Sight, remove_own_file};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::damaged::{DamagedLease, hash, hash_of_folder};
use crate::config::Config;
use crate::holds::claims::{Effect, SessionClaim, Target};
use crate::holds::recorded_process::RecordedProcess;
use crate::model::error::if_present;
use crate::model::paths::is_gone;
use crate::model::report::{system_time, timestamp};
use crate::model::text::ExactPath;
use crate::model::{
    Environment, Error, OrCannot, Reason, Reclaimed, Result, Session, SessionState, cannot,
};
use crate::state::json::read_json;
use crate::state::{StateDir, Unknown};

const SIZE_LIMIT: u64 = 64 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HookLease {
    id: String,
    folder: ExactPath,
    #[serde(with = "StoredProcess")]
    agent: Process,
    started: Timestamp,
    ended: Option<Timestamp>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Process")]
struct StoredProcess {
    pid: u32,
    started: u64,
    boot: String,
    namespace: String,
}

impl HookLease {
    /// Taking the same lease again changes nothing that matters.
    pub(crate) fn take(env: &Environment, id: &str, folder: &Path, agent: &Process) -> Result<()> {
        let (id, folder, started) = (id.into(), folder.into(), timestamp(env.now()));
        Self { id, folder, agent: agent.clone(), started, ended: None, unknown: Unknown::new() }
            .write(env)
    }

    /// Ends the leases with this id, and returns them. Two processes can have one conversation
    /// open, so an `agent` that has ever had it ends only its own.
    pub(crate) fn end_session(
        env: &Environment,
        id: &str,
        agent: Option<&Process>,
    ) -> Result<Vec<Self>> {
        let (state, id_hash) = (StateDir::of(env), hash(id.as_bytes()));
        let mut leases =
            read_folder(&state.running_leases(), |name| name.contains(&id_hash))?.whole;
        let is_own = |lease: &Self| lease.id == id && Some(&lease.agent) == agent;
        let ended = || read_folder(&state.ended_leases(), |_| true);
        if leases.iter().any(is_own) || (!leases.is_empty() && ended()?.whole.iter().any(is_own)) {
            leases.retain(is_own);
        }
        leases.iter_mut().try_for_each(|lease| lease.end(env))?;
        Ok(leases)
    }

    /// Every lease that can be read.
    pub(crate) fn current(env: &Environment) -> Result<Vec<Self>> {
        Ok(HookLeases::current(env)?.whole)
    }

    /// Gives up the old leases whose agent ran in a container, and is no longer found there. Forgets
    /// the ends that no longer bear on anything.
    pub(crate) fn collect(env: &Environment, config: &Config) -> Result<()> {
        let has_passed = |wait, since| env.now().duration_since(since).is_ok_and(|age| age > wait);
        let sight = Sight::default();
        let running = read_folder(&StateDir::of(env).running_leases(), |_| true)?;
        for mut lease in running.whole {
            let started = system_time(lease.started);
            let is_old = config.sessions.abandon_after.0.is_some_and(|it| has_passed(it, started));
            if is_old && lease.is_nowhere_to_be_seen(env, &sight) {
                lease.end(env)?;
            }
        }
        let is_past_every_wait = |ended| has_passed(config.longest_wait(), ended);
        let is_spent = |lease: &&Self| {
            let is_gone_from_home = lease.folder.starts_with(env.home()) && !lease.folder.exists();
            lease.ended.map(system_time).is_some_and(is_past_every_wait)
                || is_gone_from_home
                || is_gone(&lease.folder)
        };
        let ended = read_folder(&StateDir::of(env).ended_leases(), |_| true)?;
        let damaged = running.damaged.into_iter().chain(ended.damaged);
        let damaged = damaged.filter(|lease| lease.is_spent(&sight, is_past_every_wait));
        let whole = ended.whole.iter().filter(is_spent).map(|lease| lease.file(env));
        for file in whole.chain(damaged.map(|lease| lease.file)) {
            remove_own_file(&file).or_fail("remove", &file)?;
        }
        Ok(())
    }

    /// From inside a container, an agent outside is never seen, so its lease is never given up there.
    fn is_nowhere_to_be_seen(&self, env: &Environment, sight: &Sight) -> bool {
        let (file, start) = (self.file(env), self.agent.started.to_string());
        self.agent.liveness() == Liveness::Unknown
            && RecordedProcess::new(&file, self.agent.pid, Some(&start)).liveness(sight)
                == Liveness::Dead
    }

    fn file(&self, env: &Environment) -> PathBuf {
        let (Process { pid, started, .. }, folder) = (&self.agent, hash_of_folder(&self.folder));
        if self.ended.is_some() {
            return StateDir::of(env).ended_leases().join(folder);
        }
        let id = hash(self.id.as_bytes());
        StateDir::of(env).running_leases().join(format!("{pid}-{started}-{id}-{folder}"))
    }

    fn write(&self, env: &Environment) -> Result<()> {
        let file = self.file(env);
        let write = || {
            let bytes = serde_json::to_vec(self)?;
            if bytes.len() as u64 > SIZE_LIMIT {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            gleaner_fs::create_private_folder(file.parent().unwrap_or(&file))?;
            gleaner_fs::write_whole(&file, &bytes, Outlast::Kill)
        };
        write().or_fail("write", &file)
    }

    fn end(&mut self, env: &Environment) -> Result<()> {
        let running = self.file(env);
        self.ended = Some(timestamp(env.now()));
        self.write(env)?;
        remove_own_file(&running).or_fail("remove", &running)
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn claim(&self) -> SessionClaim {
        let running = || Reason::HookedSession { id: self.id.clone(), pid: self.agent.pid };
        let ended = self.ended.map(|ended| Effect::Ended(system_time(ended)));
        let effect = ended.unwrap_or_else(|| Effect::Keeps(running()));
        let target = Target::At(self.folder.to_path_buf());
        SessionClaim { target, effect, session: Some(self.id.clone()) }
    }

    pub(crate) fn describe(&self, reclaimed: Vec<Reclaimed>) -> Session {
        Session {
            id: self.id.clone(),
            state: if self.ended.is_some() { SessionState::Ended } else { SessionState::Running },
            since: self.ended.unwrap_or(self.started),
            paused: false,
            hook: true,
            started: self.started,
            tree: Some(self.folder.to_path_buf()),
            trees: vec![self.folder.to_path_buf()],
            branches: Vec::new(),
            pid: Some(self.agent.pid),
            check: None,
            image: None,
            reclaimed,
        }
    }
}

/// The leases that could be read, and those that could not.
#[derive(Debug, Default)]
pub(crate) struct HookLeases {
    pub(crate) whole: Vec<HookLease>,
    pub(crate) damaged: Vec<DamagedLease>,
}

impl HookLeases {
    /// Every lease. One whose agent is found dead ends now, since nobody knows when it died.
    pub(crate) fn current(env: &Environment) -> Result<Self> {
        // In this order, a lease that is just ending is seen in one of the two.
        let mut leases = read_folder(&StateDir::of(env).running_leases(), |_| true)?;
        let ended = read_folder(&StateDir::of(env).ended_leases(), |_| true)?;
        for lease in &mut leases.whole {
            if lease.ended.is_none() && lease.agent.liveness() == Liveness::Dead {
                // If this cannot be written, it only ends later.
                let _ = lease.end(env);
            }
        }
        leases.whole.extend(ended.whole);
        leases.damaged.extend(ended.damaged);
        Ok(leases)
    }
}

fn read_folder(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<HookLeases> {
    let unreadable = |error: io::Error| Error::io("read", folder, &error);
    let mut leases = HookLeases::default();
    for entry in if_present(folder.read_dir()).map_err(unreadable)?.into_iter().flatten() {
        let name = entry.map_err(unreadable)?.file_name();
        if name.to_str().is_some_and(|name| !name.starts_with('.') && is_wanted(name)) {
            let file = folder.join(name);
            match if_present(read_json::<HookLease>(&file, SIZE_LIMIT)) {
                Ok(lease) => leases.whole.extend(lease),
                // That says nothing about this file, and the next would fail as well.
                Err(error) if gleaner_fs::is_out_of_descriptors(&error) => {
                    return Err(unreadable(error));
                }
                Err(error) => {
                    let reason = cannot("read the lease", &file, &error);
                    leases.damaged.push(DamagedLease { file, reason });
                }
            }
        }
    }
    Ok(leases)
}
