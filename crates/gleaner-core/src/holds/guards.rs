//! What can change from one moment to the next without touching an item: processes, mounts, pins
//! and sessions. A survey reads these once for all items, and `apply` reads them again before it removes.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{MountTable, ProcessTable, Sight};

use super::leases::damaged::DamagedLease;
use super::leases::hook::{HookLease, HookLeases};
use super::leases::{adopted, registry};
use super::signs::Sign;
use super::tool_settings::Retention;
use crate::config::Config;
use crate::config::paths::KeepPattern;
use crate::model::{Answer, Environment, Error, Fault, trace};
use crate::state::ledger::Ledger;
use crate::state::ledger::pins::Pin;
use crate::state::ledger::sessions::Lease;

#[derive(Debug)]
pub(crate) struct Guards {
    pub(crate) processes: Answer<ProcessTable>,
    pub(crate) mounts: Answer<MountTable>,
    pub(super) records: Answer<Records>,
    pub(crate) signs: Vec<Sign>,
    pub(super) tree_retentions: Vec<(String, Retention)>,
    pub(crate) keep: Vec<KeepPattern>,
    pub(super) shelf: PathBuf,
    pub(crate) now: SystemTime,
}

#[derive(Debug, Default)]
pub(super) struct Records {
    pub(super) pins: Vec<Pin>,
    leases: Vec<Lease>,
    of_hooks: HookLeases,
}

impl Records {
    fn read(env: &Environment) -> Result<Self, Error> {
        trace::read("pins and leases", &env.state_folder());
        let of_hooks = HookLeases::current(env)?;
        let Some(ledger) = Ledger::open_existing(env)? else {
            return Ok(Self { of_hooks, ..Self::default() });
        };
        Ok(Self { pins: ledger.pins()?, leases: registry::current(env, &ledger)?, of_hooks })
    }
}

impl Guards {
    pub(crate) fn read(env: &Environment, config: &Config) -> Self {
        Self::beside(Self::read_processes(), env, config)
    }

    /// For the start of a survey, which has other things to read while the system lists its locks.
    pub(crate) fn read_ahead(env: &Environment, config: &Config) -> Self {
        Self::beside(ProcessTable::read_ahead().map_err(Fault::from), env, config)
    }

    fn beside(processes: Answer<ProcessTable>, env: &Environment, config: &Config) -> Self {
        let records = Records::read(env).map_err(Fault::from);
        let mut signs = crate::holds::agents::signs(env, config);
        let now = env.now();
        let leases = records.iter().flat_map(|records| &records.leases);
        signs.extend(adopted::signs(&signs, leases.clone(), now, config.sessions.abandon_after));
        signs.extend(leases.flat_map(|lease| lease.signs(now, config.sessions.abandon_after)));
        if let Ok(Records { of_hooks, .. }) = &records {
            let sight = Sight::default();
            signs.extend(of_hooks.whole.iter().map(HookLease::sign));
            signs.extend(of_hooks.damaged.iter().filter_map(|lease| lease.sign(&sight)));
        }
        Self {
            processes,
            mounts: MountTable::read()
                .map_err(|error| Fault::System { table: "mount", cause: error.to_string() }),
            records,
            signs,
            tree_retentions: crate::holds::agents::tree_retentions(env, config),
            keep: config.keep.iter().map(|pattern| KeepPattern::new(pattern, env)).collect(),
            shelf: env.shelf_folder(),
            now,
        }
    }

    pub(crate) fn read_processes() -> Answer<ProcessTable> {
        Ok(ProcessTable::read()?)
    }

    pub(crate) fn leases(&self) -> &[Lease] {
        self.records.as_ref().map_or(&[], |records| &records.leases)
    }

    /// Where this fails, [`Self::pins`] is empty although there may be some.
    pub(crate) fn can_tell_pins(&self) -> Answer<()> {
        self.records.as_ref().map(drop).map_err(Clone::clone)
    }

    pub(crate) fn pins(&self) -> &[Pin] {
        self.records.as_ref().map_or(&[], |records| &records.pins)
    }

    /// One for each damaged lease. Unlike a blind spot, such a lease holds only what it was about.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let Ok(Records { leases, of_hooks, .. }) = &self.records else { return Vec::new() };
        let of_hooks = of_hooks.damaged.iter().map(DamagedLease::warning);
        of_hooks.chain(leases.iter().filter_map(Lease::warning)).collect()
    }

    fn mount_points(&self) -> impl Iterator<Item = &PathBuf> {
        self.mounts.iter().flat_map(MountTable::iter).map(|mount| &mount.point)
    }

    pub(crate) fn is_mount_point(&self, path: &Path) -> bool {
        self.mount_points().any(|point| point == path)
    }

    pub(crate) fn mount_within(&self, path: &Path) -> Option<&PathBuf> {
        self.mount_points().find(|point| point.starts_with(path))
    }
}

#[cfg(test)]
impl Guards {
    /// A machine on which nothing runs, and nothing is mounted or pinned.
    pub(crate) fn quiet(now: SystemTime) -> Self {
        Self {
            processes: Ok(ProcessTable::default()),
            mounts: Ok(MountTable::default()),
            records: Ok(Records::default()),
            signs: Vec::new(),
            tree_retentions: Vec::new(),
            keep: Vec::new(),
            shelf: "/shelf".into(),
            now,
        }
    }

    pub(crate) fn pin(&mut self, path: &str, branch: Option<&str>) {
        let pin = Pin { path: path.into(), branch: branch.map(Into::into), identity: None };
        self.records.as_mut().unwrap().pins.push(pin);
    }
}
