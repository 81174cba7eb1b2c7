//! Sizes and ages whole folders, with no interest in what is in them.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gleaner_fs::{Descent, Dir, FileKind, Identity, Metadata, Sizer, Visitor};

use super::findings::Findings;
use crate::model::{ItemError, Observer, cannot};
use crate::pattern::KeepPattern;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Everything counts, and repositories and mounts are noted.
    Size,
    /// Git's own folders are left out, and no file is opened.
    Activity,
    /// The same for a git folder, but without a split index's shared part, which git dates on each read.
    GitActivity,
}

/// A question about an entry of the folder at a path.
type EntryTest<'a> = dyn Fn(&Path, gleaner_fs::Entry) -> bool + Sync + 'a;

/// The findings for each of `folders`. Once `observer` wants to stop, what has not been read counts as
/// unreadable.
pub(crate) fn measure(
    folders: &[PathBuf],
    purpose: Purpose,
    observer: &dyn Observer,
) -> Vec<Findings> {
    Measure { observer, ..Measure::new(purpose) }.run(folders, gleaner_fs::walk)
}

/// The same for one small folder, with no thread but this one.
pub(crate) fn measure_alone(folder: &Path, purpose: Purpose) -> Findings {
    Measure::new(purpose).run(&[folder.to_owned()], gleaner_fs::walk_alone).swap_remove(0)
}

/// The identity and the size of each of `paths`, which may be files too.
pub(crate) fn measure_each(
    paths: &[PathBuf],
    observer: &dyn Observer,
) -> Vec<(Option<Identity>, Findings)> {
    let (measurer, mut parents) = (Measure::new(Purpose::Size), HashMap::new());
    let (mut all, mut folders) = (Vec::new(), Vec::new());
    for path in paths {
        let (parent, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default());
        let open = || Dir::open_exact(parent).ok().map(|dir| (Sizer::for_filesystem_of(&dir), dir));
        // Neighbours follow each other, and descriptors are few.
        if parents.len() > 8 {
            parents.clear();
        }
        let opened = parents.entry(parent).or_insert_with(open).as_ref();
        let found =
            opened.and_then(|(sizer, dir)| Some((*sizer, dir, dir.metadata_of(name).ok()?)));
        let mut findings = Findings::default();
        match found {
            Some((.., metadata)) if metadata.kind == FileKind::Folder => {
                folders.push((all.len(), path.clone()));
            }
            Some((sizer, dir, metadata)) => {
                measurer.note_state(&metadata, || path.clone(), &mut findings);
                findings.usage.add(sizer, dir, name, &metadata);
            }
            None => findings.unreadable.note(cannot("read", path, &"it has gone")),
        }
        all.push((found.map(|(.., metadata)| metadata.identity()), findings));
    }
    let (positions, folders): (Vec<_>, Vec<_>) = folders.into_iter().unzip();
    for (position, findings) in
        positions.into_iter().zip(measure(&folders, Purpose::Size, observer))
    {
        all[position].1 = findings;
    }
    all
}

/// Sizes `folders`, and notes what the `keep` patterns match in them and what is precious. The folders
/// in `apart` are passed over.
pub(crate) fn measure_keeping(
    folders: &[PathBuf],
    keep: &[KeepPattern],
    is_precious: &EntryTest,
    apart: &[&Path],
    observer: &dyn Observer,
) -> Vec<Findings> {
    Measure { keep, is_precious, apart, observer, ..Measure::new(Purpose::Size) }
        .run(folders, gleaner_fs::walk)
}

struct Measure<'a> {
    keep: &'a [KeepPattern],
    is_precious: &'a EntryTest<'a>,
    apart: &'a [&'a Path],
    observer: &'a dyn Observer,
    user: u32,
    purpose: Purpose,
    findings: Vec<Mutex<Findings>>,
}

/// A folder that is about to be read. `root` is the number of the one that it lies in.
struct Folder {
    root: usize,
    path: PathBuf,
    /// The root's device and how to measure on it, once the root has been read.
    filesystem: Option<(u64, Sizer)>,
}

impl Measure<'_> {
    fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            keep: &[],
            is_precious: &|_, _| false,
            apart: &[],
            observer: &(),
            user: gleaner_fs::current_user(),
            findings: Vec::new(),
        }
    }

    fn run(
        mut self,
        folders: &[PathBuf],
        walk: fn(&Self, Vec<(PathBuf, Folder)>),
    ) -> Vec<Findings> {
        self.findings = folders.iter().map(|_| Mutex::default()).collect();
        let start = |(root, path): (usize, &PathBuf)| {
            (path.clone(), Folder { root, path: path.clone(), filesystem: None })
        };
        walk(&self, folders.iter().enumerate().map(start).collect());
        self.findings.into_iter().map(|findings| findings.into_inner().unwrap()).collect()
    }

    fn read(
        &self,
        folder: &Folder,
        dir: &Dir,
        found: &mut Findings,
    ) -> io::Result<Descent<Folder>> {
        let metadata = dir.metadata()?;
        let (device, sizer) = folder
            .filesystem
            .unwrap_or_else(|| (metadata.id.device, Sizer::for_filesystem_of(dir)));
        let mut descent = Vec::new();
        if metadata.leaves(device) {
            found.mount.note(folder.path.clone());
            return Ok(descent);
        }
        if self.apart.contains(&&*folder.path) {
            found.passed_over.push(folder.path.clone());
            return Ok(descent);
        }
        self.note_state(&metadata, || folder.path.clone(), found);
        found.usage.add_folder(sizer, &metadata);
        for entry in dir.list()?.iter() {
            if self.observer.should_stop() {
                found.unreadable.note(ItemError::CutShort);
                return Ok(Vec::new());
            }
            let path = || folder.path.join(entry.name);
            if let Some(pattern) = self.keep.iter().find(|pattern| pattern.matches(&path())) {
                found.kept.note((path(), pattern.text.clone()));
            }
            if (self.is_precious)(&folder.path, entry) {
                found.precious.note(path());
            }
            if entry.name == ".git" {
                found.repositories.push(folder.path.clone());
            }
            if self.purpose == Purpose::GitActivity
                && entry.name.as_encoded_bytes().starts_with(b"sharedindex.")
            {
                continue;
            }
            if entry.kind != FileKind::Folder {
                let metadata = dir.metadata_of(entry.name)?;
                self.note_state(&metadata, path, found);
                if self.purpose == Purpose::Size {
                    found.usage.add(sizer, dir, entry.name, &metadata);
                }
            } else if self.purpose == Purpose::Size || entry.name != ".git" {
                let below =
                    Folder { root: folder.root, path: path(), filesystem: Some((device, sizer)) };
                descent.push((entry.name.to_owned(), below));
            }
        }
        Ok(descent)
    }

    fn note_state(&self, metadata: &Metadata, path: impl Fn() -> PathBuf, found: &mut Findings) {
        found.saw(metadata.written());
        if metadata.owner != self.user {
            found.foreign.note(path());
        }
        if metadata.is_immutable {
            found.immutable.note(path());
        }
    }
}

impl Visitor for Measure<'_> {
    type Position = Folder;

    fn visit(&self, folder: Folder, dir: io::Result<&Dir>) -> Descent<Folder> {
        let mut found = Findings::default();
        let descent =
            dir.and_then(|dir| self.read(&folder, dir, &mut found)).unwrap_or_else(|error| {
                found.unreadable.note(cannot("read", &folder.path, &error));
                Vec::new()
            });
        self.findings[folder.root].lock().unwrap().absorb(found);
        descent
    }
}
