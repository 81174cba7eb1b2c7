//! The variables that a rebuild runs with: the caller's, without those that would send it into
//! another folder or make it install something else. Where packages come from is left as it is.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::config::manifest::Rule;
use crate::config::recipes::Reader;
use crate::model::{Environment, Result};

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

pub(crate) struct Surroundings<'a> {
    callers: &'a Environment,
    cleared: Environment,
}

impl<'a> Surroundings<'a> {
    pub(crate) fn of(callers: &'a Environment, rule: &Rule) -> Self {
        // A conda environment also supplies compilers and Node, which other rebuilds need.
        let conda =
            callers.folder_variable("CONDA_PREFIX").filter(|_| rule.notes == Some(Reader::Python));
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

    pub(crate) fn environment(&self) -> &Environment {
        &self.cleared
    }

    /// A tool such as Poetry may be installed only in the active environment, and is then taken from
    /// there. That environment's own Python and pip never are, since they would install into it.
    pub(crate) fn command(&self, program: &OsStr, folder: &Path) -> Result<Command> {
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
