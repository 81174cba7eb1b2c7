//! Finds the identical files among some items, and lets them share their blocks.
//!
//! The kernel compares two files and shares their blocks in one step, and changes neither content
//! nor date. So a plan cannot go stale in a way that loses anything.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use gleaner_fs::{Descent, Dir, Extents, FileId, FileKind, Metadata, Visitor};
use rayon::prelude::*;
use sha1::Sha1;

use crate::git::content::digest;
use crate::kinds::{ItemId, Saving};
use crate::model::error::if_present;
use crate::model::threads::in_own_pool;
use crate::model::{Observer, OrCannot};
use crate::run::plan::decision::{Cause, End};

/// A regular file in one of the items.
#[derive(Clone)]
pub(super) struct Copy {
    pub(super) item: ItemId,
    folder: Arc<Path>,
    name: OsString,
    id: FileId,
    pub(super) length: u64,
}

impl Copy {
    pub(super) fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    pub(super) fn open(&self) -> io::Result<File> {
        Dir::open_exact(&self.folder)?.open_file(&self.name)
    }
}

/// `copy` is to use the blocks of `original`, which gives back `saves` bytes.
pub(super) struct Duplicate {
    pub(super) original: Copy,
    pub(super) copy: Copy,
    pub(super) saves: u64,
}

/// The files in each item, which is one or more paths. No link is followed, and no mount entered.
pub(super) fn files_in(
    items: &[(ItemId, Vec<&Path>)],
    is_spared: &(dyn Fn(&Path) -> bool + Sync),
    observer: &dyn Observer,
) -> Vec<Copy> {
    let lister =
        Lister { is_spared, observer, user: gleaner_fs::current_user(), files: Mutex::default() };
    let mut folders = Vec::new();
    let paths = items.iter().flat_map(|(item, paths)| paths.iter().map(|path| (*item, *path)));
    for (item, path) in paths {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { continue };
        match gleaner_fs::stat(path) {
            Ok(top) if top.kind == FileKind::Folder => {
                folders.push((path.to_owned(), (item, Arc::from(path), top.id.device)));
            }
            Ok(file) => {
                let copy = lister.copy(item, &parent.into(), name, &file);
                lister.files.lock().unwrap().extend(copy);
            }
            Err(_) => {}
        }
    }
    gleaner_fs::walk(&lister, folders);
    let mut files = lister.files.into_inner().unwrap();
    files.sort_by_key(|file| (file.id, file.item));
    files.dedup_by_key(|file| file.id);
    files
}

struct Lister<'a> {
    is_spared: &'a (dyn Fn(&Path) -> bool + Sync),
    observer: &'a dyn Observer,
    user: u32,
    files: Mutex<Vec<Copy>>,
}

impl Lister<'_> {
    fn copy(
        &self,
        item: ItemId,
        folder: &Arc<Path>,
        name: &OsStr,
        file: &Metadata,
    ) -> Option<Copy> {
        let is_own = file.owner == self.user || self.user == 0;
        let qualifies =
            file.kind == FileKind::File && file.allocated > 0 && !file.mount_root && is_own;
        let Metadata { id, length, .. } = *file;
        (qualifies && !(self.is_spared)(&folder.join(name))).then(|| Copy {
            item,
            folder: Arc::clone(folder),
            name: name.into(),
            id,
            length,
        })
    }
}

impl Visitor for Lister<'_> {
    /// The item, the folder, and the item's device.
    type Position = (ItemId, Arc<Path>, u64);

    fn visit(&self, at: Self::Position, folder: io::Result<&Dir>) -> Descent<Self::Position> {
        let (item, path, device) = at;
        let (mut descent, mut files) = (Vec::new(), Vec::new());
        let is_inside = |dir: &&Dir| dir.metadata().is_ok_and(|found| !found.leaves(device));
        let Some(dir) = folder.ok().filter(is_inside).filter(|_| !self.observer.should_stop())
        else {
            return descent;
        };
        for entry in dir.list().unwrap_or_default().iter() {
            if entry.kind == FileKind::Folder {
                descent.push((entry.name.to_owned(), (item, path.join(entry.name).into(), device)));
            } else if let Ok(file) = dir.metadata_of(entry.name) {
                files.extend(self.copy(item, &path, entry.name, &file));
            }
        }
        self.files.lock().unwrap().append(&mut files);
        descent
    }
}

