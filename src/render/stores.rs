//! The table of stores in a plan or a receipt, with a row for each store that loses something or
//! cannot meet a limit. A store with several roots has a row for each.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gleaner_core::internal::units::format_size;
use gleaner_core::text::{count, inert};
use gleaner_core::{Item, Report, StoreSummary};

use super::removals::bytes;
use super::style::{dim, good, warning};
use super::{Page, heading, rows_that_fit};

const ROWS: usize = 4;

/// The store of an entry, with the innermost of that store's roots around it.
pub fn of<'a>(report: &'a Report, item: &Item) -> Option<&'a StoreSummary> {
    let name = item.store.as_ref()?;
    let named = report.stores.iter().filter(|store| store.name == *name);
    named.max_by_key(|store| {
        item.path.starts_with(&store.root).then(|| store.root.as_os_str().len())
    })
}

/// With its root, where its name alone could mean several.
pub fn name(page: &Page, report: &Report, store: &StoreSummary) -> String {
    let is_namesake = |other: &StoreSummary| {
        other.name == store.name && other.root != store.root && other.bytes > 0
    };
    if report.stores.iter().any(is_namesake) {
        format!("{} in {}", inert(&store.name), page.path(&store.root))
    } else {
        inert(&store.name)
    }
}

pub(super) fn draw(page: &mut Page, report: &Report, headings: [&str; 2], all: bool) {
    let mut going: BTreeMap<_, Vec<&Item>> = BTreeMap::new();
    for item in report.items.iter().filter(|item| item.goes()) {
        if let Some(store) = of(report, item) {
            going.entry((&store.name, store.root.as_os_str())).or_default().push(item);
        }
    }
    let mut stores: Vec<_> = report
        .stores
        .iter()
        .map(|store| {
            (store, going.remove(&(&store.name, store.root.as_os_str())).unwrap_or_default())
        })
        .filter(|(store, items)| !(items.is_empty() && store.unmet.is_empty()))
        .collect();
    if stores.is_empty() {
        return;
    }
    stores.sort_by_key(|(store, items)| Reverse((bytes(items), store.bytes)));
    let (shown, rest) = stores.split_at(rows_that_fit(stores.len(), ROWS, all));
    let mut rows = vec![heading(&[headings[0], "of", "store", headings[1]])];
    let aside = |text: String| vec![String::new(), String::new(), String::new(), text];
    for (store, items) in shown {
        let mut reasons: BTreeMap<String, usize> = BTreeMap::new();
        for item in items {
            *reasons.entry(item.verdict.reason()).or_default() += item.count();
        }
        let mut what: Vec<_> =
            reasons.iter().map(|(reason, entries)| format!("{entries} {reason}")).collect();
        let moved: u64 = items.iter().map(|item| item.attic_bytes).sum();
        what.extend((moved > 0).then(|| format!("{} to the attic", format_size(moved))));
        let frees = if items.is_empty() { dim("-") } else { good(format_size(bytes(items))) };
        rows.push(vec![
            frees,
            format_size(store.bytes),
            name(page, report, store),
            what.join(", "),
        ]);
        rows.extend(store.unmet.iter().map(|unmet| aside(warning(page.prose(unmet)))));
        rows.extend(
            items
                .iter()
                .filter(|_| all)
                .map(|item| aside(page.remark(&item.path, None, &item.detail))),
        );
    }
    if !rest.is_empty() {
        let size = format_size(rest.iter().map(|(_, items)| bytes(items)).sum());
        let more = dim(format!("in {} (--all lists them)", count(rest.len(), "more store")));
        rows.push(vec![good(size), String::new(), more]);
    }
    page.gap();
    page.table(2, &rows);
}
