//! What a caller asks one run to consider.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::pressure::Pressure;
use super::{Environment, Error, Kind, Result, cannot};

/// What one scan or apply is asked to consider. The default is everything, with the usual waits.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "independent options")]
pub struct Request {
    /// Only what lies under these, and the worktrees of the repositories under them.
    pub paths: Vec<PathBuf>,
    /// Replaces the waiting times for this run. Zero is no wait.
    pub older_than: Option<Duration>,
    /// Only items of these kinds. Empty means all.
    pub only: Vec<Kind>,
    /// Ordinary main checkouts lose their outputs too.
    pub checkouts: bool,
    /// Every local branch is considered, not only those of sessions.
    pub all_branches: bool,
    /// No forge is asked. What one has answered before still counts.
    pub offline: bool,
    /// History goes too, into the attic, where its store's limits ask for it.
    pub history: bool,
    /// Shared package caches are pruned, each by its own tool.
    pub caches: bool,
    /// Only this store, for a host that is starting.
    pub(crate) store: Option<String>,
    /// The report leaves out the entries that nothing keeps but being within their limits.
    /// Their stores' summaries still count them.
    pub brief: bool,
    /// Beyond the thousand largest entries of a store, the report has one item for all that are alike,
    /// which keeps the memory low. See [`Item::count`](super::Item::count) and
    /// [`Item::parts`](super::Item::parts). The JSON still lists each one.
    pub summed: bool,
    /// What is large, and had nothing to give at the last pass, is not read again unless it has changed.
    pub(crate) skips_unchanged: bool,
    /// Nobody reads why things were kept, so the survey may stop at the first hold.
    pub(crate) unattended: bool,
    /// For a pass on disks that are below `keep_free`.
    pub(crate) pressure: Option<Pressure>,
    /// Stop once this many bytes would be freed, taking the cheapest losses first.
    pub free: Option<u64>,
    /// A tree that only its own work holds goes too, once that work is on the shelf.
    pub shelve: bool,
    /// Hand-made linked worktrees go too, on the same proof as an agent's.
    pub all_trees: bool,
}

impl Request {
    pub(crate) fn wants(&self, kind: Kind) -> bool {
        self.only.is_empty() || self.only.contains(&kind)
    }

    /// What is `other` follows from what is not, so asking for that means finding every kind.
    pub(crate) fn must_find(&self, kind: Kind) -> bool {
        self.wants(kind) || self.only.contains(&Kind::Other)
    }

    pub(crate) fn scope(&self, env: &Environment) -> Result<Scope> {
        let real = |typed: &PathBuf| {
            let path = env.existing(typed)?;
            std::fs::read_dir(&path)
                .map_err(|error| Error::usage(cannot("open", typed, &error)))?;
            Ok(path)
        };
        self.paths.iter().map(real).collect::<Result<_>>().map(Scope)
    }
}

/// The real paths that a run is narrowed to. None means no narrowing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope(pub(crate) Vec<PathBuf>);

impl Scope {
    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.0.is_empty() || self.0.iter().any(|named| path.starts_with(named))
    }

    pub(crate) fn reaches_into(&self, path: &Path) -> bool {
        self.0.iter().any(|named| named.starts_with(path))
    }
}
