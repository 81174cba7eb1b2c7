//! Searches folders for repositories. Reads names only, and no folder that the survey will read.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gleaner_fs::{Descent, Dir, FileKind, GraveName, Visitor};

use crate::config::Outputs;
use crate::disk::link::Link;
use crate::git::layout::{Checkout, is_git_dir};
use crate::model::{Fault, Observer};

#[derive(Default)]
pub(super) struct Found {
    /// Each with whether the way to it led through a hidden folder.
    pub(super) checkouts: Vec<(Checkout, bool)>,
    pub(super) broken_worktrees: Vec<(PathBuf, Fault)>,
    pub(super) bare: Vec<PathBuf>,
    /// The links seen, and the folders in main checkouts that were passed over.
    pub(super) links: Vec<Link>,
    pub(super) unread: Vec<PathBuf>,
}

pub(super) struct Search<'a> {
    pub(super) home: &'a Path,
    pub(super) outputs: &'a Outputs,
    /// Other roots, trees that are known already, and mounts that may hang.
    pub(super) barriers: HashSet<PathBuf>,
    pub(super) observer: &'a dyn Observer,
    pub(super) found: Mutex<Found>,
}

pub(super) struct Place {
    path: PathBuf,
    in_checkout: bool,
    hidden: bool,
}

impl Search<'_> {
    pub(super) fn run(self, roots: &[PathBuf]) -> Found {
        let start = |root: &PathBuf| {
            (root.clone(), Place { path: root.clone(), in_checkout: false, hidden: false })
        };
        gleaner_fs::walk(&self, roots.iter().map(start).collect());
        self.found.into_inner().unwrap()
    }

    /// Notes the checkout at `place`, and says whether the search goes on inside it.
    fn enter_checkout(&self, place: &mut Place) -> bool {
        let checkout = Checkout::at(&place.path);
        let mut found = self.found.lock().unwrap();
        match checkout {
            Ok(Some(checkout)) => {
                let is_linked = checkout.is_linked();
                // A home that is a repository of dotfiles is still just the home.
                let is_home = self.home.starts_with(&place.path);
                place.in_checkout |= !is_home;
                found.checkouts.push((checkout, place.hidden));
                is_home || !is_linked
            }
            Err(reason) if place.path.join(".git").is_file() && !place.in_checkout => {
                found.broken_worktrees.push((place.path.clone(), reason));
                false
            }
            _ => true,
        }
    }
}

impl Visitor for Search<'_> {
    type Place = Place;

    fn visit(&self, mut place: Place, folder: io::Result<&Dir>) -> Descent<Place> {
        let mut descent = Vec::new();
        // What cannot be read holds nothing that could be deleted.
        let Ok((dir, listing)) = folder.and_then(|dir| Ok((dir, dir.list()?))) else {
            return descent;
        };
        if self.observer.should_stop() {
            return descent;
        }
        self.observer.advanced(listing.iter().count() as u64);
        if listing.kind_of(".git").is_some() {
            if !self.enter_checkout(&mut place) {
                return descent;
            }
        } else if is_git_dir(&listing) {
            self.found.lock().unwrap().bare.push(place.path);
            return descent;
        }
        let is_home = place.path == self.home;
        for entry in listing.iter() {
            if entry.kind == FileKind::Symlink {
                self.found.lock().unwrap().links.extend(Link::read(dir, &place.path, entry.name));
            }
            if entry.kind != FileKind::Folder
                || entry.name == ".git"
                || GraveName::matches(entry.name)
            {
                continue;
            }
            let is_hidden = entry.name.as_encoded_bytes().starts_with(b".");
            let path = place.path.join(entry.name);
            if (is_home && (is_hidden || entry.name == "Library")) || self.barriers.contains(&path)
            {
                continue;
            }
            let is_built = self.outputs.installed.matches_entry(entry)
                || !self.outputs.rule.candidates(entry.name, &listing).is_empty();
            if !is_built {
                let below = Place {
                    path,
                    in_checkout: place.in_checkout,
                    hidden: place.hidden || is_hidden,
                };
                descent.push((entry.name.to_owned(), below));
            } else if place.in_checkout {
                self.found.lock().unwrap().unread.push(path);
            }
        }
        descent
    }
}
