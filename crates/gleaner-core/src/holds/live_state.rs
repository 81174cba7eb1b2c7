//! What can change from one moment to the next without touching an item: processes, mounts, pins
//! and sessions. A survey reads these once for all items, and `apply` reads them again before it removes.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{MountTable, ProcessTable, Sight};

use super::agents;
use super::claims::Claims;
use super::leases::damaged::DamagedLease;
use super::leases::hook::{HookLease, HookLeases};
use super::leases::registry;
use super::tool_settings::{Retention, value_in};
use crate::config::Config;
use crate::model::paths::lies_in;
use crate::model::{Environment, Error, ItemError, ItemResult, cannot, trace};
use crate::pattern::{KeepPattern, KeepSetting};
use crate::state::clock::Leaps;
use crate::state::lease::Lease;
use crate::state::ledger::Ledger;
use crate::state::ledger::pins::Pin;
use crate::state::views;

#[derive(Debug)]
pub(crate) struct LiveState {
    pub(crate) processes: ItemResult<ProcessTable>,
    pub(crate) mounts: ItemResult<MountTable>,
    pub(super) records: ItemResult<PinsAndLeases>,
    pub(crate) claims: Claims,
    pub(super) tree_retentions: Vec<(String, Retention)>,
    pub(crate) keep: Vec<KeepPattern>,
    pub(super) shelf: PathBuf,
    pub(crate) now: SystemTime,
    pub(crate) leaps: Leaps,
}

#[derive(Debug, Default)]
pub(super) struct PinsAndLeases {
    pub(super) pins: Vec<Pin>,
    leases: Vec<Lease>,
    /// Those of the other views. They hold, but make nothing eligible.
    leases_elsewhere: Vec<Lease>,
    of_hooks: HookLeases,
}

impl PinsAndLeases {
    /// The first of the `views` is the run's own.
    fn read(views: &[Environment]) -> Result<Self, Error> {
        let mut records = Self::default();
        let folders = views::distinct(views, Environment::state_folder);
        for (number, (folder, env)) in folders.into_iter().enumerate() {
            trace::read("pins and leases", &folder);
            let HookLeases { whole, damaged } = HookLeases::current(env)?;
            records.of_hooks.whole.extend(whole);
            records.of_hooks.damaged.extend(damaged);
            let Some(ledger) = Ledger::open_existing(env)? else { continue };
            records.pins.extend(ledger.pins()?);
            let leases =
                if number == 0 { &mut records.leases } else { &mut records.leases_elsewhere };
            leases.extend(registry::current(env, &ledger)?);
        }
        Ok(records)
    }
}

/// The `keep` patterns in the configs of the other views.
fn keep_elsewhere(views: &[Environment]) -> ItemResult<Vec<KeepSetting>> {
    let mut patterns = Vec::new();
    for (file, _) in views::distinct(views, Environment::config_file).into_iter().skip(1) {
        let Some(list) = value_in(&file, "keep")? else { continue };
        trace::read("keep patterns", &file);
        let parsed = serde_json::from_str::<Vec<KeepSetting>>(&list);
        patterns.extend(parsed.map_err(|error| cannot("understand", &file, &error))?);
    }
    Ok(patterns)
}

impl LiveState {
    pub(crate) fn read(env: &Environment, config: &Config) -> Self {
        Self::with_processes(Self::read_processes(), env, config)
    }

    /// For the start of a survey, which has other things to read while the system lists its locks.
    pub(crate) fn read_ahead(env: &Environment, config: &Config) -> Self {
        Self::with_processes(ProcessTable::read_ahead().map_err(ItemError::from), env, config)
    }

