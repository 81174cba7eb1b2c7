//! Draws the interface from `App`. It formats only the visible rows, so a long list is no slower to
//! draw than a short one.

use gleaner_core::internal::units::format_size;
use gleaner_core::text::{count, inert};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Cell, Padding, Paragraph, Row, Table, TableState, Wrap};
use unicode_width::UnicodeWidthStr;

use super::app::App;
use super::detail;
use super::dialogs::{Dialog, styled};
use super::header::header;
use super::marks::Marks;
use super::outline::{Key, Node, Outline};
use crate::render::idle;

const KEYS: &str = "space mark  a all  Enter review  Tab part  / filter  u undo  ? help  q quit";
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠹", "⠼", "⠴", "⠦", "⠧", "⠏"];
const BAR: u16 = 8;

pub fn draw(frame: &mut Frame, app: &mut App) {
    let [head, body, foot] = Layout::vertical([Length(4), Fill(1), Length(1)]).areas(frame.area());
    frame.render_widget(header(app, head.width), head);
    frame.render_widget(footer(app), foot);
    if let Some(dialog) = &mut app.dialog {
        return draw_dialog(frame, dialog, body);
    }
    if let Some(work) = app.work.as_ref().filter(|work| work.is_changing) {
        let text = format!("\n  {} {}", SPINNER[work.frames % SPINNER.len()], work.text);
        return frame.render_widget(Paragraph::new(text).block(rule("Working")), body);
    }
    let [list, below] =
        Layout::vertical([Fill(1), Length((body.height / 3).clamp(3, 7))]).areas(body);
    draw_list(frame, app, list);
    let mut page = app.page();
    let title = app.selected().map(|node| detail::title(&page, node)).unwrap_or_default();
    match (app.selected(), &app.marks) {
        (Some(node), Some(marks)) => detail::draw(&mut page, marks.report(), &app.outline, node),
        (None, Some(_)) if app.filter.is_set() => {
            page.line("  Nothing matches the filter. Esc clears it.");
        }
        (None, Some(_)) => page.line("  Nothing was found. gleaner scan says where it looked."),
        (_, None) => {}
    }
    let title = keep_end(&title, usize::from(below.width).saturating_sub(4));
    frame.render_widget(
        Paragraph::new(styled(page))
            .wrap(Wrap { trim: true })
            .block(rule(&title).padding(Padding::left(2))),
        below,
    );
}

fn rule(title: &str) -> Block<'static> {
    let title = if title.is_empty() {
        Line::default()
    } else {
        Line::from(vec!["─ ".dim(), title.to_owned().bold().not_dim(), " ".into()])
    };
    Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(title)
}

/// `part` of `whole` in so many cells. What is there at all gets one.
pub fn cells(part: u64, whole: u64, room: usize) -> usize {
    let share = (u128::from(part) * room as u128).div_ceil(u128::from(whole.max(1)));
    usize::try_from(share).unwrap_or(room).min(room)
}

fn footer(app: &App) -> Line<'static> {
    let keys = |keys: &'static str| {
        let hint = |hint: &'static str| {
            let (key, what) = hint.rsplit_once(' ').unwrap_or((hint, ""));
            [key.bold(), format!(" {what}  ").dim()]
        };
        keys.split("  ").flat_map(hint).collect()
    };
    match (&app.dialog, &app.message, &app.work) {
        (Some(dialog), ..) => keys(dialog.keys),
        _ if app.is_typing => Line::from(vec![
            "/".bold(),
            inert(&app.filter.words).into(),
            " ".reversed(),
            "  Enter keeps it, Esc clears it".dim(),
        ]),
        (_, Some(message), _) => message.clone().yellow().into(),
        _ if app.is_stopping => "Stopping. Each item is whole or gone.".yellow().into(),
        (.., Some(work)) if work.is_changing => keys("Esc stop"),
        (.., Some(work)) => {
            format!("{} {}", SPINNER[work.frames % SPINNER.len()], work.text).into()
        }
        _ => keys(KEYS),
    }
}

fn draw_dialog(frame: &mut Frame, dialog: &mut Dialog, area: Rect) {
    let room = usize::from(area.height.saturating_sub(1));
    let from = |first: usize| {
        let lines: Vec<_> = dialog.text.lines.iter().skip(first).take(room).cloned().collect();
        Paragraph::new(lines).wrap(Wrap { trim: false })
    };
    // The furthest that it scrolls is where the last line shows, with long ones wrapped.
    let lines = dialog.text.lines.len();
    let last = (lines.saturating_sub(room)..lines)
        .find(|&first| from(first).line_count(area.width) <= room);
    let last = last.unwrap_or(lines.saturating_sub(1));
    let first = dialog.scroll.min(last);
    let more = if first < last {
        format!(" {} below ", count(last - first, "more line"))
    } else {
        String::new()
    };
    frame.render_widget(
        from(first).block(rule(dialog.title).title(Line::from(more).right_aligned())),
        area,
    );
    dialog.scroll = first;
}

