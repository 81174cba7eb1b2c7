//! The shared caches that a plan will have pruned, each with its command, or that a run has.

use gleaner_core::internal::units::format_size;
use gleaner_core::text::count;
use gleaner_core::{Item, Kind, Mode, Report};

use super::Page;
use super::style::{dim, good, strong};

pub fn going(report: &Report) -> Vec<&Item> {
    report.items.iter().filter(|item| item.kind == Kind::Cache && item.goes()).collect()
}

/// What to add to "free 1.2 GB" in a question, since no forecast counts the caches.
pub fn beyond_the_forecast(plan: &Report) -> String {
    match going(plan).len() {
        0 => String::new(),
        caches => format!(", and whatever pruning {} gives", count(caches, "cache")),
    }
}

/// Every command is shown, however many there are.
pub fn draw(page: &mut Page, report: &Report) {
    let caches = going(report);
    if caches.is_empty() {
        return;
    }
    let number = good(count(caches.len(), "shared cache"));
    page.gap();
    page.line(match report.mode {
        Mode::Plan => format!("{number} can be pruned. What that frees is not known beforehand:"),
        _ => format!("{number} pruned:"),
    });
    let rows = caches.iter().flat_map(|item| {
        let size = format_size(item.cache_bytes.unwrap_or(0));
        let command = page.prose(item.command.as_deref().unwrap_or_default());
        match report.mode {
            Mode::Plan => [
                vec![format!("up to {size}"), page.remark(&item.path, None, &item.detail)],
                vec![String::new(), strong(command)],
            ],
            _ => [
                vec![
                    good(format_size(item.bytes)),
                    format!("{}, which now takes {size}", page.path(&item.path)),
                ],
                vec![String::new(), dim(command)],
            ],
        }
    });
    let rows: Vec<_> = rows.collect();
    page.table(1, &rows);
}
