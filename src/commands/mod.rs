//! Defines the command line, and runs the chosen command. Each command has a file of its own.
//!
//! The doc comments on the argument types are the text of `--help` and of the man pages. A command
//! prints its result through `Context`, which chooses between text and JSON.

mod apply;
mod cache;
mod compact;
mod config;
mod doctor;
mod generate;
mod hook;
mod log;
mod pin;
mod restore;
mod scan;
mod session;
mod setup;
mod shelf;
mod store;
mod ui;
mod undo;
mod watch;
mod why;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::text::quote;
use gleaner_core::{Environment, Error, Gleaner, Report, Result};

use crate::json::WithError;
use crate::render::Page;
use crate::runner::EchoingRunner;
use crate::selection::Selection;
use crate::verbose::{self, Destination};
use crate::{console, failure, pass_record, render};

/// Frees the disk space that coding agents leave behind. It deletes only on proof, and says why it
/// kept the rest.
#[derive(clap::Parser)]
#[command(
    name = "gleaner",
    version,
    override_usage = "gleaner [OPTIONS] [PATH]...\n       gleaner <COMMAND> [OPTIONS]",
    after_help = "Examples:\n  gleaner          see what can go; changes nothing\n  gleaner apply    free it"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    selection: Selection,

    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,

    /// Read this file instead of ~/.config/gleaner/config.toml
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,

    /// Add this file's stores, places and protections to the config; may be repeated
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    pub with: Vec<PathBuf>,

    /// Show each place read, each git call and each decision on stderr; -vv shows more
    #[arg(long, short, global = true, action = clap::ArgAction::Count, display_order = 100)]
    verbose: u8,
}

#[derive(clap::Subcommand)]
enum Command {
    Scan(scan::Scan),
    Apply(apply::Apply),
    Ui(ui::Ui),
    Why(why::Why),
    Pin(pin::Pin),
    Unpin(pin::Unpin),
    Restore(restore::Restore),
    Undo(undo::Undo),
    Shelf(shelf::Shelf),
    Log(log::Log),
    Compact(compact::Compact),
    Setup(setup::Setup),
    Watch(watch::Watch),
    Hook(hook::Hook),
    Session(session::Session),
    Store(store::Store),
    Cache(cache::Cache),
    Config(config::Config),
    Doctor(doctor::Doctor),
    #[command(flatten)]
    Generate(generate::Generate),
}

impl Command {
    /// Whether it reads through the user's folders. The others start the user's own programs, or
    /// write into a project, and those may need what lies in the cloud.
    fn only_surveys(&self) -> bool {
        use Command::{Apply, Compact, Doctor, Scan, Setup, Store, Ui, Watch, Why};
        matches!(
            self,
            Scan(_)
                | Apply(_)
                | Ui(_)
                | Why(_)
                | Compact(_)
                | Setup(_)
                | Watch(_)
                | Store(_)
                | Doctor(_)
        )
    }

    fn verbose_destination(&self) -> Destination {
        match self {
            Self::Hook(_) | Self::Watch(_) => Destination::StderrAndLogFile,
            // The interface draws over the whole terminal.
            Self::Ui(_) if std::io::stderr().is_terminal() => Destination::LogFile,
            _ => Destination::Stderr,
        }
    }
}

impl Cli {
    pub fn read(arguments: &[OsString]) -> clap::error::Result<Self> {
        let Some(hook) = hook::Hook::as_installed(arguments) else {
            return clap::Parser::try_parse_from(arguments);
        };
        let (command, selection) = (Some(Command::Hook(hook)), Selection::default());
        Ok(Self { command, selection, json: false, config: None, with: Vec::new(), verbose: 0 })
    }

