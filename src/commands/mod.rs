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
mod guidance;
mod hook;
mod log;
mod pin;
mod remove;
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

use clap::{CommandFactory, Parser};
use gleaner_core::text::quote;
use gleaner_core::{Environment, Error, Gleaner, Report, Result};
use gleaner_fs::{as_name, bytes_of};

use crate::child::EchoingRunner;
use crate::json::WithError;
use crate::render::Page;
use crate::selection::Selection;
use crate::verbose::{self, Destination};
use crate::{console, failure, pass_record, render};

/// Frees the disk space that coding agents leave behind. It deletes only on proof, and says why it
/// kept the rest.
#[derive(clap::Parser, Default)]
#[command(
    name = "gleaner",
    version,
    override_usage = "gleaner [OPTIONS] [PATH]...\n       gleaner <COMMAND> [OPTIONS]",
    after_help = "Examples:\n  gleaner                 see what can go; changes nothing\n  gleaner apply           free it\n  gleaner remove TREE     finish with one worktree\n  gleaner restore         see what can come back\n  gleaner setup           leave it running"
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
    with: Vec<PathBuf>,

    /// Show each place read, each git call and each decision on stderr; -vv shows more
    #[arg(long, short, global = true, action = clap::ArgAction::Count, display_order = 100)]
    verbose: u8,
}

#[derive(clap::Subcommand)]
enum Command {
    Scan(scan::Scan),
    Apply(apply::Apply),
    Remove(remove::Remove),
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
    /// Whether it reads through the user's folders. It must then not download the files that a Mac
    /// keeps only in the cloud. The other commands start the user's programs, which may need those files.
    fn only_surveys(&self) -> bool {
        use Command::{Apply, Compact, Doctor, Remove, Scan, Setup, Store, Ui, Watch, Why};
        matches!(
            self,
            Scan(_)
                | Apply(_)
                | Remove(_)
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
    /// Ends the process if the arguments are wrong, or ask for help.
    pub fn read(arguments: &[OsString]) -> Self {
        if let Some(hook) = hook::Hook::as_installed(arguments) {
            return Self { command: Some(Command::Hook(hook)), ..Self::default() };
        }
        let is_json = |word: &OsString| word == "--json" || bytes_of(word).starts_with(b"--json=");
        let json = own_words(arguments).any(is_json);
        let parsed = Self::try_parse_from(arguments);
        if !parsed.as_ref().is_ok_and(|cli| cli.command.is_some())
            && let Some(word) = own_words(arguments).find(|word| !is_json(word))
            && let Some(error) = guidance::meant_by(word, &Self::command())
        {
            failure::exit_with(&error, json);
            std::process::exit(2);
        }
        let parsed = parsed.unwrap_or_else(|error| {
            if !error.use_stderr() {
                // Only now, since laying out the groups takes as long as a small command does.
                guidance::with_groups(Self::command()).get_matches_from(arguments);
            } else if json {
                failure::print(failure::of_arguments(&error));
            }
            error.exit()
        });
        Self { with: added_configs(arguments), ..parsed }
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
            Command::Remove(command) => command.run(&open()?),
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

/// The arguments before any `--`. No option takes a separate value that starts with a dash, so each of
/// these that looks like an option is one.
fn own_words(arguments: &[OsString]) -> impl Iterator<Item = &OsString> {
    arguments.iter().skip(1).take_while(|word| *word != "--")
}

/// Every `--with`. If there are some before a command's name and some after it, clap keeps only the
/// latter, and the protections in the former would be lost.
fn added_configs(arguments: &[OsString]) -> Vec<PathBuf> {
    let (mut words, mut files) = (own_words(arguments), Vec::new());
    while let Some(word) = words.next() {
        if word == "--with" {
            files.extend(words.next().map(PathBuf::from));
        } else if let Some(file) = bytes_of(word).strip_prefix(b"--with=") {
            files.push(as_name(file).into());
        }
    }
    files
}

/// A `--with` for each added file, each after a space, as a shell reads them.
pub fn with_options(env: &Environment) -> String {
    let options = env.added_configs().iter().map(|file| format!(" --with={}", quote(file)));
    options.collect::<Vec<_>>().concat()
}

/// Prints a command's `result` as JSON, or else its `text`. An `error` makes the exit status 1.
fn print_outcome(
    json: bool,
    result: &impl serde::Serialize,
    error: Option<&Error>,
    text: impl FnOnce() -> String,
) -> Result<ExitCode> {
    if json { console::print_json(&WithError { result, error }) } else { console::print(&text()) }?;
    Ok(if error.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// What most commands run with: the loaded settings, and the options that every command takes.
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
        selection.apply_command(&plan.looked.paths) + &self.config_options()
    }

    /// The options that give another command this one's settings, each after a space.
    fn config_options(&self) -> String {
        let own = self.config_option.iter().map(|file| format!(" --config={}", quote(file)));
        own.chain([with_options(self.gleaner.environment())]).collect()
    }

    fn page(&self, draw: impl FnOnce(&mut Page)) -> String {
        let mut page =
            Page::new(self.gleaner.environment().home()).with_config_options(self.config_options());
        draw(&mut page);
        page.into_text()
    }

    /// Draws a plan as the first screen has it, with what stays.
    fn first_screen(&self, page: &mut Page, selection: &Selection, plan: &Report) {
        let is_installed = crate::setup::health::is_installed(&self.gleaner);
        render::plan::draw(page, plan, is_installed, selection.all);
        render::plan::next_steps(page, plan, &self.apply_command(selection, plan));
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
        print_outcome(self.json, result, error, || self.page(draw))
    }

    /// The same for a report, whose warnings and errors go to stderr too.
    fn show_report(&self, report: &Report, draw: impl FnOnce(&mut Page)) -> Result<ExitCode> {
        report.warnings.iter().for_each(|warning| console::warn(warning));
        let status = self.show_outcome(report, failure::of_report(report).as_ref(), draw)?;
        console::report_errors(&report.errors);
        Ok(status)
    }

    /// Shows what is about to happen where it cannot be mistaken for the JSON result.
    fn preview(&self, draw: impl FnOnce(&mut Page)) -> Result<()> {
        let text = self.page(draw);
        if self.json {
            console::tell(&text);
            return Ok(());
        }
        console::print(&text)
    }
}
