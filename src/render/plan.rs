//! The first screen: what can go now, then what stays and what is to become of it, and last the
//! command to paste.

use gleaner_core::internal::units::format_size;
use gleaner_core::text::count;
use gleaner_core::{Looked, Report};

use super::style::{dim, good, strong};
use super::{Page, disk_lines, kept, receipt, removals, stores};

/// The lines that the list of agents' places may take.
const PLACES: usize = 8;

/// `apply` is the command that carries out the plan.
pub fn draw(page: &mut Page, plan: &Report, apply: &str, all: bool) {
    what_goes(page, plan, all);
    kept::draw(page, plan, apply, all);
    if plan.attic.runs > 0 {
        page.gap();
        receipt::attic(page, plan);
    }
    if !plan.has_work() {
        where_it_looked(page, plan, all);
    } else if all {
        page.gap();
        checkouts_left_out(page, plan);
    }
}

/// The plan as it stands above a question. It lists only what goes, so that nobody takes a kept item
/// for one that they are agreeing to remove.
pub fn to_confirm(page: &mut Page, plan: &Report, all: bool) {
    what_goes(page, plan, all);
    kept::in_short(page, plan);
}

fn what_goes(page: &mut Page, plan: &Report, all: bool) {
    let groups = removals::by_tree(plan);
    let size = format_size(plan.totals.forecast());
    page.line(match groups.len() {
        _ if !plan.has_work() => strong("Nothing to free."),
        _ if plan.totals.snapshot_bytes > 0 => format!(
            "{} can be freed now, and {} more once the snapshots expire.",
            good(size),
            good(format_size(plan.totals.snapshot_bytes))
        ),
        0 if plan.totals.forecast() == 0 && !super::caches::going(plan).is_empty() => {
            strong("Nothing to free but what pruning gives.")
        }
        0 if plan.totals.forecast() == 0 => strong("No space to free yet, but something to tidy."),
        0 => format!("{} can be freed.", good(size)),
        _ if plan.items.iter().any(|item| item.goes() && item.store.is_some()) => {
            format!("{} can be freed.", good(size))
        }
        trees => format!("{} can be freed in {}.", good(size), count(trees, "tree")),
    });
    disk_lines(page, plan, "is");
    removals::draw(page, plan, &groups, ["frees", "what goes"], all);
    stores::draw(page, plan, ["frees", "what goes"], all);
    other_totals(page, plan);
    super::caches::draw(page, plan);
    removals::branches(page, plan, "can go", all);
    receipt::skipped_and_failed(page, plan, all);
}

pub fn other_totals(page: &mut Page, plan: &Report) {
    let totals = plan.totals;
    if totals.unfinished_bytes > 0 {
        page.line(format!(
            "  {} is left over from a run that was interrupted.",
            format_size(totals.unfinished_bytes)
        ));
    }
    if totals.expired_bytes > 0 {
        page.line(format!("  {} in the attic has expired.", format_size(totals.expired_bytes)));
    }
    if totals.shared_bytes > totals.snapshot_bytes {
        let shared = format_size(totals.shared_bytes - totals.snapshot_bytes);
        page.line(dim(format!(
            "  Not counted: {shared} that other files share, by hard links or clones."
        )));
    }
    receipt::shortfall(page, plan);
}

fn where_it_looked(page: &mut Page, plan: &Report, all: bool) {
    let Looked { paths, roots, places, repositories, .. } = &plan.looked;
    let folders: Vec<_> = paths.iter().chain(roots).map(|path| page.path(path)).collect();
    let found = format!(
        "found {} and {}",
        count(*repositories, "repository"),
        count(plan.trees.len(), "tree")
    );
    page.gap();
    page.line(match (folders.is_empty(), places.is_empty()) {
        (true, _) => format!("Looked in the agents' places, and {found}."),
        (_, true) => format!("Looked under {}, and {found}.", folders.join(", ")),
        _ => format!("Looked under {} and in the agents' places, and {found}.", folders.join(", ")),
    });
    if plan.trees.is_empty() {
        let rows = places.iter().map(|place| vec![dim(page.path(place))]).collect();
        page.list(rows, PLACES, all);
    }
    checkouts_left_out(page, plan);
    if plan.trees.is_empty() && paths.is_empty() {
        page.line("For repositories elsewhere, run gleaner PATH, or add to roots in the config.");
    }
}

fn checkouts_left_out(page: &mut Page, plan: &Report) {
    let number = plan.looked.checkouts_left_out.len();
    if number > 0 {
        let checkouts = count(number, "main checkout");
        page.line(format!("Left out: {checkouts}; --checkouts looks in those too."));
    }
}

pub fn next_step(page: &mut Page, plan: &Report, command: &str) {
    if plan.has_work() {
        page.gap();
        page.line(match plan.totals.forecast() {
            _ if plan.totals.snapshot_bytes > 0 => "Nothing was deleted. To free it:".to_owned(),
            0 => "Nothing was deleted. To tidy up:".to_owned(),
            bytes => format!("Nothing was deleted. To free {} now:", format_size(bytes)),
        });
        page.command(command);
    }
}