    pub fn run(self, env: Result<Environment>) -> Result<ExitCode> {
        if self.command.is_some() && self.selection != Selection::default() {
            return Err(Error::usage(
                "options go after the command, as in: gleaner apply --older-than 7d",
            ));
        }
        let Self { json, config, verbose, with, .. } = self;
        let env =
            env.and_then(|env| with.iter().try_fold(env, |env, file| env.adding_config(file)));
        let command =
            self.command.unwrap_or(Command::Scan(scan::Scan { selection: self.selection }));
        verbose::start(verbose, command.verbose_destination(), env.as_ref().ok());
        if command.only_surveys() {
            gleaner_fs::leave_cloud_files_alone();
        }
        let env = match &command {
            Command::Setup(setup) => env.and_then(|env| setup.environment(env)),
            Command::Doctor(_) => env.and_then(crate::setup::with_earlier_configs),
            _ => env,
        };
        let open = || {
            Ok::<_, Error>(Context {
                gleaner: Gleaner::open(env.clone()?, config.as_deref())?,
                json,
                config_option: config.clone(),
            })
        };
        // A config that stops these commands has probably stopped the passes too.
        let warn_of_failed_pass = |_: &Error| {
            if let Some(failure) = env.as_ref().ok().and_then(pass_record::last_failure) {
                console::warn(&render::log::failed_pass_sentence(&failure));
            }
        };
        match command {
            Command::Scan(command) => command.run(&open().inspect_err(warn_of_failed_pass)?),
            Command::Apply(command) => command.run(&open()?),
            Command::Why(command) => command.run(&open()?),
            Command::Pin(command) => command.run(&open()?),
            Command::Unpin(command) => command.run(&open()?),
            Command::Restore(command) => command.run(&open()?),
            Command::Session(command) => command.run(&env.clone()?, config.as_deref(), json, open),
            Command::Undo(command) => command.run(&open()?),
            Command::Shelf(command) => command.run(&open()?),
            Command::Log(command) => command.run(&open().inspect_err(warn_of_failed_pass)?),
            Command::Store(command) => command.run(&open()?),
            Command::Ui(command) => command.run(&open()?),
            Command::Generate(command) => command.run(json),
            Command::Hook(command) => Ok(command.run(env, config.as_deref(), verbose)),
            Command::Compact(command) => command.run(&open()?),
            Command::Setup(command) => command.run(&open()?),
            Command::Watch(command) => command.run(&env?, config.as_deref(), json),
            Command::Cache(command) => command.run(&open()?),
            Command::Config(command) => command.run(&open()?),
            Command::Doctor(command) => command.run(&env?, config.as_deref(), json),
        }
    }
}

/// A `--with` for each added file, each after a space, as a shell reads them.
pub fn with_options(env: &Environment) -> String {
    let options = env.added_configs().iter().map(|file| format!(" --with={}", quote(file)));
    options.collect::<Vec<_>>().concat()
}

struct Context {
    gleaner: Gleaner,
    json: bool,
    config_option: Option<PathBuf>,
}

impl Context {
    fn runner(&self) -> EchoingRunner<'_> {
        EchoingRunner { home: self.gleaner.environment().home(), stdout_is_taken: self.json }
    }

    /// The command that carries out `plan`, with the PATHs and options of this run.
    fn apply_command(&self, selection: &Selection, plan: &Report) -> String {
        let mut words = vec!["gleaner apply".to_owned()];
        words.extend(plan.looked.paths.iter().map(quote));
        words.extend(selection.options());
        words.join(" ") + &self.config_options()
    }

    /// The options that give another command this one's settings, each after a space.
    fn config_options(&self) -> String {
        let own = self.config_option.iter().map(|file| format!(" --config={}", quote(file)));
        own.chain([with_options(self.gleaner.environment())]).collect()
    }

    fn page(&self, draw: impl FnOnce(&mut Page)) -> String {
        let mut page = Page::new(self.gleaner.environment().home()).carrying(self.config_options());
        draw(&mut page);
        page.into_text()
    }

    /// Prints a result: `value` for `--json`, and otherwise what `draw` makes of it.
    fn show(
        &self,
        value: &impl serde::Serialize,
        draw: impl FnOnce(&mut Page),
    ) -> Result<ExitCode> {
        self.show_outcome(value, None, draw)
    }

    /// The same for a command of which a part may have failed, which sets the exit status.
    fn show_outcome(
        &self,
        result: &impl serde::Serialize,
        error: Option<&Error>,
        draw: impl FnOnce(&mut Page),
    ) -> Result<ExitCode> {
        if self.json {
            console::print_json(&WithError { result, error })?;
        } else {
            console::print(&self.page(draw))?;
        }
        Ok(if error.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    /// The same for a report, whose warnings and errors go to stderr too.
    fn show_report(&self, report: &Report, draw: impl FnOnce(&mut Page)) -> Result<ExitCode> {
        report.warnings.iter().for_each(|warning| console::warn(warning));
        let status = self.show_outcome(report, failure::of_report(report).as_ref(), draw)?;
        report.errors.iter().for_each(|error| console::report_error(&Error::failed(error)));
        Ok(status)
    }

    /// Shows what is about to happen where it cannot be mistaken for the JSON result.
    fn preview(&self, draw: impl FnOnce(&mut Page)) -> Result<()> {
        let text = self.page(draw);
        if self.json {
            console::note(&text);
            return Ok(());
        }
        console::print(&text)
    }
}
