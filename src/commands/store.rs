//! `gleaner store boot`: collects one store for the tool that owns it. Stdout has only the entries
//! that are left, since that tool reads it.

use std::process::ExitCode;

use gleaner_core::text::{count, inert};
use gleaner_core::units::format_size;
use gleaner_core::{Error, Outcome, Result};

use super::Context;
use crate::progress::Progress;
use crate::{console, failure};

const EXAMPLE: &str = "Example:\n  gleaner store boot billion-context --newest 50 --json";

/// Work on one tool's store, from the tool itself
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Store {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Collect a store, its history included, and list what is left, the newest first
    #[command(after_help = EXAMPLE)]
    Boot {
        /// Its name in the config
        store: String,
        /// List only so many
        #[arg(long, value_name = "N")]
        newest: Option<usize>,
    },
}

impl Store {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let Action::Boot { store, newest } = self.action;
        let boot = context.gleaner.boot_store(&store, newest, &Progress::stoppable()?)?;
        let receipt = &boot.receipt;
        receipt.warnings.iter().for_each(|warning| console::warn(warning));
        let failed = receipt
            .items
            .iter()
            .filter(|item| item.outcome == Some(Outcome::Failed))
            .map(|item| &item.detail);
        failed
            .chain(&receipt.errors)
            .for_each(|error| console::report_error(&Error::failed(error)));
        let removed = receipt.items.iter().filter(|item| item.goes()).count();
        if let Some(run) = receipt.run.as_ref().filter(|_| removed > 0) {
            console::note(&format!(
                "Removed {}; gleaner log {run} lists them.\n",
                count(removed, "entry")
            ));
        }
        if boot.rewritten.records > 0 {
            let (records, saved) =
                (count(boot.rewritten.records, "record"), format_size(boot.rewritten.saved_bytes));
            console::note(&format!(
                "Rewrote {records} without repeated members, which saved {saved}.\n"
            ));
        }
        context.show_outcome(&boot, failure::of_report(receipt).as_ref(), |page| {
            boot.survivors.iter().for_each(|survivor| page.line(inert(&survivor.path)));
        })
    }
}
