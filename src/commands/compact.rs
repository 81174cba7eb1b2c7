//! `gleaner compact`: shows what could be stored in less room, asks, and does that.

use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::internal::units::format_size;
use gleaner_core::{Request, Result};

use super::Context;
use crate::progress::Progress;
use crate::{console, render};

/// Compress Codex's old conversations, and store identical files once (btrfs and XFS); asks first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner compact ~/code --yes")]
#[expect(clippy::struct_excessive_bools, reason = "flags")]
pub struct Compact {
    /// Consider only the repositories, trees and stores under these folders [default: everywhere]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Include the outputs of ordinary main checkouts
    #[arg(long)]
    checkouts: bool,

    /// List everything, however long that gets
    #[arg(long)]
    all: bool,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,

    /// Only show the plan
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

impl Compact {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let mut request = Request::default();
        (request.paths, request.checkouts) = (self.paths, self.checkouts);
        let compaction = context.gleaner.plan_compaction(&request, &Progress::new())?;
        let plan = compaction.plan();
        let draw = |page: &mut render::Page| render::compact::draw(page, plan, self.all);
        if self.dry_run {
            return context.show_report(plan, draw);
        }
        if !self.yes {
            if !plan.has_work() {
                if context.json {
                    // Otherwise stdout would have both the plan and the failure.
                    console::require_terminal()?;
                }
                let status = context.show_report(plan, draw);
                return console::require_terminal().and(status);
            }
            context.preview(draw)?;
            let size = format_size(plan.totals.forecast());
            if !console::confirm(&format!("\nCompact these, and free {size}?"))? {
                console::tell("Nothing was changed.\n");
                return Ok(ExitCode::SUCCESS);
            }
        }
        let receipt = compaction.run(&Progress::stoppable()?)?;
        context.show_report(&receipt, |page| render::compact::draw(page, &receipt, self.all))
    }
}
