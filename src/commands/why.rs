//! `gleaner why`: explains the verdict on one path or branch. It changes nothing.

use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::{Result, internal};

use super::Context;
use crate::progress::Progress;
use crate::render;
use crate::selection::Rules;

/// Explain why something goes or stays, and what would release it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner why ~/.codex/worktrees/a1b2/shop/node_modules")]
pub struct Why {
    /// A tree, an output, or anything inside one; it may be one that gleaner has removed
    path: PathBuf,

    /// Explain this branch of the repository at PATH instead
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,

    #[command(flatten)]
    rules: Rules,
}

impl Why {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        if let Some(branch) = &self.branch {
            let report = internal::why_branch(
                &context.gleaner,
                &self.path,
                branch,
                &self.rules.request(),
                &Progress::new(),
            )?;
            return context.show_report(&report, |page| render::why::branch(page, &report, branch));
        }
        let report = context.gleaner.why(&self.path, &self.rules.request(), &Progress::new())?;
        context.show_report(&report, |page| render::why::draw(page, &report, &self.path))
    }
}
