//! The plan and the receipt of `gleaner setup`, with a row for each file that it changes.

use gleaner_core::Report;
use gleaner_core::text::count;

use super::style::{bad, dim, good, strong, warning};
use super::{Page, plan};
use crate::setup::{Change, Direction, Effect, Installation};

fn table<'a>(page: &mut Page, changes: impl Iterator<Item = &'a Change>) {
    let row = |change: &Change| {
        let effect = match change.effect {
            Effect::Create => good("create"),
            Effect::Edit => good("edit"),
            Effect::Delete => warning("delete"),
            Effect::Unchanged => dim("unchanged"),
            Effect::LeftAlone => bad("left alone"),
        };
        vec![effect, change.what.to_owned(), page.remark(&change.path, None, &change.detail)]
    };
    let rows: Vec<_> = changes.map(row).collect();
    page.table(0, &rows);
}

pub fn plan(
    page: &mut Page,
    installation: &Installation,
    direction: Direction,
    first_pass: Option<&Report>,
) {
    if let Some(report) = first_pass {
        if report.has_work() {
            page.line(dim("The first pass would do this, without asking:"));
            plan::to_confirm(page, report, false);
        } else {
            page.line(dim("The first pass would remove nothing."));
        }
        page.gap();
    }
    page.line(strong(match direction {
        _ if !installation.has_work() => "Nothing to change.",
        Direction::Install => "Setup installs:",
        Direction::Remove => "Setup takes back:",
    }));
    table(
        page,
        installation
            .changes
            .iter()
            .filter(|change| direction == Direction::Install || change.effect != Effect::Unchanged),
    );
    if direction == Direction::Install
        && installation.changes.iter().all(|change| ["watcher", "config"].contains(&change.what))
    {
        page.line("No agent that has hooks was found. Run setup again after installing one.");
    }
}

pub fn receipt(
    page: &mut Page,
    installation: &Installation,
    direction: Direction,
    plan_was_shown: bool,
) {
    let changed =
        count(installation.changes.iter().filter(|change| change.is_pending()).count(), "file");
    let is_left = |change: &&Change| change.effect == Effect::LeftAlone;
    if plan_was_shown {
        page.line("");
        page.line(strong(format!("Changed {changed}.")));
        table(page, installation.changes.iter().filter(is_left));
    } else {
        plan(page, installation, direction, None);
    }
    for note in &installation.notes {
        page.line(warning(page.prose(note)));
    }
    if installation.has_work() {
        page.line(match direction {
            Direction::Install => {
                "gleaner log shows what the passes take; gleaner setup --remove takes this back."
            }
            Direction::Remove => "Your pins, the log and the attic stay.",
        });
    }
}

/// The settings that are still off, each with the command that switches it on.
pub fn offers(page: &mut Page, installation: &Installation) {
    for offer in &installation.offers {
        page.gap();
        page.line(format!("{} For that, run setup with:", offer.sentence()));
        page.command(offer.flag);
    }
}
