//! A session as a caller sees it.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reclaimed::Reclaimed;
use super::schema_parts::Moment;
use super::text::lossy;
use super::verdict::display_as_serialized;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Session {
    pub id: String,
    pub state: SessionState,
    /// When it entered that state.
    #[schemars(with = "Moment")]
    pub since: Timestamp,
    pub paused: bool,
    /// An agent's hook took it. Its `tree` is then only the folder that it holds.
    #[serde(default)]
    pub hook: bool,
    #[schemars(with = "Moment")]
    pub started: Timestamp,
    #[serde(serialize_with = "lossy::option")]
    pub tree: Option<PathBuf>,
    pub branches: Vec<String>,
    pub pid: Option<u32>,
    pub check: Option<String>,
    #[serde(serialize_with = "lossy::option")]
    pub image: Option<PathBuf>,
    /// What was removed from its tree and is not back yet.
    pub reclaimed: Vec<Reclaimed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SessionState {
    /// Its process is alive, or its heartbeat is fresh.
    Running,
    /// It is paused, or its holder died and it has not been given up.
    Resumable,
    Ended,
}

display_as_serialized!(SessionState);
