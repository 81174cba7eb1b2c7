//! Which files of the installed packages were added or edited afterwards.
//!
//! Dates make a file a suspect: it is newer than the installer's stamp, or, since each install moves
//! that stamp, it was written after a pause in the unpacking of its own package. The installer's cache
//! then has the last word. Where the dates have been set anew, it is asked about every file.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{FileKind, Metadata};
use rayon::prelude::*;

use super::originals::Caches;
use super::patches::Patches;
use super::{MODULES, Stamps};
use crate::config::layouts::Layout;
use crate::kinds::outputs::packages::Package;
use crate::kinds::outputs::strays::folders::Cursor;
use crate::kinds::outputs::strays::{File, Search, dates};
use crate::model::Answer;

/// Nobody edits this many packages by hand, if they are also most of those that there are.
const TOO_MANY: usize = 5;

pub(super) struct Installed {
    pub(super) folder: PathBuf,
    pub(super) has_modules: bool,
    /// Its files may be older than this, where they are links into a store or keep a cache's dates.
    born: Option<SystemTime>,
    files: Vec<File>,
}

/// How much a file's date says against it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Suspicion {
    None,
    /// It is later than its package, but may be from before the end of that install.
    AfterAPause(SystemTime),
    AfterTheInstall,
}

impl Installed {
    /// An install script may write anything into its package, and take any time.
    fn has_script(&self) -> bool {
        let package = Package::at(&self.folder);
        ["preinstall", "install", "postinstall"].iter().any(|name| package.has_script(name))
            || self.folder.join("binding.gyp").exists()
            || self.folder.to_string_lossy().contains("patch_hash=")
    }

    /// Whether it was written as a whole since `stamp`, as when a tree is copied.
    fn is_since(&self, stamp: SystemTime) -> bool {
        self.files.len() > 1 && self.files.iter().all(|file| file.metadata.modified >= stamp)
    }

    /// One for each file. `end` is when the last install ended, and `is_exact` if no package is newer.
    fn suspicions(
        &self,
        end: Option<SystemTime>,
        is_exact: bool,
        is_redated: bool,
    ) -> Vec<Suspicion> {
        let modified = |file: &File| file.metadata.modified;
        let born = |file: &File| file.metadata.born.unwrap_or(SystemTime::UNIX_EPOCH);
        let late = |date: &dyn Fn(&File) -> SystemTime, floor: Option<SystemTime>| {
            let start = dates::middle(&self.files, date).max(floor)?;
            dates::after_a_pause(&self.files, start, date).first().map(|first| date(first))
        };
        let first_edit = late(&modified, self.born.filter(|_| !is_redated));
        // No program sets the date of a file's birth, so that outlasts a reset of the others.
        let first_birth = late(&born, self.born);
        let suspicion = |file: &File| {
            let is_late = first_edit.is_some_and(|first| modified(file) >= first);
            if end.is_some_and(|end| modified(file) > end) && (is_exact || is_late) {
                Suspicion::AfterTheInstall
            } else if first_birth.is_some_and(|first| born(file) >= first) {
                Suspicion::AfterAPause(born(file))
            } else if is_late {
                Suspicion::AfterAPause(modified(file))
            } else {
                Suspicion::None
            }
        };
        self.files.iter().map(suspicion).collect()
    }
}

