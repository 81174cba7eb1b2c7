//! What a restore did, and the list of what can come back.

use gleaner_core::text::{count, inert};
use gleaner_core::{Gone, Kind, RebuildOutcome, Restoration, RestoreOutcome, WayBack};

use super::log::local_time;
use super::style::{bad, dim, good, strong, warning};
use super::{Page, heading, rows_that_fit};

const ROWS: usize = 20;

pub fn draw(page: &mut Page, restoration: &Restoration) {
    let row = |output: &gleaner_core::Rebuild| {
        let outcome = match output.outcome {
            RebuildOutcome::Rebuilt | RebuildOutcome::Planned => good(output.outcome),
            RebuildOutcome::NotNeeded => dim("not needed"),
            RebuildOutcome::Forgotten | RebuildOutcome::Deferred => dim(output.outcome),
            RebuildOutcome::Differs => warning(output.outcome),
            RebuildOutcome::PutBack => good("put back"),
            RebuildOutcome::OnShelf => warning("on the shelf"),
            RebuildOutcome::LeftAlone => warning("left alone"),
            _ => bad(output.outcome),
        };
        vec![outcome, page.remark(&output.path, None, &output.detail)]
    };
    let whole = restoration.brought_back.iter().map(|item| super::undo::row(page, item));
    let mut rows: Vec<_> = whole.chain(restoration.outputs.iter().map(row)).collect();
    if let Some(check) = &restoration.check {
        let outcome = if check.passed { good("passed") } else { bad("failed") };
        rows.push(vec![outcome, format!("the check: {}", inert(&check.command))]);
    }
    page.table(0, &rows);
    match &restoration.session {
        Some(session) => page.line(format!("Session {} is running.", inert(&session.id))),
        None if rows.is_empty() && !restoration.interrupted => {
            page.line("Nothing to restore: nothing that gleaner reclaimed there is missing.");
        }
        None if is_a_preview(restoration) => page.line("Nothing was changed."),
        None => {}
    }
}

fn is_a_preview(Restoration { brought_back, outputs, .. }: &Restoration) -> bool {
    brought_back.iter().any(|item| item.outcome == RestoreOutcome::Planned)
        || outputs.iter().any(|output| output.outcome == RebuildOutcome::Planned)
}

pub fn list(page: &mut Page, gone: &[Gone], all: bool) {
    page.line(strong(format!("{} can come back, the latest first.", count(gone.len(), "item"))));
    page.gap();
    let (shown, rest) = gone.split_at(rows_that_fit(gone.len(), ROWS, all));
    let mut rows = vec![heading(&["removed", "run", "from", "until", "name"])];
    for its in shown {
        let (from, until) = match (its.way_back, its.expires) {
            (WayBack::Attic, Some(day)) => ("the attic", local_time(day)),
            (WayBack::Shelf, _) => ("the shelf", "you drop it".to_owned()),
            (WayBack::Rebuild, _) => ("a rebuild", dim("-")),
            _ => ("a copy that cannot be read", dim("-")),
        };
        let name = match (its.kind, &its.branch) {
            (Kind::Branch, Some(branch)) => {
                format!("{} {}", inert(branch), dim(format!("(in {})", page.path(&its.path))))
            }
            _ => page.path(&its.path),
        };
        let run = its.run.as_ref().map_or(dim("-"), inert);
        rows.push(vec![local_time(its.removed), run, from.to_owned(), until, name]);
    }
    page.table(0, &rows);
    if !rest.is_empty() {
        page.line(dim(format!("  and {} more (--all lists them)", rest.len())));
    }
    page.gap();
    page.line("To bring back one of them, or all of a run:");
    page.command("gleaner restore NAME");
    page.command("gleaner restore RUN");
}
