//! Runs the commands of one job, or a session's check.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use gleaner_fs::Witness;

use super::output::Output;
use super::recipe;
use super::site::BuildCommand;
use crate::config::manifest::{Ecosystem, Rule};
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
pub(crate) enum CommandError {
    #[error(transparent)]
    NotInstalled(#[from] Error),
    #[error("{}", cannot("run", Path::new(.program), .cause))]
    NotStarted { program: OsString, cause: io::Error },
    #[error("{line} failed ({status})")]
    Ended { line: String, status: ExitStatus },
}

/// Runs what makes `output`, and returns the lines that succeeded.
pub(crate) fn make(
    env: &Environment,
    Output { site, notes, .. }: &Output,
    witness: &Witness,
    runner: &mut dyn Runner,
) -> Result<Vec<String>, CommandError> {
    let variables = BuildVariables::of(env, site.rule);
    let mut lines = Vec::new();
    let mut run_step = |step: &BuildCommand| {
        let mut command = variables.command(&step.words[0], &step.folder)?;
        command.args(&step.words[1..]).envs(step.variables.iter().cloned());
        witness.watch(&mut command);
        run(&mut command, &step.to_string(), &step.folder, runner)?;
        lines.push(step.to_string());
        Ok::<_, CommandError>(())
    };
    let runs = notes.runs(site, &variables.cleared);
    if let Some(recipe) = runs.first().and_then(|values| recipe::find(site, values)) {
        let mut steps = runs.iter().flat_map(|values| recipe::steps(recipe, site, values));
        steps.try_for_each(|step| run_step(&step))?;
        let fix_ups = notes.fix_ups(site);
        for fix_up in fix_ups.iter().flat_map(|values| recipe::fix_ups(recipe, site, values)) {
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
) -> Result<(), CommandError> {
    run(env.command("sh".as_ref(), folder)?.args(["-c", line]), line, folder, runner)
}

fn run(
    command: &mut Command,
    line: &str,
    folder: &Path,
    runner: &mut dyn Runner,
) -> Result<(), CommandError> {
    match runner.run(line, folder, command.env("PWD", folder)) {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(CommandError::Ended { line: line.to_owned(), status }),
        Err(cause) => {
            Err(CommandError::NotStarted { program: command.get_program().into(), cause })
        }
    }
}

/// In upper case and with underscores, though npm takes any spelling. A final `*` stands for any ending.
#[rustfmt::skip]
const MISLEADING: &[&str] = &[
    "VIRTUAL_ENV*", "CONDA_PREFIX*", "CONDA_DEFAULT_ENV", "PYTHONHOME", "PYTHONPATH", "__PYVENV_LAUNCHER__",
    "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER", "PIP_PYTHON", "PIP_DRY_RUN", "PIP_NO_DEPS",
    "UV_PROJECT", "UV_PROJECT_ENVIRONMENT", "UV_WORKING_DIR*", "UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_ISOLATED",
    "UV_NO_SYNC", "UV_DEV", "UV_NO_DEV", "UV_NO_GROUP", "UV_NO_DEFAULT_GROUPS", "UV_NO_EDITABLE", "UV_LOCKED",
    "POETRY_ACTIVE", "POETRY_VIRTUALENVS_*", "PDM_PYTHON", "PDM_PROJECT", "PDM_IN_VENV",
    "PIPENV_ACTIVE", "PIPENV_PIPFILE", "PIPENV_SYSTEM", "PIPENV_IGNORE_VIRTUALENVS", "PIPENV_CUSTOM_VENV_NAME",
    "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "CARGO_BUILD_TARGET",
    "NODE_ENV", "YARN_PRODUCTION", "YARN_MODULES_FOLDER", "YARN_NODE_LINKER",
    "CMAKE_GENERATOR*", "CMAKE_TOOLCHAIN_FILE", "CMAKE_BUILD_TYPE",
];

/// The same for the settings that npm, pnpm and Yarn take as `npm_config_NAME`.
#[rustfmt::skip]
const MISLEADING_NPM_SETTINGS: &[&str] = &[
    "PREFIX", "LOCAL_PREFIX", "GLOBAL", "LOCATION", "DIR", "MODULES_DIR", "VIRTUAL_STORE_DIR", "OMIT", "INCLUDE",
    "ONLY", "PRODUCTION", "DRY_RUN", "PACKAGE_LOCK_ONLY", "WORKSPACE", "WORKSPACES", "FILTER",
];

fn is_misleading(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase().replace('-', "_");
    let setting = name.strip_prefix("NPM_CONFIG_").or(name.strip_prefix("PNPM_CONFIG_"));
    setting.is_some_and(|setting| MISLEADING_NPM_SETTINGS.contains(&setting))
        || MISLEADING.iter().any(|pattern| {
            pattern.strip_suffix('*').map_or(name == *pattern, |start| name.starts_with(start))
        })
}

/// The variables that a rebuild runs with: the caller's, without those that would send it into
/// another folder or make it install something else. Where packages come from is left as it is.
struct BuildVariables<'a> {
    callers: &'a Environment,
    cleared: Environment,
}

impl<'a> BuildVariables<'a> {
    fn of(callers: &'a Environment, rule: &Rule) -> Self {
        // A conda environment also supplies compilers and Node, which other rebuilds need.
        let is_python = rule.notes == Some(Ecosystem::Python);
        let conda = callers.folder_variable("CONDA_PREFIX").filter(|_| is_python);
        let active = [callers.folder_variable("VIRTUAL_ENV"), conda];
        let is_active = |entry: &PathBuf| {
            entry.parent().is_some_and(|prefix| {
                active.contains(&Some(prefix)) || prefix.join("pyvenv.cfg").exists()
            })
        };
        let path = callers.variable("PATH").and_then(|path| {
            std::env::join_paths(std::env::split_paths(path).filter(|entry| !is_active(entry))).ok()
        });
        let cleared = callers.with_variables(|variables| {
            variables.retain(|name, _| !is_misleading(name));
            variables.extend(path.map(|path| ("PATH".into(), path)));
        });
        Self { callers, cleared }
    }

    /// A tool such as Poetry may be installed only in the active environment, and is then taken from
    /// there. That environment's own Python and pip never are, since they would install into it.
    fn command(&self, program: &OsStr, folder: &Path) -> Result<Command, Error> {
        self.cleared.command(program, folder).or_else(|absent| {
            let name = program.to_string_lossy();
            let name =
                name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
            if ["python", "pip"].contains(&name) {
                return Err(absent);
            }
            self.cleared.command(self.callers.command(program, folder)?.get_program(), folder)
        })
    }
}
