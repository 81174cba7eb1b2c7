//! Strays in a `node_modules`, whichever installer laid it out.
//!
//! Between the packages, the names decide: an installer puts nothing there but packages that its
//! records name. Within a package no installer lists the files, so `package` goes by their dates, and
//! by the installer's cache where that still has the package.

mod originals;
mod origins;
mod package;
mod suspects;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Entry, FileKind};
use rayon::prelude::*;

use super::by_name::{NameSet, paths_in};
use super::dates::date_of;
use super::{File, PAUSE, Search, open};
use crate::config::layouts::Layout;
use crate::model::ItemResult;
use crate::rebuild::notes::text_of;
use crate::rebuild::packages::Package;
use origins::name_of;

const MODULES: &str = "node_modules";
const COMMANDS: &str = ".bin";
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

    /// Whether they were dated back, or copied with their dates. A file's birth would not tell on macOS.
    fn are_redated(&self) -> bool {
        self.files.iter().any(|file| file.metadata.changed > file.modified() + PAUSE)
    }
}

/// One `node_modules`, with all that are nested in it.
struct NodeModules<'t> {
    path: &'t Path,
    stamps: Option<Stamps>,
    /// Each name in the installer's records and the lockfiles.
    listed: NameSet,
    /// Those records name most of the packages, and so are of this install.
    is_current: bool,
    /// The packages that cannot be installed again.
    without_origin: HashSet<String>,
    /// The files in `.bin`, where pnpm writes scripts and the others put links.
    commands: Vec<File>,
    /// When each package in a store got its links.
    linked: Vec<SystemTime>,
}

impl NodeModules<'_> {
    /// The folder with the installer's records.
    fn records(&self) -> &Path {
        self.stamps.as_ref().map_or(self.path, |stamps| &stamps.folder)
    }

    fn is_listed(&self, folder: &Path) -> bool {
        self.listed.has(folder.file_name().unwrap_or_default())
    }

    /// For a folder in a package's own `node_modules`, where that package may have brought others along.
    fn has_installed(&self, folder: &Path) -> bool {
        Package::is_at(folder)
            && (self.is_listed(folder) || !(self.is_current || self.is_in_store(folder)))
    }

    fn has_no_origin(&self, folder: &Path) -> bool {
        !self.without_origin.is_empty()
            && name_of(folder).is_some_and(|name| self.without_origin.contains(name))
    }

    fn is_in_store(&self, folder: &Path) -> bool {
        let rest = folder.strip_prefix(self.path);
        rest.is_ok_and(|rest| STORES.iter().any(|store| rest.starts_with(store)))
    }
}

