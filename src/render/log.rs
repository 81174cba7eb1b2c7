//! The screens of `gleaner log`, and the notice that the last unattended pass failed.

use gleaner_core::internal::units::format_size;
use gleaner_core::text::count;
use gleaner_core::{Action, Item, Kind, Outcome, Report};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::style::{dim, strong, warning};
use super::{Page, and_the_like, can_be_undone, heading, receipt, rows_that_fit};
use crate::pass_record::{PassFailure, shortened_waits};

const ROWS: usize = 20;

pub(super) fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

pub fn failed_pass_sentence(failure: &PassFailure) -> String {
    format!(
        "The last unattended pass, at {}, failed: {}",
        local_time(failure.began),
        failure.reason
    )
}

/// The notice at the top of the first screen and of the list of runs.
pub fn failed_pass(page: &mut Page, failure: Option<&PassFailure>) {
    let Some(failure) = failure else { return };
    page.line(warning(page.prose(&failed_pass_sentence(failure))));
    page.line(format!("{} has the details.", page.path(failure.log.as_ref())));
    page.gap();
}

pub fn rows_shown(runs: usize, all: bool) -> usize {
    rows_that_fit(runs, ROWS, all)
}

pub fn list(page: &mut Page, mut rows: Vec<Vec<String>>, earlier: usize) {
    if rows.is_empty() {
        return page.line("No runs yet. Each gleaner apply is recorded here.");
    }
    rows.insert(0, heading(&["run", "when", "freed", "items"]));
    page.table(3, &rows);
    if earlier > 0 {
        page.line(dim(format!("  and {} (--all lists them)", count(earlier, "earlier run"))));
    }
}

pub fn row(run: &Report) -> Vec<String> {
    let tally = |outcome| {
        let items = run.items.iter().filter(|item| item.outcome == Some(outcome));
        let items: usize = items.map(Item::count).sum();
        (items > 0).then(|| format!("{items} {outcome}"))
    };
    let mut what: Vec<_> =
        [Outcome::Removed, Outcome::Compacted, Outcome::Pruned, Outcome::Skipped, Outcome::Failed]
            .into_iter()
            .filter_map(tally)
            .collect();
    what.extend((run.action == Action::Unattended).then(|| dim(run.action)));
    what.extend((!run.low_disks.is_empty()).then(|| warning("below keep_free")));
    what.extend(run.interrupted.then(|| "interrupted".to_owned()));
    vec![
        run.run.clone().unwrap_or_default(),
        local_time(run.created),
        run.totals.freed_bytes.map_or("-".to_owned(), format_size),
        if what.is_empty() { "none".to_owned() } else { what.join(", ") },
    ]
}

pub fn one(page: &mut Page, run: &Report) {
    page.line(strong(format!(
        "Run {}, {}",
        run.run.as_deref().unwrap_or_default(),
        local_time(run.created)
    )));
    receipt::headline(page, run);
    if let Some(why) = shortened_waits(run) {
        page.line(page.prose(&why));
    }
    let went = run.items.iter().filter(|item| item.goes());
    let rows = went.map(|item| {
        vec![
            format_size(item.bytes),
            item.verdict.reason(),
            page.subject(&item.path, item.branch.as_deref()) + &and_the_like(item),
            page.prose(&item.detail),
        ]
    });
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        page.gap();
        page.table(1, &rows);
    }
    if run.action != Action::Compact
        && run.items.iter().any(|item| item.goes() && item.kind == Kind::Output)
    {
        page.gap();
        page.line("To rebuild a tree's outputs:");
        page.command("gleaner restore TREE");
    }
    if run.items.iter().any(|item| item.goes() && can_be_undone(item)) {
        page.gap();
        page.line("To bring back its trees, branches and history, for 30 days:");
        page.command(&format!("gleaner undo {}", run.run.as_deref().unwrap_or_default()));
    }
    super::shelf::how_to_restore(page, run);
    receipt::strays(page, run, true);
    receipt::fallbacks(page, run, true);
    receipt::skipped_and_failed(page, run, true);
    for error in &run.errors {
        page.line(page.prose(error));
    }
}
