//! `gleaner cache run`: runs an indexer with its project's cache folder, which is held as `in-use`
//! until the indexer exits.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};

use gleaner_core::Result;

use super::Context;
use crate::progress::Progress;
use crate::{child, console};

const EXAMPLE: &str =
    "Example:\n  gleaner cache run cortex -- sh -c 'indexer --out \"$GLEANER_CACHE_DIR\"'";

/// Give an indexer its project's folder in a store
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Cache {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(
        about = "Run a command with its folder in GLEANER_CACHE_DIR, and what has changed since its last run listed in the file GLEANER_CHANGED_FILES",
        after_help = EXAMPLE
    )]
    Run {
        /// A store that has a bucket with an owner
        store: String,
        /// The project [default: the working copy you are in]
        #[arg(long, value_name = "PATH")]
        root: Option<PathBuf>,
        /// The command and its arguments
        #[arg(last = true, required = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
}

impl Cache {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let Action::Run { store, root, command } = self.action;
        let mut command = child::command(context.gleaner.environment(), &command)?;
        let cache = context.gleaner.open_cache(&store, root.as_deref(), &Progress::quiet())?;
        if let Some(why) = cache.warning() {
            console::warn(&format!("what has changed is not known: {why}"));
        }
        cache.lend_to(&mut command)?;
        let status = child::run(&mut command, |_| {});
        if let Err(error) = cache.finish(status.as_ref().is_ok_and(ExitStatus::success)) {
            console::warn(&format!("the cache is not marked current: {error}"));
        }
        status.map(child::exit_code)
    }
}
