//! The screens of `gleaner shelf`.

use gleaner_core::internal::units::format_size;
use gleaner_core::text::{count, inert, quote};
use gleaner_core::{Report, Shelf, ShelfEntry};

use super::Page;
use super::log::local_time;
use super::style::{dim, strong, warning};

pub fn list(page: &mut Page, Shelf { entries, folder, .. }: &Shelf) {
    if entries.is_empty() {
        return page.line(
            "The shelf is empty. gleaner apply --shelve puts the work of untidy trees there.",
        );
    }
    let size = format_size(entries.iter().map(|entry| entry.bytes).sum());
    let what = format!("The shelf holds {} in {}.", size, count(entries.len(), "entry"));
    page.line(format!("{} It is at {}, and never expires.", strong(what), page.path(folder)));
    for its in entries {
        page.gap();
        entry(page, its);
    }
    page.gap();
    page.line("To bring one back, or to delete it for good:");
    page.command("gleaner restore NAME");
    page.command("gleaner shelf drop NAME");
    if entries.iter().any(|entry| entry.leftovers) {
        page.line("To clear out the leftovers of finished trees, and nothing else:");
        page.command("gleaner shelf drop --older-than 30d");
    }
}

pub fn entry(page: &mut Page, entry: &ShelfEntry) {
    let when = entry.created.map(|created| format!(", shelved {}", local_time(created)));
    let facts = format!("{}{}", format_size(entry.bytes), when.unwrap_or_default());
    page.line(format!("{}  {}", strong(inert(&entry.name)), dim(facts)));
    let Some(path) = &entry.path else {
        return page.line(format!("  {}", warning(page.prose(&entry.summary))));
    };
    let branch = entry.branch.as_ref().map(|branch| format!(", on {}", inert(branch)));
    page.line(format!("  {}{}", page.path(path), branch.unwrap_or_default()));
    let sort = if entry.leftovers { "leftovers of a finished tree: " } else { "" };
    page.line(format!("  {sort}{}", inert(&entry.summary)));
}

pub fn dropped(page: &mut Page, entries: &[ShelfEntry]) {
    let what = match entries {
        [] => return page.line("The shelf has no leftovers of finished trees that are so old."),
        [entry] => inert(&entry.name),
        _ => count(entries.len(), "entry"),
    };
    let size = format_size(entries.iter().map(|entry| entry.bytes).sum());
    page.line(format!("Deleted {what} from the shelf, which freed {size}."));
}

/// For a receipt in which trees were shelved.
pub(super) fn how_to_restore(page: &mut Page, receipt: &Report) {
    let shelved: Vec<_> =
        receipt.items.iter().filter(|item| item.goes() && item.is_shelved()).collect();
    if let Some(first) = shelved.first() {
        page.gap();
        let trees = count(shelved.len(), "tree");
        page.line(format!(
            "The work of {trees} is on the shelf, which gleaner shelf lists. To bring a tree back:"
        ));
        page.command(&format!("gleaner restore {}", quote(&first.path)));
    }
}
