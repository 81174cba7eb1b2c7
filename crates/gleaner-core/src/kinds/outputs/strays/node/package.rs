//! Which files of the installed packages were added or edited afterwards.
//!
//! Dates make a file a suspect, and the installer's cache then decides. Where the dates have been
//! set anew, every file is compared with the cache.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gleaner_fs::{FileKind, Metadata};
use rayon::prelude::*;

use super::originals::{InstallerCaches, Patches, Published};
use super::suspects::{InstallDates, Suspicion};
use super::{MODULES, NodeModules};
use crate::config::layouts::Layout;
use crate::kinds::outputs::strays::files::FolderCursor;
use crate::kinds::outputs::strays::{File, PAUSE, Search};
use crate::model::{ItemResult, OrCannot};
use crate::rebuild::packages::Package;

/// An install script may swap a placeholder for a program. Nobody edits a file of this size.
pub(super) const PROGRAM: u64 = 1 << 20;

pub(super) struct InstalledPackage {
    pub(super) folder: PathBuf,
    pub(super) has_modules: bool,
    /// No record names it, so only the installer's cache can account for it.
    pub(super) is_unlisted: bool,
    /// Of its folder. Its files may be older, where they are links into a store or keep a cache's dates.
    pub(super) metadata: Metadata,
    pub(super) files: Vec<File>,
}

impl InstalledPackage {
    /// An install script may write anything into its package.
    fn has_script(&self) -> bool {
        let package = Package::at(&self.folder);
        ["preinstall", "install", "postinstall"].iter().any(|name| package.has_script(name))
            || self.folder.join("binding.gyp").exists()
            || self.folder.to_string_lossy().contains("patch_hash=")
    }
}

impl Search<'_> {
    /// `top` is the package's folder. What lies in its `node_modules` is left out.
    pub(super) fn read_package(
        &self,
        top: PathBuf,
        layout: &Layout,
    ) -> ItemResult<InstalledPackage> {
        let mut pending = vec![(PathBuf::new(), 0)];
        let (mut files, mut metadata, mut has_modules) = (Vec::new(), None, false);
        let mut cursor = FolderCursor::default();
        while let Some((below_top, depth)) = pending.pop() {
            let folder = if depth == 0 { top.clone() } else { top.join(&below_top) };
            let (dir, listing) = cursor.open(&folder)?;
            if depth == 0 {
                metadata = Some(dir.metadata().or_cannot("read", &top)?);
            }
            for entry in listing.iter().filter(|entry| !self.holds_no_data(*entry)) {
                match entry.kind {
                    _ if layout.made_in_packages.matches(&below_top, depth, entry) => {}
                    FileKind::Folder if depth == 0 && entry.name == MODULES => has_modules = true,
                    FileKind::Folder => pending.push((below_top.join(entry.name), depth + 1)),
                    _ => files.push(File::in_folder(&folder, dir, entry.name)?),
                }
            }
        }
        let metadata = metadata.expect("the top was read first");
        Ok(InstalledPackage { folder: top, has_modules, is_unlisted: false, metadata, files })
    }

    pub(super) fn within_packages(
        &self,
        packages: &[InstalledPackage],
        top: &NodeModules,
        layout: &Layout,
    ) {
        let dates = InstallDates::of(packages, top);
        for command in &top.commands {
            if self.was_put_back(command) || !dates.is_near_an_install(command.modified()) {
                self.report(command);
            }
        }
        let caches = LazyLock::new(|| InstallerCaches::of(top.records(), self.context));
        let patches = LazyLock::new(|| Patches::around(self.site));
        packages.par_iter().zip(&dates.suspicions).for_each(|(package, suspicions)| {
            let has_script = LazyCell::new(|| package.has_script());
            let original = LazyCell::new(|| caches.original(package));
            // The suspects may be the only files that are as they were.
            let asks_all = (dates.are_in_doubt(package)
                || suspicions.contains(&Suspicion::Foreign))
                && original.is_some();
            for (file, &suspicion) in package.files.iter().zip(suspicions) {
                let is_stray = || {
                    let name = file.path.strip_prefix(&package.folder).unwrap_or(Path::new(""));
                    if *has_script && layout.built_in_packages.covers(name, FileKind::File) {
                        return false;
                    }
                    let by_date = dates.show_a_stray(file, suspicion);
                    let may_be_scripts = *has_script
                        && !package.is_unlisted
                        && dates.allow_a_script(package, file, suspicion);
                    let differs = match (&*original, may_be_scripts) {
                        (original, true) => is_an_edit(original.as_ref(), name, file, by_date),
                        (Some(original), false) => {
                            original.has(name, file).map_or(by_date, |has| !has)
                        }
                        (None, false) => by_date,
                    };
                    differs && !patches.made(file)
                };
                if self.was_put_back(file)
                    || ((asks_all || suspicion != Suspicion::None)
                        && self.by_content(file, is_stray))
                {
                    self.report(file);
                }
            }
        });
    }
}

/// For a file from a time when its package's install script may have run. A new file is then the
/// script's, and a change to one that was published is not.
fn is_an_edit(original: Option<&Published>, name: &Path, file: &File, is_late: bool) -> bool {
    let Metadata { length, modified, born, .. } = file.metadata;
    length < PROGRAM
        && match original {
            Some(Published::Digests(published)) => published.has_another_version_of(name, file),
            // pnpm's store has what scripts make, too.
            Some(cache) => is_late && cache.has(name, file) != Some(true),
            None => is_late && born.is_some_and(|born| born + PAUSE < modified),
        }
}
