//! The "Kept" part of a plan: what stays, its first hold, and what would release it. A long list is
//! grouped by hold, so that it fits on the screen.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use gleaner_core::text::count;
use gleaner_core::units::format_size;
use gleaner_core::{Hold, HoldKind, Item, Kind, Report};

use super::Page;
use super::style::{dim, strong, warning};

/// The lines that this part may take, unless there are more kinds of hold than that.
const LINES: usize = 12;

/// A held tree with its outputs, or an item that is held by itself.
struct Kept<'a> {
    path: &'a Path,
    branch: Option<&'a str>,
    hold: &'a Hold,
    bytes: u64,
}

fn gather(report: &Report, all: bool) -> Vec<Kept<'_>> {
    let mut kept = Vec::new();
    let mut trees: HashMap<&Path, Vec<&Item>> = HashMap::new();
    for item in &report.items {
        match item.tree.as_deref() {
            Some(tree) => trees.entry(tree).or_default().push(item),
            // Without --all, a store's recent entries and those within its limits are left out.
            None if !all
                && item.verdict.holds().first().is_some_and(|hold| {
                    item.store.is_some()
                        && matches!(hold.kind, HoldKind::WithinLimits | HoldKind::Recent)
                }) => {}
            // So is a branch that only stays because its tree does.
            None if !all
                && item
                    .verdict
                    .holds()
                    .first()
                    .is_some_and(|hold| hold.kind == HoldKind::CheckedOut) => {}
            None => kept.extend(Kept::of(item)),
        }
    }
    for items in trees.into_values() {
        let (tree, outputs): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| item.kind == Kind::Tree);
        let mut tree = tree.into_iter().find_map(Kept::of);
        let mut is_all_alike = true;
        for output in outputs.into_iter().map(Kept::of) {
            match (&mut tree, output) {
                (Some(tree), Some(output)) if tree.hold.kind == output.hold.kind => {
                    tree.bytes += output.bytes;
                }
                (_, output) => {
                    is_all_alike = false;
                    kept.extend(output);
                }
            }
        }
        // A tree is not listed merely because it waits longer than its outputs.
        kept.extend(tree.filter(|tree| all || is_all_alike || tree.hold.kind != HoldKind::Recent));
    }
    kept.sort_by_key(|kept| (Reverse(kept.bytes), kept.path, kept.branch));
    kept
}

impl<'a> Kept<'a> {
    fn of(item: &'a Item) -> Option<Self> {
        Some(Self {
            path: &item.path,
            branch: item.branch.as_deref(),
            hold: item.verdict.holds().first()?,
            bytes: item.bytes,
        })
    }
}

pub fn draw(page: &mut Page, report: &Report, all: bool) {
    let kept = gather(report, all);
    if kept.is_empty() {
        return;
    }
    page.gap();
    page.line(strong(format!("Kept: {}", format_size(kept.iter().map(|kept| kept.bytes).sum()))));
    let mut rows = Vec::new();
    if all || 2 * kept.len() <= LINES {
        rows.extend(kept.iter().flat_map(|kept| in_full(page, kept)));
        return page.table(1, &rows);
    }
    let mut kinds: BTreeMap<HoldKind, Vec<&Kept>> = BTreeMap::new();
    for kept in &kept {
        kinds.entry(kept.hold.kind).or_default().push(kept);
    }
    let mut kinds: Vec<_> = kinds.into_values().collect();
    let bytes = |group: &[&Kept]| group.iter().map(|kept| kept.bytes).sum::<u64>();
    kinds.sort_by_key(|group| Reverse(bytes(group)));
    let second_lines = LINES.saturating_sub(kinds.len() + 1);
    for (rank, group) in kinds.iter().enumerate() {
        let largest = group[0];
        let others = if group.len() > 1 {
            format!(" and {}", count(group.len() - 1, "other"))
        } else {
            String::new()
        };
        let what = format!("{}{others}", page.subject(largest.path, largest.branch));
        rows.push(vec![size(bytes(group)), warning(largest.hold.kind), what]);
        if rank < second_lines {
            rows.push(explanation(page, largest.hold));
        }
    }
    page.table(1, &rows);
    page.line(dim("  --all lists each one; gleaner why PATH says what would release it."));
}

/// A branch has no size to speak of.
fn size(bytes: u64) -> String {
    if bytes == 0 { String::new() } else { format_size(bytes) }
}

fn in_full(page: &Page, kept: &Kept) -> [Vec<String>; 2] {
    [
        vec![size(kept.bytes), warning(kept.hold.kind), page.subject(kept.path, kept.branch)],
        explanation(page, kept.hold),
    ]
}

fn explanation(page: &Page, hold: &Hold) -> Vec<String> {
    let text =
        format!("{} {}", page.prose(&hold.detail), dim(format!("→ {}", page.prose(&hold.release))));
    vec![String::new(), String::new(), text]
}
