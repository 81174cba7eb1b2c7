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
use crate::model::paths::entries_in;
use crate::pattern::Patterns;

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
        let is_a_leak = |paths: &Vec<&PathBuf>| {
            paths.len() >= MANY && are_generated(paths) && {
                let (all, documents) =
                    bytes_in(paths[0], &reading.context.config.outputs.handwritten);
                documents * 2 < all
            }
        };
        for paths in identical.into_values().filter(is_a_leak) {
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

/// Whether a program drew these names at random. People count, date and abbreviate, so their names differ in
/// few places, or in words.
fn are_generated(paths: &[&PathBuf]) -> bool {
    let names: Vec<_> =
        paths.iter().map(|it| bytes_of(it.file_name().unwrap_or_default())).collect();
    let shared = |letter: fn(&[u8], usize) -> Option<&u8>| {
        let is_shared = |&at: &usize| names.iter().all(|it| letter(it, at) == letter(names[0], at));
        (0..names[0].len()).take_while(is_shared).count()
    };
    let (start, end) = (shared(<[u8]>::get), shared(|name, at| name.iter().nth_back(at)));
    let is_a_break = |letter: &u8| !letter.is_ascii_alphanumeric();
    let is_a_date = |digits: &[u8]| {
        [8, 12, 14].contains(&digits.len()) && matches!(digits, [b'2', b'0', _, _, b'0' | b'1', ..])
            || matches!(digits, [b'2', _, b'0' | b'1', _, b'0'..=b'3', _])
    };
    // A word with a number after it, as `resnet18`, is a person's.
    let is_random = |word: &[u8]| {
        let letters = word.iter().take_while(|it| it.is_ascii_lowercase()).count();
        let is_numbered = letters > 0 && word[letters..].iter().all(u8::is_ascii_digit);
        word.len() >= 5 && word.iter().any(u8::is_ascii_digit) && !is_numbered
    };
    let is_drawn = |name: &&&[u8]| {
        let varied = name.get(start..name.len().saturating_sub(end)).unwrap_or_default();
        varied.split(is_a_break).any(is_random)
            && !name.split(|letter| !letter.is_ascii_digit()).any(is_a_date)
    };
    // A third of what mkstemp draws has no digit.
    names.iter().filter(is_drawn).count() * 5 >= names.len() * 2
}

/// All the bytes at `path`, and those in documents. A copy that is mostly those was put there for its place.
fn bytes_in(path: &Path, documents: &Patterns) -> (u64, u64) {
    let Ok(found) = path.symlink_metadata() else { return (0, 0) };
    if found.is_dir() {
        let inner = entries_in(path).map(|it| bytes_in(&it.path(), documents));
        return inner.fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
    }
    let is_a_document = documents.matches_file(path.file_name().unwrap_or_default());
    (found.len(), if is_a_document { found.len() } else { 0 })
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
        // What was unpacked or copied a moment ago can have any older date.
        scrap.since = scrap.since.max(gleaner_fs::stat(path).ok().map(|it| it.changed));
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