/// Files that share all their blocks already.
struct Clones {
    files: Vec<Copy>,
    layout: Extents,
}

impl Clones {
    /// What comes back once they all use other blocks. Where one file has shared blocks and no
    /// clone here, something elsewhere keeps those.
    fn bytes(&self) -> u64 {
        self.layout.bytes() - if self.files.len() == 1 { self.layout.shared_bytes } else { 0 }
    }
}

/// `files` lie on one filesystem. Only those of one length are opened, and of clones only one is read.
pub(super) fn among(mut files: Vec<Copy>, observer: &dyn Observer) -> Vec<Duplicate> {
    files.sort_by_key(|file| (file.length, file.item));
    let alike = files.par_chunk_by(|a, b| a.length == b.length).filter(|files| files.len() > 1);
    alike
        .filter(|_| !observer.should_stop())
        .flat_map_iter(|files| {
            observer.advanced(files.len() as u64);
            identical(clones_among(files)).into_iter().flat_map(choose_original)
        })
        .collect()
}

fn clones_among(files: &[Copy]) -> Vec<Clones> {
    let mut groups: Vec<Clones> = Vec::new();
    let mut by_place = HashMap::new();
    for file in files {
        let Ok(layout) = file.open().and_then(|open| Extents::of(&open)) else { continue };
        if layout.extents.is_empty() {
            continue;
        }
        let is_placed = !layout.is_pending && layout.shared_bytes > 0;
        let group = if is_placed {
            *by_place.entry(layout.extents.clone()).or_insert(groups.len())
        } else {
            groups.len()
        };
        if group == groups.len() {
            groups.push(Clones { files: Vec::new(), layout });
        }
        groups[group].files.push(file.clone());
    }
    groups
}

/// The hash only picks candidates: the kernel compares every byte again.
fn identical(groups: Vec<Clones>) -> Vec<Vec<Clones>> {
    let mut by_hash: HashMap<String, Vec<Clones>> = HashMap::new();
    if groups.len() > 1 {
        for clones in groups {
            if let Ok(hash) = clones.files[0].open().and_then(digest::<Sha1>) {
                by_hash.entry(hash).or_default().push(clones);
            }
        }
    }
    by_hash.into_values().collect()
}

/// The blocks that would stay anyway are the ones to keep.
fn choose_original(mut identical: Vec<Clones>) -> Vec<Duplicate> {
    identical.sort_by_key(|clones| (clones.bytes(), std::cmp::Reverse(clones.files.len())));
    let original = identical[0].files[0].clone();
    let mut duplicates = Vec::new();
    for clones in identical.into_iter().skip(1).filter(|clones| clones.bytes() > 0) {
        let mut left = clones.bytes();
        for copy in clones.files {
            let saves = std::mem::take(&mut left);
            duplicates.push(Duplicate { original: original.clone(), copy, saves });
        }
    }
    duplicates
}

pub(super) fn share(duplicates: &[Duplicate], observer: &dyn Observer) -> (End, Saving) {
    // A file that has gone, or differs by now, is passed over.
    let share_one = |Duplicate { original, copy, saves }: &Duplicate| {
        let files = original.open().and_then(|original| Ok((original, copy.open()?)));
        let is_as_long = |file: &File| file.metadata().is_ok_and(|now| now.len() == copy.length);
        let shared = if_present(files).and_then(|files| match files {
            Some((original, open)) if is_as_long(&original) && is_as_long(&open) => {
                gleaner_fs::share_extents(&original, &open, copy.length)
            }
            _ => Ok(false),
        });
        observer.advanced(1);
        shared.map(|it| it.then_some(*saves)).or_cannot("share the blocks of", &copy.path())
    };
    let results: Vec<_> = in_own_pool(|| {
        duplicates.par_iter().filter(|_| !observer.should_stop()).map(share_one).collect()
    });
    let saved: Vec<u64> = results.iter().flatten().flatten().copied().collect();
    let end = match results.into_iter().find_map(Result::err) {
        Some(error) => End::failed(error),
        None if !saved.is_empty() => End::Done,
        None if observer.should_stop() => End::Stopped,
        None => End::skipped(Cause::ChangedSincePlan),
    };
    (end, Saving { files: saved.len(), bytes: saved.iter().sum() })
}
