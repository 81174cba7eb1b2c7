//! The preview and the result of `gleaner undo`.

use gleaner_core::text::count;
use gleaner_core::{Kind, RestoreOutcome, Undo, UndoItem};

use super::Page;
use super::style::{bad, good, strong, warning};

const ROWS: usize = 16;

pub fn draw(page: &mut Page, undo: &Undo, all: bool) {
    let comes_back = |item: &&UndoItem| {
        matches!(item.outcome, RestoreOutcome::Planned | RestoreOutcome::Restored)
    };
    let tally = |(kind, noun)| {
        let items = undo.items.iter().filter(comes_back).filter(|item| item.kind == kind).count();
        (items > 0).then(|| count(items, noun))
    };
    let what: Vec<_> = [(Kind::Tree, "tree"), (Kind::Branch, "branch"), (Kind::Entry, "entry")]
        .into_iter()
        .filter_map(tally)
        .collect();
    page.line(strong(match what.join(", ") {
        what if what.is_empty() && undo.interrupted => "Stopped before anything was back.".into(),
        what if what.is_empty() => format!("Nothing to bring back from run {}.", undo.run),
        what if undo.has(RestoreOutcome::Planned) => {
            format!("Undoing run {} brings back {what}.", undo.run)
        }
        what => format!("Brought back {what} from run {}.", undo.run),
    }));

    let mut items: Vec<_> = undo.items.iter().collect();
    items.sort_by_key(|item| {
        (item.outcome != RestoreOutcome::Failed, item.outcome != RestoreOutcome::Skipped, item.kind)
    });
    let rows = items.iter().map(|item| row(page, item)).collect();
    page.list(rows, ROWS, all);
    if undo.interrupted {
        page.line("To bring back the rest:");
        page.command(&format!("gleaner undo {}", undo.run));
    }
    if undo.outputs > 0 {
        page.line(format!(
            "It removed {}, which gleaner restore TREE rebuilds.",
            count(undo.outputs, "output")
        ));
    }
    if let Some(run) = &undo.earlier_run {
        page.line("The latest run that can be undone:");
        page.command(&format!("gleaner undo {run}"));
    }
}

pub(super) fn row(page: &Page, item: &UndoItem) -> Vec<String> {
    let outcome = match item.outcome {
        RestoreOutcome::Failed => bad(item.outcome),
        RestoreOutcome::Skipped => warning(item.outcome),
        _ => good(item.outcome),
    };
    vec![outcome, page.remark(&item.path, item.branch.as_deref(), &item.detail)]
}
