//! An output that was removed, and how far its rebuild has come.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema_parts::Moment;
use super::text::lossy;

/// An output that gleaner removed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Reclaimed {
    /// Where it was.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// The tree that it was in.
    #[serde(serialize_with = "lossy::path")]
    pub tree: PathBuf,
    /// The name of the rule that recognised it.
    pub rule: String,
    #[serde(skip)]
    pub(crate) marks: Vec<String>,
    /// What removing it gave back.
    pub bytes: u64,
    /// When it was removed.
    #[schemars(with = "Moment")]
    pub removed: Timestamp,
    /// A rebuild began and did not finish.
    pub attempted: bool,
    /// A warning, if its tool silently uses a folder outside its tree while it is missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    #[serde(skip)]
    pub(crate) attempt: Attempt,
}

/// A digest of the names, sizes and dates in a folder, by which any later change to it shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(pub(crate) String);

/// How far an output's rebuild has come. `left` is the folder as the rebuild left it, and `None`
/// where what stands there is not known to be the rebuild's work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub(crate) enum Attempt {
    #[default]
    Waiting,
    /// Its commands are running, or gleaner was killed while they were.
    Running {
        witness: String,
    },
    Failed {
        left: Option<Fingerprint>,
    },
    /// Its commands succeeded without making it, and the user was told.
    Unmade,
    /// It is there but is not what it was, and the user was told.
    Differs {
        left: Option<Fingerprint>,
    },
    /// It is back. That is remembered while the tree lacks others, whose commands may write it again.
    Whole {
        left: Option<Fingerprint>,
    },
}

impl Attempt {
    pub(crate) fn is_unfinished(&self) -> bool {
        matches!(self, Self::Running { .. } | Self::Failed { .. })
    }

    pub(crate) fn is_whole(&self) -> bool {
        matches!(self, Self::Whole { .. })
    }

    pub(crate) fn left(&self) -> Option<&Fingerprint> {
        match self {
            Self::Failed { left } | Self::Differs { left } | Self::Whole { left } => left.as_ref(),
            Self::Waiting | Self::Running { .. } | Self::Unmade => None,
        }
    }
}
