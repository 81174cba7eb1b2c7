use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::Result;

use super::Context;
use crate::progress::Progress;
use crate::render;
use crate::selection::Rules;

/// Explain why something goes or stays, and what would release it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner why ~/.codex/worktrees/a1b2/shop/node_modules")]
pub struct Why {
    /// A tree, an output, or anything inside one
    path: PathBuf,

    #[command(flatten)]
    rules: Rules,
}

impl Why {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let report = context.gleaner.why(&self.path, &self.rules.request(), &Progress::new())?;
        context.show_report(&report, |page| render::why::draw(page, &report, &self.path))
    }
}
