//! An entry and its companions take several renames. The journal lists such units while they are
//! being moved aside, so that the next run can put one that a crash split together again.

use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{Identity, Outlast, TrashEntry};
use serde::{Deserialize, Serialize};

use crate::model::error::if_present;
use crate::model::paths::identity_at;
use crate::model::text::{ExactPath, quote};
use crate::model::{Environment, cannot};
use crate::state::StateDir;
use crate::state::json::{read_json, write_json};

#[derive(Serialize, Deserialize)]
pub(crate) struct Journal {
    #[serde(rename = "yards")]
    trash_folders: Vec<ExactPath>,
    /// For each unit, each member's path and identity.
    units: Vec<Vec<(ExactPath, String)>>,
}

pub(crate) fn file(env: &Environment) -> PathBuf {
    StateDir::of(env).journal()
}

impl Journal {
    pub(crate) fn open<'a>(
        env: &Environment,
        trash_folders: &[PathBuf],
        units: impl Iterator<Item = impl Iterator<Item = (&'a Path, Identity)> + Clone>,
    ) -> io::Result<()> {
        let member = |(path, own): (&Path, Identity)| (path.into(), own.to_string());
        let several = units.filter(|members| members.clone().count() > 1);
        let units: Vec<_> = several.map(|members| members.map(member).collect()).collect();
        if units.is_empty() {
            return Ok(());
        }
        let trash_folders = trash_folders.iter().map(|folder| folder.as_path().into()).collect();
        write_json(&file(env), &Self { trash_folders, units }, Outlast::PowerCut)
    }

    /// Where a unit may still be partly in place, moves its other members back. Then deletes the journal.
    /// Returns a warning for each member that could not be moved back.
    pub(crate) fn close(env: &Environment) -> io::Result<Vec<String>> {
        let Some(journal) = Self::read(env)? else { return Ok(Vec::new()) };
        // One that cannot be looked at may well be there, and moving the others back loses nothing.
        let may_be_in_place = |(path, own): &(ExactPath, String)| match identity_at(path) {
            Ok(found) => found == *own,
            Err(error) => !gleaner_fs::leads_nowhere(&error),
        };
        let in_trash = journal.trash_folders.iter().flat_map(|folder| TrashEntry::find_in(folder));
        let trash = std::cell::LazyCell::new(|| in_trash.collect::<Vec<_>>());
        let mut stranded = Vec::new();
        for unit in journal.units.iter().filter(|unit| unit.iter().any(may_be_in_place)) {
            for (path, own) in unit.iter().filter(|(path, _)| gleaner_fs::stat(path).is_err()) {
                if let Some(trashed) = trash.iter().find(|trashed| trashed.holds(own))
                    && let Err(error) = trashed.move_back(path)
                {
                    let why = cannot("move back", path, &error);
                    stranded.push(format!("{why}; it is kept as {}", quote(trashed.spare()?)));
                }
            }
        }
        gleaner_fs::remove_own_file(&file(env)).map(|()| stranded)
    }

    fn read(env: &Environment) -> io::Result<Option<Self>> {
        if_present(read_json(&file(env), 1 << 30))
    }

    /// Moves away a journal that no run could ever read, and returns a warning. That is safe, since all
    /// that it listed had been judged to go.
    pub(crate) fn set_aside_if_damaged(env: &Environment) -> io::Result<Option<String>> {
        use io::ErrorKind::{FileTooLarge, InvalidData, PermissionDenied, UnexpectedEof};
        let is_lasting = |error: &io::Error| {
            matches!(error.kind(), InvalidData | UnexpectedEof | FileTooLarge | PermissionDenied)
        };
        let Some(error) = Self::read(env).err().filter(is_lasting) else { return Ok(None) };
        let file = file(env);
        let aside = file.with_extension(format!("damaged-{}", identity_at(&file)?));
        gleaner_fs::move_to_free_path(&file, &aside)?;
        Ok(Some(format!("{}; it is set aside as {}", cannot("read", &file, &error), quote(aside))))
    }
}
