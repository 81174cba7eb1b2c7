//! An entry and its companions take several renames. The journal lists such units while they are
//! being buried, so that the next run can put one that a crash split together again.

use std::io;
use std::path::PathBuf;

use gleaner_fs::{Grave, Outlast};
use serde::{Deserialize, Serialize};

use crate::Environment;
use crate::error::if_present;
use crate::text::ExactPath;

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    pub(super) yards: Vec<ExactPath>,
    /// For each unit, each member's path and identity.
    pub(super) units: Vec<Vec<(ExactPath, String)>>,
}

pub(super) fn file(env: &Environment) -> PathBuf {
    env.state_folder().join("burying.json")
}

impl Journal {
    pub(super) fn write(&self, env: &Environment) -> io::Result<()> {
        gleaner_fs::write_whole(&file(env), &serde_json::to_vec(self)?, Outlast::PowerCut)
    }

    /// Moves back the buried members of each unit that is still partly in place, and closes the journal.
    pub(super) fn close(env: &Environment) -> io::Result<()> {
        let Some(bytes) = if_present(gleaner_fs::read_bounded(&file(env), 1 << 30))? else {
            return Ok(());
        };
        let journal: Self = serde_json::from_slice(&bytes)?;
        let identity = |path: &ExactPath| gleaner_fs::stat(path).ok().map(|found| found.identity());
        let is_in_place = |(path, own): &(ExactPath, String)| {
            identity(path).is_some_and(|found| found.to_string() == *own)
        };
        let graves = std::cell::LazyCell::new(|| {
            journal.yards.iter().flat_map(|yard| Grave::find_in(yard)).collect::<Vec<_>>()
        });
        for unit in journal.units.iter().filter(|unit| unit.iter().any(is_in_place)) {
            for (path, own) in unit.iter().filter(|(path, _)| identity(path).is_none()) {
                graves
                    .iter()
                    .find(|grave| grave.holds(own))
                    .map_or(Ok(()), |grave| grave.exhume(path))?;
            }
        }
        gleaner_fs::remove_own_file(&file(env))
    }
}
