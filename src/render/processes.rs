//! The processes that are filling the disk, or keep it from giving space back.

use gleaner_core::internal::units::format_size;
use gleaner_core::text::count;
use gleaner_core::{OpenFile, Report, StrandedProcess};

use super::Page;
use super::style::{dim, strong, warning};

const ROWS: usize = 4;

pub(super) fn draw(page: &mut Page, plan: &Report, all: bool) {
    if !plan.open_files.is_empty() {
        let size = format_size(plan.open_files.iter().map(|file| file.bytes).sum());
        let row = |OpenFile { path, bytes, deleted, pid, command, .. }: &OpenFile| {
            let state = if *deleted { "deleted, but open" } else { "open for writing" };
            let by = dim(format!("pid {pid}: {}", page.prose(command)));
            vec![
                format!("{:>9}", format_size(*bytes)),
                warning(state),
                format!("{}  {by}", page.path(path)),
            ]
        };
        let rows = plan.open_files.iter().map(row).collect();
        page.gap();
        page.line(format!("{} is in the hands of running processes:", strong(size)));
        page.list(rows, ROWS, all);
    }
    if !plan.stranded_processes.is_empty() {
        let row = |StrandedProcess { folder, pid, command, .. }: &StrandedProcess| {
            vec![format!("pid {pid}"), page.prose(command), dim(page.path(folder))]
        };
        let rows = plan.stranded_processes.iter().map(row).collect();
        page.gap();
        page.line(format!(
            "{} still in a folder that has gone. Gleaner ends no process:",
            count(plan.stranded_processes.len(), "process")
                + if plan.stranded_processes.len() == 1 { " is" } else { " are" }
        ));
        page.list(rows, ROWS, all);
    }
}
