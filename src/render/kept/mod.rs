//! The parts of the first screen that are about what stays: what only waits, what needs a
//! flag or a decision, and what is not gleaner's to judge.
//!
//! Each kept byte counts in exactly one part. Entries that are within their limits are counted from
//! their store's summary and never from the items, which a brief report lacks, so the totals are the
//! same with and without `--all`.

mod decisions;
mod later;
mod not_ours;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gleaner_core::internal::units::format_size;
use gleaner_core::text::count;
use gleaner_core::{EntrySum, HoldKind, Item, Kind, Report, StoreSummary};

use super::prospect::{Prospect, Section};
use super::style::{dim, strong};
use super::{Page, rows_that_fit, stores};

/// Where nothing is much larger than this, nothing crowds anything out.
const NOTICEABLE: u64 = 100_000;

/// One item that stays, or many entries that do.
#[derive(Clone, Copy)]
enum Kept<'a> {
    Item(&'a Item, Prospect<'a>),
    WithinLimits(&'a StoreSummary, EntrySum),
}

impl<'a> Kept<'a> {
    fn of(item: &'a Item) -> Option<Self> {
        Some(Self::Item(item, Prospect::of(item)?))
    }

    fn bytes(self) -> u64 {
        match self {
            Self::Item(item, _) => item.bytes + item.snapshot_bytes,
            Self::WithinLimits(_, sum) => sum.bytes,
        }
    }

    /// How many items it is. The entries that are within their limits are one place, and so count once.
    fn count(self) -> usize {
        if let Self::Item(item, _) = self { item.count() } else { 1 }
    }

    fn section(self) -> Section {
        match self {
            Self::Item(_, prospect) => prospect.section(),
            Self::WithinLimits(_, EntrySum { due: Some(_), .. }) => Section::Later,
            Self::WithinLimits(..) => Section::Decision,
        }
    }

    fn only_lacks_options(self) -> bool {
        matches!(self, Self::Item(_, Prospect::Flag(_)))
    }

    /// A branch that only waits, or stays with its tree, takes no room and needs nobody's attention.
    fn is_worth_a_row(self) -> bool {
        let Self::Item(Item { kind: Kind::Branch, .. }, prospect) = self else { return true };
        matches!(prospect, Prospect::Held(hold) if hold.kind != HoldKind::CheckedOut)
    }
}

/// All that stays, with each byte once.
fn all_kept(report: &Report) -> impl Iterator<Item = Kept<'_>> {
    let items = report.items.iter().filter(|item| !item.is_within_limits()).filter_map(Kept::of);
    items.chain(report.stores.iter().flat_map(|store| {
        store.within_limits.iter().map(move |&sum| Kept::WithinLimits(store, sum))
    }))
}

fn total(report: &Report, section: Section) -> u64 {
    all_kept(report).filter(|kept| kept.section() == section).map(Kept::bytes).sum()
}

/// Space on the screen goes by size.
#[derive(Clone, Copy)]
struct Room {
    /// What is smaller than this gets no lines of its own.
    least: u64,
    all: bool,
}

impl Room {
    fn on(report: &Report, all: bool) -> Self {
        let sizes = Section::ALL
            .into_iter()
            .map(|section| total(report, section))
            .chain([report.totals.forecast()]);
        Self {
            least: sizes.chain(report.offers.iter().map(|offer| offer.bytes)).max().unwrap_or(0)
                / 50,
            all,
        }
    }

    fn fits(self, group: &Group) -> bool {
        self.all || group.bytes() >= self.least || self.least < NOTICEABLE
    }

    /// Those of `groups` that get a row, which the first always does, and the rest.
    fn split<'g, 'a>(
        self,
        groups: &'g [Group<'a>],
        rows: usize,
    ) -> (&'g [Group<'a>], &'g [Group<'a>]) {
        let large = groups.iter().take_while(|group| self.fits(group)).count().max(1);
        groups.split_at(rows_that_fit(groups.len(), rows, self.all).min(large))
    }
}

/// What is shown as one row, the largest part first. It is never empty.
struct Group<'a>(Vec<Kept<'a>>);

