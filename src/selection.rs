//! The options that `scan`, `apply` and `ui` share, and how they become the library's `Request`.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gleaner_core::internal::apply_command;
use gleaner_core::internal::units::{parse_duration, parse_size};
use gleaner_core::text::quote;
use gleaner_core::{Kind, Request, Result};

/// A size with the text that the user typed, so that a scan can print the matching `apply`.
#[derive(Clone, Debug, PartialEq)]
struct TypedSize {
    text: String,
    bytes: u64,
}

fn typed_size(text: &str) -> Result<TypedSize> {
    Ok(TypedSize { text: text.to_owned(), bytes: parse_size(text)? })
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    use clap::builder::PossibleValue;
    let names = [
        ("output", "outputs"),
        ("tree", "trees"),
        ("branch", "branches"),
        ("entry", "entries"),
        ("cache", "caches"),
        ("other", "others"),
        ("scrap", "scraps"),
    ];
    PossibleValuesParser::new(names.map(|(name, plural)| PossibleValue::new(name).alias(plural)))
        .map(|name| match name.as_str() {
            "output" | "outputs" => Kind::Output,
            "tree" | "trees" => Kind::Tree,
            "branch" | "branches" => Kind::Branch,
            "cache" | "caches" => Kind::Cache,
            "other" | "others" => Kind::Other,
            "scrap" | "scraps" => Kind::Scrap,
            _ => Kind::Entry,
        })
}

/// The options that can change whether an item goes. `why` takes these too.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "flags")]
pub struct Rules {
    /// Wait this long instead of the configured time (3d, "12 hours"; 0 is no wait)
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    older_than: Option<Duration>,

    /// Include ordinary main checkouts that have been idle for 30 days
    #[arg(long)]
    checkouts: bool,

    /// Consider every local branch, not only those of sessions
    #[arg(long)]
    all_branches: bool,

    /// Let hand-made linked worktrees go too, on the same proof as an agent's
    #[arg(long)]
    all_trees: bool,

    /// Let trees with unsaved work go too, once that work is on the shelf
    #[arg(long)]
    shelve: bool,

    /// Let history go too, into the attic, where its store's limits ask for it
    #[arg(long)]
    history: bool,
    /// Move the conversations that have been idle for this long to the attic, whatever their limits (7d)
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    history_older_than: Option<Duration>,
    /// Let closed logs and task output go too, whatever their age
    #[arg(long)]
    logs: bool,

    /// Take the files that no build would use from every tree and main checkout, not only from agents' trees
    #[arg(long)]
    trim: bool,

    /// Prune the shared package caches too, each with its own tool's command
    #[arg(long)]
    caches: bool,

    /// Ask no forge whether a branch was merged
    #[arg(long)]
    offline: bool,
}

impl Rules {
    pub fn request(&self) -> Request {
        let mut request = Request::default();
        request.older_than = self.older_than;
        request.history_older_than = self.history_older_than;
        request.logs = self.logs;
        request.trim = self.trim;
        request.checkouts = self.checkouts;
        request.all_branches = self.all_branches;
        request.all_trees = self.all_trees;
        request.shelve = self.shelve;
        request.offline = self.offline;
        request.history = self.history;
        request.caches = self.caches;
        request
    }
}

#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// Consider only the repositories and trees under these folders [default: everywhere]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    rules: Rules,

    /// Consider only these kinds of item
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = kinds())]
    only: Vec<Kind>,

    /// Free this much and no more, early if need be, cheapest losses first (20GB, "500 MiB")
    #[arg(long, value_name = "SIZE", value_parser = typed_size)]
    free: Option<TypedSize>,

    /// List everything, however long that gets
    #[arg(long)]
    pub all: bool,
}

impl Selection {
    pub fn request(&self) -> Request {
        let mut request = self.rules.request();
        request.paths.clone_from(&self.paths);
        request.only.clone_from(&self.only);
        request.free = self.free.as_ref().map(|given| given.bytes);
        request
    }

    /// For a command that prints its report. Unless it `names_each` entry, it has no use for those
    /// that are merely within their limits.
    pub fn request_to_print(&self, names_each: bool) -> Request {
        let mut request = self.request();
        request.summed = !self.all;
        request.brief = !(names_each || self.all || self.free.is_some());
        request
    }

    /// The command that carries out this selection in these `paths`.
    pub fn apply_command(&self, paths: &[PathBuf]) -> String {
        let free = self.free.iter().map(|given| format!(" --free {}", quote(&given.text)));
        [apply_command(&self.request(), paths)].into_iter().chain(free).collect()
    }
}
