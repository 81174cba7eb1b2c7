//! `gleaner scan`, the default command: prints the plan, and the `apply` command that carries it
//! out.

use std::process::ExitCode;

use gleaner_core::Result;

use super::Context;
use crate::progress::Progress;
use crate::selection::Selection;
use crate::{pass_record, render};

/// Show what can go, and why the rest stays; changes nothing (the default)
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner scan ~/code --older-than 7d")]
pub struct Scan {
    #[command(flatten)]
    pub selection: Selection,
}

impl Scan {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let request = self.selection.request_to_print(context.json);
        // Dropping a large plan is slow, and the process is about to exit anyway.
        let plan = std::mem::ManuallyDrop::new(context.gleaner.scan(&request, &Progress::new())?);
        context.show_report(&plan, |page| {
            let failure = pass_record::last_failure(context.gleaner.environment());
            render::log::failed_pass(page, failure.as_ref());
            context.first_screen(page, &self.selection, &plan);
        })
    }
}
