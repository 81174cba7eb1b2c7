//! `gleaner undo`: shows what would come back, asks, and brings back that same run,
//! even if a newer one has been made meanwhile.

use std::process::ExitCode;

use gleaner_core::text::quote;
use gleaner_core::{RestoreOutcome, Result, internal};

use super::Context;
use crate::progress::Progress;
use crate::{console, failure, render};

/// Bring back the branches, worktrees and history that a run removed
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gleaner undo\n  gleaner undo 12 --yes")]
pub struct Undo {
    /// A run's number [default: the last run that removed something]
    run: Option<String>,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,

    /// List everything, however long that gets
    #[arg(long)]
    all: bool,
}

impl Undo {
    pub(super) fn run(mut self, context: &Context) -> Result<ExitCode> {
        if !self.yes {
            let preview = internal::preview_undo(&context.gleaner, self.run.as_deref())?;
            if preview.has(RestoreOutcome::Planned) {
                context.preview(|page| render::undo::draw(page, &preview, self.all))?;
                if !console::confirm("\nBring them back?")? {
                    console::tell("Nothing was changed.\n");
                    return Ok(ExitCode::SUCCESS);
                }
            }
            console::require_terminal()?;
            self.run = Some(preview.run);
        }
        let undo = context.gleaner.undo(self.run.as_deref(), &Progress::stoppable()?)?;
        let failed = undo.items.iter().filter(|item| item.outcome == RestoreOutcome::Failed);
        let error =
            failure::incomplete(failed.map(|it| format!("{}: {}", quote(&it.path), it.detail)))
                .or_else(|| undo.interrupted.then(failure::stopped));
        context
            .show_outcome(&undo, error.as_ref(), |page| render::undo::draw(page, &undo, self.all))
    }
}
