use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use gleaner_core::text::{count, inert};
use gleaner_core::units::format_size;
use gleaner_core::{ErrorKind, Gleaner, Kind, Observer, Outcome, PASS_INTERVAL, Report, Result};

use super::Context;
use crate::console;
use crate::progress::Stop;
use crate::watcher::{Wake, Watcher};

/// How soon a pass is tried again when another collector was at work.
const RETRY: Duration = Duration::from_secs(3);

/// Keep collecting: every five minutes, and as soon as a worktree is removed
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gleaner watch\n  gleaner watch --once    # from cron")]
pub struct Watch {
    /// Make one pass, and exit
    #[arg(long)]
    once: bool,

    /// For `hook start`: a folder to keep in use, since no lease could be written for it
    #[arg(long, hide = true, requires = "once")]
    occupy: Vec<PathBuf>,
}

impl Watch {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        gleaner_fs::lower_priority();
        let env = context.gleaner.environment();
        let config = context.named_config.as_deref().map(|file| env.absolute(file)).transpose()?;
        // Or it would itself keep the folder in use that it was started in.
        let _ = std::env::set_current_dir("/");
        let _occupied: Vec<_> =
            self.occupy.iter().map(|folder| gleaner_fs::Dir::open_exact(folder)).collect();
        let mut passes = Passes { context, config, stop: Stop::on_signals()?, said: Vec::new() };
        if self.once {
            let failed = passes.make(&[])?.is_some_and(|receipt| receipt.has_failures());
            return Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS });
        }

        let mut watcher = Watcher::new()?;
        let (mut due, mut only) = (Instant::now(), &[][..]);
        let mut next_whole = due;
        while !passes.stop.should_stop() {
            match watcher.wait_until(due) {
                Wake::Stop => break,
                Wake::Removal => only = &[Kind::Entry],
                Wake::Time => {}
            }
            only = if Instant::now() >= next_whole { &[] } else { only };
            match passes.make(only) {
                Ok(None) => {
                    due = Instant::now() + RETRY;
                    continue;
                }
                Ok(Some(receipt)) if only.is_empty() => watcher.follow(receipt.looked),
                Err(error) if error.kind() != ErrorKind::Interrupted => {
                    passes.warn(vec![error.to_string()]);
                }
                _ => {}
            }
            if only.is_empty() {
                next_whole = Instant::now() + PASS_INTERVAL;
            }
            due = next_whole;
        }
        Ok(ExitCode::SUCCESS)
    }
}

struct Passes<'a> {
    context: &'a Context,
    config: Option<PathBuf>,
    stop: Stop,
    /// The last pass's complaints, which are not repeated every five minutes.
    said: Vec<String>,
}

impl Passes<'_> {
    fn make(&mut self, only: &[Kind]) -> Result<Option<Report>> {
        // Loaded anew, so that a `keep` pattern counts from the moment it is saved.
        let gleaner =
            Gleaner::open(self.context.gleaner.environment().clone(), self.config.as_deref())?;
        let Some(receipt) = gleaner.collect_unattended(only, &self.stop)? else { return Ok(None) };
        let failed = receipt.items.iter().filter(|item| item.outcome == Some(Outcome::Failed));
        let complaints =
            failed.map(|item| &item.detail).chain(&receipt.errors).chain(&receipt.warnings);
        self.warn(complaints.cloned().collect());
        if receipt.has_work() {
            // A log that cannot be written is no reason to stop collecting.
            let _ = self.announce(&receipt);
        }
        Ok(Some(receipt))
    }

    fn announce(&self, receipt: &Report) -> Result<()> {
        if self.context.json {
            let mut went = receipt.clone();
            went.items.retain(|item| item.verdict.is_reclaim());
            return console::print_json_line(&went);
        }
        let removed = count(receipt.items.iter().filter(|item| item.goes()).count(), "item");
        let freed = format_size(receipt.totals.freed_bytes.unwrap_or(0));
        let log =
            receipt.run.as_ref().map(|run| format!("; gleaner log {} lists them", inert(run)));
        console::print(&format!(
            "Removed {removed} and freed {freed}{}.\n",
            log.unwrap_or_default()
        ))
    }

    fn warn(&mut self, complaints: Vec<String>) {
        for complaint in complaints.iter().filter(|complaint| !self.said.contains(complaint)) {
            console::warn(complaint);
        }
        self.said = complaints;
    }
}
