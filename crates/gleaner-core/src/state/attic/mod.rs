//! The way back. What a run takes from one repository goes into one parcel, which is on the disk
//! before anything is removed, and which expires by itself.
//!
//! ```text
//! attic/<run>-<milliseconds>-<n>/record.json    written last, so that it vouches for the rest
//!                                objects.pack   the commits that are not sure to stay
//!                                trees/<n>/     admin/ (the worktree's admin folder), files/, module-<n>.pack
//!                                entries/, packed/   or else one store's history
//!                                original-<n>.gz     or else its records, from before they were rewritten
//! ```

pub(crate) mod extras;
pub(crate) mod history;
pub(crate) mod modes;
pub(crate) mod originals;
pub(crate) mod record;
pub(crate) mod settle;
mod verify;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use gleaner_fs::{Outlast, TrashEntry, Volume, apportion, write_whole};
use jiff::Timestamp;

use record::Record;

use super::clock::Clock;
use crate::config::Config;
use crate::disk::measure::{Purpose, measure};
use crate::model::error::if_present;
use crate::model::report::{system_time, timestamp};
use crate::model::{AtticSummary, Environment, ItemResult, cannot};

pub(crate) const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Debug)]
pub(crate) struct Parcel {
    pub(crate) folder: PathBuf,
    pub(crate) run: i64,
    pub(crate) created: Timestamp,
}

pub(crate) fn attic(env: &Environment) -> PathBuf {
    env.state_folder().join("attic")
}

impl Parcel {
    /// The oldest first. A folder with any other name is not gleaner's, and is left alone.
    pub(crate) fn all(env: &Environment) -> Vec<Self> {
        let parse = |entry: std::fs::DirEntry| {
            let name = entry.file_name();
            let numbers: Vec<i64> =
                name.to_str()?.split('-').map(|part| part.parse().ok()).collect::<Option<_>>()?;
            let [run, milliseconds, _] = numbers.try_into().ok()?;
            Some(Self {
                folder: entry.path(),
                run,
                created: Timestamp::from_millisecond(milliseconds).ok()?,
            })
        };
        let mut parcels: Vec<_> =
            attic(env).read_dir().into_iter().flatten().flatten().filter_map(parse).collect();
        parcels.sort_by(|a, b| (a.created, &a.folder).cmp(&(b.created, &b.folder)));
        parcels
    }

    pub(crate) fn create(env: &Environment, run: i64, number: usize) -> io::Result<Self> {
        let created = timestamp(Clock::read(env).latest());
        let folder = attic(env).join(format!("{run}-{}-{number}", created.as_millisecond()));
        gleaner_fs::create_private_folder(&folder)?;
        Ok(Self { folder, run, created })
    }

    /// Out of the way of the same run's other parcels, which have the numbers of their repositories.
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
        !matches!(self.record(), Ok(None))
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

    /// `None` if the run was killed before the parcel was whole, and so removed nothing.
    pub(crate) fn record(&self) -> ItemResult<Option<Record>> {
        let file = self.folder.join("record.json");
        let bytes = if_present(gleaner_fs::read_bounded(&file, 1 << 30))
            .map_err(|error| cannot("read", &file, &error))?;
        bytes
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose()
            .map_err(|error| cannot("understand", &file, &error))
    }

    pub(crate) fn write_record(&self, record: &Record) -> io::Result<()> {
        write_whole(
            &self.folder.join("record.json"),
            &serde_json::to_vec(record)?,
            Outlast::PowerCut,
        )?;
        self.folder.ancestors().take(3).try_for_each(|folder| File::open(folder)?.sync_all())
    }

    /// Buries it, for the caller to purge.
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
    let (parcels, clock) = (Parcel::all(env), Clock::read(env));
    let found = measure(
        &parcels.iter().map(|parcel| parcel.folder.clone()).collect::<Vec<_>>(),
        Purpose::Size,
    );
    let mut summary = AtticSummary::default();
    let mut runs = std::collections::HashSet::new();
    for (parcel, footprint) in parcels.iter().zip(apportion(found.iter().map(|found| &found.usage)))
    {
        if parcel.is_expired(&clock) {
            summary.expired_bytes += footprint.bytes;
        } else {
            summary.bytes += footprint.bytes;
            summary.runs += usize::from(runs.insert(parcel.run));
        }
    }
    summary
}
