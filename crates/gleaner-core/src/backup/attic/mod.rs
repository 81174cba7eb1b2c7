//! The attic: backups that expire after 30 days. What a run takes from one repository or one store goes
//! into one record, which is on the disk before anything is removed.
//!
//! ```text
//! attic/<run>-<milliseconds>-<n>/record.json    written last: without it, the rest counts for nothing
//!                                objects.pack   the commits that are not sure to stay
//!                                trees/<n>/     admin/ (the worktree's admin folder), files/, module-<n>.pack
//!                                entries/, packed/   or else one store's history
//!                                original-<n>.gz     or else its files, from before they were rewritten
//! ```

pub(crate) mod contents;
pub(crate) mod history;
pub(crate) mod originals;
pub(crate) mod put_back;
mod put_back_history;
pub(crate) mod settle;

use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::disk::filesystems::disk_size;
use flate2::read::GzDecoder;
use gleaner_fs::{Outlast, TrashEntry, attribute, sync_folder};
use jiff::Timestamp;
use sha1::Sha1;
use sha2::Sha256;

use contents::AtticContents;

use crate::config::Config;
use crate::disk::measure::{Purpose, measure};
use crate::git::content::digest;
use crate::model::paths::read_if_present;
use crate::model::report::{system_time, timestamp};
use crate::model::{AtticSummary, Environment, ItemResult, OrCannot, cannot};
use crate::state::StateDir;
use crate::state::attic::{AtticFolder, KEPT_FOR};
use crate::state::clock::Clock;
use crate::state::json::write_json;

#[derive(Clone, Debug)]
pub(crate) struct AtticRecord {
    pub(crate) folder: PathBuf,
    pub(crate) run: i64,
    pub(crate) created: Timestamp,
}

impl AtticRecord {
    /// The oldest first.
    pub(crate) fn all(env: &Environment) -> Vec<Self> {
        let open = |AtticFolder { folder, run, created }| Self { folder, run, created };
        AtticFolder::all(env).into_iter().map(open).collect()
    }

    pub(crate) fn create(env: &Environment, run: i64, number: usize) -> io::Result<Self> {
        let created = timestamp(Clock::read(env).latest());
        let folder =
            StateDir::of(env).attic().join(format!("{run}-{}-{number}", created.as_millisecond()));
        gleaner_fs::create_private_folder(&folder)?;
        Ok(Self { folder, run, created })
    }

    /// Its number is far above those of the same run's other records, which are numbered by repository.
    fn of_a_store(env: &Environment, run: i64) -> io::Result<Self> {
        Self::create(env, run, Self::all(env).len() + 1_000_000)
    }

    pub(crate) fn tree_folder(&self, number: usize) -> PathBuf {
        self.folder.join("trees").join(number.to_string())
    }

    pub(crate) fn is_whole(&self) -> bool {
        !matches!(self.contents(), Ok(None))
    }

    pub(crate) fn created(&self) -> SystemTime {
        system_time(self.created)
    }

    pub(crate) fn is_expired(&self, clock: &Clock) -> bool {
        self.created() + KEPT_FOR < clock.earliest()
    }

    /// One that was made while the date was far ahead would stay until that date came.
    fn bring_date_back(&mut self, clock: &Clock) -> io::Result<()> {
        if self.created() > clock.latest() + KEPT_FOR {
            let name = self.folder.file_name().unwrap_or_default().to_string_lossy();
            let number = name.rsplit('-').next().unwrap_or_default();
            let created = timestamp(clock.latest());
            let name = format!("{}-{}-{number}", self.run, created.as_millisecond());
            let folder = self.folder.with_file_name(name);
            gleaner_fs::move_to_free_path(&self.folder, &folder)?;
            *self = Self { folder, run: self.run, created };
        }
        Ok(())
    }

    /// `None` if the run was killed before the attic record was whole, and so removed nothing.
    pub(crate) fn contents(&self) -> ItemResult<Option<AtticContents>> {
        let file = self.folder.join("record.json");
        let Some(bytes) = read_if_present(&file, 1 << 30)? else { return Ok(None) };
        serde_json::from_slice(&bytes)
            .map(Some)
            .map_err(|error| cannot("understand", &file, &error))
    }

