//! The `gleaner` program. It parses the arguments, calls `gleaner-core`, and prints the result.
//!
//! `commands` has a file for each command, `render` turns results into text, `ui` is the terminal
//! interface, and `setup` installs the hooks and the watcher. Every decision about what may be
//! deleted is the library's. Only this file reads the process's variables and the date.

mod child;
mod commands;
mod console;
mod failure;
mod json;
mod log_file;
mod pass_record;
mod progress;
mod render;
mod selection;
mod setup;
mod ui;
mod verbose;
mod watcher;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::ExitCode;

use gleaner_core::{Environment, Error, Result};

use commands::Cli;

/// A survey makes many small allocations on many threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[expect(clippy::disallowed_methods, reason = "the one place that reads the environment")]
fn environment() -> Result<Environment> {
    // A working folder that is gone matters only to a relative path, which then says so.
    let working_folder = std::env::current_dir().unwrap_or_default();
    Environment::new(std::env::vars_os(), working_folder, std::time::SystemTime::now)
}

fn main() -> ExitCode {
    let cli = Cli::read(&std::env::args_os().collect::<Vec<_>>());
    let json = cli.json;
    match catch_unwind(AssertUnwindSafe(|| cli.run(environment()))) {
        Ok(result) => result.unwrap_or_else(|error| failure::exit_with(&error, json)),
        Err(panic) => {
            if json {
                failure::print(Error::failed("it panicked, which is a bug in gleaner"));
            }
            resume_unwind(panic)
        }
    }
}
