//! An entry while it is written. It lies in a trash entry, so what a killed run leaves is swept up, and one
//! that is dropped unfinished deletes itself.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use gleaner_fs::{Room, TrashEntry, create_file, permissions, sync_folder};

use super::contents::{Label, ShelfContents, Sort, VERSION};
use super::{FILES, NOTE, RECORD, ShelfRecord, archive, hash_of};
use crate::backup::extras::{Parents, SavedExtras};
use crate::git::identity::TreeIdentity;
use crate::model::observer::Watcher;
use crate::model::report::timestamp;
use crate::model::text::quote;
use crate::model::{Environment, ItemError, ItemResult, Observer, OrCannot, cannot};

/// How the line of a note begins that names where its entry is from.
pub(super) const FROM: &str = "From:   ";

/// A private folder that is deleted when this is dropped, unless it has been moved into place.
pub(crate) struct Scratch {
    trashed: TrashEntry,
    is_purged: bool,
}

impl Scratch {
    /// `trash_folder` must be a folder in which runs look for trash entries.
    pub(crate) fn new_folder(trash_folder: &Path) -> io::Result<Self> {
        Self::within(TrashEntry::new_folder(trash_folder)?)
    }

    /// One in the shelf's folder.
    pub(super) fn on_shelf(env: &Environment) -> ItemResult<Self> {
        let shelf = env.shelf_folder();
        Self::new_folder(&shelf).or_cannot("write to", &shelf)
    }

    /// `trashed` is an empty folder.
    pub(crate) fn within(trashed: TrashEntry) -> io::Result<Self> {
        let scratch = Self { trashed, is_purged: false };
        fs::set_permissions(scratch.path(), permissions(0o700)).map(|()| scratch)
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.trashed.path()
    }

    /// Deletes it as a drop would, but leaves the rest to the next run once this one is stopped.
    pub(crate) fn discard(mut self, observer: &dyn Observer) {
        self.purge(observer);
    }

    fn purge(&mut self, observer: &dyn Observer) {
        if !std::mem::replace(&mut self.is_purged, true) && self.path().exists() {
            gleaner_fs::purge(&[&self.trashed], &Watcher(observer));
        }
    }

    /// Gives it a path that is still free, and waits until that name is on the disk.
    pub(crate) fn move_to(&self, path: &Path) -> io::Result<()> {
        self.trashed.move_back(path)?;
        sync_folder(path.parent().unwrap_or(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.purge(&());
    }
}

pub(crate) struct Draft<'a> {
    env: &'a Environment,
    scratch: Scratch,
    /// What the entry will be called.
    pub(crate) name: String,
    pub(crate) room: Room,
    extras: RefCell<SavedExtras>,
}

/// The folder's own name as far as that is safe in a command, and six random digits.
fn name_for(path: &Path) -> io::Result<String> {
    let own = path.file_name().unwrap_or_default().to_string_lossy();
    let words = own.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let mut words = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    words.truncate(40);
    let digits = getrandom::u32().map_err(|error| io::Error::other(error.to_string()))? >> 8;
    Ok(format!("{}-{digits:06x}", if words.is_empty() { "entry" } else { &words }))
}

impl<'a> Draft<'a> {
    /// For what is taken from the folder at `path`.
    pub(crate) fn begin(env: &'a Environment, path: &Path) -> ItemResult<Self> {
        let top = env.shelf_folder();
        let failure = |error| cannot("write to", &top, &error);
        gleaner_fs::create_private_folder(&top).map_err(failure)?;
        let (room, scratch) = (Room::at(&top).map_err(failure)?, Scratch::on_shelf(env)?);
        let name = name_for(path).map_err(failure)?;
        Ok(Self { env, scratch, name, room, extras: RefCell::default() })
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.scratch.path()
    }

    pub(crate) fn path_of(&self, part: &str) -> PathBuf {
        self.scratch.path().join(part)
    }

    /// What its files add up to so far.
    pub(crate) fn bytes(&self) -> u64 {
        ShelfRecord::at(&self.folder()).bytes()
    }

