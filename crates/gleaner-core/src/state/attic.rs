//! The names of the attic's folders, `<run>-<milliseconds>-<n>`. They outlive a ledger or a clock
//! file that was deleted, so both consult them. What is in the folders belongs to `backup`.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::Environment;
use crate::model::paths::entries_in;
use crate::state::StateDir;

pub(crate) const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

pub(crate) struct AtticFolder {
    pub(crate) folder: PathBuf,
    pub(crate) run: i64,
    pub(crate) created: Timestamp,
}

impl AtticFolder {
    /// The oldest first. A folder with any other name is not gleaner's, and is left alone.
    pub(crate) fn all(env: &Environment) -> Vec<Self> {
        let parse = |entry: std::fs::DirEntry| {
            let name = entry.file_name();
            let numbers: Vec<i64> =
                name.to_str()?.split('-').map(|part| part.parse().ok()).collect::<Option<_>>()?;
            let [run, milliseconds, _] = numbers.try_into().ok()?;
            let created = Timestamp::from_millisecond(milliseconds).ok()?;
            Some(Self { folder: entry.path(), run, created })
        };
        let mut all: Vec<_> = entries_in(&StateDir::of(env).attic()).filter_map(parse).collect();
        all.sort_by(|a, b| (a.created, &a.folder).cmp(&(b.created, &b.folder)));
        all
    }
}
