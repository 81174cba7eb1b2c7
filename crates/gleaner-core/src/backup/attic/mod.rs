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
pub(crate) mod settle;
mod verify;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Outlast, TrashEntry, Volume, attribute, write_whole};
use jiff::Timestamp;

use contents::AtticContents;

use crate::config::Config;
use crate::disk::measure::{Purpose, measure};
use crate::model::error::if_present;
use crate::model::report::{system_time, timestamp};
use crate::model::{AtticSummary, Environment, ItemResult, cannot};
use crate::state::StateDir;
use crate::state::attic::{AtticFolder, KEPT_FOR};
use crate::state::clock::Clock;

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

    pub(crate) fn run(&self) -> i64 {
        self.run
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
            let folder = self.folder.with_file_name(format!(
                "{}-{}-{number}",
                self.run,
                created.as_millisecond()
            ));
            gleaner_fs::move_to_free_path(&self.folder, &folder)?;
            *self = Self { folder, run: self.run, created };
        }
        Ok(())
    }

    /// `None` if the run was killed before the attic record was whole, and so removed nothing.
    pub(crate) fn contents(&self) -> ItemResult<Option<AtticContents>> {
        let file = self.folder.join("record.json");
        let bytes = if_present(gleaner_fs::read_bounded(&file, 1 << 30))
            .map_err(|error| cannot("read", &file, &error))?;
        bytes
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose()
            .map_err(|error| cannot("understand", &file, &error))
    }

    pub(crate) fn write_contents(&self, contents: &AtticContents) -> io::Result<()> {
        write_whole(
            &self.folder.join("record.json"),
            &serde_json::to_vec(contents)?,
            Outlast::PowerCut,
        )?;
        self.folder.ancestors().take(3).try_for_each(|folder| File::open(folder)?.sync_all())
    }

    /// Moves it to the trash, for the caller to delete.
    pub(crate) fn discard(&self, env: &Environment) -> io::Result<TrashEntry> {
        TrashEntry::move_own_aside(&self.folder, env.state_folder())
    }
}

/// The most that the attic may hold, in bytes.
pub(crate) fn cap(env: &Environment, config: &Config) -> Option<u64> {
    let volume = env.state_folder().ancestors().find_map(|folder| Volume::at(folder).ok());
    config.attic.cap.of(volume.and_then(|volume| volume.space().ok()).map(|space| space.total))
}

pub(crate) fn summary(env: &Environment) -> AtticSummary {
    let (records, clock) = (AtticRecord::all(env), Clock::read(env));
    let found = measure(
        &records.iter().map(|record| record.folder.clone()).collect::<Vec<_>>(),
        Purpose::Size,
    );
    let mut summary = AtticSummary::default();
    let mut runs = std::collections::HashSet::new();
    for (record, footprint) in records.iter().zip(attribute(found.iter().map(|found| &found.usage)))
    {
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
