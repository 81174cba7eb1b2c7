//! `gleaner config`: prints every setting in effect. The text is itself a valid config file.

use std::process::ExitCode;

use gleaner_core::text::inert;
use gleaner_core::{Result, Source};

use super::Context;
use crate::render::style::{dim, strong};

/// Show the settings in effect, and where each came from
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner config | grep after")]
pub struct Config {}

impl Config {
    #[expect(clippy::unused_self, reason = "runs like every other command")]
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let settings = context.gleaner.settings()?;
        context.show(&settings, |page| {
            let file = page.path(&settings.file);
            let absent = if settings.file_exists { "" } else { " (there is none)" };
            page.line(dim(format!("# config: {file}{absent}")));
            page.line(dim(format!("# state:  {}", page.path(&settings.state))));
            for setting in &settings.settings {
                let line = inert(format!("{} = {}", setting.key, setting.text));
                page.line(match setting.source {
                    Source::File { line: number } => {
                        format!("{}  # {file}, line {number}", strong(line))
                    }
                    _ => format!("{line}  {}", dim("# built-in")),
                });
            }
        })
    }
}
