//! Scraps: what can go from inside something that stays. None has a backup, since nothing needs it.
//!
//! A scrap is an item only while it is to go. Until then its bytes count as those of its *host*.

mod copies;
mod in_outputs;
pub(crate) mod judge;
mod unreachable;

use std::path::PathBuf;
use std::time::SystemTime;

use gleaner_fs::{Identity, Lock, Stamp};

use super::{ItemId, OutputId, Reading, ScrapId, Survey};
use crate::disk::duplicates::Duplicate;
use crate::disk::findings::Findings;
use crate::disk::measure::measure_each;
use crate::model::{Kind, OrCannot, Proof, Reason};

pub(crate) struct ScrapFacts {
    pub(crate) path: PathBuf,
    pub(crate) sort: Sort,
    /// The output, or the `other` item, that it lies in.
    pub(crate) host: Option<ItemId>,
    /// The files and folders that it consists of.
    pub(crate) members: Vec<(PathBuf, Identity)>,
    pub(crate) findings: Findings,
    /// From when its wait counts.
    pub(crate) since: Option<SystemTime>,
    /// Something that points into it.
    pointer: Option<Reason>,
}

pub(crate) enum Sort {
    /// Files in an output that no build would use, for as long as this lockfile is the same.
    Dead { lockfile: PathBuf, stamp: Stamp },
    /// A folder in an output whose loss only slows the next build.
    BuildCache,
    /// Files in an output that can share their blocks with identical ones. They all stay.
    Duplicates(Vec<Duplicate>),
    /// One of many identical copies.
    Leaked { original: PathBuf },
    /// The loose objects that `git prune` takes from a tool's repository, if they are from before this moment.
    Unreachable { before: SystemTime },
}

impl Sort {
    pub(crate) fn proof(&self) -> Proof {
        match self {
            Self::Dead { .. } => Proof::Dead,
            Self::BuildCache => Proof::Regenerable,
            Self::Duplicates(_) => Proof::Duplicate,
            Self::Leaked { .. } => Proof::Leaked,
            Self::Unreachable { .. } => Proof::Expired,
        }
    }

    /// Whether git or the kernel does the work, so that nothing is moved aside.
    pub(crate) fn is_done_in_place(&self) -> bool {
        matches!(self, Self::Duplicates(_) | Self::Unreachable { .. })
    }
}

impl ScrapFacts {
    /// Measures `members`. Its wait counts from their newest date.
    fn of(path: PathBuf, sort: Sort, members: &[PathBuf], reading: Reading) -> Self {
        let (members, findings) = measure_all(members, reading);
        Self { path, sort, host: None, members, since: findings.newest, findings, pointer: None }
    }

    pub(crate) fn output(&self) -> Option<OutputId> {
        if let Some(ItemId::Output(output)) = self.host { Some(output) } else { None }
    }

    /// Whether it is still what was judged. For a leaked copy, this compares every byte.
    pub(crate) fn is_unchanged(&self, reading: Reading) -> bool {
        let has_its_files = || {
            let paths: Vec<_> = self.members.iter().map(|(path, _)| path.clone()).collect();
            let (members, now) = measure_all(&paths, reading);
            members == self.members
                && now.newest == self.findings.newest
                && now.unreadable.get().is_none()
        };
        match &self.sort {
            Sort::Leaked { original } => {
                copies::are_identical(original, &self.path) && has_its_files()
            }
            sort => sort.is_done_in_place() || has_its_files(),
        }
    }
}

fn measure_all(paths: &[PathBuf], reading: Reading) -> (Vec<(PathBuf, Identity)>, Findings) {
    let (mut members, mut all) = (Vec::new(), Findings::default());
    for (path, (identity, found)) in paths.iter().zip(measure_each(paths, reading.observer)) {
        members.extend(identity.map(|identity| (path.clone(), identity)));
        all.absorb(found);
    }
    (members, all)
}

impl Survey {
    /// Call it last: it needs the outputs, and what is `other`.
    pub(crate) fn find_scraps(&mut self, reading: Reading) {
        if !self.request.wants(Kind::Scrap) || self.request.store.is_some() {
            return;
        }
        self.find_scraps_in_outputs(reading);
        let mut found = unreachable::find(self, reading);
        found.extend(copies::find(self, reading));
        for mut scrap in found {
            let around = self.other_ids().filter(|&it| scrap.path.starts_with(&self[it].path));
            scrap.host = around.last().map(ItemId::Other);
            self.scraps.push(scrap);
        }
    }

    /// Takes the locks of the tool that builds where a scrap lies, so that a build which starts now waits.
    /// Gives a reason if one is under way, or if the project has changed.
    pub(crate) fn keep_builds_out(&self, id: ScrapId) -> Result<Vec<Lock>, Reason> {
        let mut locks = Vec::new();
        for file in self[id].output().iter().flat_map(|&output| &self[output].findings.lock_files) {
            match Lock::try_acquire(file).or_cannot("lock", file).map_err(Reason::Unread)? {
                Some(lock) => locks.push(lock),
                None => return Err(Reason::FileLock(Some(file.clone()))),
            }
        }
        if let Sort::Dead { lockfile, stamp } = &self[id].sort
            && !gleaner_fs::stat(lockfile).is_ok_and(|now| Stamp::from(&now) == *stamp)
        {
            return Err(Reason::ProjectChanged(lockfile.clone()));
        }
        Ok(locks)
    }
}
