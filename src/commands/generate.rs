//! `gleaner completions`, `man` and `schema`: files for packagers and editors, generated from the
//! code. These commands work without a home or a config.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, ValueEnum};
use gleaner_core::text::quote;
use gleaner_core::{Error, Result};

use super::Cli;
use crate::console;
use crate::json::{SchemaList, SchemaName, Text, VERSION};

#[derive(clap::Subcommand)]
pub enum Generate {
    /// Print the completions for a shell
    #[command(
        after_help = "Example:\n  gleaner completions bash > ~/.local/share/bash-completion/completions/gleaner"
    )]
    Completions { shell: clap_complete::Shell },

    /// Print the man page, or write one for each command into a folder
    #[command(
        after_help = "Examples:\n  gleaner man | man -l -\n  gleaner man ~/.local/share/man/man1"
    )]
    Man { folder: Option<PathBuf> },

    /// Print the JSON Schema of the config file or of a command's output, or list their names
    #[command(
        after_help = "Examples:\n  gleaner schema\n  gleaner schema config > gleaner.schema.json"
    )]
    Schema { name: Option<SchemaName> },
}

impl Generate {
    pub(super) fn run(self, json: bool) -> Result<ExitCode> {
        let mut text = Vec::new();
        match self {
            Self::Completions { shell } => {
                clap_complete::generate(shell, &mut Cli::command(), "gleaner", &mut text);
            }
            Self::Man { folder: None } => {
                let page = clap_mangen::Man::new(Cli::command().disable_help_subcommand(true));
                page.render(&mut text).map_err(|error| Error::failed(error.to_string()))?;
            }
            Self::Man { folder: Some(folder) } => {
                let written = std::fs::create_dir_all(&folder)
                    .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
                written.map_err(|error| {
                    Error::failed(format!("cannot write to {}: {error}", quote(&folder)))
                })?;
            }
            Self::Schema { name: Some(name) } => {
                return console::print_json(&name.schema()).map(|()| ExitCode::SUCCESS);
            }
            Self::Schema { name: None } => {
                let values =
                    SchemaName::value_variants().iter().filter_map(ValueEnum::to_possible_value);
                let names: Vec<_> = values.map(|value| value.get_name().to_owned()).collect();
                if json {
                    let list = SchemaList { schema: VERSION, names: &names };
                    return console::print_json(&list).map(|()| ExitCode::SUCCESS);
                }
                text = (names.join("\n") + "\n").into_bytes();
            }
        }
        let text = &*String::from_utf8_lossy(&text);
        super::print_outcome(json, &Text { schema: VERSION, text }, None, || text.to_owned())
    }
}
