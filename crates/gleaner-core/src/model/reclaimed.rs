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

impl Reclaimed {
    /// Whether it is worth telling someone to restore it. A folder with only hidden files in it has
    /// not been made again. One that came back different has been reported, and once is enough.
    pub(crate) fn is_missing(&self) -> bool {
        let is_visible =
            |entry: std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        let has_contents =
            || self.path.read_dir().is_ok_and(|entries| entries.flatten().any(is_visible));
        !self.is_linked_elsewhere()
            && match self.attempt {
                Attempt::Running { .. } | Attempt::Failed { .. } => true,
                Attempt::Waiting | Attempt::Differs { .. } => !has_contents(),
                Attempt::Unmade | Attempt::Whole { .. } => false,
            }
    }

    /// Whether `restore` has anything left to do or to say about it.
    pub(crate) fn is_open(&self) -> bool {
        let was_reported = matches!(self.attempt, Attempt::Differs { .. } | Attempt::Unmade);
        self.is_missing() || (was_reported && !self.is_linked_elsewhere())
    }

    /// A link stands in for it only while it leads somewhere.
    pub(crate) fn is_linked_elsewhere(&self) -> bool {
        self.path.is_symlink() && self.path.exists()
    }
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
