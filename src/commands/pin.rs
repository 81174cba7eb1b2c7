//! `gleaner pin` and `unpin`: add, list and remove the user's own holds on paths and branches.

use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::text::quote;
use gleaner_core::{Result, internal};

use super::Context;
use crate::json::{PinList, Pinned, Unpinned, VERSION};

/// Keep a path, with all that is in it, until it is unpinned
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner pin ~/.codex/worktrees/a1b2/shop")]
pub struct Pin {
    /// What to keep; without it, the pins are listed
    path: Option<PathBuf>,

    /// Keep only this branch of the repository at PATH
    #[arg(long, value_name = "NAME", requires = "path")]
    branch: Option<String>,
}

impl Pin {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let Some(path) = self.path else {
            let pins = context.gleaner.pins()?;
            return context.show(&PinList { schema: VERSION, pins: &pins }, |page| {
                if pins.is_empty() {
                    page.line("Nothing is pinned.");
                }
                for pin in &pins {
                    page.line(page.subject(&pin.path, pin.branch.as_deref()));
                }
            });
        };
        let pin = match &self.branch {
            Some(branch) => internal::pin_branch(&context.gleaner, &path, branch),
            None => context.gleaner.pin(&path),
        }?;
        context.show(&Pinned { schema: VERSION, pinned: &pin }, |page| {
            let subject = page.subject(&pin.path, pin.branch.as_deref());
            page.line(format!("Pinned {subject}. It stays until:"));
            let branch = pin.branch.as_ref().map(|branch| format!(" --branch {}", quote(branch)));
            let (path, branch) = (quote(&pin.path), branch.unwrap_or_default());
            page.command(&format!("gleaner unpin {path}{branch}"));
        })
    }
}

/// Take a pin back
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner unpin ~/.codex/worktrees/a1b2/shop")]
pub struct Unpin {
    /// What was pinned
    path: PathBuf,

    /// The branch that was pinned in the repository at PATH
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

impl Unpin {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let pin = match &self.branch {
            Some(branch) => internal::unpin_branch(&context.gleaner, &self.path, branch),
            None => context.gleaner.unpin(&self.path),
        }?;
        context.show(&Unpinned { schema: VERSION, unpinned: &pin }, |page| {
            page.line(format!("Unpinned {}.", page.subject(&pin.path, pin.branch.as_deref())));
        })
    }
}
