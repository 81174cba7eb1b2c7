use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::Result;
use gleaner_core::text::quote;
use serde_json::json;

use super::Context;

/// Keep a path, with all that is in it, until it is unpinned
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner pin ~/.codex/worktrees/a1b2/shop")]
pub struct Pin {
    /// What to keep; without it, the pins are listed
    path: Option<PathBuf>,
}

impl Pin {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let Some(path) = self.path else {
            let pins = context.gleaner.pins()?;
            return context.show(&json!({"schema": 1, "pins": pins}), |page| {
                if pins.is_empty() {
                    page.line("Nothing is pinned.");
                }
                for pin in &pins {
                    page.line(page.path(&pin.path));
                }
            });
        };
        let pin = context.gleaner.pin(&path)?;
        context.show(&json!({"schema": 1, "pinned": pin}), |page| {
            page.line(format!("Pinned {}. Nothing in it goes until:", page.path(&pin.path)));
            page.command(&format!("gleaner unpin {}", quote(&pin.path)));
        })
    }
}

/// Take a pin back
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner unpin ~/.codex/worktrees/a1b2/shop")]
pub struct Unpin {
    /// What was pinned
    path: PathBuf,
}

impl Unpin {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let pin = context.gleaner.unpin(&self.path)?;
        context.show(&json!({"schema": 1, "unpinned": pin}), |page| {
            page.line(format!("Unpinned {}.", page.path(&pin.path)));
        })
    }
}
