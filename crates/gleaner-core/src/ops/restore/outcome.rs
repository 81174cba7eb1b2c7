//! What a restore tells its caller.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::gone::Gone;
use crate::model::report::SCHEMA;
use crate::model::text::lossy;
use crate::model::verdict::display_as_serialized;
use crate::model::{Kind, Observer, Session};
use crate::rebuild::{Rebuild, RebuildOutcome};

/// What became of one item in an undo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RestoreOutcome {
    /// In a preview: it would be brought back.
    Planned,
    /// It is back.
    Restored,
    /// Something stands in its place, or the undo was stopped before it was back.
    Skipped,
    /// It could not be brought back, and its `detail` says why.
    Failed,
}

display_as_serialized!(RestoreOutcome);

/// One tree, branch or entry in an undo.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct UndoItem {
    /// What sort of thing it is.
    pub kind: Kind,
    /// Where it belongs. For a branch, that is its repository's main checkout.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// A branch's short name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// What became of it.
    pub outcome: RestoreOutcome,
    /// The same in words.
    pub detail: String,
}

/// A stop that comes when all is back has interrupted nothing.
pub(crate) fn is_cut_short(items: &[UndoItem], observer: &dyn Observer) -> bool {
    observer.should_stop() && items.iter().any(|item| item.outcome == RestoreOutcome::Skipped)
}

/// The result of a session's own check.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Check {
    /// The command that was run.
    pub command: String,
    /// Whether it succeeded.
    pub passed: bool,
    /// How it ended, in words.
    pub detail: String,
}

/// What `restore` or a resume did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Restoration {
    /// The version of this JSON.
    pub schema: u32,
    /// What was at the path and had gone whole, such as a shelved tree.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub brought_back: Vec<UndoItem>,
    /// Each output that was dealt with.
    pub outputs: Vec<Rebuild>,
    /// Only where nothing was named and the working folder lacks nothing: all that can come back, the
    /// latest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub can_come_back: Option<Vec<Gone>>,
    /// The session that was resumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    /// Not run if the session has none, or a rebuild failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// It was stopped before any rebuild began. Restoring again does the rest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
}

impl Restoration {
    pub(super) fn empty() -> Self {
        Self {
            schema: SCHEMA,
            brought_back: Vec::new(),
            outputs: Vec::new(),
            can_come_back: None,
            session: None,
            check: None,
            interrupted: false,
        }
    }

    /// Whether all that was asked for is back, so that the tree is ready for work.
    pub fn succeeded(&self) -> bool {
        use RebuildOutcome::{Deferred, Forgotten, NotNeeded, Planned, PutBack, Rebuilt};
        let is_done = |it: &Rebuild| {
            matches!(it.outcome, Rebuilt | NotNeeded | Forgotten | PutBack | Planned | Deferred)
        };
        // A new tree at a shelved one's path is no obstacle to whoever came for the new one's outputs.
        let is_back = |item: &UndoItem| {
            matches!(item.outcome, RestoreOutcome::Restored | RestoreOutcome::Planned)
                || (item.outcome == RestoreOutcome::Skipped && !self.outputs.is_empty())
        };
        !self.interrupted
            && self.brought_back.iter().all(is_back)
            && self.outputs.iter().all(is_done)
            && self.check.as_ref().is_none_or(|check| check.passed)
    }
}
