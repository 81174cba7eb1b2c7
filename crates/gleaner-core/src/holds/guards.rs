//! What can change from one moment to the next without touching an item: processes, mounts, pins
//! and sessions. A survey reads these once for all items, and `apply` reads them again before it removes.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Identity, MountTable, ProcessTable, Sight};

use super::claims::Claim;
use super::leases::damaged::DamagedLease;
use super::leases::hook::{HookLease, HookLeases};
use super::leases::registry;
use super::tool_settings::Retention;
use crate::config::Config;
use crate::config::paths::KeepPattern;
use crate::disk::findings::Findings;
use crate::model::Answer;
use crate::model::Fault;
use crate::model::text::{inert, quote};
use crate::model::{Environment, Error, Hold, HoldKind};
use crate::state::ledger::Ledger;
use crate::state::ledger::pins::Pin;
use crate::state::ledger::sessions::Lease;

#[derive(Debug)]
pub(crate) struct Guards {
    pub(crate) processes: Answer<ProcessTable>,
    pub(crate) mounts: Answer<MountTable>,
    records: Answer<Records>,
    pub(crate) claims: Vec<Claim>,
    tree_retentions: Vec<(String, Retention)>,
    pub(crate) keep: Vec<KeepPattern>,
    pub(crate) now: SystemTime,
}

#[derive(Debug, Default)]
struct Records {
    pins: Vec<Pin>,
    leases: Vec<Lease>,
    hooked: HookLeases,
}

impl Records {
    fn read(env: &Environment) -> Result<Self, Error> {
        let hooked = HookLeases::current(env)?;
        let Some(ledger) = Ledger::open_existing(env)? else {
            return Ok(Self { hooked, ..Self::default() });
        };
        Ok(Self { pins: ledger.pins()?, leases: registry::current(env, &ledger)?, hooked })
    }
}

impl Guards {
    pub(crate) fn read(env: &Environment, config: &Config) -> Self {
        let processes = Self::read_processes();
        let records = Records::read(env).map_err(Fault::from);
        let mut claims = crate::holds::agents::claims(env, config);
        let now = env.now();
        let leases = records.iter().flat_map(|records| &records.leases);
        claims.extend(leases.flat_map(|lease| lease.claims(now, config.sessions.abandon_after)));
        if let Ok(Records { hooked, .. }) = &records {
            let sight = Sight::default();
            claims.extend(hooked.whole.iter().map(HookLease::claim));
            claims.extend(hooked.damaged.iter().filter_map(|lease| lease.claim(&sight)));
        }
        Self {
            processes,
            mounts: MountTable::read()
                .map_err(|error| Fault::System { table: "mount", cause: error.to_string() }),
            records,
            claims,
            tree_retentions: crate::holds::agents::tree_retentions(env, config),
            keep: config.keep.iter().map(|pattern| KeepPattern::new(pattern, env)).collect(),
            now,
        }
    }

    pub(crate) fn read_processes() -> Answer<ProcessTable> {
        ProcessTable::read()
            .map_err(|error| Fault::System { table: "process", cause: error.to_string() })
    }

    pub(crate) fn leases(&self) -> &[Lease] {
        self.records.as_ref().map_or(&[], |records| &records.leases)
    }

    pub(crate) fn pins(&self) -> &[Pin] {
        self.records.as_ref().map_or(&[], |records| &records.pins)
    }

    /// One for each damaged lease. Unlike a blind spot, such a lease holds only what it was about.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let Ok(Records { leases, hooked, .. }) = &self.records else { return Vec::new() };
        let of_hooks = hooked.damaged.iter().map(DamagedLease::warning);
        of_hooks.chain(leases.iter().filter_map(Lease::warning)).collect()
    }

    /// What could not be read here might hold anything, so it holds everything.
    pub(crate) fn blind_spots(&self) -> Vec<Hold> {
        let faults = [
            self.processes.as_ref().err(),
            self.mounts.as_ref().err(),
            self.records.as_ref().err(),
        ];
        faults.into_iter().flatten().map(Hold::unknown).collect()
    }

    /// The settings of its `agent` that keep a tree from going whole.
    pub(crate) fn agents_settings(
        &self,
        agent: Option<&str>,
        last_active: Option<SystemTime>,
    ) -> Vec<Hold> {
        let own = self.tree_retentions.iter().filter(|(its, _)| Some(its.as_str()) == agent);
        let last_active = last_active.unwrap_or(self.now);
        own.filter_map(|(_, retention)| retention.hold_on(last_active, self.now)).collect()
    }

    fn pinned_paths(&self) -> impl Iterator<Item = &Path> {
        self.pins().iter().filter(|pin| pin.branch.is_none()).map(|pin| pin.path.as_path())
    }

    /// The pins and `keep` patterns on `path` or on a folder above it.
    pub(crate) fn pins_around(&self, path: &Path) -> Vec<Hold> {
        let pins = self.pinned_paths().filter(|pin| path.starts_with(pin)).map(pinned);
        let patterns = self.keep.iter().filter(|pattern| pattern.covers(path));
        pins.chain(patterns.map(|pattern| kept(&pattern.text, None))).collect()
    }

    /// The pins that were put on this very folder when it had another path.
    pub(crate) fn pins_following(&self, path: &Path, identity: Identity) -> Vec<Hold> {
        let identity = Some(identity.to_string());
        let moved = self.pins().iter().filter(|pin| pin.identity == identity && pin.path != path);
        moved.map(|pin| pinned(&pin.path)).collect()
    }

    /// Those on something below `path`, which would go with it.
    pub(crate) fn pins_inside(&self, path: &Path, findings: &Findings) -> Vec<Hold> {
        let is_inside = |inner: &Path| inner != path && inner.starts_with(path);
        let pins = self.pinned_paths().filter(|pin| is_inside(pin)).map(pinned);
        let literal = self
            .keep
            .iter()
            .filter(|pattern| is_inside(&pattern.literal) && !pattern.may_match_below(path));
        let matched = findings.kept.get().map(|(file, pattern)| kept(pattern, Some(file)));
        pins.chain(literal.map(|pattern| kept(&pattern.text, None))).chain(matched).collect()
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

fn pinned(pin: &Path) -> Hold {
    let pin = quote(pin);
    Hold::new(HoldKind::Pinned, format!("you pinned {pin}"), format!("gleaner unpin {pin}"))
}

pub(crate) fn kept(pattern: &str, file: Option<&PathBuf>) -> Hold {
    let what = file.map_or("it".to_owned(), quote);
    let detail = format!("the keep pattern \"{}\" covers {what}", inert(pattern));
    Hold::new(HoldKind::Pinned, detail, "take that pattern out of the config")
}
