//! Matches the buckets' patterns against a store's folders. Each folder is listed once, and no link
//! is followed or taken for an entry.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gleaner_fs::{Dir, Entry, FileKind, Listing};
use globset::GlobSet;
use rayon::prelude::*;

use crate::config::patterns::glob_of_any_length;
use crate::config::stores::{Bucket, EntryPattern};
use crate::model::error::if_present;
use crate::model::paths::{child, folder_of, is_own};
use crate::model::threads::in_own_pool;
use crate::model::{Environment, cannot};
use crate::state::rest::Stamp;

/// What gleaner itself leaves in a store has such a name: graves, and what it has set aside.
const OWN_PREFIX: &[u8] = b".gleaner-";

/// A folder with so many entries is worth taking shortcuts for.
const WIDE: usize = 1_000;

/// Paths that are made in this order are sorted already, and lie in memory as every later step reads them.
fn by_name(listing: &Listing) -> Vec<Entry<'_>> {
    let start = |entry: &Entry| {
        let mut start = [0; 8];
        start.iter_mut().zip(entry.name.as_encoded_bytes()).for_each(|(to, from)| *to = *from);
        u64::from_be_bytes(start)
    };
    let mut entries: Vec<_> = listing.iter().map(|entry| (start(&entry), entry)).collect();
    entries.sort_unstable_by_key(|(start, entry)| (*start, entry.name));
    entries.into_iter().map(|(_, entry)| entry).collect()
}

pub(crate) struct Finder<'a> {
    root: &'a Path,
    /// In a temp folder, only the user's own files and folders match.
    env: &'a Environment,
    listings: HashMap<PathBuf, Rc<Listing>>,
    stamps: Vec<Stamp>,
    warnings: Vec<String>,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(root: &'a Path, env: &'a Environment) -> Self {
        Self { root, env, listings: HashMap::new(), stamps: Vec::new(), warnings: Vec::new() }
    }

    /// Returns each folder as it was before it was listed.
    pub(super) fn finish(mut self, warnings: &mut Vec<String>) -> Vec<Stamp> {
        warnings.append(&mut self.warnings);
        self.stamps
    }

    fn list(&mut self, folder: &Path) -> Rc<Listing> {
        let listing = self.listings.entry(folder.to_owned()).or_insert_with(|| {
            self.stamps.push(Stamp::of(folder));
            let listed = if_present(Dir::open_exact(folder).and_then(|dir| dir.list()));
            Rc::new(
                listed
                    .map_err(|error| self.warnings.push(cannot("read", folder, &error).into()))
                    .ok()
                    .flatten()
                    .unwrap_or_default(),
            )
        });
        Rc::clone(listing)
    }

    /// The wide folders in which there is nothing but some of `paths`, which are sorted.
    pub(super) fn filled_by(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let siblings =
            paths.chunk_by(|a, b| folder_of(a) == folder_of(b)).filter(|all| all.len() >= WIDE);
        let filled = siblings.filter_map(|all| {
            let folder = Path::new(folder_of(&all[0]));
            (self.listings.get(folder)?.iter().count() == all.len()).then(|| folder.to_owned())
        });
        filled.collect()
    }

    /// The paths that one pattern matches.
    pub(crate) fn matches(&mut self, bucket: &Bucket, pattern: &EntryPattern) -> Vec<PathBuf> {
        let mut level = vec![self.root.to_owned()];
        for (depth, name) in pattern.names.iter().enumerate() {
            let folders_only = pattern.folders_only || depth + 1 < pattern.names.len();
            if name == "**" {
                let mut next = 0;
                while let Some(folder) = level.get(next).cloned() {
                    level.extend(self.children(bucket, &[folder], "*", true));
                    next += 1;
                }
            } else {
                level = self.children(bucket, &level, name, folders_only);
            }
        }
        level.retain(|path| {
            bucket.holding.as_ref().is_none_or(|file| path.join(file).symlink_metadata().is_ok())
        });
        level
    }

    fn children(
        &mut self,
        bucket: &Bucket,
        folders: &[PathBuf],
        pattern: &str,
        folders_only: bool,
    ) -> Vec<PathBuf> {
        let compiled = std::sync::LazyLock::new(|| {
            GlobSet::new(glob_of_any_length(pattern)).unwrap_or_default()
        });
        // Most names fail on this, so that the pattern need not be compiled.
        let start = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
        let mut found = Vec::new();
        for folder in folders {
            let below_root = folder.strip_prefix(self.root).unwrap_or(folder);
            let depth = below_root.iter().count();
            let is_match = |entry: &Entry| {
                let is_hidden =
                    entry.name.as_encoded_bytes().starts_with(b".") && !pattern.starts_with('.');
                let is_of_the_sort = match entry.kind {
                    FileKind::Folder => folders_only || !bucket.files_only,
                    kind => kind == FileKind::File && !folders_only,
                };
                is_of_the_sort
                    && !is_hidden
                    && !entry.name.as_encoded_bytes().starts_with(OWN_PREFIX)
                    && entry.name.as_encoded_bytes().starts_with(start.as_bytes())
                    && (pattern == "*"
                        || entry.name == pattern
                        || (pattern.contains(['*', '?', '[', '{'])
                            && compiled.is_match(entry.name)))
                    && !bucket.skip.matches(below_root, depth, *entry)
            };
            let (listing, is_shared) = (self.list(folder), self.env.is_temp(folder));
            let path_of = |entry: Entry| {
                let path = is_match(&entry).then(|| child(folder, entry.name));
                path.filter(|path| !is_shared || is_own(path))
            };
            if listing.iter().count() < WIDE {
                found.extend(listing.iter().filter_map(path_of));
            } else {
                let entries = by_name(&listing);
                in_own_pool(|| found.par_extend(entries.into_par_iter().filter_map(path_of)));
            }
        }
        found
    }
}
