//! Deleting what has been moved aside: in parallel, following no link and crossing no mount.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::sync::OnceLock;

use rustix::fs::{AtFlags, Mode};
use rustix::io::Errno;

use crate::trash::set_folder_permissions;
use crate::walk::cores;
use crate::{Descent, Dir, FileKind, TrashEntry, Visitor, sys, walk};

/// So many files of one folder are one piece of work.
const BATCH: usize = 128;

/// Other workers take the rest of a wide folder, by going into it again under this name.
const AGAIN: &str = ".";

pub trait PurgeWatcher: Sync {
    fn removed(&self, entries: u64);
    fn should_stop(&self) -> bool;
}

/// Watches nothing.
impl PurgeWatcher for () {
    fn removed(&self, _: u64) {}

    fn should_stop(&self) -> bool {
        false
    }
}

/// Deletes each trash entry as far as it can, and returns a result for each.
pub fn purge(trash: &[&TrashEntry], watcher: &dyn PurgeWatcher) -> Vec<io::Result<()>> {
    let mut by_folder: BTreeMap<&Path, Vec<(usize, &OsStr)>> = BTreeMap::new();
    for (number, entry) in trash.iter().enumerate() {
        by_folder.entry(&entry.trash_folder).or_default().push((number, &entry.name));
    }
    let mut open = by_folder.keys().flat_map(|path| Dir::open_exact(path));
    let purge = Purge {
        watcher,
        first_errors: trash.iter().map(|_| OnceLock::new()).collect(),
        must_not_crowd: open.any(|dir| sys::reserves_room_to_unlink(&dir)),
    };
    let mut folders = Vec::new();
    for (path, in_trash) in &by_folder {
        let opened = Dir::open_exact(path).and_then(|dir| Ok((dir.metadata()?.id.device, dir)));
        let Ok((device, dir)) = opened else { continue };
        let mut files = Vec::new();
        for &(entry, name) in in_trash {
            if dir.metadata_of(name).is_ok_and(|found| found.kind == FileKind::Folder) {
                folders.push((path.join(name), Deletion::Folder { entry, device }));
            } else {
                files.push((entry, name.to_owned()));
            }
        }
        let batch =
            |files: &[(usize, OsString)]| (path.to_path_buf(), Deletion::Files(files.into()));
        if !files.is_empty() {
            let _ = dir.keeping_mtime(|| {
                walk(&purge, files.chunks(BATCH).map(batch).collect());
                Ok(())
            });
        }
    }
    walk(&purge, folders);
    let closed = trash.iter().zip(purge.first_errors);
    closed
        .map(|(entry, cause)| close(entry).map_err(|error| cause.into_inner().unwrap_or(error)))
        .collect()
}

impl TrashEntry {
    /// Deletes it as [`purge`] does, with nothing watching.
    pub fn purge(&self) -> io::Result<()> {
        purge(&[self], &()).into_iter().collect()
    }
}

/// The same for one small folder, with no thread but this one. What stays is a later run's to delete.
pub(crate) fn purge_alone(entry: &TrashEntry) {
    let purge = Purge { watcher: &(), first_errors: vec![OnceLock::new()], must_not_crowd: false };
    if let Ok(folder) = crate::stat(&entry.path()) {
        let deletion = Deletion::Folder { entry: 0, device: folder.id.device };
        crate::walk_alone(&purge, vec![(entry.path(), deletion)]);
        let _ = close(entry);
    }
}

/// Removes the trash entry itself, which by now is an empty folder, or gone.
fn close(entry: &TrashEntry) -> io::Result<()> {
    let dir = Dir::open_exact(&entry.trash_folder)?;
    match dir.keeping_mtime(|| Ok(rustix::fs::unlinkat(&dir, &entry.name, AtFlags::REMOVEDIR)?)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        closed => closed,
    }
}

enum Deletion {
    /// `entry` is the number of the trash entry that it lies in.
    Folder { entry: usize, device: u64 },
    /// Each with the number of its trash entry.
    Files(Vec<(usize, OsString)>),
}

struct Purge<'a> {
    watcher: &'a dyn PurgeWatcher,
    first_errors: Vec<OnceLock<io::Error>>,
    must_not_crowd: bool,
}

impl Purge<'_> {
    fn note(&self, entry: usize, error: io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            let _ = self.first_errors[entry].set(error);
        }
    }

    fn unlink<'n>(&self, dir: &Dir, files: impl Iterator<Item = (usize, &'n OsStr)>) {
        let mut removed = 0;
        for (entry, name) in files.take_while(|_| !self.watcher.should_stop()) {
            match rustix::fs::unlinkat(dir, name, AtFlags::empty()) {
                Ok(()) => removed += 1,
                Err(error) => self.note(entry, error.into()),
            }
        }
        self.watcher.removed(removed);
    }

    fn empty(&self, dir: &Dir, entry: usize, device: u64) -> io::Result<Descent<Deletion>> {
        let metadata = dir.metadata()?;
        if metadata.leaves(device) {
            return Err(io::Error::other("a filesystem is mounted inside it"));
        }
        if metadata.permissions & 0o700 != 0o700 {
            // If this is refused, the unlinks below say why.
            let _ = rustix::fs::fchmod(dir, Mode::RWXU);
        }
        let listing = dir.list()?;
        let (folders, files): (Vec<_>, Vec<_>) =
            listing.iter().partition(|found| found.kind == FileKind::Folder);
        let mut batches = files.chunks(BATCH);
        self.unlink(dir, batches.next().unwrap_or_default().iter().map(|file| (entry, file.name)));
        let rest = batches.map(|batch| {
            let files = batch.iter().map(|file| (entry, file.name.into()));
            (AGAIN.into(), Deletion::Files(files.collect()))
        });
        let below = folders.iter().map(|it| (it.name.into(), Deletion::Folder { entry, device }));
        Ok(below.chain(rest).collect())
    }
}

impl Visitor for Purge<'_> {
    type Position = Deletion;

    /// An unlink may wait for a discard, and many can wait at once.
    fn most_threads(&self) -> usize {
        if self.must_not_crowd { 4 } else { cores() + 62 }
    }

    fn visit(&self, deletion: Deletion, folder: io::Result<&Dir>) -> Descent<Deletion> {
        match (deletion, folder) {
            _ if self.watcher.should_stop() => {}
            (Deletion::Folder { entry, device }, folder) => {
                match folder.and_then(|dir| self.empty(dir, entry, device)) {
                    Ok(descent) => return descent,
                    Err(error) => self.note(entry, error),
                }
            }
            (Deletion::Files(files), Ok(dir)) => {
                self.unlink(dir, files.iter().map(|(entry, name)| (*entry, &**name)));
            }
            (Deletion::Files(files), Err(error)) => self.note(files[0].0, error),
        }
        Vec::new()
    }

    fn open(&self, parent: &Dir, name: &OsStr) -> io::Result<Dir> {
        match parent.open_child(name) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::ACCESS) => {
                if parent.metadata_of(name)?.leaves(parent.metadata()?.id.device) {
                    return Err(error);
                }
                set_folder_permissions(parent, name, 0o700)?;
                parent.open_child(name)
            }
            opened => opened,
        }
    }

    fn leave(&self, parent: &Dir, name: &OsStr) {
        if name != AGAIN {
            // A folder that stays makes closing its trash entry fail, which is where it is reported.
            let _ = rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR);
        }
    }
}
