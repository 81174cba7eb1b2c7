//! The table of the volumes that projects were last seen on. It tells a project that was deleted from
//! one whose volume is away.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rusqlite::Row;

use super::{Ledger, blob, path_from};
use crate::model::Result;

impl Ledger {
    pub(crate) fn project_mounts(&self) -> Result<HashMap<PathBuf, PathBuf>> {
        let read = |row: &Row| Ok((path_from(row.get(0)?), path_from(row.get(1)?)));
        self.rows("SELECT project, mount FROM project_mounts", [], read).map(HashMap::from_iter)
    }

    pub(crate) fn forget_mounts<'a>(&self, projects: impl Iterator<Item = &'a Path>) -> Result<()> {
        let rows = projects.map(|project| [blob(project)]);
        self.execute_each("DELETE FROM project_mounts WHERE project = ?", rows)
    }

    pub(crate) fn remember_mounts(&self, mounts: &[(PathBuf, PathBuf)]) -> Result<()> {
        let rows = mounts.iter().map(|(project, mount)| (blob(project), blob(mount)));
        self.execute_each("INSERT OR REPLACE INTO project_mounts VALUES (?, ?)", rows)
    }
}
