//! The second half of a pass, on the disks that its first half has left below `keep_free`.
//!
//! It is an ordinary run in which two waits are shorter, so every other hold stands. If it cannot help a
//! disk, a *back-off* begins: that disk is left to its usual waits for an hour.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use gleaner_fs::MountTable;
use sha2::{Digest, Sha256};

use super::Gleaner;
use crate::model::pressure::Pressure;
use crate::model::report::LowDisk;
use crate::model::text::quote;
use crate::model::units::format_size;
use crate::model::{Disk, ErrorKind, Item, Kind, Observer, Report, Request};
use crate::run::disks::{Disks, filesystem_of};
use crate::state::StateDir;
use crate::state::date_file::DateFile;
use crate::state::ledger::Ledger;

/// As long as the shortest wait, so that something may have come of age meanwhile.
const BACK_OFF: Duration = Duration::from_hours(1);

/// Time Machine keeps its local snapshots for so long.
const SNAPSHOTS_LAST: Duration = Duration::from_hours(24);

const KINDS: [Kind; 2] = [Kind::Output, Kind::Tree];

impl Gleaner {
    /// Adds what it does to `receipt`, which is that of the pass so far. `paths` narrow it, as they did that.
    pub(super) fn keep_free(
        &self,
        receipt: &mut Report,
        paths: &[PathBuf],
        observer: &dyn Observer,
    ) {
        if self.config.keep_free.of(Some(u64::MAX)).is_none() {
            return;
        }
        // Without the mounts nothing can go, and the receipt says so already.
        let Ok(mounts) = MountTable::read() else { return };
        let items = receipt.items.iter().filter(|item| KINDS.contains(&item.kind));
        let places =
            items.map(|item| &item.path).chain(receipt.trees.iter().map(|tree| &tree.path));
        let disks = Disks::of(Some(&mounts), places.map(|path| (&**path, 0)));
        let mut low = self.low_among(&disks, &mounts);
        low.retain(|disk| self.back_off(disk).is_older_than(&self.env, BACK_OFF));
        if low.is_empty() {
            return;
        }
        let usual = KINDS.into_iter().zip([self.config.outputs.after, self.config.trees.after]);
        let usual = usual.filter_map(|(kind, wait)| Some((kind, wait.0?))).collect();
        let request = Request {
            paths: paths.into(),
            only: KINDS.into(),
            offline: true,
            unattended: true,
            brief: true,
            pressure: Some(Pressure { disks: low, usual }),
            ..Request::default()
        };
        match self.apply(&request, None, observer) {
            Ok(mut second) => {
                // That a few folders had nothing to give says nothing of the rest of the disk.
                if !second.interrupted && paths.is_empty() {
                    self.back_off_if_in_vain(&mut second, &disks, &mounts);
                }
                join(receipt, second);
            }
            Err(error) if error.kind() == ErrorKind::Busy => {}
            Err(error) if error.kind() == ErrorKind::Interrupted => receipt.interrupted = true,
            Err(error) => receipt.errors.push(format!("cannot make room for keep_free: {error}")),
        }
    }

    /// What has gone and is still in a snapshot counts as available. macOS drops snapshots when it needs
    /// the room, but leaves them out of its figure, so each pass would otherwise take as much again.
    fn low_among(&self, disks: &Disks, mounts: &MountTable) -> Vec<LowDisk> {
        let in_snapshots = LazyCell::new(|| {
            let ledger = Ledger::open_existing(&self.env).ok().flatten();
            let since = self.env.now() - SNAPSHOTS_LAST;
            ledger.and_then(|ledger| ledger.left_in_snapshots(since).ok()).unwrap_or_default()
        });
        let if_low = |Disk { mount, total_bytes, available_bytes, .. }| {
            // Some filesystems report no size at all, and so no free space either.
            let wanted_bytes =
                self.config.keep_free.of(Some(total_bytes)).filter(|_| total_bytes > 0)?;
            if available_bytes >= wanted_bytes {
                return None;
            }
            let own = filesystem_of(Some(mounts), &mount);
            let there =
                in_snapshots.iter().filter(|(path, _)| filesystem_of(Some(mounts), path) == own);
            let available_bytes =
                there.fold(available_bytes, |sum, (_, more)| sum.saturating_add(*more));
            (available_bytes < wanted_bytes).then_some(LowDisk {
                mount,
                available_bytes,
                wanted_bytes,
            })
        };
        disks.describe().into_iter().filter_map(if_low).collect()
    }

    /// Dates the last back-off. Its name says what was tried, so that a new setting is tried at once. A full disk has no room for more.
    fn back_off(&self, disk: &LowDisk) -> DateFile {
        let tried = Sha256::digest(format!("{} {:?}", quote(&disk.mount), self.config.keep_free));
        DateFile(StateDir::of(&self.env).back_off(&hex::encode(&tried[..8])))
    }

    /// Backs off if nothing is left to take, or if what went gave little back, as where
    /// snapshots keep the blocks. If another program has only used up the room, it does not.
    fn back_off_if_in_vain(&self, receipt: &mut Report, disks: &Disks, mounts: &MountTable) {
        for now in &self.low_among(disks, mounts) {
            let mut tried = receipt.low_disks.iter();
            let Some(before) = tried.find(|before| before.mount == now.mount) else { continue };
            let is_there = |item: &&Item| {
                filesystem_of(Some(mounts), &item.path) == filesystem_of(Some(mounts), &now.mount)
            };
            let went = receipt.items.iter().filter(|item| item.goes()).filter(is_there);
            let forecast: u64 = went.map(|item| item.bytes + item.snapshot_bytes).sum();
            let why = if before.available_bytes + forecast < before.wanted_bytes {
                "nothing more may go there"
            } else if now.available_bytes < before.available_bytes + forecast / 2 {
                "what went has given little back"
            } else {
                continue;
            };
            self.back_off(now).set(&self.env);
            receipt.warnings.push(format!(
                "the disk at {} is still {} short of keep_free, and {why}; passes keep to their usual waits for an hour",
                quote(&now.mount),
                format_size(now.wanted_bytes - now.available_bytes),
            ));
        }
    }
}

fn join(first: &mut Report, mut second: Report) {
    second.items.retain(|item| item.verdict.is_reclaim());
    let taken: HashSet<_> = second.items.iter().map(|item| (item.kind, &item.path)).collect();
    first.items.retain(|item| item.goes() || !taken.contains(&(item.kind, &item.path)));
    first.items.append(&mut second.items);
    let (sum, more) = (&mut first.totals, second.totals);
    sum.reclaimable_bytes += more.reclaimable_bytes;
    sum.shared_bytes += more.shared_bytes;
    sum.snapshot_bytes += more.snapshot_bytes;
    sum.freed_bytes = Some(sum.freed_bytes.unwrap_or(0) + more.freed_bytes.unwrap_or(0));
    second.warnings.retain(|warning| !first.warnings.contains(warning));
    first.warnings.append(&mut second.warnings);
    second.errors.retain(|error| !first.errors.contains(error));
    first.errors.append(&mut second.errors);
    first.run = second.run.or(first.run.take());
    (first.disks, first.low_disks) = (second.disks, second.low_disks);
    (first.attic, first.interrupted) = (second.attic, second.interrupted);
}
