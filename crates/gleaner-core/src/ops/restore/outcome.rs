//! What a restore tells its caller.

use std::path::PathBuf;

use serde::Serialize;

use crate::model::Session;
use crate::model::report::SCHEMA;
use crate::model::text::lossy;
use crate::model::verdict::display_as_serialized;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RebuildOutcome {
    /// It is there, and matches what was noted of it, or its lockfile if that has changed since.
    Rebuilt,
    /// There is nothing to make, or it is there already.
    NotNeeded,
    Failed,
    /// Something that it is built from failed, or its command could wipe a folder of the user's.
    Skipped,
    /// Its commands succeeded, but it is absent or is not what it was.
    Differs,
    /// Someone else has made or changed it, and it is not known to be whole.
    LeftAlone,
    /// Gleaner was asked to stop keeping track of it.
    Forgotten,
}

display_as_serialized!(RebuildOutcome);

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rebuild {
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    pub outcome: RebuildOutcome,
    pub detail: String,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    pub command: String,
    pub passed: bool,
    pub detail: String,
}

/// What `restore` or a resume did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Restoration {
    pub schema: u32,
    pub outputs: Vec<Rebuild>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    /// Not run if the session has none, or a rebuild failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}

impl Restoration {
    pub(super) fn of(outputs: Vec<Rebuild>) -> Self {
        Self { schema: SCHEMA, outputs, session: None, check: None }
    }

    pub fn succeeded(&self) -> bool {
        let is_done = |output: &Rebuild| {
            matches!(
                output.outcome,
                RebuildOutcome::Rebuilt | RebuildOutcome::NotNeeded | RebuildOutcome::Forgotten
            )
        };
        self.outputs.iter().all(is_done) && self.check.as_ref().is_none_or(|check| check.passed)
    }
}