fn draw_list(frame: &mut Frame, app: &mut App, area: Rect) {
    let (rows, room) = (&app.outline.rows, usize::from(area.height.saturating_sub(1)).max(1));
    let first = app
        .window
        .0
        .min(rows.len().saturating_sub(room))
        .clamp((app.cursor + 1).saturating_sub(room), app.cursor);
    app.window = (first, room);

    // A narrow terminal does without the bars, and then the ages.
    let [bar, age] =
        [(76, BAR), (60, 10)].map(|(needed, width)| if area.width >= needed { width } else { 0 });
    let widths = [Length(3), Fill(1), Length(8), Length(bar), Length(age), Length(14)];
    let name_width = usize::from(Layout::horizontal(widths).spacing(1).split(area)[1].width);
    let largest = app
        .outline
        .nodes
        .iter()
        .filter(|node| node.parent.is_none())
        .map(|node| node.bytes)
        .max()
        .unwrap_or(0);
    let row = |(row, &index): (usize, &usize)| {
        let node = &app.outline.nodes[index];
        let shows_children =
            rows.get(row + 1).is_some_and(|&next| app.outline.nodes[next].parent == Some(index));
        let age = app
            .marks
            .as_ref()
            .map(|marks| idle(marks.report(), node.last_active))
            .unwrap_or_default();
        let size = if node.bytes == 0 { String::new() } else { format_size(node.bytes) };
        let [mark, verdict] = app
            .marks
            .as_ref()
            .map(|marks| mark_and_reason(marks, &app.outline, index))
            .unwrap_or_default();
        Row::new([
            Cell::from(mark),
            name(node, shows_children, name_width).into(),
            Line::from(size).right_aligned().into(),
            size_bar(node, largest).into(),
            Line::from(age).right_aligned().into(),
            verdict.into(),
        ])
    };
    let shown: Vec<_> = rows.iter().enumerate().skip(first).take(room).map(row).collect();
    let filter = if app.filter.words.is_empty() {
        String::new()
    } else {
        format!(", matching {}", inert(&app.filter.words))
    };
    let place = if rows.len() > room {
        format!("{} of {}, ", app.cursor + 1, rows.len())
    } else {
        String::new()
    };
    let titles = [
        Line::default(),
        format!("{place}by {}{filter}", app.order.name()).into(),
        Line::from("size").right_aligned(),
        Line::default(),
        Line::from("idle").right_aligned(),
    ];
    let table = Table::new(shown, widths)
        .header(Row::new(titles).dim())
        .row_highlight_style(Style::reset().reversed());
    frame.render_stateful_widget(
        table,
        area,
        &mut TableState::new().with_selected(app.cursor - first),
    );
}

fn name(node: &Node, shows_children: bool, width: usize) -> Span<'static> {
    let arrow = match (node.children.is_empty(), shows_children) {
        (true, _) => ' ',
        (false, true) => '▾',
        (false, false) => '▸',
    };
    let indent = " ".repeat(node.depth);
    let text =
        format!("{indent}{arrow} {}", keep_end(&node.label, width.saturating_sub(node.depth + 2)));
    if node.parent.is_none() { text.bold() } else { text.into() }
}

fn size_bar(node: &Node, largest: u64) -> Span<'static> {
    let bar = "■".repeat(cells(node.bytes, largest, BAR.into()));
    if node.can_go > 0 { bar.cyan() } else { bar.dim() }
}

/// The box, which a row with nothing that can go lacks, and the proof or hold.
fn mark_and_reason(marks: &Marks, outline: &Outline, index: usize) -> [Span<'static>; 2] {
    let node = &outline.nodes[index];
    let mark = match marks.within[index] {
        _ if node.can_go == 0 => "".into(),
        0 => "[ ]".into(),
        marked if marked == node.can_go => "[x]".green().bold(),
        _ => "[-]".green(),
    };
    let verdict = match node.item.map(|item| &marks.report().items[item]) {
        Some(item) if item.goes() => item.verdict.reason().green(),
        Some(item) if node.can_go == 0 => {
            // A waiting tree's size is mostly that of its outputs, which go sooner than it does.
            let outputs = node.children.iter().filter_map(|&child| outline.nodes[child].item);
            let outputs = outputs.map(|output| &marks.report().items[output]);
            let soonest = outputs.filter(|output| output.due.is_some() && output.due < item.due);
            let shown = soonest.min_by_key(|output| output.due).unwrap_or(item);
            detail::outlook(marks.report(), shown).yellow()
        }
        None if node.can_go == 0 => "kept".yellow(),
        _ if matches!(node.key, Key::Path(_)) => count(node.can_go, "output").green(),
        _ => format!("{} can go", node.can_go).dim(),
    };
    [mark, verdict]
}

/// The end of a path says most.
fn keep_end(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let fitting =
        text.char_indices().rev().map(|(at, _)| &text[at..]).take_while(|end| end.width() < width);
    format!("…{}", fitting.last().unwrap_or_default())
}
