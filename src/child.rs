//! Runs the user's programs: the command of `session run` and `cache run`, and those of a rebuild or of a
//! session's check. Their output is passed through, and signals that gleaner receives are passed on.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use gleaner_core::text::quote;
use gleaner_core::{Environment, Error, Result, Runner};

use crate::console;
use crate::render::Page;
use crate::render::style::{dim, strong};

/// `words` are the program and its arguments; clap sees to it that there is at least one.
pub fn command(env: &Environment, words: &[OsString]) -> Result<Command> {
    let mut command = env.command(&words[0], Path::new("."))?;
    command.args(&words[1..]);
    Ok(command)
}

/// `started` is given the child's process id.
pub fn run(command: &mut Command, started: impl FnOnce(u32)) -> Result<ExitStatus> {
    gleaner_fs::supervise(command, started).map_err(|error| {
        Error::failed(format!("cannot run {}: {error}", quote(command.get_program())))
    })
}

/// The child's exit status, or as in a shell, 128 plus the signal that ended it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = gleaner_fs::shell_status(status);
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}

/// Prints each command before it runs.
pub struct EchoingRunner<'a> {
    pub home: &'a Path,
    /// With `--json`, stdout is for the result, so the commands' output goes to stderr.
    pub stdout_is_taken: bool,
}

impl Runner for EchoingRunner<'_> {
    fn run(&mut self, line: &str, folder: &Path, command: &mut Command) -> io::Result<ExitStatus> {
        let page = Page::new(self.home);
        let heading =
            format!("{} {}\n", dim(format!("{} $", page.path(folder))), strong(page.prose(line)));
        if self.stdout_is_taken {
            console::tell(&heading);
            command.stdout(io::stderr());
        } else {
            console::print(&heading).map_err(io::Error::other)?;
        }
        gleaner_fs::run_in_foreground(command)
    }
}
