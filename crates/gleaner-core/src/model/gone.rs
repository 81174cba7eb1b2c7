//! Something that gleaner removed whole, and how it can come back.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::item::Kind;
use super::schema_parts::Moment;
use super::text::lossy;

/// How something that was removed can come back, if it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WayBack {
    /// It is in the attic, for a limited time.
    Attic,
    /// It is on the shelf.
    Shelf,
    /// It is an output, which its tool can make again.
    Rebuild,
    /// It was in the attic, and its time there is over.
    Expired,
    /// No copy was kept, or its entry has left the shelf.
    None,
    /// There is a copy, but it is damaged or only a later gleaner reads it. `problem` says where it is.
    Unreadable,
}

/// A tree, a branch, an entry or an output that gleaner removed, and that is not back.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Gone {
    /// What sort of thing it was.
    pub kind: Kind,
    /// Where it was. For a branch, that is its main checkout.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// A branch's name, or the branch that a tree had out, if that is still known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// When it was removed.
    #[schemars(with = "Moment")]
    pub removed: Timestamp,
    /// The number of the run that removed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// Where it is now.
    pub way_back: WayBack,
    /// When it leaves the attic.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Moment>")]
    pub expires: Option<Timestamp>,
    /// The command that brings it back, quoted for a shell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Something else has taken its path, and must be moved away first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocked: bool,
    /// Where its copy is, and why that cannot be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}
