//! What a caller asks one run to consider.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::text::quote;
use super::units::duration_as_typed;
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
    /// History that has been idle for this long goes into the attic, whatever its store's limits are.
    pub history_older_than: Option<Duration>,
    /// Closed logs and task output go, whatever their age.
    pub logs: bool,
    /// Dead files go from the outputs of every tree and main checkout, and not only from agents' trees.
    pub trim: bool,
    /// Somebody will read what else holds the space: open files, and folders that no profile knows.
    pub(crate) looks_around: bool,
    /// Shared package caches are pruned, each by its own tool.
    pub caches: bool,
    /// Only this store, for a host that is starting.
    pub(crate) store: Option<String>,
    /// Only this branch, and the tree that has it out.
    pub(crate) branch: Option<String>,
    /// Only the items at the PATHs are shown, so what cannot bear on those need not be sized.
    pub(crate) explains: bool,
    /// The report leaves out the entries that nothing keeps but being within their limits.
    /// Their stores' summaries still count them.
    pub brief: bool,
    /// Beyond the thousand largest entries of a store, the report has one item for all that are alike,
    /// which keeps the memory low. See [`Item::count`](super::Item::count) and
    /// [`Item::parts`](super::Item::parts). The JSON still lists each one.
    pub summed: bool,
    /// What is large, and had nothing to give at the last pass, is not read again unless it has changed.
    pub(crate) skips_unchanged: bool,
    /// The repositories are those that an earlier pass has found, for as long as nothing is to go.
    pub(crate) recalls_the_search: bool,
    /// Nobody reads why things were kept, so the survey may stop at the first hold.
    pub(crate) unattended: bool,
    /// Nothing goes early, even on a short disk.
    pub(crate) keeps_to_the_waits: bool,
    /// Each of the `paths` is a tree that the user is done with.
    pub(crate) removes: bool,
    /// Free this many bytes, early if need be, and no more. The cheapest losses come first.
    pub free: Option<u64>,
    /// A tree that only its own work holds goes too, once that work is on the shelf.
    pub shelve: bool,
    /// Hand-made linked worktrees go too, on the same proof as an agent's.
    pub all_trees: bool,
}

impl Request {
    /// For trees that are done with, whatever their age and whoever made them. Each goes whole or not at
    /// all: its own work onto the shelf, and its branch too if that has landed. One that stays is among the
    /// report's errors.
    pub fn removing(trees: Vec<PathBuf>) -> Self {
        Self {
            paths: trees,
            older_than: Some(Duration::ZERO),
            only: vec![Kind::Output, Kind::Tree, Kind::Branch],
            shelve: true,
            all_trees: true,
            keeps_to_the_waits: true,
            removes: true,
            ..Self::default()
        }
    }

    /// The options of `gleaner apply` that ask for this, apart from `--free`.
    pub(crate) fn options(&self) -> Vec<String> {
        let flags = [
            ("--checkouts", self.checkouts),
            ("--all-branches", self.all_branches),
            ("--all-trees", self.all_trees),
            ("--shelve", self.shelve),
            ("--history", self.history),
            ("--logs", self.logs),
            ("--trim", self.trim),
            ("--caches", self.caches),
            ("--offline", self.offline),
        ];
        let flags = flags.into_iter().filter(|&(_, is_on)| is_on).map(|(flag, _)| flag.to_owned());
        let kinds: Vec<_> = self.only.iter().map(Kind::to_string).collect();
        let only = (!kinds.is_empty()).then(|| format!("--only {}", kinds.join(",")));
        let times =
            [("--older-than", self.older_than), ("--history-older-than", self.history_older_than)];
        let times =
            times.map(|(option, time)| Some(format!("{option} {}", duration_as_typed(time?))));
        flags.chain(only).chain(times.into_iter().flatten()).collect()
    }

    pub(crate) fn wants(&self, kind: Kind) -> bool {
        self.only.is_empty() || self.only.contains(&kind)
    }

    /// Whether somebody will read what else could be freed.
    pub(crate) fn makes_offers(&self) -> bool {
        !self.unattended && !self.keeps_to_the_waits
    }

    /// Whether the outputs of main checkouts are read, even where there is room.
    pub(crate) fn looks_into_checkouts(&self) -> bool {
        self.checkouts || self.trim
    }

    /// What is `other` follows from what is not, and scraps lie in both, so asking for those means finding every kind.
    pub(crate) fn must_find(&self, kind: Kind) -> bool {
        self.wants(kind) || self.only.contains(&Kind::Other) || self.only.contains(&Kind::Scrap)
    }

    pub(crate) fn scope(&self, env: &Environment) -> Result<Scope> {
        let real = |typed: &PathBuf| {
            let path = env.existing(typed)?;
            if path.is_dir() {
                path.read_dir().map_err(|error| Error::usage(cannot("open", typed, &error)))?;
            }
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

/// The command that asks for `request` in these `paths`, apart from `--free`.
pub fn apply_command(request: &Request, paths: &[PathBuf]) -> String {
    let words = ["gleaner apply".to_owned()].into_iter().chain(paths.iter().map(quote));
    words.chain(request.options()).collect::<Vec<_>>().join(" ")
}
