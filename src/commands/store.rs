//! `gleaner store boot`: collects one store for the tool that owns it. Stdout has only the entries
//! that are left, since that tool reads it.

use std::process::ExitCode;
use std::time::Duration;

use gleaner_core::internal::units::{format_size, parse_duration};
use gleaner_core::text::{count, inert};
use gleaner_core::{Boot, BootOptions, Error, Item, Outcome, Result};
use gleaner_fs::bytes_of;

use super::Context;
use crate::json::{SurvivorList, VERSION};
use crate::progress::Progress;
use crate::render::Page;
use crate::{console, failure};

const EXAMPLE: &str = "Examples:\n  gleaner store boot billion-context --newest 50 --json\n  gleaner store boot billion-context --timeout 2s -0 | xargs -0 ls -l";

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
        /// Change nothing, and list what would be left
        #[arg(long)]
        dry_run: bool,
        /// Stop waiting and removing in time to return within this, and list what is left by then
        #[arg(long, value_name = "DUR", value_parser = parse_duration)]
        timeout: Option<Duration>,
        /// Print only what is left: no summary on stderr, and with --json no receipt
        #[arg(long)]
        survivors: bool,
        /// The same, with each path byte for byte and ended by NUL
        #[arg(long, short = '0')]
        null: bool,
    },
}

impl Store {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let Action::Boot { store, newest, dry_run, timeout, survivors, null } = self.action;
        if null && context.json {
            return Err(
                Error::usage("--null cannot be used with --json").with_hint("use --survivors")
            );
        }
        let mut options = BootOptions::default();
        (options.newest, options.dry_run, options.timeout) = (newest, dry_run, timeout);
        options.summed = true;
        let boot = context.gleaner.boot_store(&store, options, &Progress::stoppable()?)?;
        let receipt = &boot.receipt;
        receipt.warnings.iter().for_each(|warning| console::warn(warning));
        let failed = receipt.items.iter().filter(|item| item.outcome == Some(Outcome::Failed));
        for error in failed.map(|item| &item.detail).chain(&receipt.errors) {
            console::report_error(&Error::failed(error));
        }
        if !(survivors || null) {
            summarize(&boot, dry_run);
        }
        let error = failure::of_report(receipt);
        let lines = |page: &mut Page| {
            boot.survivors.iter().for_each(|survivor| page.line(inert(&survivor.path)));
        };
        if null {
            let paths = boot.survivors.iter().map(|survivor| bytes_of(&survivor.path));
            let ended: Vec<_> = paths.flat_map(|path| [path, b"\0"]).collect();
            console::print_bytes(&ended.concat())?;
            Ok(if error.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        } else if survivors {
            let (survivors, timed_out) = (&boot.survivors, boot.timed_out);
            let list = SurvivorList { schema: VERSION, survivors, timed_out };
            context.show_outcome(&list, error.as_ref(), lines)
        } else {
            context.show_outcome(&boot, error.as_ref(), lines)
        }
    }
}

fn summarize(Boot { receipt, rewritten, .. }: &Boot, dry_run: bool) {
    let going = receipt.items.iter().filter(|item| item.goes()).map(Item::count).sum();
    let entries = count(going, "entry");
    if dry_run {
        console::tell(&format!("Would remove {entries}.\n"));
    } else if let Some(run) = receipt.run.as_ref().filter(|_| going > 0) {
        console::tell(&format!("Removed {entries}; gleaner log {run} lists them.\n"));
    }
    if rewritten.records > 0 {
        let (records, saved) =
            (count(rewritten.records, "record"), format_size(rewritten.saved_bytes));
        let run = receipt.run.as_deref().unwrap_or_default();
        console::tell(&format!(
            "Rewrote {records} without repeated members, which saved {saved}; gleaner undo {run} takes that back.\n"
        ));
    }
}
