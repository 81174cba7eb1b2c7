//! Deleting what has been buried: in parallel, following no link and crossing no mount.

use std::ffi::OsStr;
use std::io;
use std::sync::OnceLock;

use rustix::fs::{AtFlags, Mode};
use rustix::io::Errno;

use crate::grave::set_folder_permissions;
use crate::{Descent, Dir, FileKind, Grave, Visitor, walk};

/// Far more than there are cores: on a disk mounted with `discard`, each unlink waits.
const THREADS: usize = 32;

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
    let purge = Purge { watcher, first_errors: graves.iter().map(|_| OnceLock::new()).collect() };
    let roots = graves.iter().enumerate().filter_map(|(grave, buried)| {
        let path = buried.path();
        let yard = Dir::open_exact(path.parent()?).ok()?;
        let is_folder = yard.metadata_of(path.file_name()?).ok()?.kind == FileKind::Folder;
        let device = yard.metadata().ok()?.id.device;
        is_folder.then_some((path, Place { grave, device }))
    });
    walk(&purge, roots.collect(), THREADS);
    let closed = graves.iter().zip(purge.first_errors);
    closed
        .map(|(grave, cause)| grave.close().map_err(|error| cause.into_inner().unwrap_or(error)))
        .collect()
}

#[derive(Clone, Copy)]
struct Place {
    grave: usize,
    device: u64,
}

struct Purge<'a> {
    watcher: &'a dyn PurgeWatcher,
    first_errors: Vec<OnceLock<io::Error>>,
}

impl Purge<'_> {
    fn note(&self, place: Place, error: io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            let _ = self.first_errors[place.grave].set(error);
        }
    }

    fn empty(&self, place: Place, dir: &Dir) -> io::Result<Descent<Place>> {
        let metadata = dir.metadata()?;
        if metadata.leaves(place.device) {
            return Err(io::Error::other("a filesystem is mounted inside it"));
        }
        if metadata.permissions & 0o700 != 0o700 {
            // If this is refused, the unlinks below say why.
            let _ = rustix::fs::fchmod(dir, Mode::RWXU);
        }
        let mut descent = Vec::new();
        let mut removed = 0;
        for entry in dir.list()?.iter() {
            if self.watcher.should_stop() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            if entry.kind == FileKind::Folder {
                descent.push((entry.name.to_owned(), place));
            } else if let Err(error) = rustix::fs::unlinkat(dir, entry.name, AtFlags::empty()) {
                self.note(place, error.into());
            }
            removed += 1;
        }
        self.watcher.removed(removed);
        Ok(descent)
    }
}

impl Visitor for Purge<'_> {
    type Place = Place;

    fn visit(&self, place: Place, folder: io::Result<&Dir>) -> Descent<Place> {
        folder.and_then(|dir| self.empty(place, dir)).unwrap_or_else(|error| {
            self.note(place, error);
            Vec::new()
        })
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
        // A folder that stays makes closing its grave fail, which is where it is reported.
        let _ = rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR);
    }
}
