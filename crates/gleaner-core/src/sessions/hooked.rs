//! The leases that agents' hooks take. One holds its folder, and never makes it eligible.
//!
//! A hook must not keep its agent waiting, and a write to the ledger waits for the disk. So these are
//! plain files, and take no lock: a collector looks at them once more after it has buried something.
//!
//! ```text
//! hooks/running/<pid>-<process start>-<hash of id>-<hash of folder>
//! hooks/ended/<hash of folder>       only the last end in a folder bears on its age
//! ```

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gleaner_fs::{Liveness, Outlast, Process, Sight, remove_own_file};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use super::lease::is_gone;
use super::recorded::Recorded;
use super::{Session, SessionState};
use crate::claims::{Claim, Effect, Target};
use crate::config::Config;
use crate::error::if_present;
use crate::report::{system_time, timestamp};
use crate::text::{ExactPath, quote};
use crate::{Environment, Error, Hold, HoldKind, Reclaimed, Result};

const SIZE_LIMIT: u64 = 64 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HookLease {
    id: String,
    folder: ExactPath,
    #[serde(with = "Agent")]
    agent: Process,
    started: Timestamp,
    ended: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Process")]
struct Agent {
    pid: u32,
    started: u64,
    boot: String,
    namespace: String,
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(&Sha1::digest(bytes)[..10])
}

fn running_folder(env: &Environment) -> PathBuf {
    env.state_folder().join("hooks/running")
}

fn ended_folder(env: &Environment) -> PathBuf {
    env.state_folder().join("hooks/ended")
}

impl HookLease {
    /// Taking the same lease again changes nothing that matters.
    pub(crate) fn take(env: &Environment, id: &str, folder: &Path, agent: &Process) -> Result<()> {
        let started = timestamp(env.now());
        Self { id: id.into(), folder: folder.into(), agent: agent.clone(), started, ended: None }
            .write(env)
    }

    /// Ends the leases with this id, and returns them. Two processes can have one conversation
    /// open, so an `agent` that has ever had it ends only its own.
    pub(crate) fn end_session(
        env: &Environment,
        id: &str,
        agent: Option<&Process>,
    ) -> Result<Vec<Self>> {
        let id_hash = hash(id.as_bytes());
        let mut leases = read_folder(&running_folder(env), |name| name.contains(&id_hash))?;
        let is_own = |lease: &Self| lease.id == id && Some(&lease.agent) == agent;
        if leases.iter().any(is_own)
            || (!leases.is_empty() && read_folder(&ended_folder(env), |_| true)?.iter().any(is_own))
        {
            leases.retain(is_own);
        }
        leases.iter_mut().try_for_each(|lease| lease.end(env))?;
        Ok(leases)
    }

    /// Every lease. One whose agent is found dead ends now, since nobody knows when it died.
    pub(crate) fn current(env: &Environment) -> Result<Vec<Self>> {
        // In this order, a lease that is just ending is seen in one of the two.
        let mut leases = read_folder(&running_folder(env), |_| true)?;
        leases.extend(read_folder(&ended_folder(env), |_| true)?);
        for lease in &mut leases {
            if lease.ended.is_none() && lease.agent.liveness() == Liveness::Dead {
                // If this cannot be written, it only ends later.
                let _ = lease.end(env);
            }
        }
        Ok(leases)
    }

    /// Gives up the old leases whose agent ran in a container, and is no longer found there. Forgets
    /// the ends that no longer bear on anything.
    pub(crate) fn collect(env: &Environment, config: &Config) -> Result<()> {
        let has_passed =
            |wait, since| env.now().duration_since(system_time(since)).is_ok_and(|age| age > wait);
        let sight = Sight::default();
        for mut lease in read_folder(&running_folder(env), |_| true)? {
            let is_old =
                config.sessions.abandon_after.0.is_some_and(|wait| has_passed(wait, lease.started));
            if is_old && lease.is_nowhere_to_be_seen(env, &sight) {
                lease.end(env)?;
            }
        }
        let is_spent = |lease: &&Self| {
            let is_gone_from_home = lease.folder.starts_with(env.home()) && !lease.folder.exists();
            lease.ended.is_some_and(|ended| has_passed(config.longest_wait(), ended))
                || is_gone_from_home
                || is_gone(&lease.folder)
        };
        for lease in read_folder(&ended_folder(env), |_| true)?.iter().filter(is_spent) {
            let file = lease.file(env);
            remove_own_file(&file).map_err(|error| Error::io("remove", &file, &error))?;
        }
        Ok(())
    }

    /// From inside a container, an agent outside is never seen, so its lease is never given up there.
    fn is_nowhere_to_be_seen(&self, env: &Environment, sight: &Sight) -> bool {
        let (file, start) = (self.file(env), self.agent.started.to_string());
        self.agent.liveness() == Liveness::Unknown
            && Recorded::new(&file, self.agent.pid, Some(&start)).liveness(sight) == Liveness::Dead
    }

    fn file(&self, env: &Environment) -> PathBuf {
        let (Process { pid, started, .. }, folder) =
            (&self.agent, hash(self.folder.as_os_str().as_bytes()));
        match self.ended {
            Some(_) => ended_folder(env).join(folder),
            None => running_folder(env)
                .join(format!("{pid}-{started}-{}-{folder}", hash(self.id.as_bytes()))),
        }
    }

    fn write(&self, env: &Environment) -> Result<()> {
        let file = self.file(env);
        let write = || {
            gleaner_fs::create_private_folder(file.parent().unwrap_or(&file))?;
            gleaner_fs::write_whole(&file, &serde_json::to_vec(self)?, Outlast::Kill)
        };
        write().map_err(|error| Error::io("write", &file, &error))
    }

    fn end(&mut self, env: &Environment) -> Result<()> {
        let running = self.file(env);
        self.ended = Some(timestamp(env.now()));
        self.write(env)?;
        remove_own_file(&running).map_err(|error| Error::io("remove", &running, &error))
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn claim(&self) -> Claim {
        let id = quote(&self.id);
        let effect = match self.ended {
            Some(ended) => Effect::Ended(system_time(ended)),
            None => Effect::Hold(Hold::new(
                HoldKind::Running,
                format!("session {id} (pid {}) is running", self.agent.pid),
                format!("quit that agent, or: gleaner session end {id}"),
            )),
        };
        Claim {
            target: Target::At(self.folder.to_path_buf()),
            effect,
            session: Some(self.id.clone()),
        }
    }

    pub(crate) fn describe(&self, missing: &[Reclaimed]) -> Session {
        Session {
            id: self.id.clone(),
            state: if self.ended.is_some() { SessionState::Ended } else { SessionState::Running },
            since: self.ended.unwrap_or(self.started),
            paused: false,
            hook: true,
            started: self.started,
            tree: Some(self.folder.to_path_buf()),
            branches: Vec::new(),
            pid: Some(self.agent.pid),
            check: None,
            image: None,
            reclaimed: crate::restore::around(missing, &self.folder),
        }
    }
}

fn read_folder(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<HookLease>> {
    let unreadable = |error: io::Error| Error::io("read", folder, &error);
    let mut leases = Vec::new();
    for entry in if_present(folder.read_dir()).map_err(unreadable)?.into_iter().flatten() {
        let name = entry.map_err(unreadable)?.file_name();
        if name.to_str().is_some_and(|name| !name.starts_with('.') && is_wanted(name)) {
            let file = folder.join(name);
            leases.extend(read(&file).map_err(|error| {
                Error::io("read the lease", &file, &error)
                    .with_hint("once no agent is running, delete that file")
            })?);
        }
    }
    Ok(leases)
}

fn read(file: &Path) -> io::Result<Option<HookLease>> {
    let Some(bytes) = if_present(gleaner_fs::read_bounded(file, SIZE_LIMIT))? else {
        return Ok(None);
    };
    // Only a power cut leaves one blank, and that has ended its agent too.
    if bytes.iter().all(|&byte| byte == 0) && !names_a_live_process(file) {
        return remove_own_file(file).map(|()| None);
    }
    Ok(serde_json::from_slice(&bytes)?)
}

fn names_a_live_process(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut parts = name.split('-');
    let Some(pid) = parts.next().and_then(|pid| pid.parse().ok()) else { return false };
    let started = parts.next().and_then(|started| started.parse().ok());
    Process::find(pid)
        .map_or(true, |found| found.is_some_and(|process| Some(process.started) == started))
}
