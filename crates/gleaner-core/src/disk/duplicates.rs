//! Finds the identical files among some items, so that they can share their blocks.
//!
//! The kernel compares two files and shares their blocks in one step, and changes neither content
//! nor date. So a plan cannot go stale in a way that loses anything.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use gleaner_fs::{Descent, Dir, Extents, FileId, FileKind, Metadata, Visitor};
use rayon::prelude::*;
use sha1::Sha1;

use crate::git::content::digest;
use crate::model::Observer;
use crate::model::paths::{child, entries_in};
use crate::pattern::KeepPattern;

/// A regular file in one of the items, which are known by their positions.
#[derive(Clone)]
pub(crate) struct Copy {
    pub(crate) item: usize,
    folder: Arc<Path>,
    name: OsString,
    id: FileId,
    pub(crate) length: u64,
}
impl Copy {
    pub(crate) fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        gleaner_fs::open_exact(&child(&self.folder, &self.name))
    }
}

/// `copy` is to use the blocks of `original`, which gives back `saves` bytes.
pub(crate) struct Duplicate {
    pub(crate) original: Copy,
    pub(crate) copy: Copy,
    pub(crate) saves: u64,
}

/// Each item is one or more paths, and all lie on one filesystem. Of identical files, the earliest item's are the
/// originals. `None` if that filesystem cannot share blocks. With a `deadline`, the smaller files may be left out.
pub(crate) fn find(
    items: &[Vec<&Path>],
    keep: &[KeepPattern],
    deadline: Option<Instant>,
    observer: &dyn Observer,
) -> Option<Vec<Duplicate>> {
    let is_kept = |file: &Path| keep.iter().any(|pattern| pattern.covers(file));
    // A file at the top of an item spares walking all of it.
    let tops = items
        .iter()
        .flatten()
        .flat_map(|path| entries_in(path))
        .filter(|it| it.metadata().is_ok_and(|it| it.is_file() && it.len() > 0));
    let tops: Vec<_> = tops.take(1).map(|it| it.path()).collect();
    let tops = [tops.iter().map(PathBuf::as_path).collect()];
    let mut samples =
        tops.chunks(1).chain(items.chunks(1)).flat_map(|item| files_in(item, &is_kept, observer));
    let can_share = samples
        .find_map(|file| file.open().ok())
        .is_none_or(|it| gleaner_fs::can_share_extents(&it));
    can_share.then(|| among(files_in(items, &is_kept, observer), deadline, observer))
}

/// No link is followed, and no mount entered.
fn files_in(
    items: &[Vec<&Path>],
    is_spared: &(dyn Fn(&Path) -> bool + Sync),
    observer: &dyn Observer,
) -> Vec<Copy> {
    let lister =
        Lister { is_spared, observer, user: gleaner_fs::current_user(), files: Mutex::default() };
    let mut folders = Vec::new();
    let paths =
        (0..).zip(items).flat_map(|(item, paths)| paths.iter().map(move |path| (item, *path)));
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
    fn copy(&self, item: usize, folder: &Arc<Path>, name: &OsStr, file: &Metadata) -> Option<Copy> {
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
    type Position = (usize, Arc<Path>, u64);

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
    /// Of the first, if it was read while it was open anyway.
    hash: Option<String>,
}

impl Clones {
    /// What comes back once they all use other blocks. Where one file has shared blocks and no
    /// clone here, something elsewhere keeps those.
    fn bytes(&self) -> u64 {
        self.layout.bytes() - if self.files.len() == 1 { self.layout.shared_bytes } else { 0 }
    }
}

/// Only the files of one length are opened, and of clones only one is read.
fn among(
    mut files: Vec<Copy>,
    deadline: Option<Instant>,
    observer: &dyn Observer,
) -> Vec<Duplicate> {
    files.sort_by_key(|file| (std::cmp::Reverse(file.length), file.item));
    let alike = files.chunk_by(|a, b| a.length == b.length).filter(|files| files.len() > 1);
    let in_time = alike
        .take_while(|_| !observer.should_stop() && deadline.is_none_or(|it| Instant::now() < it));
    let of_one_length = |files: &[Copy]| {
        observer.advanced(files.len() as u64);
        identical(clones_among(files)).into_iter().flat_map(choose_original)
    };
    in_time.par_bridge().flat_map_iter(of_one_length).collect()
}

/// Tells files of one length apart, though not for certain: of a large one it reads only samples.
pub(crate) fn sampled_digest(file: File) -> io::Result<String> {
    const SAMPLES: usize = 256;
    const SAMPLE: usize = 16 << 10;
    let length = file.metadata()?.len();
    if length <= (4 * SAMPLES * SAMPLE) as u64 {
        return digest::<Sha1>(file);
    }
    let mut samples = vec![0; SAMPLES * SAMPLE];
    for (number, sample) in (0..).zip(samples.chunks_mut(SAMPLE)) {
        gleaner_fs::read_at(
            &file,
            sample,
            (length - SAMPLE as u64) / (SAMPLES as u64 - 1) * number,
        )?;
    }
    Ok(format!("{length} {}", digest::<Sha1>(&samples[..])?))
}

fn clones_among(files: &[Copy]) -> Vec<Clones> {
    let mut groups: Vec<Clones> = Vec::new();
    let mut by_place = HashMap::new();
    for file in files {
        let Ok((layout, open)) = file.open().and_then(|open| Ok((Extents::of(&open)?, open)))
        else {
            continue;
        };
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
            // With no shared block it has no clone, so there is another to compare it with.
            let hash = (layout.shared_bytes == 0).then(|| sampled_digest(open).ok()).flatten();
            groups.push(Clones { files: Vec::new(), layout, hash });
        }
        groups[group].files.push(file.clone());
    }
    groups
}

/// The hash only picks candidates: the kernel compares every byte again.
fn identical(groups: Vec<Clones>) -> Vec<Vec<Clones>> {
    let mut by_hash: HashMap<String, Vec<Clones>> = HashMap::new();
    if groups.len() > 1 {
        for mut clones in groups {
            let read = || clones.files[0].open().and_then(sampled_digest).ok();
            if let Some(hash) = clones.hash.take().or_else(read) {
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