impl Search<'_> {
    pub(super) fn node_modules(&self, path: &Path, layout: &Layout) -> ItemResult<()> {
        let mut top = self.read_records(path, layout);
        let mut folders = self.between_packages(path, None, &mut top, layout)?;
        self.take_out_unlisted(&mut top, &mut folders)?;
        let mut packages = Vec::new();
        while !folders.is_empty() {
            for folder in folders.extract_if(.., |folder| top.has_no_origin(folder)) {
                self.report_all(&folder)?;
            }
            let read = folders.par_drain(..).map(|folder| self.read_package(folder, layout));
            for mut package in read.collect::<ItemResult<Vec<_>>>()? {
                if package.has_modules {
                    let modules = package.folder.join(MODULES);
                    let own = Some(&mut package.files);
                    folders.extend(self.between_packages(&modules, own, &mut top, layout)?);
                }
                package.is_unlisted =
                    top.is_in_store(&package.folder) && !top.is_listed(&package.folder);
                packages.push(package);
            }
        }
        self.within_packages(&packages, &top, layout);
        Ok(())
    }

    fn read_records<'t>(&self, path: &'t Path, layout: &Layout) -> NodeModules<'t> {
        let stamps = Stamps::find(path, self.site.tree, layout);
        let mut listed = NameSet::default();
        let stamp_files = stamps.iter().flat_map(|its| &its.files).map(|file| file.path.clone());
        let others = [path.with_file_name("package.json"), path.join(".pnpm/lock.yaml")];
        for record in stamp_files.chain(self.site.lockfiles()).chain(others) {
            listed.extend(paths_in(&text_of(&record)).flat_map(|path| path.split('/')));
        }
        let without_origin =
            self.packages_without_origin(stamps.as_ref().map_or(path, |its| &its.folder));
        let (commands, linked) = (Vec::new(), Vec::new());
        NodeModules { path, stamps, listed, is_current: false, without_origin, commands, linked }
    }

    /// Returns the folders of the packages in `modules`. What has no place between them is a stray,
    /// unless it may have come with the package that `modules` lies in, whose `own` files it then joins.
    fn between_packages(
        &self,
        modules: &Path,
        mut own: Option<&mut Vec<File>>,
        top: &mut NodeModules,
        layout: &Layout,
    ) -> ItemResult<Vec<PathBuf>> {
        let (mut packages, mut pending) = (Vec::new(), vec![modules.to_owned()]);
        let is_a_store = |folder: &Path| STORES.iter().any(|store| folder.ends_with(store));
        while let Some(folder) = pending.pop() {
            let (dir, listing) = open(&folder)?;
            let has_only_modules = listing.iter().len() == 1 && listing.kind_of(MODULES).is_some();
            if has_only_modules && folder.parent().is_some_and(is_a_store) {
                top.linked.extend(dir.metadata().map(|its| its.modified));
            }
            for entry in listing.iter() {
                if self.holds_no_data(entry) || layout.made.matches_entry(entry) {
                    continue;
                }
                let (path, name) = (folder.join(entry.name), entry.name.to_string_lossy());
                let file = || File::in_folder(&folder, &dir, entry.name);
                let has_packages = is_a_store(&folder)
                    || [MODULES, COMMANDS].contains(&&*name)
                    || name.starts_with('@')
                    || is_a_store(&path);
                let may_be_a_package = !name.starts_with('.') && !folder.ends_with(COMMANDS);
                match (entry.kind, &mut own) {
                    (FileKind::Folder, _) if has_packages => pending.push(path),
                    (FileKind::Folder, None) if may_be_a_package => packages.push(path),
                    (FileKind::Folder, Some(_)) if may_be_a_package && top.has_installed(&path) => {
                        packages.push(path);
                    }
                    (FileKind::Folder, own) => {
                        match (self.layout_for(&path, &layout.folders, false)?, own) {
                            (Some(other), _) => self.folder(&path, other)?,
                            (None, None) => self.report_all(&path)?,
                            (None, Some(own)) => {
                                let inner = self.read_package(path, layout)?;
                                pending
                                    .extend(inner.has_modules.then(|| inner.folder.join(MODULES)));
                                own.extend(inner.files);
                            }
                        }
                    }
                    (FileKind::File, _)
                        if folder.ends_with(COMMANDS) && !self.is_hand_made(entry, top) =>
                    {
                        top.commands.push(file()?);
                    }
                    (FileKind::File, Some(own)) => own.push(file()?),
                    (FileKind::File, None) => self.report(&file()?),
                    _ if top.has_no_origin(&path) => self.report(&file()?),
                    _ => {}
                }
            }
        }
        Ok(packages)
    }

    /// Some commands have the names that people give to their own files.
    fn is_hand_made(&self, command: Entry, top: &NodeModules) -> bool {
        self.context.config.outputs.handwritten.matches_entry(command)
            && !top.listed.has(command.name)
    }

    /// Reports the folders at the top that no installer has put there, and takes them out of `folders`.
    fn take_out_unlisted(
        &self,
        top: &mut NodeModules,
        folders: &mut Vec<PathBuf>,
    ) -> ItemResult<()> {
        let (packages, others): (Vec<_>, Vec<_>) =
            folders.drain(..).partition(|folder| Package::is_at(folder));
        let named = packages.iter().filter(|folder| top.is_listed(folder)).count();
        let is_listed_link =
            |entry: Entry| entry.kind == FileKind::Symlink && top.listed.has(entry.name);
        let has_records = named > 0 || open(top.path)?.1.iter().any(is_listed_link);
        top.is_current = has_records && top.stamps.is_some() && named * 2 >= packages.len();
        let is_foreign = |folder: &mut PathBuf| {
            top.is_current && !top.is_in_store(folder) && !top.is_listed(folder)
        };
        *folders = packages;
        for folder in folders.extract_if(.., is_foreign).chain(others) {
            if has_records || top.stamps.as_ref().is_some_and(|stamps| is_after(&folder, stamps)) {
                self.report_all(&folder)?;
            } else {
                self.folder(&folder, self.layout("open"))?;
            }
        }
        Ok(())
    }

    fn report_all(&self, folder: &Path) -> ItemResult<()> {
        self.folder(folder, self.layout("foreign"))
    }
}

fn is_after(folder: &Path, stamps: &Stamps) -> bool {
    date_of(folder) > Some(stamps.last() + PAUSE)
}
