//! `gleaner doctor`: the library's checks, and then those of what `setup` has installed.

use std::path::Path;
use std::process::ExitCode;

use gleaner_core::{Environment, Finding, Gleaner, Result};

use crate::json::WithError;
use crate::render::{self, Page};
use crate::{console, failure, setup};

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
        if json {
            console::print_json(&WithError { result: &diagnosis, error: error.as_ref() })?;
        } else {
            let mut page = Page::new(env.home());
            render::doctor::draw(&mut page, &diagnosis);
            console::print(&page.into_text())?;
        }
        Ok(if error.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
