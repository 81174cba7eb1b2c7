//! What a flag or a decision would free, the largest first. A flag comes with the command to paste,
//! and a hold with what would release it. A long list is grouped by hold, so that it fits.

use gleaner_core::internal::units::format_size;
use gleaner_core::{HoldKind, Report};

use super::{Group, Kept, row_of};
use crate::render::Page;
use crate::render::prospect::{Flag, Prospect};
use crate::render::style::{dim, strong, warning};

/// The lines that the holds may take, unless there are more kinds of hold than that.
const LINES: usize = 8;

fn flag(kept: Kept) -> Option<&'static Flag> {
    if let Kept::Item(_, Prospect::Flag(flag)) = kept { Some(flag) } else { None }
}

fn hold_kind(kept: Kept) -> HoldKind {
    match kept {
        Kept::Item(_, Prospect::Held(hold)) => hold.kind,
        _ => HoldKind::WithinLimits,
    }
}

pub(super) fn draw(page: &mut Page, report: &Report, kept: &[Kept], apply: &str, all: bool) {
    let (flagged, held): (Vec<_>, Vec<_>) =
        kept.iter().copied().partition(|&kept| flag(kept).is_some());
    let mut groups =
        Group::by(held.iter().copied(), |kept| (row_of(report, kept, all), hold_kind(kept)));
    let is_cut = !all && 2 * groups.len() > LINES;
    if is_cut {
        groups = Group::by(held, hold_kind);
    }
    let mut explanations = if is_cut { LINES.saturating_sub(groups.len() + 1) } else { usize::MAX };
    groups.extend(Group::by(flagged, |kept| flag(kept).map(|flag| flag.option)));
    groups.sort_by_cached_key(|group| std::cmp::Reverse(group.bytes()));

    let mut rows = Vec::new();
    let aside = |text| vec![String::new(), String::new(), text];
    for group in &groups {
        if let Some(Flag { option, effect, .. }) = flag(group.0[0]) {
            let command = strong(page.prose(&format!("{apply} {option}")));
            let what = format!(
                "{}{} {} {command}",
                effect(group.0.iter().copied().map(Kept::count).sum()),
                less_the_shelf(group),
                dim("→")
            );
            rows.push(vec![group.size(), warning(option), what]);
            let each = Group::by(group.0.iter().copied().filter(|_| all), |kept| {
                row_of(report, kept, all)
            });
            rows.extend(
                each.iter()
                    .map(|its| aside(format!("{}  {}", its.place(page, report), dim(its.size())))),
            );
            continue;
        }
        rows.push(vec![group.size(), warning(hold_kind(group.0[0])), group.places(page, report)]);
        if explanations > 0 {
            explanations -= 1;
            rows.push(aside(explanation(page, group)));
        }
    }
    page.table(1, &rows);
    if is_cut {
        page.line(dim("  --all lists each one; gleaner why PATH says what would release it."));
    }
}

/// What a group would put on the shelf, and so not free.
fn less_the_shelf(group: &Group) -> String {
    let shelved = |kept: &Kept| if let Kept::Item(item, _) = kept { item.shelf_bytes } else { 0 };
    match group.0.iter().map(shelved).sum() {
        0 => String::new(),
        bytes => format!(", less {} for the shelf", format_size(bytes)),
    }
}

/// Why the group's largest place is held, and what would release it.
fn explanation(page: &Page, group: &Group) -> String {
    let (detail, release) = match group.by_place()[0].0[0] {
        Kept::Item(_, Prospect::Held(hold)) => (&*hold.detail, &*hold.release),
        _ => ("no rule asks for them", "tighten that store's limits"),
    };
    format!("{} {}", page.prose(detail), dim(format!("→ {}", page.prose(release))))
}
