//! Searches folders for repositories, and the temp folders also for outputs that lie in none. Reads names
//! only, and no folder that the survey will read.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use gleaner_fs::{Descent, Dir, FileKind, Listing, Stamp, TrashName, Visitor, current_user};

use super::memory::Visited;
use super::temp::TempArea;
use crate::config::Outputs;
use crate::config::manifest::Rule;
use crate::disk::link::Link;
use crate::git::layout::{Checkout, has_dot_git, is_git_dir};
use crate::kinds::trees::unseen::{Unseen, is_a_media_library};
use crate::model::{ItemError, Observer};
use crate::pattern::NameGlob;

#[derive(Default)]
pub(super) struct SearchResults {
    /// Each with whether the way to it led through a hidden folder.
    pub(super) checkouts: Vec<(Checkout, bool)>,
    pub(super) broken_worktrees: Vec<(PathBuf, ItemError)>,
    pub(super) bare: Vec<PathBuf>,
    /// The folders in a temp folder that are, or hold, an output that its tool has marked.
    pub(super) loose: BTreeSet<PathBuf>,
    /// Such outputs elsewhere, in no checkout.
    pub(super) marked: Vec<PathBuf>,
    /// The folders in checkouts that have one of the `place_names` in them.
    pub(super) subfolders: BTreeSet<PathBuf>,
    /// The links seen, and the outputs and installed software that were passed over.
    pub(super) links: Vec<Link>,
    pub(super) unread: Vec<PathBuf>,
    pub(super) unseen: Vec<Unseen>,
    pub(super) with_sought_files: Vec<PathBuf>,
    pub(super) visited: Visited,
    /// How many names were read.
    pub(super) names: usize,
}

pub(super) struct RepositorySearch<'a> {
    pub(super) home: &'a Path,
    pub(super) outputs: &'a Outputs,
    pub(super) temp: &'a TempArea,
    /// The names with which an agent's place in a repository begins, such as `.claude`.
    pub(super) place_names: Vec<&'a str>,
    /// The names of the files that are references wherever they lie.
    pub(super) sought: Vec<&'a NameGlob>,
    /// Other roots, trees that are known already, and mounts that may hang.
    pub(super) barriers: HashSet<PathBuf>,
    pub(super) observer: &'a dyn Observer,
    /// If the run will search again: from this moment on, a folder's change is too recent to rely on its stamp.
    pub(super) settled_before: Option<SystemTime>,
    pub(super) found: Mutex<SearchResults>,
}

/// A folder that the search has come to.
pub(super) struct SearchedFolder {
    path: PathBuf,
    in_checkout: bool,
    /// The way to it led through a hidden folder.
    hidden: bool,
    /// Set in a temp folder.
    temp: Option<InTemp>,
}

#[derive(Default)]
struct InTemp {
    /// The outermost folder on the way here that has a project's files.
    project: Option<Arc<Path>>,
    /// The rules that this folder's name and neighbours fit.
    rules: Vec<Arc<Rule>>,
}

impl RepositorySearch<'_> {
    pub(super) fn run(self, roots: &[PathBuf]) -> SearchResults {
        let start = |root: &PathBuf| {
            let (path, temp) = (root.clone(), self.temp.has(root).then(InTemp::default));
            (root.clone(), SearchedFolder { path, in_checkout: false, hidden: false, temp })
        };
        gleaner_fs::walk(&self, roots.iter().map(start).collect());
        self.found.into_inner().unwrap()
    }

    /// Records the checkout at `folder`, and says whether the search goes on inside it.
    fn enter_checkout(&self, folder: &mut SearchedFolder) -> bool {
        let checkout = Checkout::at(&folder.path);
        let mut found = self.found.lock().unwrap();
        match checkout {
            Ok(Some(checkout)) => {
                let is_linked = checkout.is_linked();
                // A home that is a repository of dotfiles is still just the home.
                let is_home = self.home.starts_with(&folder.path);
                folder.in_checkout |= !is_home;
                found.checkouts.push((checkout, folder.hidden));
                is_home || !is_linked
            }
            Err(reason) if folder.path.join(".git").is_file() && !folder.in_checkout => {
                found.broken_worktrees.push((folder.path.clone(), reason));
                false
            }
            _ => true,
        }
    }

    /// For a folder in a temp folder and in no checkout. Records an output at `path`, and says whether the
    /// search goes on inside it.
    fn enter_loose(&self, path: &Path, temp: &mut InTemp, dir: &Dir, listing: &Listing) -> bool {
        let manifest = &self.outputs.rule;
        let accepts =
            |rule: &Arc<Rule>| rule.is_signed(listing) && rule.accepts_contents(path, dir, listing);
        if temp.rules.iter().any(accepts) || manifest.by_marks(dir, listing).is_some() {
            self.found.lock().unwrap().loose.insert(temp.project.as_deref().unwrap_or(path).into());
            return false;
        }
        if temp.project.is_none() && manifest.is_project(listing) {
            temp.project = Some(path.into());
        }
        !self.outputs.installed.matches_folder(path.file_name().unwrap_or_default())
    }
}

