//! What only waits, the soonest first.
//!
//! The files of a tree are not examined while it waits, so whole trees are never promised. They have
//! a row of their own, which says so.

use std::time::Duration;

use gleaner_core::internal::units::format_size;
use gleaner_core::text::count;
use gleaner_core::{Item, Kind, Report};

use super::{Group, Kept, row_of};
use crate::render::Page;
use crate::render::prospect::{Prospect, in_time, time_until};
use crate::render::style::dim;

const DAY: Duration = Duration::from_hours(24);

/// Where a row for each day would be too many, the rows are: up to 3 days, up to 14, and the rest.
const SPANS: [u128; 2] = [3, 14];

fn wait(report: &Report, kept: Kept) -> Duration {
    let due = match kept {
        Kept::Item(_, Prospect::Due(due)) => Some(due),
        Kept::Item(..) => None,
        Kept::WithinLimits(_, sum) => sum.due,
    };
    due.map(|due| time_until(report, due)).unwrap_or_default()
}

/// Its kind, if it is a tree or a branch, which still needs a proof when its wait is over.
fn unexamined(kept: Kept) -> Option<Kind> {
    let Kept::Item(Item { kind, .. }, _) = kept else { return None };
    matches!(kind, Kind::Tree | Kind::Branch).then_some(*kind)
}

pub(super) fn draw(page: &mut Page, report: &Report, kept: &[Kept], all: bool) {
    let day = |kept| wait(report, kept).as_nanos().div_ceil(DAY.as_nanos());
    let mut groups = if all {
        let key = |kept| (row_of(report, kept, all), unexamined(kept), day(kept));
        Group::by(kept.iter().copied(), key)
    } else {
        let (trees, sure): (Vec<_>, Vec<_>) =
            kept.iter().copied().partition(|&kept| unexamined(kept).is_some());
        let mut groups = Group::by(sure.iter().copied(), day);
        if groups.len() > SPANS.len() + 1 {
            groups = Group::by(sure, |kept| SPANS.partition_point(|&span| span < day(kept)));
        }
        groups.extend(Group::by(trees, |_| ()));
        groups
    };
    let longest = |group: &Group| group.0.iter().map(|&kept| wait(report, kept)).max();
    groups.sort_by_cached_key(longest);
    let row = |group: &Group| {
        let places = || group.places(page, report);
        let what = match (unexamined(group.0[0]), group.0.len()) {
            (None, _) => places(),
            (Some(Kind::Branch), _) => places() + &dim(", if it has landed by then"),
            (_, 1) => places() + &dim(", if it then holds no work of its own"),
            (_, trees) => {
                count(trees, "whole tree") + &dim(", if they then hold no work of their own")
            }
        };
        let when = in_time(longest(group).unwrap_or_default());
        vec![format!("{:>8} more {when}", format_size(group.bytes())), what]
    };
    let rows: Vec<_> = groups.iter().map(row).collect();
    page.table(0, &rows);
}
