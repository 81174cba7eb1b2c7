//! Runs the commands of one job, or a session's check.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

use gleaner_fs::Witness;

use super::jobs::Output;
use super::recipe;
use super::site::Step;
use super::surroundings::Surroundings;
use crate::model::{Environment, Error, cannot};

/// Runs the commands of a rebuild or a check, and decides where their output goes.
pub trait Runner {
    /// `line` is the command as a person would type it in `folder`.
    fn run(&mut self, line: &str, folder: &Path, command: &mut Command) -> io::Result<ExitStatus>;
}

/// Lets each command write to this process's own stdout and stderr.
impl Runner for () {
    fn run(&mut self, _: &str, _: &Path, command: &mut Command) -> io::Result<ExitStatus> {
        gleaner_fs::run_in_foreground(command)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    NotInstalled(#[from] Error),
    #[error("{}", cannot("run", Path::new(.program), .cause))]
    NotStarted { program: std::ffi::OsString, cause: io::Error },
    #[error("{line} failed ({status})")]
    Ended { line: String, status: ExitStatus },
}

/// Runs what makes `output`, and returns the lines that succeeded.
pub(crate) fn make(
    env: &Environment,
    Output { site, notes, .. }: &Output,
    witness: &Witness,
    runner: &mut dyn Runner,
) -> Result<Vec<String>, Failure> {
    let surroundings = Surroundings::of(env, site.rule);
    let mut lines = Vec::new();
    let mut run_step = |step: &Step| {
        let mut command = surroundings.command(&step.words[0], &step.folder)?;
        command.args(&step.words[1..]).envs(step.variables.iter().cloned());
        witness.watch(&mut command);
        run(&mut command, &step.to_string(), &step.folder, runner)?;
        lines.push(step.to_string());
        Ok::<_, Failure>(())
    };
    let runs = notes.runs(site, surroundings.environment());
    if let Some(recipe) = runs.first().and_then(|values| recipe::find(site, values)) {
        let mut steps = runs.iter().flat_map(|values| recipe::steps(recipe, site, values));
        steps.try_for_each(|step| run_step(&step))?;
        for fix_up in
            notes.fix_ups(site).iter().flat_map(|values| recipe::fix_ups(recipe, site, values))
        {
            if run_step(&fix_up.together).is_err() {
                // Whatever still fails shows in the comparison.
                fix_up.apart.iter().for_each(|step| drop(run_step(step)));
            }
        }
    } else {
        site.plain_steps().iter().try_for_each(run_step)?;
    }
    Ok(lines)
}

/// A check is the user's own line, so it has a shell, and the caller's variables as they are.
pub(crate) fn run_check(
    env: &Environment,
    line: &str,
    folder: &Path,
    runner: &mut dyn Runner,
) -> Result<(), Failure> {
    run(env.command("sh".as_ref(), folder)?.args(["-c", line]), line, folder, runner)
}

fn run(
    command: &mut Command,
    line: &str,
    folder: &Path,
    runner: &mut dyn Runner,
) -> Result<(), Failure> {
    match runner.run(line, folder, command.env("PWD", folder)) {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Failure::Ended { line: line.to_owned(), status }),
        Err(cause) => Err(Failure::NotStarted { program: command.get_program().into(), cause }),
    }
}
