//! Turns the library's results into text for people. Each screen is drawn on a [`Page`].
//!
//! A path or a branch name can contain escape sequences. So whatever came from the disk must pass
//! through `inert`, or through a method of `Page` that calls it, before it is put on a line.

pub mod caches;
pub mod compact;
pub mod doctor;
mod kept;
pub mod log;
pub mod plan;
mod processes;
pub mod prospect;
pub mod receipt;
pub mod removals;
pub mod restore;
pub mod sessions;
pub mod setup;
pub mod shelf;
pub mod stores;
pub mod style;
pub mod undo;
pub mod why;

use std::path::Path;

use gleaner_core::internal::units::{format_age, format_size};
use gleaner_core::text::inert;
use gleaner_core::{Disk, Item, Kind, Report};
use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

/// A longer cell is not padded to, so that one long path does not push every row off the screen.
const WIDEST_COLUMN: usize = 48;

pub struct Page<'a> {
    home: &'a Path,
    text: String,
    /// The options that are added to each command to paste, so that it has this run's settings.
    config_options: String,
}

impl<'a> Page<'a> {
    pub fn new(home: &'a Path) -> Self {
        Self { home, text: String::new(), config_options: String::new() }
    }

    pub fn with_config_options(self, config_options: String) -> Self {
        Self { config_options, ..self }
    }

    pub fn into_text(mut self) -> String {
        if self.text.ends_with("\n\n") {
            self.text.pop();
        }
        self.text
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.push_str(line.as_ref().trim_end());
        self.text.push('\n');
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// A line to paste.
    pub fn command(&mut self, command: &str) {
        self.line(format!("  {}", self.to_paste(command)));
    }

    fn to_paste(&self, command: &str) -> String {
        let lacks_them = command.starts_with("gleaner ") && !command.contains(&self.config_options);
        let options = if lacks_them { self.config_options.as_str() } else { "" };
        style::strong(self.prose(&format!("{command}{options}")))
    }

    pub fn path(&self, path: &Path) -> String {
        match path.strip_prefix(self.home) {
            Ok(rest) if rest == Path::new("") => "~".to_owned(),
            Ok(rest) => format!("~/{}", inert(rest)),
            Err(_) => inert(path),
        }
    }

    /// A path, or a branch of the repository there.
    pub fn subject(&self, path: &Path, branch: Option<&str>) -> String {
        branch.map_or_else(
            || self.path(path),
            |branch| format!("branch {} in {}", inert(branch), self.path(path)),
        )
    }

    /// "SUBJECT: DETAIL"
    pub fn remark(&self, path: &Path, branch: Option<&str>, detail: &str) -> String {
        format!("{}: {}", self.subject(path, branch), self.prose(detail))
    }

    /// A sentence or a command from the library, with the home as `~` where a shell would read that.
    pub fn prose(&self, text: &str) -> String {
        let home = format!("{}/", inert(self.home));
        let mut quoted = false;
        let shorten = |word: &str| {
            let rest = word.strip_prefix(&home).filter(|_| !quoted);
            quoted |= word.starts_with('\'') || word.starts_with("$'");
            rest.map_or_else(|| word.to_owned(), |rest| format!("~/{rest}"))
        };
        inert(text).split(' ').map(shorten).collect::<Vec<_>>().join(" ")
    }

    /// Rows of two cells, cut to `room` lines unless `all` are wanted.
    pub fn list(&mut self, mut rows: Vec<Vec<String>>, room: usize, all: bool) {
        let rest = rows.drain(rows_that_fit(rows.len(), room, all)..).count();
        if rest > 0 {
            rows.push(vec![
                String::new(),
                style::dim(format!("and {rest} more (--all lists them)")),
            ]);
        }
        self.table(0, &rows);
    }

    /// Rows of cells in columns, of which the first `right` are aligned to the right.
    pub fn table(&mut self, right: usize, rows: &[Vec<String>]) {
        let width = |cell: &str| anstream::adapter::strip_str(cell).to_string().width();
        let column_width = |column: usize| {
            let padded = rows.iter().filter(|row| column + 1 < row.len() || column < right);
            let widths = padded.filter_map(|row| row.get(column)).map(|cell| width(cell));
            widths.filter(|&width| width <= WIDEST_COLUMN).max().unwrap_or(0)
        };
        let widths: Vec<_> =
            (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(column_width).collect();
        for row in rows {
            let mut line = String::new();
            for (column, cell) in row.iter().enumerate() {
                let padding = " ".repeat(widths[column].saturating_sub(width(cell)));
                line.extend(if column < right {
                    ["  ", &padding, cell]
                } else {
                    ["  ", cell, &padding]
                });
            }
            self.line(line);
        }
    }
}

fn heading(names: &[&str]) -> Vec<String> {
    names.iter().map(style::dim).collect()
}

/// Whether its backup is in the attic.
pub fn can_be_undone(item: &Item) -> bool {
    item.attic_bytes > 0 || (matches!(item.kind, Kind::Tree | Kind::Branch) && !item.is_shelved())
}

pub fn idle(report: &Report, last_active: Option<Timestamp>) -> String {
    last_active.and_then(|active| report.age_of(active)).map_or("-".to_owned(), format_age)
}

/// "The disk is 93% full: 18.2 GB free of 250.0 GB."
fn disk_lines(page: &mut Page, report: &Report, verb: &str) {
    for disk @ Disk { mount, total_bytes, available_bytes, .. } in &report.disks {
        let which = if report.disks.len() > 1 {
            format!(" at {}", page.path(mount))
        } else {
            String::new()
        };
        let (free, total) = (format_size(*available_bytes), format_size(*total_bytes));
        page.line(format!(
            "The disk{which} {verb} {}% full: {free} free of {total}.",
            disk.percent_full()
        ));
    }
}

/// How many rows to show so that they and a line for the rest fit in `room`.
fn rows_that_fit(rows: usize, room: usize, all: bool) -> usize {
    if all || rows <= room { rows } else { room - 1 }
}

/// What follows the name of a sum, which is that of its first entry.
fn and_the_like(item: &Item) -> String {
    match item.count() - 1 {
        0 => String::new(),
        more => style::dim(format!(" and {more} more like it (--all lists them)")),
    }
}
