//! `gleaner remove`: an `apply` for trees that the user is done with.

use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::text::quote;
use gleaner_core::{Error, Request, Result};

use super::Context;
use super::apply::{Asking, carry_out};
use crate::render;

/// Remove a worktree that you are done with, whatever its age; its own work goes onto the shelf
#[derive(clap::Args)]
#[command(visible_alias = "rm", after_help = "Example:\n  gleaner remove ~/code/shop-hotfix")]
pub struct Remove {
    /// The top folder of each worktree. Its branch goes too if that has landed
    #[arg(value_name = "PATH", required = true)]
    trees: Vec<PathBuf>,
    /// Ask no forge whether a branch was merged
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    asking: Asking,
}

impl Remove {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let env = context.gleaner.environment();
        if let Some(typed) =
            self.trees.iter().find(|it| env.absolute(it).is_ok_and(|it| !it.exists()))
        {
            return Err(Error::usage(format!("there is no folder {}", quote(typed)))
                .with_hint("name a worktree by its path; gleaner --all lists them"));
        }
        let mut request = Request::removing(self.trees);
        request.offline = self.offline;
        carry_out(context, (&request, None), &self.asking, true, |page, plan| {
            if plan.has_work() {
                render::plan::to_confirm(page, plan, true);
            }
        })
    }
}
