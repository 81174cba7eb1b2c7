//! `gleaner shelf`: lists what is on the shelf, and deletes from it after asking.

use std::process::ExitCode;

use gleaner_core::{Result, internal};

use super::Context;
use crate::json::{Dropped, VERSION};
use crate::progress::Progress;
use crate::{console, render};

/// List the work that was put on the shelf, which may exist nowhere else
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gleaner shelf\n  gleaner shelf drop shop-3f9a1c")]
pub struct Shelf {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Delete something from the shelf for good, after asking
    #[command(after_help = "Example:\n  gleaner shelf drop shop-3f9a1c")]
    Drop {
        /// Its name, as `gleaner shelf` lists it
        name: String,

        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

impl Shelf {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let Some(Action::Drop { name, yes }) = self.action else {
            let listing = context.gleaner.shelf()?;
            listing.warnings.iter().for_each(|warning| console::warn(warning));
            return context.show(&listing, |page| render::shelf::list(page, &listing));
        };
        let entry = internal::shelf_entry(&context.gleaner, &name)?;
        if !yes {
            context.preview(|page| render::shelf::entry(page, &entry))?;
            if !console::confirm("\nThis may be the only copy. Delete it for good?")? {
                console::tell("Nothing was deleted.\n");
                return Ok(ExitCode::SUCCESS);
            }
        }
        let dropped = internal::drop_from_shelf(&context.gleaner, &name, &Progress::new())?;
        context.show(&Dropped { schema: VERSION, dropped: &dropped }, |page| {
            render::shelf::dropped(page, &dropped);
        })
    }
}
