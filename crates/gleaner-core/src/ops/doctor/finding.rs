//! What `doctor` reports.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::ItemError;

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
