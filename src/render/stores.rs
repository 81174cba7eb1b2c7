//! The table of stores in a plan or a receipt, with a row for each store that is not empty.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gleaner_core::text::{count, inert};
use gleaner_core::units::format_size;
use gleaner_core::{Item, Report, StoreSummary};

use super::style::{dim, good, warning};
use super::{Page, heading, rows_that_fit};

const ROWS: usize = 5;

pub fn draw(page: &mut Page, report: &Report, headings: [&str; 2], all: bool) {
    let going = |store: &StoreSummary| -> Vec<&Item> {
        report
            .items
            .iter()
            .filter(|item| item.goes() && item.store.as_ref() == Some(&store.name))
            .collect()
    };
    let bytes = |items: &[&Item]| items.iter().map(|item| item.bytes).sum::<u64>();
    let mut stores: Vec<_> = report
        .stores
        .iter()
        .filter(|store| store.bytes > 0)
        .map(|store| (store, going(store)))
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
            *reasons.entry(item.verdict.reason()).or_default() += 1;
        }
        let mut what: Vec<_> =
            reasons.iter().map(|(reason, entries)| format!("{entries} {reason}")).collect();
        let moved: u64 = items.iter().map(|item| item.attic_bytes).sum();
        what.extend((moved > 0).then(|| format!("{} to the attic", format_size(moved))));
        what.extend(
            (store.history_bytes > 0 && moved == 0)
                .then(|| dim(format!("{} is history", format_size(store.history_bytes)))),
        );
        let frees = if items.is_empty() { dim("-") } else { good(format_size(bytes(items))) };
        rows.push(vec![frees, format_size(store.bytes), inert(&store.name), what.join(", ")]);
        rows.extend(store.unmet.iter().map(|unmet| aside(warning(page.prose(unmet)))));
        rows.extend(
            items
                .iter()
                .filter(|_| all)
                .map(|item| aside(page.remark(&item.path, None, &item.detail))),
        );
    }
    if !rest.is_empty() {
        rows.push(aside(dim(format!(
            "and {} (--all lists them)",
            count(rest.len(), "more store")
        ))));
    }
    page.gap();
    page.table(2, &rows);
}
