//! Follows the library's long work: shows a spinner while stderr is a terminal, and turns Ctrl-C
//! into a request to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gleaner_core::{Error, Observer, Result, Stage};
use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::console;

/// An observer that draws nothing, and stops the run when SIGINT or SIGTERM arrives.
#[derive(Clone, Default)]
pub struct StopSignal {
    has_come: Arc<AtomicBool>,
    next_is_fatal: Arc<AtomicBool>,
}

impl StopSignal {
    /// The first Ctrl-C asks the run to stop and write its receipt. A second ends the process.
    pub fn on_signals() -> Result<Self> {
        let stop = Self::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&stop.next_is_fatal))
                .and_then(|_| flag::register(signal, Arc::clone(&stop.next_is_fatal)))
                .and_then(|_| flag::register(signal, Arc::clone(&stop.has_come)))
                .map_err(|error| Error::failed(format!("cannot handle signals: {error}")))?;
        }
        Ok(stop)
    }
}

impl Observer for StopSignal {
    fn stage(&self, stage: Stage) {
        trace_stage(stage);
    }

    fn should_stop(&self) -> bool {
        self.has_come.load(Ordering::Relaxed)
    }
}

/// An observer that shows a spinner.
pub struct Progress {
    spinner: ProgressBar,
    /// Files are counted only then, since each count reads the clock.
    is_shown: bool,
    stop: StopSignal,
}

impl Progress {
    pub fn new() -> Self {
        // The lines of `-v` take the spinner's place, since each would tear it.
        if tracing::enabled!(tracing::Level::INFO) {
            return Self::quiet();
        }
        let style = ProgressStyle::with_template("{spinner} {msg}{files}")
            .expect("a fixed template")
            .with_key("files", |state: &ProgressState, text: &mut dyn std::fmt::Write| {
                if state.pos() > 0 {
                    let _ = write!(text, ": {} files", HumanCount(state.pos()));
                }
            });
        let spinner = ProgressBar::new_spinner().with_style(style);
        let is_shown = !spinner.is_hidden();
        if is_shown {
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        Self { spinner, is_shown, stop: StopSignal::default() }
    }

    /// Has no spinner, but still says when it waits for another gleaner.
    pub fn quiet() -> Self {
        Self { spinner: ProgressBar::hidden(), is_shown: false, stop: StopSignal::default() }
    }

    pub fn stoppable() -> Result<Self> {
        let mut progress = Self::new();
        progress.stop = StopSignal::on_signals()?;
        Ok(progress)
    }
}

pub fn describe(stage: Stage) -> &'static str {
    match stage {
        Stage::Waiting => "Waiting for another gleaner, or a git that one started",
        Stage::Searching => "Looking for repositories",
        Stage::Measuring => "Measuring trees",
        Stage::Deleting => "Deleting",
        Stage::Comparing => "Looking for identical files",
        Stage::Sharing => "Sharing blocks",
        Stage::Compressing => "Compressing conversations",
        Stage::Saving => "Saving a backup",
        Stage::Restoring => "Bringing back",
        Stage::Rebuilding => "Rebuilding",
        Stage::Settling => "Measuring what came back",
        _ => "Checking what is still needed",
    }
}

/// Tells `-v` what the library has turned to.
pub fn trace_stage(stage: Stage) {
    tracing::info!("{}", describe(stage));
}

impl Observer for Progress {
    fn running(&self, command: &str) {
        self.spinner.suspend(|| console::tell(&format!("Running {command}\n")));
        self.spinner.set_message("Pruning a cache");
    }

    fn stage(&self, stage: Stage) {
        trace_stage(stage);
        if stage == Stage::Waiting {
            return self.spinner.suspend(|| console::tell(&format!("{}.\n", describe(stage))));
        }
        // The commands have output of their own, and nothing asks for a stop while they run.
        if stage == Stage::Rebuilding {
            self.stop.next_is_fatal.store(true, Ordering::SeqCst);
            return self.spinner.finish_and_clear();
        }
        self.spinner.set_position(0);
        self.spinner.set_message(describe(stage));
    }

    fn advanced(&self, files: u64) {
        if self.is_shown {
            self.spinner.inc(files);
        }
    }

    fn should_stop(&self) -> bool {
        self.stop.should_stop()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.spinner.finish_and_clear();
    }
}
