//! `gleaner setup`: shows the changes that `crate::setup` has planned, asks, and makes them.

use std::process::ExitCode;

use gleaner_core::{Request, Result};
use serde_json::json;

use super::Context;
use crate::progress::Progress;
use crate::setup::{Direction, Effect, Installation};
use crate::{console, render};

/// Keep the disk clean unattended: install the agents' hooks and the watcher, after asking
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gleaner setup\n  gleaner setup --remove")]
#[expect(clippy::struct_excessive_bools, reason = "flags")]
pub struct Setup {
    /// Take back all that setup installed
    #[arg(long)]
    remove: bool,

    /// Leave the watcher's service as it is; the hooks make passes too
    #[arg(long)]
    no_watch: bool,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,

    /// Only show the plan
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

impl Setup {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let direction = if self.remove { Direction::Remove } else { Direction::Install };
        let mut installation = Installation::plan(
            &context.gleaner,
            context.config_option.as_deref(),
            direction,
            !self.no_watch,
        )?;
        let first_pass = (!self.remove && installation.has_work())
            .then(|| context.gleaner.scan(&Request::default(), &Progress::new()));
        let first_pass = first_pass.transpose()?;
        let result = |mode, installation: &Installation| json!({"schema": 1, "mode": mode, "direction": direction, "changes": installation.changes, "notes": installation.notes, "first_pass": first_pass});
        let draw_plan = |page: &mut render::Page| {
            render::setup::plan(page, &installation, direction, first_pass.as_ref());
        };
        if self.dry_run {
            return context.show(&result("plan", &installation), draw_plan);
        }
        if installation.has_work() {
            context.preview(draw_plan)?;
            if !self.yes && !console::confirm("\nMake these changes?")? {
                console::note("Nothing was changed.\n");
                return Ok(ExitCode::SUCCESS);
            }
        } else if !self.yes {
            console::require_terminal()?;
        }
        let was_shown = installation.has_work();
        installation.carry_out()?;
        context.show(&result("receipt", &installation), |page| {
            render::setup::receipt(page, &installation, direction, was_shown);
        })?;
        let is_whole = installation.changes.iter().all(|change| change.effect != Effect::LeftAlone);
        Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
