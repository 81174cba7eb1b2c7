//! What the library tells `tracing`, and so what `-v` shows. The library never installs a subscriber.
//!
//! Names come from outside, so every value is made inert before it can reach a terminal.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Instant;

use tracing::{Level, field};

use super::text::{inert, quote};
use super::{HoldKind, Item, Kind};

pub(crate) fn read(what: &str, path: &Path) {
    tracing::info!(what = %inert(what), path = %quote(path), "read");
}

pub(crate) fn skipped(what: &str) {
    tracing::info!(what = %inert(what), "unchanged since the last pass");
}

pub(crate) fn git(arguments: &[impl AsRef<OsStr>], repository: &Path, began: Instant) {
    let call = || arguments.iter().map(quote).collect::<Vec<_>>().join(" ");
    tracing::info!(call = %call(), repository = %quote(repository), took = ?began.elapsed(), "git");
}

pub(crate) fn forge(address: &str, status: Option<u16>, began: Instant) {
    tracing::info!(request = %inert(address), status, took = ?began.elapsed(), "forge");
}

/// Whether `-v`, or another subscriber, wants an event for each decision.
pub(crate) fn is_followed() -> bool {
    tracing::enabled!(Level::INFO)
}

/// The verdict on an item, or in a receipt what became of it.
pub(crate) fn decision(item: &Item) {
    macro_rules! say {
        ($level:expr) => {
            tracing::event!(
                $level,
                kind = %item.kind,
                path = %quote(&item.path),
                branch = item.branch.as_ref().map(|name| field::display(quote(name))),
                reason = %item.verdict.reason(),
                detail = %item.detail,
                "{}",
                item.outcome.map_or(if item.goes() { "goes" } else { "stays" }.into(), |outcome| outcome.to_string())
            )
        };
    }
    // A store can have a million entries that no limit asks for.
    let is_routine = |hold: &super::Hold| hold.kind == HoldKind::WithinLimits;
    if item.kind == Kind::Entry && item.verdict.holds().first().is_some_and(is_routine) {
        say!(Level::DEBUG);
    } else {
        say!(Level::INFO);
    }
}
