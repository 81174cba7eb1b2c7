//! `gleaner doctor`: the library's checks, and then those of what `setup` has installed.

use std::path::Path;
use std::process::ExitCode;

use gleaner_core::{Environment, Finding, Gleaner, Result};

use super::print_outcome;
use crate::render::{self, Page};
use crate::{failure, setup};

/// Prove on this machine what gleaner relies on, and check the installation; changes nothing of yours
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gleaner doctor\n  gleaner doctor --offline --json")]
pub struct Doctor {
    /// Ask no forge
    #[arg(long)]
    offline: bool,
}

impl Doctor {
    pub(super) fn run(
        self,
        env: &Environment,
        config: Option<&Path>,
        json: bool,
    ) -> Result<ExitCode> {
        let mut diagnosis = Gleaner::doctor(env.clone(), config, self.offline);
        diagnosis.installation.extend(match Gleaner::open(env.clone(), config) {
            Ok(gleaner) => setup::health::examine(&gleaner),
            Err(_) => ["hook", "watcher", "passes"]
                .map(|it| Finding::skipped(it, "it needs the config"))
                .into(),
        });
        let error = failure::incomplete(
            diagnosis.failures().map(|it| format!("{}: {}", it.check, it.detail)),
        );
        print_outcome(json, &diagnosis, error.as_ref(), || {
            let mut page = Page::new(env.home());
            render::doctor::draw(&mut page, &diagnosis);
            page.into_text()
        })
    }
}
