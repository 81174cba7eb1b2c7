//! What a decision would free, the largest first, each hold with what would release it. A long list is
//! grouped by hold, so that it fits.

use gleaner_core::{HoldKind, Report};

use super::{Group, Kept, Room, row_of};
use crate::render::Page;
use crate::render::prospect::Prospect;
use crate::render::style::{dim, warning};

/// The lines that the holds may take, unless there are more kinds of hold than that.
const LINES: usize = 8;

/// Its hold, or with `all` the options that it lacks.
fn label(kept: Kept, all: bool) -> String {
    match kept {
        Kept::Item(_, Prospect::Held(hold)) => hold.kind.to_string(),
        Kept::Item(_, Prospect::Flag(options)) => if all { options } else { "a flag" }.into(),
        _ => HoldKind::WithinLimits.to_string(),
    }
}

pub(super) fn draw(page: &mut Page, report: &Report, kept: &[Kept], room @ Room { all, .. }: Room) {
    let place = |kept: Kept<'_>| all || !kept.only_lacks_options();
    let mut groups = Group::by(kept.iter().copied(), |kept| {
        (place(kept).then(|| row_of(report, kept, all)), label(kept, all))
    });
    let is_cut = !all && 2 * groups.iter().filter(|group| room.fits(group)).count() > LINES;
    if is_cut {
        groups = Group::by(kept.iter().copied(), |kept| label(kept, all));
    }
    let (shown, rest) = room.split(&groups, usize::MAX);
    let mut explanations = if is_cut { LINES.saturating_sub(shown.len() + 1) } else { usize::MAX };
    let mut rows = Vec::new();
    for group in shown {
        let note = if group.0[0].only_lacks_options() && !all {
            dim("; a command below frees that")
        } else {
            String::new()
        };
        rows.push(vec![
            group.size(),
            warning(label(group.0[0], all)),
            group.places(page, report) + &note,
        ]);
        if explanations > 0 && !group.0[0].only_lacks_options() {
            explanations -= 1;
            rows.push(vec![String::new(), String::new(), explanation(page, group)]);
        }
    }
    rows.extend(Group::row_for_the_rest(rest));
    page.table(1, &rows);
    if is_cut {
        page.line(dim("  --all lists each one; gleaner why PATH says what would release it."));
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
