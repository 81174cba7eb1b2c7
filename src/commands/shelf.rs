//! `gleaner shelf`: lists what is on the shelf, and deletes from it after asking.

use std::process::ExitCode;
use std::time::Duration;

use gleaner_core::internal::units::parse_duration;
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
    #[command(
        after_help = "Examples:\n  gleaner shelf drop shop-3f9a1c\n  gleaner shelf drop --older-than 30d"
    )]
    Drop {
        /// Its name, as `gleaner shelf` lists it
        #[arg(required_unless_present = "older_than")]
        name: Option<String>,
        /// Delete the leftovers of finished trees that were shelved so long ago, and no other work
        #[arg(long, value_name = "DUR", value_parser = parse_duration, conflicts_with = "name")]
        older_than: Option<Duration>,

        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

impl Shelf {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let Some(Action::Drop { name, older_than, yes }) = self.action else {
            let listing = context.gleaner.shelf()?;
            listing.warnings.iter().for_each(|warning| console::warn(warning));
            return context.show(&listing, |page| render::shelf::list(page, &listing));
        };
        let entries = match &name {
            Some(name) => vec![internal::shelf_entry(&context.gleaner, name)?],
            None => internal::old_leftovers(&context.gleaner, older_than.unwrap_or(Duration::MAX))?,
        };
        if !yes && !entries.is_empty() {
            context.preview(|page| {
                for entry in &entries {
                    render::shelf::entry(page, entry);
                }
            })?;
            if !console::confirm("\nThis may be the only copy. Delete it for good?")? {
                console::tell("Nothing was deleted.\n");
                return Ok(ExitCode::SUCCESS);
            }
        }
        let names: Vec<_> = entries.iter().map(|entry| &*entry.name).collect();
        let dropped = internal::drop_from_shelf(&context.gleaner, &names, &Progress::new())?;
        let document =
            Dropped { schema: VERSION, dropped: name.and(dropped.first()), entries: &dropped };
        context.show(&document, |page| render::shelf::dropped(page, &dropped))
    }
}
