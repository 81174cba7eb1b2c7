//! The plan and the receipt of `gleaner compact`.

use std::cmp::Reverse;

use gleaner_core::internal::units::format_size;
use gleaner_core::text::count;
use gleaner_core::{HoldKind, Item, Mode, Proof, Report, Verdict};

use super::style::{dim, good, strong, warning};
use super::{Page, disk_lines, kept, receipt, rows_that_fit};

const ROWS: usize = 12;

pub fn draw(page: &mut Page, report: &Report, all: bool) {
    let is_unsupported =
        |item: &&Item| item.verdict.holds().iter().any(|hold| hold.kind == HoldKind::Unsupported);
    let is_compressed = |item: &Item| item.verdict == Verdict::Reclaim(Proof::Compressible);
    let unsupported = report.items.iter().filter(is_unsupported).count();
    match (report.has_work(), report.mode) {
        (true, Mode::Receipt) => receipt::headline(page, report),
        (true, _) if report.items.iter().any(is_compressed) => page.line(format!(
            "About {} can be freed by compacting these. Conversations gain the ending .zst; no content or date changes.",
            good(format_size(report.totals.forecast()))
        )),
        (true, _) => page.line(format!(
            "{} can be freed by storing identical files once. No content or date changes.",
            good(format_size(report.totals.forecast()))
        )),
        _ if unsupported > 0 => {
            page.line(strong("Nothing can be compacted: not on this filesystem."));
        }
        _ if report.has_failures() => page.line(strong("Nothing was compacted.")),
 _ => page.line(strong("Nothing to compact.")),
    }
    disk_lines(page, report, if report.mode == Mode::Plan { "is" } else { "is now" });

    let mut going: Vec<_> = report.items.iter().filter(|item| item.goes()).collect();
    going.sort_by_key(|item| Reverse(item.bytes));
    let (shown, rest) = going.split_at(rows_that_fit(going.len(), ROWS, all));
    let row = |item: &&Item| {
        vec![good(format_size(item.bytes)), page.path(&item.path), page.prose(&item.detail)]
    };
    let mut rows: Vec<_> = shown.iter().map(row).collect();
    if !rest.is_empty() {
        let size = format_size(rest.iter().map(|item| item.bytes).sum());
        rows.push(vec![
            good(size),
            dim(format!("in {} (--all lists them)", count(rest.len(), "more item"))),
        ]);
    }
    if !rows.is_empty() {
        page.gap();
        page.table(1, &rows);
    }
    receipt::skipped_and_failed(page, report, all);
    if unsupported > 0 && !report.has_work() && !all {
        return page.line(warning(
            "Sharing blocks takes btrfs, or XFS with reflinks. Hard links would not be safe.",
        ));
    }
    kept::by_hold(page, report, all);
}
