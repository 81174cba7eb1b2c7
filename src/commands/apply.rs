//! `gleaner apply`: shows the plan, asks, and removes. The library surveys again after the answer,
//! and removes nothing that the confirmed plan did not name.

use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::internal::units::format_size;
use gleaner_core::{Consent, Result, internal};

use super::Context;
use crate::progress::Progress;
use crate::selection::Selection;
use crate::{console, render};

/// Remove what a scan shows, after asking
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gleaner apply\n  gleaner scan --json > plan.json && gleaner apply --plan plan.json --yes"
)]
pub struct Apply {
    #[command(flatten)]
    selection: Selection,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,

    /// Only show the plan, as scan does
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,

    /// Remove nothing but what this saved `scan --json` lets go; everything is checked again
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

impl Apply {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let request = self.selection.request_to_print(context.json || self.plan.is_some());
        let mut consent = self.plan.as_deref().map(Consent::read).transpose()?;
        if !self.yes {
            let plan =
                internal::preview(&context.gleaner, &request, consent.as_ref(), &Progress::new())?;
            if plan.has_work() && !self.dry_run {
                context.preview(|page| {
                    render::plan::to_confirm(page, &plan, self.selection.all);
                })?;
                let size = format_size(plan.totals.forecast());
                let more = render::caches::beyond_the_forecast(&plan);
                if !console::confirm(&format!("\nRemove this, and free {size}{more}?"))? {
                    console::tell("Nothing was deleted.\n");
                    return Ok(ExitCode::SUCCESS);
                }
            } else {
                // A script that lacks --yes fails even with nothing to remove, so that its author
                // finds out early.
                if !self.dry_run {
                    console::require_terminal()?;
                }
                return context.show_report(&plan, |page| {
                    let apply = context.apply_command(&self.selection, &plan);
                    render::plan::draw(page, &plan, &apply, self.selection.all);
                });
            }
            consent = Some(Consent::to(&plan));
        }
        let receipt = context.gleaner.apply(&request, consent.as_ref(), &Progress::stoppable()?)?;
        context
            .show_report(&receipt, |page| render::receipt::draw(page, &receipt, self.selection.all))
    }
}
