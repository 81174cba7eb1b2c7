//! The first screen: what can go now, then what stays and what is to become of it, and last the
//! commands to paste.

use gleaner_core::internal::units::format_size;
use gleaner_core::text::count;
use gleaner_core::{Looked, LowDisk, Mode, Offer, Report};

use super::style::{dim, good, strong, warning};
use super::{Page, disk_lines, kept, receipt, removals, stores};

/// The lines that the list of agents' places may take.
const PLACES: usize = 8;

pub fn draw(page: &mut Page, plan: &Report, goes_by_itself: bool, all: bool) {
    what_goes(page, plan, all);
    super::processes::draw(page, plan, all);
    kept::draw(page, plan, goes_by_itself, all);
    if plan.attic.runs > 0 {
        page.gap();
        receipt::attic(page, plan);
    }
    if !plan.has_work() && plan.offers.is_empty() {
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
    let shelved = plan.items.iter().filter(|item| item.goes() && item.is_shelved());
    let rows: Vec<_> =
        shelved.map(|item| vec![page.path(&item.path), page.prose(&item.detail)]).collect();
    if !rows.is_empty() {
        page.gap();
        page.line(
            "Unsaved work goes onto the shelf first, from where gleaner restore brings it back:",
        );
        page.list(rows, PLACES, all);
    }
    kept::in_short(page, plan);
}

fn what_goes(page: &mut Page, plan: &Report, all: bool) {
    let groups = removals::by_tree(plan);
    let size = format_size(plan.totals.forecast());
    page.line(match groups.len() {
        _ if let Some(offer) = plan.offers.first().filter(|_| !plan.has_work()) => {
            format!("Nothing is due yet, but a command below frees {}.", good(size_of_offer(offer)))
        }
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
        _ if plan.items.iter().any(|item| {
            item.goes() && item.tree.is_none() && item.branch.is_none() && item.cache.is_none()
        }) =>
        {
            format!("{} can be freed.", good(size))
        }
        trees => format!("{} can be freed in {}.", good(size), count(trees, "tree")),
    });
    disk_lines(page, plan, "is");
    shortage(page, plan);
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

/// Why things go early, or why they do not although a disk is short.
pub(super) fn shortage(page: &mut Page, report: &Report) {
    for LowDisk { mount, wanted_bytes, out_of_reach, .. } in &report.low_disks {
        let which = if report.disks.len() > 1 {
            format!(" at {}", page.path(mount))
        } else {
            String::new()
        };
        let why_not = "; all that could go early is under a tenth of what is missing, so it stays";
        let why_not = if *out_of_reach { why_not } else { "" };
        page.line(warning(format!(
            "The aim is to keep {} free{which} (keep_free){why_not}.",
            format_size(*wanted_bytes)
        )));
    }
    let (is, goes) = if report.mode == Mode::Plan { ("are", "go") } else { ("were", "went") };
    if report.totals.over_budget_bytes > 0 {
        let over = format_size(report.totals.over_budget_bytes);
        page.line(warning(format!("The worktrees {is} {over} over trees.budget.")));
    }
    let early: Vec<_> = report.items.iter().filter(|item| item.early && item.goes()).collect();
    if !early.is_empty() {
        let (items, size) = (
            count(early.iter().map(|item| item.count()).sum(), "item"),
            format_size(removals::bytes(&early)),
        );
        let goes =
            if goes == "go" && early.len() == 1 && early[0].count() == 1 { "goes" } else { goes };
        page.line(format!(
            "{items} ({size}) {goes} before the usual wait, the cheapest losses first."
        ));
    }
}

fn size_of_offer(offer: &Offer) -> String {
    format!("{}{}", if offer.at_most { "up to " } else { "" }, format_size(offer.bytes))
}

/// Each further step with its size, its cost and its command.
pub(super) fn offers(page: &mut Page, report: &Report) {
    if report.offers.is_empty() {
        return;
    }
    page.gap();
    page.line(if report.has_work() {
        "To free more, at a cost:"
    } else {
        "To free some, at a cost:"
    });
    let mut rows = Vec::new();
    for offer in &report.offers {
        rows.push(vec![good(size_of_offer(offer)), page.prose(&offer.cost)]);
        rows.push(vec![String::new(), page.to_paste(&offer.command)]);
    }
    page.table(1, &rows);
}

/// `command` carries out the plan.
pub fn next_steps(page: &mut Page, plan: &Report, command: &str) {
    if plan.has_work() {
        page.gap();
        page.line(match plan.totals.forecast() {
            _ if plan.totals.snapshot_bytes > 0 => "Nothing was deleted. To free it:".to_owned(),
            0 => "Nothing was deleted. To tidy up:".to_owned(),
            bytes => format!("Nothing was deleted. To free {} now:", format_size(bytes)),
        });
        page.command(command);
    }
    offers(page, plan);
}
