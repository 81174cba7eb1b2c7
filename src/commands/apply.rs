//! `gleaner apply`: shows the plan, asks, and removes. The library surveys again after the answer,
//! and removes nothing that the confirmed plan did not name.

use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::internal::units::format_size;
use gleaner_core::{Consent, Report, Request, Result, internal};

use super::Context;
use crate::progress::Progress;
use crate::render::Page;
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

    #[command(flatten)]
    asking: Asking,

    /// Remove nothing but what this saved `scan --json` lets go; everything is checked again
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

impl Apply {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let request = self.selection.request_to_print(context.json || self.plan.is_some());
        let consent = self.plan.as_deref().map(Consent::read).transpose()?;
        carry_out(context, (&request, consent), &self.asking, self.selection.all, |page, plan| {
            context.first_screen(page, &self.selection, plan);
        })
    }
}

#[derive(clap::Args)]
pub(super) struct Asking {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only show the plan
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

/// Shows the plan, asks, and removes. A plan that is not asked about is shown by `draw_plan`.
pub(super) fn carry_out(
    context: &Context,
    (request, mut consent): (&Request, Option<Consent>),
    &Asking { yes, dry_run }: &Asking,
    all: bool,
    draw_plan: impl FnOnce(&mut Page, &Report),
) -> Result<ExitCode> {
    if !yes {
        let plan =
            internal::preview(&context.gleaner, request, consent.as_ref(), &Progress::new())?;
        if dry_run || !plan.has_work() {
            // A script that lacks --yes fails even with nothing to remove, so that its author finds out early.
            if !dry_run && plan.errors.is_empty() {
                console::require_terminal()?;
            }
            return context.show_report(&plan, |page| draw_plan(page, &plan));
        }
        context.preview(|page| render::plan::to_confirm(page, &plan, all))?;
        let size = format_size(plan.totals.forecast());
        let more = render::caches::beyond_the_forecast(&plan);
        if !console::confirm(&format!("\nRemove this, and free {size}{more}?"))? {
            console::tell("Nothing was deleted.\n");
            return Ok(ExitCode::SUCCESS);
        }
        consent = Some(Consent::to(&plan));
    }
    let receipt = context.gleaner.apply(request, consent.as_ref(), &Progress::stoppable()?)?;
    context.show_report(&receipt, |page| render::receipt::draw(page, &receipt, all))
}