    pub(crate) fn write_contents(&self, contents: &AtticContents) -> io::Result<()> {
        write_json(&self.folder.join("record.json"), contents, Outlast::PowerCut)?;
        self.folder.ancestors().take(3).try_for_each(sync_folder)
    }

    /// Moves it to the trash, for the caller to delete.
    pub(crate) fn discard(&self, env: &Environment) -> io::Result<TrashEntry> {
        TrashEntry::move_own_aside(&self.folder, env.state_folder())
    }
}

/// The most that the attic may hold, in bytes.
pub(crate) fn cap(env: &Environment, config: &Config) -> Option<u64> {
    config.attic.cap.of(disk_size(&env.state_folder()))
}

pub(crate) fn summary(env: &Environment) -> AtticSummary {
    let (records, clock) = (AtticRecord::all(env), Clock::read(env));
    let folders: Vec<_> = records.iter().map(|record| record.folder.clone()).collect();
    let sizes = attribute(measure(&folders, Purpose::Size, &()).iter().map(|its| &its.usage));
    let mut summary = AtticSummary::default();
    let mut runs = std::collections::HashSet::new();
    for (record, footprint) in records.iter().zip(sizes) {
        if record.is_expired(&clock) {
            summary.expired_bytes += footprint.bytes;
        } else {
            summary.bytes += footprint.bytes;
            summary.runs += usize::from(runs.insert(record.run));
        }
    }
    summary
}

pub(crate) fn module_pack(tree_folder: &Path, position: usize) -> PathBuf {
    tree_folder.join(format!("module-{position}.pack"))
}

impl AtticRecord {
    /// Reads it through, to see that all that `record.json` lists is there and undamaged.
    /// One that is not finished passes: its run is still at work, or the next will settle it.
    pub(crate) fn verify(&self, contents: &AtticContents) -> ItemResult<()> {
        if !contents.finished {
            return Ok(());
        }
        let check = |path: &Path, read: &dyn Fn(&Path) -> io::Result<()>| {
            read(path).or_cannot("verify", path)
        };
        let is_there = |path: &Path| path.symlink_metadata().map(drop);
        if !(contents.branches.is_empty() && contents.trees.is_empty()) {
            check(&self.folder.join("objects.pack"), &matches_its_checksum)?;
        }
        for tree in &contents.trees {
            let folder = self.tree_folder(tree.number);
            check(&folder.join("admin"), &is_there)?;
            for number in 0..tree.thin_modules.len() {
                check(&module_pack(&folder, number), &matches_its_checksum)?;
            }
        }
        let is_packed = self.folder.join("packed").exists();
        for entry in &contents.entries {
            for position in 0..entry.members.len() {
                let member = self.entry_folder(entry.number).join(position.to_string());
                check(&member, if is_packed { &unzips } else { &is_there })?;
            }
        }
        let mut originals = contents.originals.iter();
        originals.try_for_each(|its| check(&self.original_file(its.number), &unzips))
    }
}

/// A pack ends with the hash of all before that, by its repository's hash function.
fn matches_its_checksum(pack: &Path) -> io::Result<()> {
    let mut file = gleaner_fs::open_regular(pack)?;
    for hash_length in [20, 32] {
        file.rewind()?;
        let body = (&file).take(file.metadata()?.len().saturating_sub(hash_length));
        let found = if hash_length == 20 { digest::<Sha1>(body) } else { digest::<Sha256>(body) }?;
        let mut stated = Vec::new();
        file.read_to_end(&mut stated)?;
        if found == hex::encode(stated) {
            return Ok(());
        }
    }
    Err(io::Error::new(io::ErrorKind::InvalidData, "it does not match its checksum"))
}

/// Gzip has a checksum of its own. For a folder, this reads every file below it.
fn unzips(path: &Path) -> io::Result<()> {
    let kind = path.symlink_metadata()?.file_type();
    if kind.is_dir() {
        return path.read_dir()?.try_for_each(|entry| unzips(&entry?.path()));
    }
    if kind.is_file() {
        io::copy(&mut GzDecoder::new(gleaner_fs::open_regular(path)?), &mut io::sink())?;
    }
    Ok(())
}
