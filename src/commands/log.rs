//! `gleaner log`: lists past runs or shows one receipt. The list also says if the last pass failed.

use std::process::ExitCode;

use gleaner_core::Result;
use serde_json::json;

use super::Context;
use crate::{console, pass_record, render};

/// List past runs, or show what one removed and how to get it back
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gleaner log\n  gleaner log 12")]
pub struct Log {
    /// A run's number
    run: Option<String>,

    /// List every run, not only the latest
    #[arg(long)]
    all: bool,
}

impl Log {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        if let Some(run) = &self.run {
            let receipt = context.gleaner.run(run)?;
            receipt.warnings.iter().for_each(|warning| console::warn(warning));
            return context.show(&receipt, |page| render::log::one(page, &receipt));
        }
        let runs = context.gleaner.runs()?;
        let failure = pass_record::last_failure(context.gleaner.environment());
        let mut json = json!({"schema": 1, "runs": runs});
        if let Some(failure) = &failure {
            json["last_pass_failure"] = json!(failure);
        }
        context.show(&json, |page| {
            render::log::failed_pass(page, failure.as_ref());
            render::log::list(page, &runs, self.all);
        })
    }
}
