//! Strays in a `node_modules`, whichever installer laid it out.
//!
//! Between the packages, the names decide: an installer puts nothing there but packages that its
//! records name. Within a package no installer lists the files, so `package` goes by their dates, and
//! by the installer's cache where that still has the package.

mod originals;
mod package;
mod patches;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Entry, FileKind};

use super::words::{Words, paths_in};
use super::{File, PAUSE, Search, open};
use crate::config::layouts::Layout;
use crate::kinds::outputs::notes::text_of;
use crate::kinds::outputs::packages::Package;
use crate::model::Answer;

const MODULES: &str = "node_modules";
/// Folders with a folder for each version of a package, as pnpm, Bun, Yarn and Deno have them.
const STORES: [&str; 4] = [".pnpm", ".bun", ".store", ".deno"];

/// The files that an installer writes when it has finished. A workspace has them at its root.
struct Stamps {
    /// The `node_modules` that they lie in.
    folder: PathBuf,
    /// Never empty.
    files: Vec<File>,
}

impl Stamps {
    fn find(top: &Path, tree: &Path, layout: &Layout) -> Option<Self> {
        let above = top.ancestors().skip(2).take_while(|above| above.starts_with(tree));
        let mut folders = [top.to_owned()].into_iter().chain(above.map(|its| its.join(MODULES)));
        folders.find_map(|folder| {
            let (dir, listing) = open(&folder).ok()?;
            let stamps = listing.iter().filter(|entry| layout.stamps.matches_entry(*entry));
            let files = stamps.filter_map(|entry| File::in_folder(&folder, &dir, entry.name).ok());
            let mut files: Vec<_> = files.collect();
            files.first()?;
            for path in layout.stamps_beside.all_in(folder.parent()?) {
                files.extend(gleaner_fs::stat(&path).map(|metadata| File { path, metadata }));
            }
            Some(Self { folder, files })
        })
    }

    fn last(&self) -> SystemTime {
        self.files.iter().map(|file| file.metadata.modified).max().expect("there is a stamp")
    }

    /// Whether they were dated back, or copied with their dates.
    fn are_redated(&self) -> bool {
        self.files.iter().any(|file| file.metadata.born > Some(file.metadata.modified + PAUSE))
    }
}

impl Search<'_> {
    pub(super) fn node_modules(&self, top: &Path, layout: &Layout) -> Answer<()> {
        let stamps = Stamps::find(top, self.site.tree, layout);
        let mut folders = self.between_packages(top, layout)?;
        self.take_out_unlisted(top, stamps.as_ref(), &mut folders)?;
        let mut packages = Vec::new();
        while !folders.is_empty() {
            let mut nested = Vec::new();
            for package in self.read_packages(folders, layout)? {
                if package.has_modules {
                    nested.extend(self.between_packages(&package.folder.join(MODULES), layout)?);
                }
                packages.push(package);
            }
            folders = nested;
        }
        self.within_packages(&packages, stamps.as_ref(), layout);
        Ok(())
    }

    /// Reports what has no place between the packages of `modules`, and returns their folders.
    fn between_packages(&self, modules: &Path, layout: &Layout) -> Answer<Vec<PathBuf>> {
        // What lies in another package's `node_modules` may have come with that package.
        let is_installers = modules == self.site.path;
        let (mut packages, mut pending) = (Vec::new(), vec![modules.to_owned()]);
        while let Some(folder) = pending.pop() {
            let (dir, listing) = open(&folder)?;
            let is_store = STORES.iter().any(|store| folder.ends_with(store));
            for entry in listing.iter() {
                if self.is_void(entry) || layout.made.matches_entry(entry) {
                    continue;
                }
                let (path, name) = (folder.join(entry.name), entry.name.to_string_lossy());
                let has_packages = is_store
                    || name == MODULES
                    || name.starts_with('@')
                    || STORES.contains(&&*name);
                match entry.kind {
                    FileKind::Folder if has_packages => pending.push(path),
                    FileKind::Folder if !name.starts_with('.') => packages.push(path),
                    FileKind::Folder => match self.layout_for(&path, &layout.folders)? {
                        Some(other) => self.folder(&path, other)?,
                        None if is_installers => self.report_all(&path)?,
                        None => packages.push(path),
                    },
                    FileKind::File if is_installers => {
                        self.report(&File::in_folder(&folder, &dir, entry.name)?);
                    }
                    _ => {}
                }
            }
        }
        Ok(packages)
    }

    /// Reports the folders at the top that no installer has put there, and takes them out of `folders`.
    fn take_out_unlisted(
        &self,
        top: &Path,
        stamps: Option<&Stamps>,
        folders: &mut Vec<PathBuf>,
    ) -> Answer<()> {
        let mut listed = Words::default();
        let stamp_files = stamps.iter().flat_map(|its| &its.files).map(|file| file.path.clone());
        let others = [top.with_file_name("package.json"), top.join(".pnpm/lock.yaml")];
        for record in stamp_files.chain(self.site.lockfiles()).chain(others) {
            listed.extend(paths_in(&text_of(&record)).flat_map(|path| path.split('/')));
        }
        let is_listed = |folder: &Path| listed.has(folder.file_name().unwrap_or_default());
        let is_in_store = |folder: &Path| {
            folder.strip_prefix(top).is_ok_and(|rest| STORES.iter().any(|it| rest.starts_with(it)))
        };
        let named =
            folders.iter().filter(|folder| is_listed(folder) && Package::is_at(folder)).count();
        let is_listed_link =
            |entry: Entry| entry.kind == FileKind::Symlink && listed.has(entry.name);
        let has_records = named > 0 || open(top)?.1.iter().any(is_listed_link);
        // Records that name few of the packages are of another install.
        let packages = folders.iter().filter(|folder| Package::is_at(folder)).count();
        let are_current = has_records && stamps.is_some() && named * 2 >= packages;
        let is_foreign = |folder: &mut PathBuf| {
            !is_in_store(folder) && (!Package::is_at(folder) || (are_current && !is_listed(folder)))
        };
        let unknown = Layout { open: true, ..Layout::default() };
        for folder in folders.extract_if(.., is_foreign) {
            if has_records || stamps.is_some_and(|stamps| is_after(&folder, stamps)) {
                self.report_all(&folder)?;
            } else {
                self.folder(&folder, &unknown)?;
            }
        }
        Ok(())
    }

    fn report_all(&self, folder: &Path) -> Answer<()> {
        self.folder(folder, &Layout::default())
    }
}

fn is_after(folder: &Path, stamps: &Stamps) -> bool {
    gleaner_fs::stat(folder).is_ok_and(|folder| folder.modified > stamps.last() + PAUSE)
}