impl Search<'_> {
    pub(super) fn read_packages(
        &self,
        folders: Vec<PathBuf>,
        layout: &Layout,
    ) -> Answer<Vec<Installed>> {
        folders.into_par_iter().map(|folder| self.read_package(folder, layout)).collect()
    }

    fn read_package(&self, top: PathBuf, layout: &Layout) -> Answer<Installed> {
        let mut pending = vec![(PathBuf::new(), 0)];
        let (mut files, mut born, mut has_modules) = (Vec::new(), None, false);
        let mut cursor = Cursor::default();
        while let Some((below_top, depth)) = pending.pop() {
            let folder = if depth == 0 { top.clone() } else { top.join(&below_top) };
            let (dir, listing) = cursor.open(&folder)?;
            if depth == 0 {
                born = dir.metadata().ok().map(|its| its.born.unwrap_or(its.modified));
            }
            for entry in listing.iter().filter(|entry| !self.is_void(*entry)) {
                match entry.kind {
                    _ if layout.made_in_packages.matches(&below_top, depth, entry) => {}
                    FileKind::Folder if depth == 0 && entry.name == MODULES => has_modules = true,
                    FileKind::Folder => pending.push((below_top.join(entry.name), depth + 1)),
                    _ => files.push(File::in_folder(&folder, dir, entry.name)?),
                }
            }
        }
        Ok(Installed { folder: top, has_modules, born, files })
    }

    pub(super) fn within_packages(
        &self,
        packages: &[Installed],
        stamps: Option<&Stamps>,
        layout: &Layout,
    ) {
        let (end, is_redated) = (stamps.map(Stamps::last), stamps.is_some_and(Stamps::are_redated));
        let is_exact = end.is_some_and(|end| !packages.iter().any(|package| package.is_since(end)));
        let mut suspicions: Vec<_> = packages
            .par_iter()
            .map(|package| package.suspicions(end, is_exact, is_redated))
            .collect();
        let is_suspect = |its: &&Vec<Suspicion>| its.iter().any(|it| *it != Suspicion::None);
        let suspects = suspicions.iter().filter(is_suspect).count();
        let are_shuffled = suspects >= TOO_MANY && suspects * 2 > packages.len();
        if are_shuffled {
            for its in &mut suspicions {
                its.fill(Suspicion::None);
            }
        }
        let dates_are_lost = end.is_some() && (is_redated || are_shuffled || !is_exact);
        if suspects == 0 && !dates_are_lost {
            return;
        }

        // When the installer, or whatever set the dates, was at work. A busy machine makes it pause too.
        let written = dates_of_the_clear(packages, &suspicions, |file| Some(file.modified), end);
        let born = dates_of_the_clear(packages, &suspicions, |file| file.born, None);
        let modules = stamps.map_or(self.site.path, |stamps| &stamps.folder);
        let (caches, patches) =
            (Caches::of(modules, &self.context.env), Patches::around(self.site));
        packages.par_iter().zip(suspicions).for_each(|(package, suspicions)| {
            let has_script = LazyCell::new(|| package.has_script());
            let original = LazyCell::new(|| caches.original(&package.folder));
            for (file, suspicion) in package.files.iter().zip(suspicions) {
                let name = file.path.strip_prefix(&package.folder).unwrap_or(Path::new(""));
                let by_date = match suspicion {
                    Suspicion::None if !dates_are_lost => continue,
                    Suspicion::AfterTheInstall => {
                        let built = &layout.built_in_packages;
                        if *has_script && built.covers(name, FileKind::File) {
                            continue;
                        }
                        is_exact || !dates::is_amid(&written, file.metadata.modified)
                    }
                    _ if *has_script => continue,
                    Suspicion::None => false,
                    Suspicion::AfterAPause(moment) => {
                        [&written, &born].iter().all(|its| !dates::is_amid(its, moment))
                    }
                };
                let is_stray = || {
                    let differs = original.as_ref().map(|original| !original.has(name, file));
                    differs.unwrap_or(by_date) && !patches.made(file)
                };
                if self.by_content(file, is_stray) {
                    self.report(file);
                }
            }
        });
    }
}

/// The dates of the files that are under no suspicion, and `more`, in order.
fn dates_of_the_clear(
    packages: &[Installed],
    suspicions: &[Vec<Suspicion>],
    date: fn(&Metadata) -> Option<SystemTime>,
    more: Option<SystemTime>,
) -> Vec<SystemTime> {
    let files = packages.iter().zip(suspicions).flat_map(|(its, all)| its.files.iter().zip(all));
    let clear = files.filter(|(_, suspicion)| **suspicion == Suspicion::None);
    let mut dates: Vec<_> =
        clear.filter_map(|(file, _)| date(&file.metadata)).chain(more).collect();
    dates.sort_unstable();
    dates
}
