//! The table of the volumes that projects were last seen on. It tells a project that was deleted from
//! one whose volume is away.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Ledger, blob, path_from};
use crate::model::Result;

impl Ledger {
    pub(crate) fn project_mounts(&self) -> Result<HashMap<PathBuf, PathBuf>> {
        self.read(|connection| {
            let mut query = connection.prepare("SELECT project, mount FROM project_mounts")?;
            query
                .query_map([], |row| Ok((path_from(row.get(0)?), path_from(row.get(1)?))))?
                .collect()
        })
    }

    pub(crate) fn forget_mounts<'a>(&self, projects: impl Iterator<Item = &'a Path>) -> Result<()> {
        self.for_each_path("DELETE FROM project_mounts WHERE project = ?", projects)
    }

    pub(crate) fn remember_mounts(&self, mounts: &[(PathBuf, PathBuf)]) -> Result<()> {
        self.write(|connection| {
            let mut insert =
                connection.prepare("INSERT OR REPLACE INTO project_mounts VALUES (?, ?)")?;
            mounts.iter().try_for_each(|(project, mount)| {
                insert.execute((blob(project), blob(mount))).map(drop)
            })
        })
    }
}
