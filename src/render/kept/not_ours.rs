//! What gleaner has no rule for, the largest first. Rows are never merged by their hold, so that a
//! leak which no profile knows is named by its own path.

use gleaner_core::{Item, Kind, Report};

use super::{Group, Kept, Room, row_of};
use crate::render::Page;
use crate::render::prospect::Prospect;
use crate::render::style::{dim, warning};

const ROWS: usize = 6;

pub(super) fn draw(page: &mut Page, report: &Report, kept: &[Kept], room @ Room { all, .. }: Room) {
    let groups = Group::by(kept.iter().copied(), |kept| row_of(report, kept, all));
    let (shown, rest) = Room { least: room.least.max(1_000_000), all }.split(&groups, ROWS);
    // Entries are passed over, since a brief report lacks most of them.
    let apart: Vec<_> = report.items.iter().filter(|item| item.kind != Kind::Entry).collect();
    let is_a_remainder = |outer: &Item| {
        let is_inside =
            |item: &&Item| item.path != outer.path && item.path.starts_with(&outer.path);
        outer.kind == Kind::Other && apart.iter().any(is_inside)
    };
    let row = |group: &Group| {
        let Kept::Item(item, Prospect::NotOurs(hold)) = group.0[0] else { return None };
        let part = if is_a_remainder(item) { "the rest of " } else { "" };
        let (places, detail) = (group.places(page, report), dim(page.prose(&hold.detail)));
        let what = format!("{part}{places}  {detail}");
        Some(vec![group.size(), warning(hold.kind), what])
    };
    let mut rows: Vec<_> = shown.iter().filter_map(row).collect();
    rows.extend(Group::row_for_the_rest(rest));
    page.table(1, &rows);
}
