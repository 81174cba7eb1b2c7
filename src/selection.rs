//! The options that say what a scan or an apply is about.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gleaner_core::text::quote;
use gleaner_core::units::{parse_duration, parse_size};
use gleaner_core::{Kind, Request, Result};

/// A value, and how it was typed, so that a command can be offered back.
#[derive(Clone, Debug, PartialEq)]
struct Typed<T> {
    text: String,
    value: T,
}

fn typed<T>(parse: fn(&str) -> Result<T>) -> impl Fn(&str) -> Result<Typed<T>> + Clone {
    move |text| Ok(Typed { text: text.to_owned(), value: parse(text)? })
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    use clap::builder::PossibleValue;
    let names =
        [("output", "outputs"), ("tree", "trees"), ("branch", "branches"), ("entry", "entries")];
    PossibleValuesParser::new(names.map(|(name, plural)| PossibleValue::new(name).alias(plural)))
        .map(|name| match name.as_str() {
            "output" | "outputs" => Kind::Output,
            "tree" | "trees" => Kind::Tree,
            "branch" | "branches" => Kind::Branch,
            _ => Kind::Entry,
        })
}

/// What changes a verdict.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "flags")]
pub struct Rules {
    /// Wait this long instead of the configured time (3d, "12 hours"; 0 is no wait)
    #[arg(long, value_name = "DUR", value_parser = typed(parse_duration))]
    older_than: Option<Typed<Duration>>,

    /// Include ordinary main checkouts that have been idle for 30 days
    #[arg(long)]
    checkouts: bool,

    /// Consider every local branch, not only those of sessions
    #[arg(long)]
    all_branches: bool,

    /// Let history go too, into the attic, where its store's limits ask for it
    #[arg(long)]
    history: bool,

    /// Ask no forge whether a branch was merged
    #[arg(long)]
    offline: bool,
}

impl Rules {
    pub fn request(&self) -> Request {
        let mut request = Request::default();
        request.older_than = self.older_than.as_ref().map(|typed| typed.value);
        request.checkouts = self.checkouts;
        request.all_branches = self.all_branches;
        request.offline = self.offline;
        request.history = self.history;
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

    /// Stop once this much would be freed, cheapest losses first (20GB, "500 MiB")
    #[arg(long, value_name = "SIZE", value_parser = typed(parse_size))]
    free: Option<Typed<u64>>,

    /// List everything, however long that gets
    #[arg(long)]
    pub all: bool,
}

impl Selection {
    pub fn request(&self) -> Request {
        let mut request = self.rules.request();
        request.paths.clone_from(&self.paths);
        request.only.clone_from(&self.only);
        request.free = self.free.as_ref().map(|typed| typed.value);
        request
    }

    /// The same options as words for a shell, without the paths.
    pub fn options(&self) -> Vec<String> {
        let only: Vec<_> = self.only.iter().map(Kind::to_string).collect();
        let options = [
            self.rules
                .older_than
                .as_ref()
                .map(|typed| format!("--older-than {}", quote(&typed.text))),
            self.rules.checkouts.then(|| "--checkouts".to_owned()),
            self.rules.all_branches.then(|| "--all-branches".to_owned()),
            self.rules.history.then(|| "--history".to_owned()),
            self.rules.offline.then(|| "--offline".to_owned()),
            (!only.is_empty()).then(|| format!("--only {}", only.join(","))),
            self.free.as_ref().map(|typed| format!("--free {}", quote(&typed.text))),
        ];
        options.into_iter().flatten().collect()
    }
}
