//! `gleaner watch`, which makes unattended passes: one with `--once`, or else one after another.
//!
//! Each pass loads the config again, so that a new `keep` pattern counts as soon as it is saved.
//! Each also leaves a [`PassRecord`], so that a failure is seen even though nobody was watching.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use gleaner_core::internal::{self, PASS_INTERVAL};
use gleaner_core::text::quote;
use gleaner_core::{Environment, Error, ErrorKind, Gleaner, Kind, Observer, Report, Result};

use crate::json::WithError;
use crate::log_file::LogFile;
use crate::pass_record::{self, PassRecord};
use crate::progress::StopSignal;
use crate::watcher::{Wake, Watcher};
use crate::{console, failure};

/// How soon a pass is tried again when another gleaner was at work.
const RETRY: Duration = Duration::from_secs(3);

/// Keep collecting: every five minutes, and as soon as a worktree is removed
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gleaner watch\n  gleaner watch --once    # from cron\n  gleaner watch --once ~/.acme/worktrees"
)]
pub struct Watch {
    /// With --once: collect only the repositories, trees and stores under these folders
    #[arg(value_name = "PATH", requires = "once")]
    paths: Vec<PathBuf>,

    /// Make one pass, and exit
    #[arg(long)]
    once: bool,

    /// For `hook start`: a folder to keep in use, since no lease could be written for it
    #[arg(long, hide = true, requires = "once")]
    occupy: Vec<PathBuf>,
}

impl Watch {
    pub(super) fn run(
        self,
        env: &Environment,
        config: Option<&Path>,
        json: bool,
    ) -> Result<ExitCode> {
        gleaner_fs::lower_priority();
        let log = LogFile::new(env);
        log.record_panics();
        let config = config.map(|file| env.absolute(file)).transpose()?;
        let paths = self.paths.iter().map(|typed| folder(env, typed)).collect::<Result<_>>()?;
        // Otherwise this process would hold the tree that it was started in as `in-use`.
        let _ = std::env::set_current_dir("/");
        let _occupied: Vec<_> =
            self.occupy.iter().map(|folder| gleaner_fs::Dir::open_exact(folder)).collect();
        let mut passes = Passes {
            env,
            config,
            paths,
            json,
            log,
            stop: StopSignal::on_signals()?,
            warned: Vec::new(),
        };
        if self.once {
            let receipt = passes.make(&[])?;
            match &receipt {
                Some(receipt) if json && !is_news(receipt, json) => passes.announce(receipt)?,
                None if json => {
                    return Err(Error::new(ErrorKind::Busy, "another gleaner is at work"));
                }
                _ => {}
            }
            let failed = receipt.is_some_and(|receipt| receipt.has_failures());
            return Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS });
        }

        // A watcher does not start with a bad config, though it outlives one that goes bad later.
        let mut watcher = Gleaner::open(env.clone(), passes.config.as_deref())
            .and_then(|_| Watcher::new(passes.log.clone()))
            .inspect_err(|error| PassRecord::begin(env, &passes.log).failed(&error.to_string()))?;
        let (mut due, mut only) = (Instant::now(), &[][..]);
        let mut next_full_pass = due;
        while !passes.stop.should_stop() {
            match watcher.wait_until(due) {
                Wake::Stop => break,
                Wake::Removal => only = &[Kind::Entry],
                Wake::Time => {}
            }
            only = if Instant::now() >= next_full_pass { &[] } else { only };
            match passes.make(only) {
                Ok(None) => {
                    due = Instant::now() + RETRY;
                    continue;
                }
                Ok(Some(receipt)) if only.is_empty() => watcher.follow(receipt.looked),
                Err(error) if error.kind() != ErrorKind::Interrupted => {
                    if json {
                        failure::print(error.clone());
                    }
                    passes.warn(vec![error.to_string()]);
                }
                _ => {}
            }
            if only.is_empty() {
                next_full_pass = Instant::now() + PASS_INTERVAL;
            }
            due = next_full_pass;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn is_news(receipt: &Report, json: bool) -> bool {
    receipt.has_work() || (json && receipt.has_failures())
}

/// Checked before the pass begins, so that a mistyped path is not recorded as a pass that failed.
fn folder(env: &Environment, typed: &Path) -> Result<PathBuf> {
    let path = env.absolute(typed)?;
    match path.read_dir() {
        Ok(_) => Ok(path),
        Err(error) => Err(Error::usage(format!("cannot open {}: {error}", quote(typed)))),
    }
}

struct Passes<'a> {
    env: &'a Environment,
    config: Option<PathBuf>,
    /// Empty for everywhere.
    paths: Vec<PathBuf>,
    json: bool,
    log: LogFile,
    stop: StopSignal,
    /// The last pass's warnings, which stderr does not get again every five minutes.
    warned: Vec<String>,
}

impl Passes<'_> {
    /// `None` means that another gleaner was at work.
    fn make(&mut self, only: &[Kind]) -> Result<Option<Report>> {
        let covers_everything = only.is_empty() && self.paths.is_empty();
        let receipt = PassRecord::begin(self.env, &self.log).follow(covers_everything, || {
            let gleaner = Gleaner::open(self.env.clone(), self.config.as_deref())?;
            if self.paths.is_empty() {
                gleaner.collect_unattended(only, &self.stop)
            } else {
                internal::collect_unattended_in(&gleaner, &self.paths, &self.stop)
            }
        })?;
        let Some(receipt) = receipt else { return Ok(None) };
        self.warn(failure::causes(&receipt).chain(receipt.warnings.clone()).collect());
        if is_news(&receipt, self.json) {
            // A stdout that cannot be written is no reason to stop collecting.
            let _ = self.announce(&receipt);
        }
        Ok(Some(receipt))
    }

    fn announce(&self, receipt: &Report) -> Result<()> {
        if self.json {
            let mut went = receipt.clone();
            went.items.retain(|item| item.verdict.is_reclaim());
            let error = failure::of_report(receipt);
            return console::print_json_line(&WithError { result: &went, error: error.as_ref() });
        }
        console::print(&format!("{}\n", pass_record::summary(receipt)))
    }

    fn warn(&mut self, warnings: Vec<String>) {
        for warning in warnings.iter().filter(|warning| !self.warned.contains(warning)) {
            console::warn(warning);
        }
        self.warned = warnings;
    }
}
