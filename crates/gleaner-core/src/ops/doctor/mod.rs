//! Proves on this machine what gleaner relies on, and checks the installation.

mod forecast;
mod installation;
mod machine;

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::Gleaner;
use crate::model::report::SCHEMA;
use crate::model::text::quote;
use crate::model::{Environment, ItemError};

impl Gleaner {
    /// Makes every check that the library can. It takes what [`Self::open`] does, since the config is
    /// among what may be broken. With `offline`, no forge is asked.
    pub fn doctor(env: Environment, config_file: Option<&Path>, offline: bool) -> Diagnosis {
        let opened = Self::open(env.clone(), config_file);
        let env = opened.as_ref().map_or_else(|_| env.with_temp(None), |its| its.env.clone());
        let machine = machine::examine(&env);
        let config = match opened.as_ref().map_err(Clone::clone).and_then(super::settings) {
            Ok(its) if its.file_exists => {
                Finding::passed("config", format!("{} loads", quote(its.file)))
            }
            Ok(_) => Finding::passed("config", "there is none, so the built-in settings count"),
            Err(error) => {
                let hint = error.hint().map(|hint| format!("; {hint}")).unwrap_or_default();
                Finding::failed("config", error.to_string(), format!("fix that file{hint}"))
            }
        };
        let mut installation = vec![config, installation::ledger(&env)];
        installation.extend(installation::attic(&env).into_iter().chain(installation::shelf(&env)));
        installation.extend(match &opened {
            Ok(gleaner) => installation::places_and_forges(&gleaner.context(), offline),
            Err(_) => ["places", "forge"]
                .map(|check| Finding::skipped(check, "it needs the config"))
                .into(),
        });
        Diagnosis { schema: SCHEMA, machine, installation }
    }
}

/// The result of [`Gleaner::doctor`](crate::Gleaner::doctor).
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The version of this JSON.
    pub schema: u32,
    /// What was tried in a throwaway folder.
    pub machine: Vec<Finding>,
    /// What was read of the user's own installation.
    pub installation: Vec<Finding>,
}

impl Diagnosis {
    /// The checks that have failed. All is well if there are none.
    pub fn failures(&self) -> impl Iterator<Item = &Finding> {
        let all = self.machine.iter().chain(&self.installation);
        all.filter(|finding| matches!(finding.health, Health::Failed { .. }))
    }
}

/// What one check has found. A check that is about several things has a finding for each.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The check's name, such as `git` or `ledger`.
    pub check: &'static str,
    /// How it came out.
    #[serde(flatten)]
    pub health: Health,
    /// What was seen, in words.
    pub detail: String,
}

/// How a check came out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Health {
    /// All is well.
    Passed,
    /// It was not made, because another has failed or it was not asked for.
    Skipped,
    /// Nothing is broken, but the user may want to act.
    Note {
        /// What the user can do.
        remedy: String,
    },
    /// Something is broken.
    Failed {
        /// What the user can do.
        remedy: String,
    },
}

impl Finding {
    /// All is well.
    pub fn passed(check: &'static str, detail: impl Into<String>) -> Self {
        Self { check, health: Health::Passed, detail: detail.into() }
    }

    /// The check was not made.
    pub fn skipped(check: &'static str, why: impl Into<String>) -> Self {
        Self { check, health: Health::Skipped, detail: why.into() }
    }

    /// Nothing is broken, but the user may want to act.
    pub fn note(check: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { check, health: Health::Note { remedy: remedy.into() }, detail: detail.into() }
    }

    /// Something is broken.
    pub fn failed(
        check: &'static str,
        detail: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { check, health: Health::Failed { remedy: remedy.into() }, detail: detail.into() }
    }

    /// A failure with the error's own hint, if it has one, and otherwise with `remedy`.
    pub(super) fn of_error(check: &'static str, error: &ItemError, remedy: &str) -> Self {
        Self::failed(check, error, error.hint().unwrap_or(remedy))
    }

    pub(super) fn has_passed(&self) -> bool {
        self.health == Health::Passed
    }
}
