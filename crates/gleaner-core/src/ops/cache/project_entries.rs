//! Finds a project's entry in a store by its marker file, and makes one where there is none.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{Lock, Outlast, TrashEntry, bytes_of, write_whole};
use indexmap::IndexMap;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::indexed::Indexed;
use crate::config::stores::Marker;
use crate::git::layout::{Checkout, main_checkout};
use crate::kinds::entries::markers::{MARKER_LIMIT, named_by};
use crate::model::cannot;
use crate::model::error::if_present;
use crate::model::paths::{entries_in, resolved};

/// The folder in which a store keeps an entry for each project.
pub(super) struct ProjectEntries<'a> {
    pub(super) root: PathBuf,
    pub(super) folder: PathBuf,
    /// What an entry's name begins and ends with.
    pub(super) affixes: (&'a str, &'a str),
    pub(super) markers: &'a [Marker],
}

impl ProjectEntries<'_> {
    /// Where a project's entry may be put, the best first. The first is where Cortex has it.
    fn candidates(&self, project: &Path) -> [PathBuf; 2] {
        let hash = hex::encode(Sha256::digest(bytes_of(project)));
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name = name.trim_start_matches('.');
        let ((start, end), name) = (self.affixes, &name[..name.floor_char_boundary(160)]);
        [8, 32].map(|digits| self.folder.join(format!("{start}{name}-{}{end}", &hash[..digits])))
    }

    pub(super) fn entry_of(&self, project: &Path) -> Option<PathBuf> {
        let (start, end) = self.affixes;
        let fits = |name: &OsString| {
            let name = bytes_of(name);
            name.starts_with(start.as_bytes())
                && name.ends_with(end.as_bytes())
                && !name.starts_with(b".")
        };
        let is_folder =
            |entry: &PathBuf| entry.symlink_metadata().is_ok_and(|found| found.is_dir());
        let owner = |entry: &Path| named_by(entry, self.markers).map(|named| resolved(&named));
        let names = entries_in(&self.folder).map(|entry| entry.file_name());
        let others = names.filter(fits).map(|name| self.folder.join(name));
        let candidates = self.candidates(project);
        let marked = (candidates.clone().into_iter().chain(others).filter(is_folder))
            .find(|entry| owner(entry).is_some_and(|its| its == project));
        // An entry that a tool began to build without a marker is known by the hash in its name.
        marked.or_else(|| {
            candidates.into_iter().filter(is_folder).find(|entry| owner(entry).is_none())
        })
    }

    /// Builds the entry out of sight, so that it never shows without its marker or half cloned.
    pub(super) fn create(&self, project: &Path) -> io::Result<()> {
        gleaner_fs::create_private_folder(&self.folder)?;
        let mut candidates = self.candidates(project).into_iter();
        let free = candidates.find(|path| path.symlink_metadata().is_err());
        let path = free.ok_or(io::ErrorKind::AlreadyExists)?;
        let build = |seed: Option<&Path>| {
            let draft = TrashEntry::new_folder(&resolved(&self.root))?;
            // While it is open, no run takes it for one that a killed run left.
            let made = File::open(draft.path()).and_then(|_in_use| {
                seed.map_or(Ok(()), |seed| gleaner_fs::clone_contents(seed, &draft.path(), &path))?;
                self.mark(&draft.path(), project)?;
                match self.entry_of(project) {
                    Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
                    None => draft.move_back(&path),
                }
            });
            made.or_else(|error| {
                let _ = draft.purge();
                self.entry_of(project).map(drop).ok_or(error)
            })
        };
        match self.entry_of_main_checkout(project) {
            // Where the clone fails, starting from nothing is only slower.
            Some((seed, _lock)) => build(Some(&seed)).or_else(|_| build(None)),
            None => build(None),
        }
    }

    /// The entry for the same folder in the main checkout, locked against its indexer.
    fn entry_of_main_checkout(&self, project: &Path) -> Option<(PathBuf, Lock)> {
        let checkout =
            Checkout::at(Checkout::root_around(project)?).ok()?.filter(Checkout::is_linked)?;
        let below = project.strip_prefix(&checkout.root).ok()?;
        let entry = self.entry_of(&resolved(&main_checkout(&checkout.common_dir)?.join(below)))?;
        let lock = Lock::try_shared(File::open(&entry).ok()?).ok()??;
        Indexed::read(&entry)?.is_finished.then_some((entry, lock))
    }

    /// Makes every marker that names a project name this one, and writes the first if none does.
    /// A marker may be the indexer's own file, so its other keys stay.
    pub(super) fn mark(&self, entry: &Path, project: &Path) -> io::Result<()> {
        let project = project.to_str().unwrap_or_default();
        let markers = self.markers.iter().filter_map(|its| Some((&its.file, its.json_key()?)));
        for (rank, (file, key)) in markers.enumerate() {
            let file = entry.join(file);
            let bytes = match if_present(gleaner_fs::read_bounded(&file, MARKER_LIMIT)) {
                Ok(bytes) => bytes.unwrap_or_default(),
                Err(_) if rank > 0 => continue,
                Err(error) => return Err(io::Error::other(cannot("read", &file, &error))),
            };
            let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            let mut keys: IndexMap<String, Box<RawValue>> =
                serde_json::from_slice(json).unwrap_or_default();
            let is_other = |named: &RawValue| {
                serde_json::from_str::<String>(named.get()).ok().as_deref() != Some(project)
            };
            if keys.get(key).map_or(rank == 0, |named| is_other(named)) {
                keys.insert(key.clone(), serde_json::value::to_raw_value(project)?);
                std::fs::create_dir_all(file.parent().unwrap_or(entry))?;
                write_whole(&file, &serde_json::to_vec(&keys)?, Outlast::PowerCut)?;
            }
        }
        Ok(())
    }
}
