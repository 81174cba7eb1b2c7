//! The dialogs that cover the list: the help, the review before applying, receipts and errors. They
//! reuse `render`, so their wording is the same as the commands'.

use ansi_to_tui::IntoText;
use gleaner_core::internal::units::format_size;
use gleaner_core::text::{count, inert};
use gleaner_core::{Error, Item, Kind, Report, RestoreOutcome, Undo};
use ratatui::text::Text;

use super::task::Task;
use crate::render::style::{bad, dim, good, strong};
use crate::render::{self, Page};

pub struct Dialog {
    pub title: &'static str,
    pub text: Text<'static>,
    pub keys: &'static str,
    pub scroll: usize,
    /// The task that the `y` key starts, if the dialog asks a question.
    pub on_yes: Option<Task>,
}

pub fn styled(page: Page) -> Text<'static> {
    page.into_text().into_text().unwrap_or_default()
}

fn dialog(title: &'static str, page: Page, keys: &'static str) -> Dialog {
    Dialog { title, text: styled(page), keys, scroll: 0, on_yes: None }
}

pub fn help(mut page: Page) -> Dialog {
    let keys = [
        ("↑ ↓  j k", "move; PgUp, PgDn, g and G go further"),
        ("→ ←  l h", "open or close a row"),
        ("space", "mark what can go in this row, or unmark it"),
        ("a", "mark all that can go and matches the filter, or unmark it"),
        ("Tab", "show only what goes now, later, by a decision, or never"),
        ("/", "filter by name, path, proof or hold; Esc clears it"),
        ("s", "sort by size, age or name"),
        ("p", "pin it, or take its pin back"),
        ("v", "shelve an untidy tree, after asking"),
        ("Enter", "review what is marked, and then apply that"),
        ("u", "undo the last run"),
        ("r", "scan again"),
        ("q", "quit"),
    ];
    page.table(0, &keys.map(|(key, what)| vec![strong(key), what.to_owned()]));
    page.gap();
    page.line("  An item can go only when it has a proof and no hold. Everything is checked");
    page.line("  again when you apply, and no item goes that you did not mark.");
    dialog("Help", page, "Esc back  q quit")
}

fn items(page: &mut Page, report: &Report) {
    let mut items: Vec<_> = report.items.iter().filter(|item| item.goes()).collect();
    items.sort_by_key(|item| std::cmp::Reverse(item.bytes));
    let row = |item: &&Item| {
        let size =
            if item.kind == Kind::Branch { String::new() } else { good(format_size(item.bytes)) };
        let whole = match item.kind {
            _ if item.is_shelved() => {
                dim(format!(", the whole tree; {} to the shelf", format_size(item.shelf_bytes)))
            }
            Kind::Tree => dim(", the whole tree"),
            _ if item.attic_bytes > 0 => {
                dim(format!(", {} to the attic", format_size(item.attic_bytes)))
            }
            _ => String::new(),
        };
        vec![size, page.subject(&item.path, item.branch.as_deref()) + &whole]
    };
    let rows: Vec<_> = items.iter().map(row).collect();
    page.gap();
    page.table(1, &rows);
}

fn ways_back(page: &mut Page, report: &Report) {
    let any = |test: fn(&Item) -> bool| report.items.iter().any(|item| item.goes() && test(item));
    let ways = [
        (
            any(render::can_be_undone),
            "Trees, branches and history: u brings them back, or gleaner undo for 30 days.",
        ),
        (
            any(Item::is_shelved),
            "Shelved trees: u brings them back, or gleaner restore TREE at any time.",
        ),
        (any(|item| item.kind == Kind::Output), "Outputs: gleaner restore TREE rebuilds them."),
        (
            any(|item| item.kind == Kind::Entry && item.attic_bytes == 0),
            "Logs and caches do not come back.",
        ),
    ];
    for (_, way) in ways.iter().filter(|(applies, _)| *applies) {
        page.line(way);
    }
}

pub fn review(mut page: Page, plan: &Report, apply: Task) -> Dialog {
    page.line(format!(
        "Remove {}, and free {}?",
        count(plan.items.len(), "item"),
        good(format_size(plan.totals.forecast()))
    ));
    ways_back(&mut page, plan);
    render::plan::other_totals(&mut page, plan);
    render::caches::draw(&mut page, plan);
    items(&mut page, plan);
    Dialog { on_yes: Some(apply), ..dialog("Review", page, "y apply  Esc back  ↑↓ scroll") }
}

pub fn receipt(mut page: Page, receipt: &Report) -> Dialog {
    render::receipt::headline(&mut page, receipt);
    ways_back(&mut page, receipt);
    for error in &receipt.errors {
        page.line(bad(page.prose(error)));
    }
    render::receipt::strays(&mut page, receipt, true);
    render::receipt::fallbacks(&mut page, receipt, true);
    render::receipt::skipped_and_failed(&mut page, receipt, true);
    items(&mut page, receipt);
    dialog("Receipt", page, "Enter back  u undo  ↑↓ scroll  q quit")
}

/// The lines about a run that are printed after the interface has closed.
pub fn summary(mut page: Page, receipt: &Report) -> String {
    render::receipt::headline(&mut page, receipt);
    if let Some(run) = &receipt.run {
        page.command(&format!("gleaner log {run}"));
    }
    page.into_text()
}

pub fn undo(mut page: Page, undo: &Undo) -> Dialog {
    render::undo::draw(&mut page, undo, true);
    if !undo.has(RestoreOutcome::Planned) {
        return dialog("Undo", page, "Enter back  ↑↓ scroll  q quit");
    }
    Dialog {
        on_yes: Some(Task::Undo(undo.run.clone())),
        ..dialog("Undo", page, "y undo  Esc back  ↑↓ scroll")
    }
}

pub fn error(mut page: Page, error: &Error) -> Dialog {
    page.line(page.prose(&error.to_string()));
    page.line(dim(inert(error.hint().unwrap_or_default())));
    dialog("Not done", page, "Enter back  q quit")
}
