//! What a run did, with the measured result beside the forecast.

use gleaner_core::internal::fallback_of;
use gleaner_core::internal::units::format_size;
use gleaner_core::text::count;
use gleaner_core::{Item, LowDisk, Outcome, Report};

use super::style::{bad, dim, good, strong, warning};
use super::{Page, and_the_like, disk_lines, kept, removals, stores};

const ROWS: usize = 8;

pub fn draw(page: &mut Page, receipt: &Report, all: bool) {
    headline(page, receipt);
    disk_lines(page, receipt, "is now");
    super::plan::shortage(page, receipt);
    removals::draw(page, receipt, &removals::by_tree(receipt), ["freed", "what went"], all);
    stores::draw(page, receipt, ["freed", "what went"], all);
    super::caches::draw(page, receipt);
    shortfall(page, receipt);
    removals::branches(page, receipt, "went", all);
    strays(page, receipt, all);
    fallbacks(page, receipt, all);
    skipped_and_failed(page, receipt, all);
    kept::in_short(page, receipt);
    page.gap();
    if let Some(run) = receipt.run.as_ref().filter(|_| receipt.has_work()) {
        page.line("To see what went, and how to get it back:");
        page.command(&format!("gleaner log {run}"));
    }
    attic(page, receipt);
    super::shelf::how_to_restore(page, receipt);
    let is_short = |low: &LowDisk| {
        receipt
            .disks
            .iter()
            .any(|it| it.mount == low.mount && it.available_bytes < low.wanted_bytes)
    };
    // A run that did what it was asked needs no advice. One with --shelve may have passed over younger trees.
    let is_left = |item: &Item| {
        item.goes_with.as_ref().is_some_and(|options| options.starts_with("--older-than"))
    };
    if !receipt.has_work()
        || receipt.shortfall.is_some()
        || receipt.low_disks.iter().any(is_short)
        || receipt.items.iter().any(is_left)
    {
        super::plan::offers(page, receipt);
    }
}

pub(super) fn shortfall(page: &mut Page, report: &Report) {
    let Some((goal, short)) = report.totals.goal_bytes.zip(report.shortfall.as_ref()) else {
        return;
    };
    let held: Vec<_> = short
        .held
        .iter()
        .map(|held| format!("{} {}", format_size(held.bytes), held.hold))
        .collect();
    page.gap();
    page.line(warning(format!(
        "That is {} short of {}.",
        format_size(short.bytes),
        format_size(goal)
    )));
    page.line(match held.join(", ") {
        held if held.is_empty() => {
            "Nothing else that gleaner looks after takes any space.".to_owned()
        }
        held => format!("The rest is held: {held}."),
    });
}

pub(super) fn attic(page: &mut Page, report: &Report) {
    if report.attic.runs > 0 {
        let (size, runs) = (format_size(report.attic.bytes), count(report.attic.runs, "run"));
        page.line(dim(format!(
            "The attic holds {size} from {runs}, for gleaner undo. Each run stays for 30 days."
        )));
    }
}

pub fn headline(page: &mut Page, receipt: &Report) {
    let pruned: u64 = super::caches::going(receipt).iter().map(|cache| cache.bytes).sum();
    let forecast = format_size(receipt.totals.forecast().saturating_sub(pruned));
    page.line(match receipt.totals.freed_bytes {
        None => warning(format!("This run did not finish. It had set out to free {forecast}.")),
        Some(freed) if receipt.interrupted => {
            warning(format!("Stopped after freeing {}.", format_size(freed)))
        }
        Some(_) if !receipt.has_work() => strong("Nothing was removed."),
        Some(freed) if pruned > 0 => format!(
            "Freed {}, measured on the disk; the forecast was {forecast} without the caches.",
            good(format_size(freed))
        ),
        Some(freed) => format!(
            "Freed {}, measured on the disk; the forecast was {forecast}.",
            good(format_size(freed))
        ),
    });
    if receipt.totals.snapshot_bytes > 0 {
        let later = format_size(receipt.totals.snapshot_bytes);
        page.line(format!("{later} more is freed once the snapshots expire."));
    }
}

/// What was taken out of the outputs that went.
pub fn strays(page: &mut Page, report: &Report, all: bool) {
    let row = |strays: &gleaner_core::ShelvedStrays| {
        let what = format!("{} ({})", strays.summary, format_size(strays.bytes));
        vec![good("shelved"), page.remark(&strays.output, None, &what)]
    };
    let rows: Vec<_> = report.items.iter().flat_map(|item| &item.strays).map(row).collect();
    if !rows.is_empty() {
        page.gap();
        page.list(rows, ROWS, all);
        page.line(dim("No build makes those files, so gleaner restore puts them back."));
    }
}

/// Warns of each tree whose tool would silently use the packages of a folder above it.
/// A workspace's members are not listed again.
pub fn fallbacks(page: &mut Page, report: &Report, all: bool) {
    let mut found: Vec<_> = report
        .items
        .iter()
        .filter_map(|item| Some((&item.tree, fallback_of(item)?, &item.path)))
        .collect();
    found.sort_by_key(|(tree, words, path)| (*tree, words.clone(), path.iter().count()));
    found.dedup_by_key(|(tree, words, _)| (*tree, words.clone()));
    let rows: Vec<_> = found
        .iter()
        .map(|(_, words, path)| vec![warning("beware"), page.remark(path, None, words)])
        .collect();
    if !rows.is_empty() {
        page.gap();
        page.list(rows, ROWS, all);
    }
}

/// The items that were meant to go, and did not.
pub fn skipped_and_failed(page: &mut Page, report: &Report, all: bool) {
    let mut items: Vec<_> =
        report.items.iter().filter(|item| item.verdict.is_reclaim() && !item.goes()).collect();
    if items.is_empty() {
        return;
    }
    items.sort_by_key(|item| item.outcome != Some(Outcome::Failed));
    let row = |item: &&gleaner_core::Item| {
        let outcome =
            if item.outcome == Some(Outcome::Failed) { bad("failed") } else { warning("skipped") };
        vec![
            outcome,
            page.remark(&item.path, item.branch.as_deref(), &item.detail) + &and_the_like(item),
        ]
    };
    let rows = items.iter().map(row).collect();
    page.gap();
    page.list(rows, ROWS, all);
}
