//! The top of the interface: the disk, and the same totals as the first screen gives. The totals
//! follow the filter. What is marked does not, since Enter takes all of that, shown or not.

use gleaner_core::internal::units::format_size;
use gleaner_core::text::count;
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};

use super::app::App;
use super::view::cells;
use crate::render::prospect::Section;

pub fn header(app: &App, width: u16) -> Text<'static> {
    let name = "gleaner".bold();
    let Some(marks) = &app.marks else {
        let seen = app
            .outline
            .nodes
            .iter()
            .filter(|node| node.parent.is_none())
            .map(|node| node.bytes)
            .sum();
        return vec![
            Line::from(name),
            "░".repeat(width.into()).dim().into(),
            format!("{} seen so far", format_size(seen)).into(),
        ]
        .into();
    };
    let report = marks.report();
    let marked = marks.plan.totals.reclaimable_bytes;
    let can_go = if app.filter.is_set() {
        let items = app.outline.items_in(None).into_iter().map(|item| &report.items[item]);
        items.filter(|item| item.goes()).map(|item| item.bytes).sum()
    } else {
        report.totals.forecast()
    };
    let mut lines = vec![Line::from(name), Line::default()];
    if let Some(disk) = report.disks.first() {
        let (free, total) = (format_size(disk.available_bytes), format_size(disk.total_bytes));
        lines[0].push_span(format!(
            "  The disk is {}% full: {free} free of {total}.",
            disk.percent_full()
        ));
        let whole = disk.used_bytes + disk.available_bytes;
        let [used, going, chosen] = [disk.used_bytes, can_go.max(marked), marked]
            .map(|bytes| cells(bytes, whole, width.into()));
        let (going, chosen) = (going.min(used), chosen.min(going).min(used));
        lines[1] = Line::from(vec![
            "█".repeat(used - going).blue(),
            "▒".repeat(going - chosen).yellow(),
            "▓".repeat(chosen).green(),
            "░".repeat(usize::from(width) - used).dim(),
        ]);
    }
    let mut legend = Line::from(vec![
        "▒ ".yellow(),
        format!("{} can be freed   ", format_size(can_go)).into(),
        "▓ ".green(),
        format!("{} marked", format_size(marked)).bold(),
        format!(" in {}", count(marks.plan.items.len(), "item")).into(),
    ]);
    if !report.warnings.is_empty() {
        legend.push_span(
            format!("   {}: see gleaner scan", count(report.warnings.len(), "warning")).yellow(),
        );
    }
    lines.extend([legend, sections(app)]);
    lines.into()
}

/// What stays, or the one section that is shown.
fn sections(app: &App) -> Line<'static> {
    let size = |section: Section| format_size(app.outline.totals[section as usize]);
    if let Some(section) = app.filter.section {
        let shown = format!("Showing only what {}: {}", section.phrase(), size(section));
        return Line::from(vec![shown.bold(), "  Tab goes on, Esc shows all".dim()]);
    }
    // Shorter than on the first screen, so that all three fit in 80 columns.
    let kept = [
        (Section::Later, "goes later"),
        (Section::Decision, "needs a decision"),
        (Section::NotOurs, "not gleaner's to judge"),
    ];
    let kept = kept.into_iter().filter(|&(section, _)| app.outline.totals[section as usize] > 0);
    let parts: Vec<_> = kept.map(|(section, words)| format!("{} {words}", size(section))).collect();
    parts.join("   ").into()
}