    fn with_processes(
        processes: ItemResult<ProcessTable>,
        env: &Environment,
        config: &Config,
    ) -> Self {
        let (views, unread) = match views::all(env) {
            Ok(views) => (views, None),
            Err(error) => (vec![env.clone()], Some(error.into())),
        };
        let elsewhere = keep_elsewhere(&views);
        let settings = config.keep.iter().chain(elsewhere.iter().flatten());
        let keep: Vec<_> = settings.map(|setting| setting.patterns(&views)).collect();
        let unplaced = keep.iter().find_map(|patterns| patterns.as_ref().err().cloned());
        let records = match unread.or(elsewhere.err()).or(unplaced) {
            Some(error) => Err(error),
            None => PinsAndLeases::read(&views).map_err(ItemError::from),
        };
        let leaps = Leaps::read(env);
        let horizon = env.now().checked_sub(config.longest_wait().saturating_add(leaps.length()));
        let mut claims = agents::claims(
            &views,
            config,
            processes.as_ref().ok(),
            horizon.unwrap_or(SystemTime::UNIX_EPOCH),
        );
        let now = env.now();
        let leases = records.iter().flat_map(|its| its.leases_elsewhere.iter().chain(&its.leases));
        let leases: Vec<_> = leases.collect();
        claims.extend(registry::claims(&leases, &claims, now, config.sessions.abandon_after));
        if let Ok(PinsAndLeases { of_hooks, .. }) = &records {
            let sight = Sight::default();
            claims.extend(of_hooks.whole.iter().map(HookLease::claim));
            claims.extend(of_hooks.damaged.iter().filter_map(|lease| lease.claim(&sight)));
        }
        Self {
            processes,
            mounts: MountTable::read()
                .map_err(|error| ItemError::System { table: "mount", cause: error.to_string() }),
            records,
            claims: claims.into_iter().collect(),
            tree_retentions: agents::tree_retentions(&views, config),
            keep: keep.into_iter().flatten().flatten().collect(),
            shelf: env.shelf_folder(),
            now,
            leaps,
        }
    }

    pub(crate) fn read_processes() -> ItemResult<ProcessTable> {
        Ok(ProcessTable::read()?)
    }

    pub(crate) fn leases(&self) -> &[Lease] {
        self.records.as_ref().map_or(&[], |records| &records.leases)
    }

    /// Where this fails, [`Self::pins`] is empty although there may be some.
    pub(crate) fn can_tell_pins(&self) -> ItemResult<()> {
        self.records.as_ref().map(drop).map_err(Clone::clone)
    }

    pub(crate) fn pins(&self) -> &[Pin] {
        self.records.as_ref().map_or(&[], |records| &records.pins)
    }

    /// One for each damaged lease. Unlike a blind spot, such a lease holds only what it was about.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let Ok(PinsAndLeases { leases, of_hooks, .. }) = &self.records else { return Vec::new() };
        let of_hooks = of_hooks.damaged.iter().map(DamagedLease::warning);
        of_hooks.chain(leases.iter().filter_map(Lease::warning)).collect()
    }

    pub(crate) fn mount_points(&self) -> impl Iterator<Item = &PathBuf> {
        self.mounts.iter().flat_map(MountTable::iter).map(|mount| &mount.point)
    }

    pub(crate) fn is_mount_point(&self, path: &Path) -> bool {
        self.mount_points().any(|point| point == path)
    }

    pub(crate) fn mount_within(&self, path: &Path) -> Option<&PathBuf> {
        self.mount_points().find(|point| lies_in(point, path))
    }
}

#[cfg(test)]
impl LiveState {
    /// A machine on which nothing runs, and nothing is mounted or pinned.
    pub(crate) fn quiet(now: SystemTime) -> Self {
        Self {
            processes: Ok(ProcessTable::default()),
            mounts: Ok(MountTable::default()),
            records: Ok(PinsAndLeases::default()),
            claims: Claims::default(),
            tree_retentions: Vec::new(),
            keep: Vec::new(),
            shelf: "/shelf".into(),
            now,
            leaps: Leaps::default(),
        }
    }

    pub(crate) fn pin(&mut self, path: &str, branch: Option<&str>) {
        let pin = Pin { path: path.into(), branch: branch.map(Into::into), identity: None };
        self.records.as_mut().unwrap().pins.push(pin);
    }
}