impl<'a> Group<'a> {
    /// Those with equal keys together, and the largest group first.
    fn by<K: Ord>(
        kept: impl IntoIterator<Item = Kept<'a>>,
        mut key: impl FnMut(Kept<'a>) -> K,
    ) -> Vec<Self> {
        let mut groups: BTreeMap<K, Vec<Kept>> = BTreeMap::new();
        for kept in kept {
            groups.entry(key(kept)).or_default().push(kept);
        }
        let mut groups: Vec<_> = groups.into_values().map(Self).collect();
        for group in &mut groups {
            group.0.sort_by_key(|kept| Reverse(kept.bytes()));
        }
        groups.sort_by_cached_key(|group| Reverse(group.bytes()));
        groups
    }

    fn bytes(&self) -> u64 {
        self.0.iter().copied().map(Kept::bytes).sum()
    }

    fn row_for_the_rest(rest: &[Self]) -> Option<Vec<String>> {
        let size = format_size(rest.iter().map(Self::bytes).sum());
        let places = dim(format!("in {} (--all lists them)", count(rest.len(), "smaller place")));
        (!rest.is_empty()).then(|| vec![size, String::new(), places])
    }

    /// A branch has no size to speak of.
    fn size(&self) -> String {
        Some(self.bytes()).filter(|&bytes| bytes > 0).map(format_size).unwrap_or_default()
    }

    /// A tree and its outputs are one place.
    fn by_place(&self) -> Vec<Self> {
        Self::by(self.0.iter().copied(), |kept| match kept {
            Kept::Item(item, _) => {
                (item.tree.as_ref().unwrap_or(&item.path), item.branch.as_deref())
            }
            Kept::WithinLimits(store, _) => (&store.root, Some(store.name.as_str())),
        })
    }

    /// Its largest place, and how many others it has.
    fn places(&self, page: &Page, report: &Report) -> String {
        let places = self.by_place();
        let largest = places[0].place(page, report);
        let in_sums: usize = self.0.iter().map(|kept| kept.count() - 1).sum();
        match places.len() - 1 + in_sums {
            0 => largest,
            others => format!("{largest} and {}", count(others, "other")),
        }
    }

    fn place(&self, page: &Page, report: &Report) -> String {
        let is_tree = |kept: &Kept| matches!(kept, Kept::Item(Item { kind: Kind::Tree, .. }, _));
        match self.0[..] {
            [Kept::Item(item, _)] => page.subject(&item.path, item.branch.as_deref()),
            [Kept::Item(item, _), ..] => {
                let part = if self.0.iter().any(is_tree) { "" } else { "outputs in " };
                format!("{part}{}", page.path(item.tree.as_ref().unwrap_or(&item.path)))
            }
            [Kept::WithinLimits(store, _), ..] => {
                let entries = self.0.iter().map(|kept| match kept {
                    Kept::WithinLimits(_, sum) => sum.entries,
                    Kept::Item(..) => 1,
                });
                let store = stores::name(page, report, store);
                format!("{} of {store}", count(entries.sum(), "entry"))
            }
            [] => String::new(),
        }
    }
}

/// The key that gives a row of its own to each tree, each bucket of a store,
/// and each item that is in neither. With `all`, each entry has a row too.
fn row_of<'a>(report: &'a Report, kept: Kept<'a>, all: bool) -> impl Ord + use<'a> {
    match kept {
        Kept::Item(item, _) => match stores::of(report, item).filter(|_| !all) {
            Some(store) => (&store.root, item.store.as_deref(), item.bucket.as_deref()),
            None => (item.tree.as_ref().unwrap_or(&item.path), None, item.branch.as_deref()),
        },
        Kept::WithinLimits(store, _) => (&store.root, Some(store.name.as_str()), None),
    }
}

/// The largest part first. Without a hook or the watcher, nothing `goes_by_itself`.
pub fn draw(page: &mut Page, report: &Report, goes_by_itself: bool, all: bool) {
    let listed: Vec<_> = if all {
        report.items.iter().filter_map(Kept::of).collect()
    } else {
        all_kept(report).filter(|kept| kept.is_worth_a_row()).collect()
    };
    let (room, mut small) = (Room::on(report, all), Vec::new());
    let mut sections =
        [Section::Later, Section::Decision, Section::NotOurs].map(|it| (it, total(report, it)));
    sections.sort_by_key(|&(_, bytes)| Reverse(bytes));
    for (section, bytes) in sections {
        let own = Group(listed.iter().copied().filter(|kept| kept.section() == section).collect());
        if own.0.iter().all(|kept| kept.only_lacks_options() && !all) {
            continue;
        }
        if !room.fits(&own) {
            small.extend(
                (bytes > 0).then(|| format!("{} {}", format_size(bytes), section.phrase())),
            );
            continue;
        }
        let total = strong(format_size(bytes));
        page.gap();
        match section {
            Section::Later => {
                page.line(if goes_by_itself {
                    format!("{total} will go by itself if it stays idle:")
                } else {
                    format!("{total} is only waiting. A later apply takes it, or passes after gleaner setup:")
                });
                later::draw(page, report, &own.0, all);
            }
            Section::Decision => {
                page.line(format!("{total} {}, or a flag:", section.phrase()));
                decisions::draw(page, report, &own.0, room);
            }
            _ => {
                page.line(format!("{total} {}:", section.phrase()));
                not_ours::draw(page, report, &own.0, room);
            }
        }
    }
    if !small.is_empty() {
        page.gap();
        page.line(dim(format!("Besides, {} (--all lists them).", small.join("; "))));
    }
}

/// Each kept item under its first hold, for `compact`, where nothing waits and no flag helps.
pub fn by_hold(page: &mut Page, report: &Report, all: bool) {
    let held = report.items.iter().filter_map(|item| Some((item, item.verdict.holds().first()?)));
    let kept: Vec<_> = held.map(|(item, hold)| Kept::Item(item, Prospect::Held(hold))).collect();
    if !kept.is_empty() {
        let bytes = kept.iter().copied().map(Kept::bytes).sum();
        page.gap();
        page.line(strong(format!("Kept: {}", format_size(bytes))));
        decisions::draw(page, report, &kept, Room { least: 0, all });
    }
}

/// The three totals as one sentence, for a screen that is about what goes.
pub fn in_short(page: &mut Page, report: &Report) {
    let parts = Section::ALL.into_iter().map(|section| (total(report, section), section.phrase()));
    let parts = parts.filter(|&(bytes, _)| bytes > 0);
    let parts: Vec<_> =
        parts.map(|(bytes, phrase)| format!("{} {phrase}", format_size(bytes))).collect();
    if !parts.is_empty() {
        page.gap();
        page.line(format!("Of the rest, {}.", parts.join("; ")));
    }
}
