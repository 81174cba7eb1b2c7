//! A session as a caller sees it.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reclaimed::Reclaimed;
use super::schema_parts::Moment;
use super::text::lossy;
use super::verdict::display_as_serialized;

/// One run of an agent, as a harness or a hook has reported it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Session {
    /// The name by which its harness or agent knows it.
    pub id: String,
    /// Whether it still holds its tree.
    pub state: SessionState,
    /// When it entered that state.
    #[schemars(with = "Moment")]
    pub since: Timestamp,
    /// It was paused on purpose, and did not just stop.
    pub paused: bool,
    /// An agent's hook took it. Its `tree` is then only the folder that it holds.
    #[serde(default)]
    pub hook: bool,
    /// When it began.
    #[schemars(with = "Moment")]
    pub started: Timestamp,
    /// The tree that it works in.
    #[serde(serialize_with = "lossy::option")]
    pub tree: Option<PathBuf>,
    /// All of its trees, of which `tree` is the first. Some may not have been made yet.
    #[serde(default, serialize_with = "lossy::list")]
    pub trees: Vec<PathBuf>,
    /// The branches that it has made.
    pub branches: Vec<String>,
    /// The process whose life shows that it is running.
    pub pid: Option<u32>,
    /// The command that tests its tree after a restore.
    pub check: Option<String>,
    /// A disk image that keeps its tree for as long as the file exists.
    #[serde(serialize_with = "lossy::option")]
    pub image: Option<PathBuf>,
    /// What was removed from its tree and is not back yet.
    pub reclaimed: Vec<Reclaimed>,
}

/// How far a session has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SessionState {
    /// Its process is alive, or its heartbeat is fresh.
    Running,
    /// It is paused, or its holder died and it has not been given up.
    Resumable,
    /// It is over, and holds nothing.
    Ended,
}

display_as_serialized!(SessionState);
