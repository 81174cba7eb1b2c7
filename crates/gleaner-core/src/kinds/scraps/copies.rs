//! Finds leaked copies: a program unpacks the same thing under a new name at each start, and never deletes it.
//!
//! One of them always stays, so no content is lost. The survey reads only samples of a large file, and the
//! last look compares every byte.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{Dir, FileKind, bytes_of};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::{ScrapFacts, Sort};
use crate::disk::duplicates::sampled_digest;
use crate::disk::measure::measure_keeping;
use crate::git::content::digest;
use crate::git::layout::is_git_dir;
use crate::kinds::other::MANY;
use crate::kinds::pointers::Pointers;
use crate::kinds::{Reading, Survey};

/// A copy that is deeper than this is not looked into.
const DEEPEST: usize = 64;

type ReadFile = fn(std::fs::File) -> io::Result<String>;

pub(super) fn find(survey: &Survey, reading: Reading) -> Vec<ScrapFacts> {
    let mut scraps = Vec::new();
    let taken = |path: &PathBuf| {
        let mut claimed = survey.trees.iter().map(|it| &it.tree.path);
        claimed.any(|tree| tree.starts_with(path))
            || survey.stores.iter().any(|store| store.root.starts_with(path))
    };
    for family in survey.look_alikes.iter().filter(|_| !reading.observer.should_stop()) {
        let digests = family.par_iter().filter(|it| !taken(it));
        let digests: Vec<_> =
            digests.filter_map(|it| Some((digest_of(it, sampled_digest)?, it))).collect();
        let mut identical = BTreeMap::<_, Vec<_>>::new();
        for (digest, path) in digests {
            identical.entry(digest).or_default().push(path);
        }
        for paths in identical.into_values().filter(|paths| paths.len() >= MANY) {
            scraps.extend(all_but_one(survey, &paths, reading));
        }
    }
    // What lies in a copy that stays could itself be taken for a leak, and is needed for the comparison.
    let around: Vec<_> =
        scraps.iter().flat_map(|it| it.original().into_iter().chain([&it.path])).cloned().collect();
    scraps.retain(|it| !around.iter().any(|outer| it.path != *outer && it.path.starts_with(outer)));
    if !scraps.is_empty() {
        let pointers = Pointers::read(survey, reading);
        for scrap in &mut scraps {
            scrap.pointer = pointers.find(|end, _| end.starts_with(&scrap.path));
        }
    }
    scraps
}

impl ScrapFacts {
    fn original(&self) -> Option<&PathBuf> {
        if let Sort::Leaked { original } = &self.sort { Some(original) } else { None }
    }
}

/// The one that stays is the newest that is closed, since a process may yet delete its own.
fn all_but_one(survey: &Survey, paths: &[&PathBuf], reading: Reading) -> Vec<ScrapFacts> {
    let is_closed =
        |path: &Path| survey.live.processes.iter().all(|it| it.use_within(path).is_none());
    let date = |path: &Path| gleaner_fs::stat(path).ok().map(|it| it.modified);
    let Some(&original) = paths.iter().max_by_key(|path| (is_closed(path), date(path))) else {
        return Vec::new();
    };
    let scrap = |&path: &&PathBuf| {
        let (sort, members) =
            (Sort::Leaked { original: original.clone() }, std::slice::from_ref(path));
        let mut scrap = ScrapFacts::of(path.clone(), sort, members, reading);
        if !survey.live.keep.is_empty() {
            let found =
                measure_keeping(members, &survey.live.keep, &|_, _| false, &[], reading.observer);
            for it in found {
                scrap.findings.kept.absorb(it.kept);
            }
        }
        scrap
    };
    paths.iter().filter(|path| **path != original).map(scrap).collect()
}

pub(super) fn are_identical(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|path| digest_of(path, digest::<Sha256>));
    one.is_some() && one == other
}

/// Of the names, modes and contents at `path`. `None` if it has a repository or anything but files, folders and
/// links in it, or cannot be read.
fn digest_of(path: &Path, read: ReadFile) -> Option<String> {
    let mut hasher = Sha256::new();
    add(&mut hasher, (&Dir::open_exact(path.parent()?).ok()?, path.file_name()?), read, DEEPEST)?;
    Some(hex::encode(hasher.finalize()))
}

fn add(
    hasher: &mut Sha256,
    (parent, name): (&Dir, &std::ffi::OsStr),
    read: ReadFile,
    room: usize,
) -> Option<()> {
    let found = parent.metadata_of(name).ok().filter(|it| !it.mount_root)?;
    hasher.update(format!("\0{:?} {} ", found.kind, found.permissions));
    match found.kind {
        FileKind::File => hasher.update(read(parent.open_file(name).ok()?).ok()?),
        FileKind::Symlink => hasher.update(bytes_of(&parent.read_link(name).ok()?)),
        FileKind::Folder => {
            let dir = parent.open_child(name).ok()?;
            let listing =
                dir.list().ok().filter(|it| it.kind_of(".git").is_none() && !is_git_dir(it))?;
            let mut names: Vec<_> = listing.iter().map(|it| it.name).collect();
            names.sort_unstable();
            hasher.update(names.len().to_le_bytes());
            for name in names {
                hasher.update([b"\0", bytes_of(name)].concat());
                add(hasher, (&dir, name), read, room.checked_sub(1)?)?;
            }
        }
        FileKind::Special => return None,
    }
    Some(())
}
