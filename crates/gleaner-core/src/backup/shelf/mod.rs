//! The shelf: bytes that exist nowhere else. Nothing here expires, and nothing here needs the state folder.
//!
//! ```text
//! shelf/<name>/entry.json   the [`ShelfContents`], with the format's version and each other file's hash
//!              NOTE.txt     what this is, and how to open it without gleaner
//!              files.tar.gz and whatever else its sort needs
//! ```
//!
//! - A record is written as a [`Draft`](draft::Draft), read back, and then given its name in one step.
//!   So it is whole or absent, and afterwards only its [`history`] is ever changed.
//! - Whoever writes here holds the run lock, since a run deletes the drafts that it finds.
//! - What cannot be understood is listed, and is left alone.

pub(crate) mod archive;
pub(crate) mod contents;
pub(crate) mod draft;
pub(crate) mod history;
pub(crate) mod packing;
pub(crate) mod put_back;
pub(crate) mod strays;
#[cfg(test)]
mod tests;
pub(crate) mod unpack;

use std::path::{Path, PathBuf};

use crate::disk::filesystems::disk_size;
use gleaner_fs::{MoreMetadata, TrashEntry, sync_folder};

use contents::{ShelfContents, Sort, VERSION};

use crate::config::Config;
use crate::git::content::hash_of;
use crate::model::error::if_present;
use crate::model::paths::entries_in;
use crate::model::text::quote;
use crate::model::{Environment, ItemError, ItemResult, OrCannot, cannot};

const RECORD: &str = "entry.json";
pub(crate) const NOTE: &str = "NOTE.txt";
/// The archive that every record has. Its names are relative to the record's `path`.
pub(crate) const FILES: &str = "files.tar.gz";

/// One folder on the shelf. The screens and the JSON call it an entry.
#[derive(Clone, Debug)]
pub(crate) struct ShelfRecord {
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
}

impl ShelfRecord {
    pub(crate) fn at(folder: &Path) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, folder: folder.into() }
    }

    /// In the order of their names. A hidden folder is a draft.
    pub(crate) fn all(env: &Environment) -> ItemResult<Vec<Self>> {
        let top = env.shelf_folder();
        let unreadable = |error| cannot("read", &top, &error);
        let mut entries = Vec::new();
        for found in if_present(top.read_dir()).map_err(unreadable)?.into_iter().flatten() {
            let found = found.map_err(unreadable)?;
            let name = found.file_name().to_string_lossy().into_owned();
            if !name.starts_with('.') && found.file_type().map_err(unreadable)?.is_dir() {
                entries.push(Self { name, folder: found.path() });
            }
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// Those that can be understood, the oldest first.
    pub(crate) fn readable(env: &Environment) -> ItemResult<Vec<(Self, ShelfContents)>> {
        let with_record = |record: Self| record.contents().ok().map(|contents| (record, contents));
        let mut entries: Vec<_> = Self::all(env)?.into_iter().filter_map(with_record).collect();
        entries.sort_by_key(|(_, contents)| contents.created);
        Ok(entries)
    }

    pub(crate) fn contents(&self) -> ItemResult<ShelfContents> {
        #[derive(serde::Deserialize)]
        struct Header {
            version: u32,
        }
        let file = self.folder.join(RECORD);
        let bytes = gleaner_fs::read_bounded(&file, 1 << 30).or_cannot("read", &file)?;
        let unclear = |error| cannot("understand", &file, &error);
        let Header { version } = serde_json::from_slice(&bytes).map_err(unclear)?;
        if !(1..=VERSION).contains(&version) {
            return Err(ItemError::LaterShelf { entry: self.folder.clone(), version });
        }
        let contents: ShelfContents = serde_json::from_slice(&bytes).map_err(unclear)?;
        if matches!(contents.label.sort, Sort::Unknown) {
            return Err(cannot("understand", &file, &"only a later gleaner knows its sort"));
        }
        Ok(contents)
    }

    /// Where it was taken from, as its note says. This is for a record whose contents cannot be read.
    pub(super) fn path_by_note(&self) -> Option<PathBuf> {
        let note = gleaner_fs::read_bounded(&self.folder.join(NOTE), 1 << 20).ok()?;
        let note = String::from_utf8_lossy(&note);
        let words = shlex::split(note.lines().find_map(|line| line.strip_prefix(draft::FROM))?)?;
        words.into_iter().next().map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// The path of one of its files, once that is shown to be as it was written.
    pub(crate) fn part(&self, contents: &ShelfContents, name: &str) -> ItemResult<PathBuf> {
        let plain = name.strip_suffix(".gz").filter(|_| contents.version == 1);
        let name = plain.unwrap_or(name);
        let file = self.folder.join(name);
        let hash = hash_of(&file).or_cannot("read", &file)?;
        if contents.parts.get(name) == Some(&hash) {
            Ok(file)
        } else {
            Err(ItemError::DamagedShelf(file))
        }
    }

    /// Fails unless each of its files is as it was written.
    pub(crate) fn verify(&self, contents: &ShelfContents) -> ItemResult<()> {
        contents.parts.keys().try_for_each(|name| self.part(contents, name).map(drop))
    }

    /// What its files add up to, without the objects that it shares with a repository.
    pub(crate) fn bytes(&self) -> u64 {
        let files = entries_in(&self.folder);
        let files =
            files.flat_map(|file| history::files_in(&file.path()).into_iter().chain([file]));
        let found = files.filter_map(|file| file.metadata().ok());
        found.filter(|file| file.is_file() && file.links() == 1).map(|file| file.len()).sum()
    }

    /// Deletes it for good, with any refs that it has in repositories. The error of those is returned
    /// only after the record has gone, since a ref that stays does no harm.
    pub(crate) fn discard(&self, env: &Environment) -> ItemResult<()> {
        let contents = self.contents().ok().filter(|contents| contents.version == 1);
        let histories =
            contents.iter().filter_map(ShelfContents::tree).flat_map(|tree| &tree.histories);
        let released = (histories.filter(|history| history.base_repository.is_dir()))
            .try_for_each(|history| history.drop_keep_refs(env, &self.name));
        self.delete().and(released)
    }

    /// Deletes its folder. If this is cut short, the record is whole or gone.
    pub(crate) fn delete(&self) -> ItemResult<()> {
        let top = self.folder.parent().unwrap_or(&self.folder);
        let delete = || {
            let trashed = TrashEntry::move_own_aside(&self.folder, top.into())?;
            sync_folder(top)?;
            trashed.purge()
        };
        delete().or_cannot("delete", &self.folder)
    }
}

/// The most that one record may take, in bytes.
pub(crate) fn limit(env: &Environment, config: &Config) -> Option<u64> {
    config.trees.shelve_limit.of(disk_size(&env.shelf_folder()))
}

/// What to tell a user whose shelf lies where the system deletes files.
pub(crate) fn warning(env: &Environment) -> Option<String> {
    let folder = env.shelf_folder();
    env.is_temp(&folder).then(|| {
        format!(
            "the shelf {} is in a temp folder, which the system may empty; move it, and set XDG_DATA_HOME to a lasting place",
            quote(&folder)
        )
    })
}
