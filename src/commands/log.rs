//! `gleaner log`: lists past runs or shows one receipt. The list also says if the last pass failed.

use std::process::ExitCode;

use gleaner_core::{Item, Result, internal};

use super::Context;
use crate::json::{self, VERSION};
use crate::{console, pass_record, render};

/// List past runs, or show what one removed and how to get it back
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gleaner log\n  gleaner log 12")]
pub struct Log {
    /// A run's number
    run: Option<String>,

    /// List every run, not only the latest; or every entry that one run removed
    #[arg(long)]
    all: bool,
}

impl Log {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        if let Some(run) = &self.run {
            let mut receipt = context.gleaner.run(run)?;
            if self.all {
                let parts = receipt.items.iter().flat_map(Item::parts);
                receipt.items = parts.map(|part| Ok(part?.into_owned())).collect::<Result<_>>()?;
            }
            receipt.warnings.iter().for_each(|warning| console::warn(warning));
            return context.show(&receipt, |page| render::log::one(page, &receipt));
        }
        let (count, runs) = internal::each_run(&context.gleaner)?;
        let shown = if context.json { 0 } else { render::log::rows_shown(count, self.all) };
        let rows =
            runs.take(shown).map(|run| Ok(render::log::row(&run?))).collect::<Result<_>>()?;
        let failure = pass_record::last_failure(context.gleaner.environment());
        let json = json::Log {
            schema: VERSION,
            runs: &context.gleaner,
            last_pass_failure: failure.as_ref(),
        };
        context.show(&json, |page| {
            render::log::failed_pass(page, failure.as_ref());
            render::log::list(page, rows, count - shown);
        })
    }
}
