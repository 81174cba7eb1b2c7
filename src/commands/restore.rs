use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::{Error, RebuildOutcome, Restoration, Result};

use super::Context;
use crate::{console, render};

/// Rebuild the outputs that were reclaimed in a tree
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner restore ~/.codex/worktrees/a1b2/shop")]
pub struct Restore {
    /// A tree or anything in it, one output, or a folder of trees [default: the tree you are in]
    path: Option<PathBuf>,
}

impl Restore {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let restoration = context.gleaner.restore(self.path.as_deref(), &mut context.runner())?;
        show(context, &restoration)
    }
}

pub(super) fn show(context: &Context, restoration: &Restoration) -> Result<ExitCode> {
    context.show(restoration, |page| render::sessions::restoration(page, restoration))?;
    let mut outputs = restoration.outputs.iter();
    if let Some(output) = outputs.find(|output| output.outcome == RebuildOutcome::Failed) {
        console::report_error(
            &Error::failed(&output.detail).with_hint("mend that, and run the same command again"),
        );
    }
    if let Some(check) = restoration.check.as_ref().filter(|check| !check.passed) {
        console::report_error(&Error::failed(format!(
            "the session's check did not pass: {}",
            check.detail
        )));
    }
    Ok(if restoration.succeeded() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
