//! `gleaner ui`: starts the terminal interface, and afterwards prints a summary of each run made in
//! it.

use std::process::ExitCode;

use gleaner_core::{Error, Result};

use super::Context;
use crate::selection::Selection;
use crate::{console, ui};

/// Look through what can go and why, mark some of it, and apply that
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gleaner ui\n  gleaner ui ~/code --older-than 1d", mut_arg("all", |all| all.help("Give each entry a row of its own, even in a store of many thousands")))]
pub struct Ui {
    #[command(flatten)]
    selection: Selection,
}

impl Ui {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        if context.json {
            return Err(Error::usage("gleaner ui has no JSON").with_hint("use gleaner scan --json"));
        }
        let (status, done) = ui::run(&context.gleaner, &self.selection.request_to_print(true))?;
        console::print(&done.concat()).map(|()| status)
    }
}
