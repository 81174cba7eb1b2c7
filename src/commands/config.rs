//! `gleaner config`: prints every setting in effect. The text is itself a valid config file.

use std::process::ExitCode;

use gleaner_core::Result;
use gleaner_core::internal::{self, Source};
use gleaner_core::text::inert;

use super::Context;
use crate::render::style::{dim, strong};

/// Show the settings in effect, and where each came from
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner config | grep after")]
pub struct Config {}

impl Config {
    #[expect(clippy::unused_self, reason = "runs like every other command")]
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let settings = internal::settings(&context.gleaner)?;
        context.show(&settings, |page| {
            let file = page.path(&settings.file);
            let absent = if settings.file_exists { "" } else { " (there is none)" };
            page.line(dim(format!("# config: {file}{absent}")));
            for added in &settings.added_files {
                page.line(dim(format!("# added:  {}", page.path(added))));
            }
            page.line(dim(format!("# state:  {}", page.path(&settings.state))));
            for setting in &settings.settings {
                let line = inert(format!("{} = {}", setting.key, setting.text));
                let place = |file, number| format!("{}, line {number}", page.path(file));
                let mut sources = vec![match (setting.source, &setting.file) {
                    (Source::File { line }, _) => place(&settings.file, line),
                    (Source::Added { line }, Some(file)) => place(file, line),
                    _ => "built-in".to_owned(),
                }];
                sources.extend(setting.extended_by.iter().map(|its| place(&its.file, its.line)));
                page.line(if sources == ["built-in"] {
                    format!("{line}  {}", dim("# built-in"))
                } else {
                    format!("{}  # {}", strong(line), sources.join(" + "))
                });
            }
        })
    }
}