impl Visitor for RepositorySearch<'_> {
    type Position = SearchedFolder;

    fn visit(&self, folder: SearchedFolder, opened: io::Result<&Dir>) -> Descent<SearchedFolder> {
        let mut is_barren = false;
        let Some(moment) = self.settled_before else {
            return self.read(folder, opened, &mut is_barren);
        };
        // Before it is listed, so that any later change shows.
        let before = opened.as_ref().ok().and_then(|dir| dir.metadata().ok());
        let path = folder.path.clone();
        let descent = self.read(folder, opened, &mut is_barren);
        // A filesystem with no birth time may not keep a change time either.
        let settled = before.filter(|it| is_barren && it.born.is_some() && it.changed < moment);
        self.found
            .lock()
            .unwrap()
            .visited
            .0
            .push((path, settled.map(|it| Stamp::from(&it).numbers())));
        descent
    }
}

impl RepositorySearch<'_> {
    /// Sets `is_barren` if the folder's own names add nothing to the results.
    fn read(
        &self,
        mut folder: SearchedFolder,
        opened: io::Result<&Dir>,
        is_barren: &mut bool,
    ) -> Descent<SearchedFolder> {
        let mut descent = Vec::new();
        let (dir, listing) = match opened.and_then(|dir| Ok((dir, dir.list()?))) {
            Ok(read) => read,
            // Much of a temp folder is other users'.
            Err(_) if folder.temp.is_some() => return descent,
            Err(error) => {
                self.found.lock().unwrap().unseen.extend(Unseen::new(folder.path, &error));
                return descent;
            }
        };
        if self.observer.should_stop() {
            return descent;
        }
        self.observer.advanced(listing.iter().len() as u64);
        self.found.lock().unwrap().names += listing.iter().len();
        let is_temp_folder = self.temp.folders.contains(&folder.path);
        if is_temp_folder {
            // The temp folder itself is no project, whatever has been left in it.
        } else if folder.temp.is_some()
            && !dir.metadata().is_ok_and(|its| its.owner == current_user())
        {
            return descent;
        } else if has_dot_git(dir, &listing) {
            if !self.enter_checkout(&mut folder) {
                return descent;
            }
        } else if is_git_dir(&listing) {
            self.found.lock().unwrap().bare.push(folder.path);
            return descent;
        } else if let Some(temp) = folder.temp.as_mut().filter(|_| !folder.in_checkout)
            && !self.enter_loose(&folder.path, temp, dir, &listing)
        {
            return descent;
        } else if folder.temp.is_none()
            && !folder.in_checkout
            && listing.iter().any(|it| it.kind == FileKind::Folder)
            && self.outputs.rule.by_marks(dir, &listing).is_some()
        {
            let mut found = self.found.lock().unwrap();
            found.unread.push(folder.path.clone());
            found.marked.push(folder.path);
            return descent;
        }
        let (is_home, is_loose) =
            (folder.path == self.home, folder.temp.is_some() && !folder.in_checkout);
        let is_in_a_project = folder.temp.as_ref().is_some_and(|temp| temp.project.is_some());
        *is_barren = folder.temp.is_none();
        for entry in listing.iter() {
            *is_barren &= entry.kind != FileKind::Symlink;
            // A link that is left lying in a temp folder, in no project, is nothing that anyone depends on.
            if entry.kind == FileKind::Symlink && (!is_loose || is_in_a_project) {
                self.found.lock().unwrap().links.extend(Link::read(dir, &folder.path, entry.name));
            }
            let is_folder = entry.kind == FileKind::Folder;
            if !is_folder && self.sought.iter().any(|it| it.matches(entry.name)) {
                self.found.lock().unwrap().with_sought_files.push(folder.path.clone());
                *is_barren = false;
            }
            let is_hidden = entry.name.as_encoded_bytes().starts_with(b".");
            *is_barren &= entry.name != ".git"
                && !self.place_names.iter().any(|it| is_folder && entry.name == *it);
            if !is_folder || entry.name == ".git" || TrashName::matches(entry.name) {
                continue;
            }
            let path = folder.path.join(entry.name);
            if (is_home && (is_hidden || entry.name == "Library"))
                || is_a_media_library(&path)
                || self.barriers.contains(&path)
                || gleaner_fs::has_another_name(&path)
            {
                *is_barren = false;
                continue;
            }
            if folder.in_checkout && self.place_names.iter().any(|name| entry.name == *name) {
                self.found.lock().unwrap().subfolders.insert(folder.path.clone());
            }
            let rules = if is_temp_folder {
                Vec::new()
            } else {
                self.outputs.rule.candidates(entry.name, &listing)
            };
            if is_loose || (rules.is_empty() && !self.outputs.installed.matches_entry(entry)) {
                let hidden = folder.hidden || (is_hidden && !is_loose);
                let temp =
                    folder.temp.as_ref().map(|it| InTemp { project: it.project.clone(), rules });
                let below = SearchedFolder { path, in_checkout: folder.in_checkout, hidden, temp };
                descent.push((entry.name.to_owned(), below));
            } else {
                self.found.lock().unwrap().unread.push(path);
                *is_barren = false;
            }
        }
        descent
    }
}
