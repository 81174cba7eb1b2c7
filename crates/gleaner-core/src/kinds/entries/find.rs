//! Matches the buckets' patterns against a store's folders. Each folder is listed once, and no link
//! is followed or taken for an entry.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gleaner_fs::{Dir, Entry, FileKind, Listing};
use rayon::prelude::*;

use super::survey::joined;
use super::units::Unit;
use crate::config::stores::{Bucket, EntryPattern};
use crate::model::error::if_present;
use crate::model::paths::{child, is_own};
use crate::model::threads::in_own_pool;
use crate::model::{Environment, cannot};
use crate::pattern::{Expander, Hidden, Links, Match, NameGlob};
use crate::state::skip_cache::WatchedPath;

/// What gleaner itself leaves in a store has such a name: trash entries, and what it has set aside.
const OWN_PREFIX: &[u8] = b".gleaner-";

const EXPANDER: Expander = Expander(Hidden::OnlyByDot, Links::NotFollowed);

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
    pub(super) root: &'a Path,
    env: &'a Environment,
    listings: HashMap<PathBuf, Rc<Listing>>,
    watched: Vec<WatchedPath>,
    warnings: Vec<String>,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(root: &'a Path, env: &'a Environment) -> Self {
        Self { root, env, listings: HashMap::new(), watched: Vec::new(), warnings: Vec::new() }
    }

    /// Returns each folder as it was before it was listed.
    pub(super) fn finish(mut self, warnings: &mut Vec<String>) -> Vec<WatchedPath> {
        warnings.append(&mut self.warnings);
        self.watched
    }

    pub(super) fn listed(&self, folder: &Path) -> Option<&Listing> {
        self.listings.get(folder).map(|listing| &**listing)
    }

    fn list(&mut self, folder: &Path) -> Rc<Listing> {
        let listing = self.listings.entry(folder.to_owned()).or_insert_with(|| {
            self.watched.push(WatchedPath::of(folder));
            let listed = if_present(Dir::open_exact(folder).and_then(|dir| dir.list_wide()));
            let warn = |error| self.warnings.push(cannot("read", folder, &error).into());
            Rc::new(listed.map_err(warn).ok().flatten().unwrap_or_default())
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
    fn matches_of(&mut self, bucket: &Bucket, EntryPattern(pattern): &EntryPattern) -> Matches {
        let (last, above) = pattern.levels.split_last().expect("an entry has a name");
        let (root, env) = (self.root, self.env);
        let admits = |Match { path, kind, .. }: &Match| {
            let entry =
                Entry { name: path.file_name().unwrap_or_default(), kind: FileKind::Folder };
            *kind == Some(entry.kind)
                && may_be_taken(bucket, root, env, path.parent().unwrap_or(root))(entry)
        };
        let folders = EXPANDER.expand(Match::start(root, above), |it| self.list(it), admits);
        let folders: Vec<_> = folders.map(|folder| folder.path).collect();
        let children = |folder: &PathBuf| self.children(bucket, folder, last, pattern.folders_only);
        let mut units = joined(folders.iter().map(children));
        if let Some(file) = &bucket.holding {
            units.retain(|unit| unit.entry.join(file).symlink_metadata().is_ok());
        }
        let wide = match &folders[..] {
            [path] if units.len() >= WIDE => Some(WideFolder {
                is_filled: self.listings[path].iter().len() == units.len(),
                path: path.clone(),
            }),
            _ => None,
        };
        Matches { units, wide }
    }

    /// The last level of a pattern. It is not left to the expander, since it may have a million names.
    fn children(
        &mut self,
        bucket: &Bucket,
        folder: &Path,
        glob: &NameGlob,
        folders_only: bool,
    ) -> Vec<Unit> {
        let may_be_taken = may_be_taken(bucket, self.root, self.env, folder);
        let unit = |glob: &NameGlob, entry: Entry| {
            let is_of_the_sort = match entry.kind {
                FileKind::Folder => folders_only || !bucket.files_only,
                kind => kind == FileKind::File && !folders_only,
            };
            (is_of_the_sort && EXPANDER.0.matches(glob, entry.name) && may_be_taken(entry))
                .then(|| Unit::new(child(folder, entry.name), Vec::new()))
        };
        let listing = &*self.list(folder);
        let count = listing.iter().len();
        if count < WIDE {
            return listing.iter().filter_map(|entry| unit(glob, entry)).collect();
        }
        // With one result for each name, the threads write straight into the list.
        let each = (0..count).into_par_iter().with_min_len(8 * WIDE);
        let each = each.map_init(|| glob.for_a_thread(), |own, at| unit(own, listing.at(at)));
        let mut found = in_own_pool(|| each.map(Option::unwrap_or_default).collect::<Vec<_>>());
        found.retain(|unit| !unit.entry.as_os_str().is_empty());
        found.shrink_to_fit();
        found
    }
}

/// A test for the names in `folder`: neither gleaner's own, nor skipped, nor another user's in a temp folder.
fn may_be_taken<'a>(
    bucket: &'a Bucket,
    root: &Path,
    env: &Environment,
    folder: &'a Path,
) -> impl Fn(Entry) -> bool + use<'a> {
    let below_root = folder.strip_prefix(root).unwrap_or(folder);
    let (depth, is_shared) = (below_root.iter().count(), env.is_temp(folder));
    move |entry| {
        !entry.name.as_encoded_bytes().starts_with(OWN_PREFIX)
            && !bucket.skip.matches(below_root, depth, entry)
            && (!is_shared || is_own(&child(folder, entry.name)))
    }
}
