//! Deleting what has been buried: in parallel, following no link and crossing no mount.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::sync::OnceLock;

use rustix::fs::{AtFlags, Mode};
use rustix::io::Errno;

use crate::grave::set_folder_permissions;
use crate::walk::cores;
use crate::{Descent, Dir, FileKind, Grave, Visitor, sys, walk};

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

/// Deletes each grave as far as it can, and returns a result for each.
pub fn purge(graves: &[&Grave], watcher: &dyn PurgeWatcher) -> Vec<io::Result<()>> {
    let mut yards: BTreeMap<&Path, Vec<(usize, &OsStr)>> = BTreeMap::new();
    for (number, grave) in graves.iter().enumerate() {
        yards.entry(&grave.yard).or_default().push((number, &grave.name));
    }
    let mut open_yards = yards.keys().flat_map(|path| Dir::open_exact(path));
    let purge = Purge {
        watcher,
        first_errors: graves.iter().map(|_| OnceLock::new()).collect(),
        must_not_crowd: open_yards.any(|yard| sys::reserves_room_to_unlink(&yard)),
    };
    let mut folders = Vec::new();
    for (path, in_yard) in &yards {
        let Ok((device, yard)) =
            Dir::open_exact(path).and_then(|yard| Ok((yard.metadata()?.id.device, yard)))
        else {
            continue;
        };
        let is_folder = |(_, name): &&(usize, &OsStr)| {
            yard.metadata_of(name).is_ok_and(|found| found.kind == FileKind::Folder)
        };
        let (own_folders, files): (Vec<_>, Vec<_>) = in_yard.iter().partition(is_folder);
        folders.extend(
            own_folders
                .into_iter()
                .map(|&(grave, name)| (path.join(name), Work::Folder { grave, device })),
        );
        let batch = |files: &[&(usize, &OsStr)]| {
            (
                path.to_path_buf(),
                Work::Files(files.iter().map(|&&(grave, name)| (grave, name.into())).collect()),
            )
        };
        if !files.is_empty() {
            let _ = yard.keeping_mtime(|| {
                walk(&purge, files.chunks(BATCH).map(batch).collect());
                Ok(())
            });
        }
    }
    walk(&purge, folders);
    let closed = graves.iter().zip(purge.first_errors);
    closed
        .map(|(grave, cause)| close(grave).map_err(|error| cause.into_inner().unwrap_or(error)))
        .collect()
}

/// The same for one small folder, with no thread but this one. What stays is a later run's to delete.
pub(crate) fn purge_alone(grave: &Grave) {
    let purge = Purge { watcher: &(), first_errors: vec![OnceLock::new()], must_not_crowd: false };
    if let Ok(folder) = crate::stat(&grave.path()) {
        let work = Work::Folder { grave: 0, device: folder.id.device };
        crate::walk_alone(&purge, vec![(grave.path(), work)]);
        let _ = close(grave);
    }
}

/// Removes the grave itself, which by now is an empty folder, or gone.
fn close(grave: &Grave) -> io::Result<()> {
    let yard = Dir::open_exact(&grave.yard)?;
    match yard.keeping_mtime(|| Ok(rustix::fs::unlinkat(&yard, &grave.name, AtFlags::REMOVEDIR)?)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        closed => closed,
    }
}

enum Work {
    Folder {
        grave: usize,
        device: u64,
    },
    /// Each with its grave.
    Files(Vec<(usize, OsString)>),
}

struct Purge<'a> {
    watcher: &'a dyn PurgeWatcher,
    first_errors: Vec<OnceLock<io::Error>>,
    must_not_crowd: bool,
}

impl Purge<'_> {
    fn note(&self, grave: usize, error: io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            let _ = self.first_errors[grave].set(error);
        }
    }

    fn unlink<'n>(&self, dir: &Dir, files: impl Iterator<Item = (usize, &'n OsStr)>) {
        let mut removed = 0;
        for (grave, name) in files.take_while(|_| !self.watcher.should_stop()) {
            match rustix::fs::unlinkat(dir, name, AtFlags::empty()) {
                Ok(()) => removed += 1,
                Err(error) => self.note(grave, error.into()),
            }
        }
        self.watcher.removed(removed);
    }

    fn empty(&self, dir: &Dir, grave: usize, device: u64) -> io::Result<Descent<Work>> {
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
            listing.iter().partition(|entry| entry.kind == FileKind::Folder);
        let mut batches = files.chunks(BATCH);
        self.unlink(dir, batches.next().unwrap_or_default().iter().map(|file| (grave, file.name)));
        let rest = batches.map(|batch| {
            (
                AGAIN.into(),
                Work::Files(batch.iter().map(|file| (grave, file.name.into())).collect()),
            )
        });
        Ok(folders
            .iter()
            .map(|folder| (folder.name.into(), Work::Folder { grave, device }))
            .chain(rest)
            .collect())
    }
}

impl Visitor for Purge<'_> {
    type Place = Work;

    /// An unlink may wait for a discard, and many can wait at once.
    fn most_threads(&self) -> usize {
        if self.must_not_crowd { 4 } else { cores() + 62 }
    }

    fn visit(&self, work: Work, folder: io::Result<&Dir>) -> Descent<Work> {
        match (work, folder) {
            _ if self.watcher.should_stop() => {}
            (Work::Folder { grave, device }, folder) => {
                match folder.and_then(|dir| self.empty(dir, grave, device)) {
                    Ok(descent) => return descent,
                    Err(error) => self.note(grave, error),
                }
            }
            (Work::Files(files), Ok(dir)) => {
                self.unlink(dir, files.iter().map(|(grave, name)| (*grave, &**name)));
            }
            (Work::Files(files), Err(error)) => self.note(files[0].0, error),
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
            // A folder that stays makes closing its grave fail, which is where it is reported.
            let _ = rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR);
        }
    }
}
