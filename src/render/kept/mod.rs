//! The parts of the first screen that are about what stays: what will go by itself, what needs a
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
use super::style::strong;
use super::{Page, stores};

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

/// `apply` is the command that carries out this plan, to which a flag can be added.
pub fn draw(page: &mut Page, report: &Report, apply: &str, all: bool) {
    let listed: Vec<_> = if all {
        report.items.iter().filter_map(Kept::of).collect()
    } else {
        all_kept(report).filter(|kept| kept.is_worth_a_row()).collect()
    };
    for section in [Section::Later, Section::Decision, Section::NotOurs] {
        let own: Vec<_> = listed.iter().copied().filter(|kept| kept.section() == section).collect();
        if own.is_empty() {
            continue;
        }
        let total = strong(format_size(total(report, section)));
        let (heading, phrase) = (|rest: &str| format!("{total} {rest}:"), section.phrase());
        page.gap();
        match section {
            Section::Later => {
                page.line(heading(&format!("{phrase} if it stays idle, in a later apply or pass")));
                later::draw(page, report, &own, all);
            }
            Section::Decision => {
                page.line(heading(&format!("{phrase}, or a flag")));
                decisions::draw(page, report, &own, apply, all);
            }
            _ => {
                page.line(heading(phrase));
                not_ours::draw(page, report, &own, all);
            }
        }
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
        decisions::draw(page, report, &kept, "", all);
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