    /// A new, empty file in it.
    pub(crate) fn create(&self, part: &str) -> ItemResult<File> {
        let file = create_file(&self.path_of(part), 0o600);
        file.map_err(|error| self.failure(&error))
    }

    /// Archives `members`, which are relative to `root`, then reads them back and compares them.
    pub(crate) fn add_archive(
        &self,
        part: &str,
        root: &Path,
        members: &[PathBuf],
    ) -> ItemResult<()> {
        archive::write(self.room.writer(&self.create(part)?), root, members)?;
        if part == FILES {
            self.note_extras(root, archive::with_folders(members))?;
        }
        archive::compare(&self.path_of(part), root, members)
    }

    /// Notes the groups and extended attributes of `names`, in place of any that were noted before.
    pub(crate) fn note_extras<'n>(
        &self,
        root: &Path,
        names: impl IntoIterator<Item = &'n Path>,
    ) -> ItemResult<()> {
        SavedExtras::read(root, names).map(|extras| drop(self.extras.replace(extras)))
    }

    /// Puts it on the shelf. When this returns, it outlasts a power cut. `instructions` end its note,
    /// and say how to open it without gleaner.
    pub(crate) fn finish(
        self,
        label: Label,
        instructions: &str,
    ) -> ItemResult<(ShelfRecord, ShelfContents)> {
        let parts = self.seal_parts().map_err(|error| self.failure(&error))?;
        let contents = ShelfContents {
            version: VERSION,
            created: timestamp(self.env.now()),
            extras: self.extras.take(),
            parents: Parents::read([&*label.path], self.env.home()),
            owner: match &label.sort {
                Sort::Strays { tree, .. } => TreeIdentity::of(self.env, tree),
                Sort::Tree(_) | Sort::Unknown => None,
            },
            label,
            parts,
        };
        let json =
            serde_json::to_vec_pretty(&contents).map_err(|error| self.failure(&error.into()))?;
        let note = self.note(&contents, instructions);
        for (part, bytes) in [(NOTE, note.as_bytes()), (RECORD, &json)] {
            let mut file = self.create(part)?;
            (self.room.check(bytes.len() as u64))
                .and_then(|()| file.write_all(bytes))
                .and_then(|()| file.sync_all())
                .map_err(|error| self.failure(&error))?;
        }
        let contents = ShelfRecord::at(&self.folder()).contents()?;
        let top = self.env.shelf_folder();
        let record = ShelfRecord::at(&top.join(&self.name));
        let publish = || {
            // The shelf and the folders above it may be new too.
            gleaner_fs::flush_filesystem(&top)?;
            self.scratch.move_to(&record.folder)
        };
        publish().map_err(|error| self.failure(&error)).map(|()| (record, contents))
    }

    fn seal_parts(&self) -> io::Result<BTreeMap<String, String>> {
        let seal = |part: io::Result<fs::DirEntry>| {
            let part = part?;
            File::open(part.path())?.sync_all()?;
            Ok((part.file_name().to_string_lossy().into_owned(), hash_of(&part.path())?))
        };
        // Git has its own checksums for a history's folder.
        let is_folder = |part: &fs::DirEntry| part.path().is_dir();
        let parts = self.scratch.path().read_dir()?;
        parts.filter(|part| !part.as_ref().is_ok_and(is_folder)).map(seal).collect()
    }

    fn note(&self, contents: &ShelfContents, instructions: &str) -> String {
        let ShelfContents { created, label, .. } = contents;
        let (name, path, summary) = (&self.name, quote(&*label.path), &label.summary);
        format!(
            "Gleaner shelved this on {created:.0}, in version {VERSION} of its format.\n\
             It may be the only copy.\n\n\
             {FROM}{path}\n\
             Holds:  {summary}\n\n\
             To bring it back:  gleaner restore {path}\n\
             To delete it:      gleaner shelf drop {name}\n\n\
             {}\n",
            instructions.trim_end()
        )
    }

    fn failure(&self, error: &io::Error) -> ItemError {
        cannot("write to", &self.env.shelf_folder(), error)
    }
}
