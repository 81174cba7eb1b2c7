//! Matches the buckets' patterns against a store's folders. Each folder is listed once, and no link
//! is followed or taken for an entry.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::OnceLock;

use gleaner_fs::{Dir, Entry, FileKind, Listing};
use globset::GlobSet;
use rayon::prelude::*;

use super::survey::joined;
use super::units::Unit;
use crate::config::patterns::glob_of_any_length;
use crate::config::stores::{Bucket, EntryPattern};
use crate::model::error::if_present;
use crate::model::paths::{child, is_own};
use crate::model::threads::in_own_pool;
use crate::model::{Environment, cannot};
use crate::state::rest::Stamp;

/// What gleaner itself leaves in a store has such a name: trash entries, and what it has set aside.
const OWN_PREFIX: &[u8] = b".gleaner-";

/// A folder with so many entries is worth taking shortcuts for.
const WIDE: usize = 1_000;

/// What a bucket's patterns have matched, with no companions yet.
pub(crate) struct Matches {
    /// In the order of their paths' bytes, unless they are all of one `wide` folder. Sorting so many would
    /// take long, and their listing's order is the quickest to measure them in.
    pub(crate) units: Vec<Unit>,
    pub(super) wide: Option<WideFolder>,
}

pub(super) struct WideFolder {
    pub(super) path: PathBuf,
    /// There is nothing else in it.
    pub(super) is_filled: bool,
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
            let listed = if_present(Dir::open_exact(folder).and_then(|dir| dir.list_wide()));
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

    pub(crate) fn matches(&mut self, bucket: &Bucket) -> Matches {
        let each = bucket.entries.iter().map(|pattern| self.matches_of(bucket, pattern));
        let mut each: Vec<_> = each.filter(|found| !found.units.is_empty()).collect();
        if let [Matches { wide: Some(_), .. }] = each[..] {
            return each.remove(0);
        }
        let mut units = joined(each.into_iter().map(|found| found.units));
        // By their bytes, which is much quicker than name by name.
        let order = |a: &Unit, b: &Unit| a.entry.as_os_str().cmp(b.entry.as_os_str());
        if units.len() < WIDE {
            units.sort_unstable_by(order);
        } else {
            in_own_pool(|| units.par_sort_unstable_by(order));
        }
        units.dedup_by(|a, b| order(a, b).is_eq());
        Matches { units, wide: None }
    }

    /// Those of one pattern, which are not sorted.
    fn matches_of(&mut self, bucket: &Bucket, pattern: &EntryPattern) -> Matches {
        let (mut units, mut only_folder) = (vec![Unit::alone(self.root.to_owned())], None);
        for (depth, name) in pattern.names.iter().enumerate() {
            let folders_only = pattern.folders_only || depth + 1 < pattern.names.len();
            only_folder = None;
            if name == "**" {
                let mut next = 0;
                while let Some(folder) = units.get(next).map(|unit| unit.entry.clone()) {
                    units.extend(self.children(bucket, &folder, (&NamePattern::new("*"), true)));
                    next += 1;
                }
                continue;
            }
            if let [only] = &units[..] {
                only_folder = Some(only.entry.clone());
            }
            let name = NamePattern::new(name);
            let children = |unit: &Unit| self.children(bucket, &unit.entry, (&name, folders_only));
            units = joined(units.iter().map(children));
        }
        if let Some(file) = &bucket.holding {
            units.retain(|unit| unit.entry.join(file).symlink_metadata().is_ok());
        }
        let wide = only_folder.filter(|_| units.len() >= WIDE).map(|path| WideFolder {
            is_filled: self.listings[&path].iter().len() == units.len(),
            path,
        });
        Matches { units, wide }
    }

    fn children(
        &mut self,
        bucket: &Bucket,
        folder: &Path,
        (pattern, folders_only): (&NamePattern, bool),
    ) -> Vec<Unit> {
        let below_root = folder.strip_prefix(self.root).unwrap_or(folder);
        let (depth, is_shared) = (below_root.iter().count(), self.env.is_temp(folder));
        let is_match = |pattern: &NamePattern, entry: Entry| {
            let is_of_the_sort = match entry.kind {
                FileKind::Folder => folders_only || !bucket.files_only,
                kind => kind == FileKind::File && !folders_only,
            };
            is_of_the_sort
                && pattern.matches(entry.name)
                && !bucket.skip.matches(below_root, depth, entry)
                && (!is_shared || is_own(&child(folder, entry.name)))
        };
        let listing = &*self.list(folder);
        let unit = |pattern: &NamePattern, entry: Entry| {
            is_match(pattern, entry).then(|| Unit::alone(child(folder, entry.name)))
        };
        let count = listing.iter().len();
        if count < WIDE {
            return listing.iter().filter_map(|entry| unit(pattern, entry)).collect();
        }
        // Threads that share a compiled pattern wait for each other. With one result for each name, they
        // write straight into the list.
        let each = (0..count).into_par_iter().with_min_len(8 * WIDE);
        let each = each.map_init(|| pattern.for_a_thread(), |own, at| unit(own, listing.at(at)));
        let mut found = in_own_pool(|| each.map(Option::unwrap_or_default).collect::<Vec<_>>());
        found.retain(|unit| !unit.entry.as_os_str().is_empty());
        found.shrink_to_fit();
        found
    }
}

/// One name of an entry pattern.
struct NamePattern<'p> {
    text: &'p str,
    /// Its text up to the first wildcard. Most names fail on this, so that it need not be compiled.
    start: &'p str,
    has_wildcard: bool,
    compiled: OnceLock<GlobSet>,
}

impl<'p> NamePattern<'p> {
    fn new(text: &'p str) -> Self {
        Self {
            text,
            start: text.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default(),
            has_wildcard: text.contains(['*', '?', '[', '{']),
            compiled: OnceLock::new(),
        }
    }

    fn compiled(&self) -> &GlobSet {
        self.compiled
            .get_or_init(|| GlobSet::new(glob_of_any_length(self.text)).unwrap_or_default())
    }

    fn for_a_thread(&self) -> Self {
        Self { compiled: self.compiled().clone().into(), ..*self }
    }

    fn matches(&self, name: &OsStr) -> bool {
        let bytes = name.as_encoded_bytes();
        let is_hidden = bytes.starts_with(b".") && !self.text.starts_with('.');
        !is_hidden
            && !bytes.starts_with(OWN_PREFIX)
            && bytes.starts_with(self.start.as_bytes())
            && (self.text == "*"
                || name == self.text
                || (self.has_wildcard && self.compiled().is_match(name)))
    }
}
