//! Makes a build output again, as it was.
//!
//! When an output goes, [`notes`] are taken of what was in it. To rebuild it, its [`site`] says where the
//! commands run, and a [`recipe`] is filled in from the notes. Outputs that the same [`commands`] make are one
//! of a tree's [`jobs`]. Afterwards the [`output`] is compared with its notes.
//!
//! A job may also wipe other folders, which are its [`reach`]; [`ownership`] says whether those are the user's.
//! `ops::restore` decides whether a job may run.

pub(crate) mod commands;
pub(crate) mod jobs;
pub(crate) mod missing;
pub(crate) mod notes;
pub(crate) mod output;
pub(crate) mod ownership;
pub(crate) mod packages;
pub(crate) mod reach;
mod recipe;
mod scripts;
pub(crate) mod site;
pub(crate) mod workspaces;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::text::lossy;
use crate::model::verdict::display_as_serialized;

/// What became of one output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RebuildOutcome {
    /// It is there, and matches what was noted of it, or its lockfile if that has changed since.
    Rebuilt,
    /// There is nothing to make, or it is there already.
    NotNeeded,
    /// A command failed, or the output is not there afterwards.
    Failed,
    /// Something that it is built from failed or is gone, or its command could wipe a folder of the user's.
    Skipped,
    /// Its commands succeeded, but it is absent or is not what it was.
    Differs,
    /// Someone else has made or changed it, and it is not known to be whole.
    LeftAlone,
    /// Gleaner was asked to stop keeping track of it.
    Forgotten,
    /// Nothing was rebuilt, and its strays are back from the shelf.
    PutBack,
    /// Some of its strays could not be put back, and stay on the shelf.
    OnShelf,
    /// In a dry run: it would be made again.
    Planned,
    /// Less than a whole rebuild was asked for, so it stays missing until the next restore.
    Deferred,
}

display_as_serialized!(RebuildOutcome);

/// One output in a restore.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Rebuild {
    /// Where it belongs.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// What became of it.
    pub outcome: RebuildOutcome,
    /// The same in words.
    pub detail: String,
}

impl Rebuild {
    pub(crate) fn new(path: &Path, outcome: RebuildOutcome, detail: impl Into<String>) -> Self {
        Self { path: path.into(), outcome, detail: detail.into() }
    }
}
