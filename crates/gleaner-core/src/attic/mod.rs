//! The way back. What a run takes from one repository goes into one parcel, which is on the disk
//! before anything is removed, and which expires by itself.
//!
//! ```text
//! attic/<run>-<milliseconds>-<n>/record.json    written last, so that it vouches for the rest
//!                                objects.pack   the commits that no lasting base has
//!                                trees/<n>/     admin/ (the worktree's admin folder), files/
//!                                entries/, packed/   or else one store's history
//! ```

mod history;
mod pack_up;
mod put_back;
pub(crate) mod record;
mod settle;
mod undo;
mod unpack;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use gleaner_fs::{Grave, Outlast, apportion, write_whole};
use jiff::Timestamp;

pub(crate) use pack_up::Going;
use record::Record;
pub use undo::{Comeback, Undo, UndoItem};

use crate::error::{Answer, cannot, if_present};
use crate::measure::{Purpose, measure};
use crate::report::system_time;
use crate::{AtticSummary, Environment};

pub(crate) const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Debug)]
pub(crate) struct Parcel {
    folder: PathBuf,
    run: i64,
    created: Timestamp,
}

fn attic(env: &Environment) -> PathBuf {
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

    fn create(env: &Environment, run: i64, created: Timestamp, number: usize) -> io::Result<Self> {
        let folder = attic(env).join(format!("{run}-{}-{number}", created.as_millisecond()));
        gleaner_fs::create_private_folder(&folder)?;
        Ok(Self { folder, run, created })
    }

    pub(crate) fn run(&self) -> i64 {
        self.run
    }

    pub(crate) fn is_whole(&self) -> bool {
        !matches!(self.record(), Ok(None))
    }

    pub(crate) fn is_expired(&self, env: &Environment) -> bool {
        system_time(self.created) + KEPT_FOR < env.now()
    }

    /// `None` if the run was killed before the parcel was whole, and so removed nothing.
    pub(crate) fn record(&self) -> Answer<Option<Record>> {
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
    pub(crate) fn discard(&self, env: &Environment) -> io::Result<Grave> {
        Grave::bury_own(&self.folder, env.state_folder())
    }
}

pub(crate) fn summary(env: &Environment) -> AtticSummary {
    let parcels = Parcel::all(env);
    let found = measure(
        &parcels.iter().map(|parcel| parcel.folder.clone()).collect::<Vec<_>>(),
        Purpose::Size,
    );
    let mut summary = AtticSummary::default();
    let mut runs = std::collections::HashSet::new();
    for (parcel, footprint) in parcels.iter().zip(apportion(found.iter().map(|found| &found.usage)))
    {
        if parcel.is_expired(env) {
            summary.expired_bytes += footprint.bytes;
        } else {
            summary.bytes += footprint.bytes;
            summary.runs += usize::from(runs.insert(parcel.run));
        }
    }
    summary
}
