//! Runs the user's command for `session run` and `cache run`. Signals that gleaner receives are
//! passed on to the command, and its exit status becomes gleaner's.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use gleaner_core::text::quote;
use gleaner_core::{Environment, Error, Result};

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
