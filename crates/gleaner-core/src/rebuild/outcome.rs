//! What is said of one output after a restore, and what is recorded of it. This only reads the folder.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::jobs::Output;
use super::notes::Lock;
use super::notes::difference::summary;
use super::ownership::{fingerprint, is_vacant};
use crate::model::Attempt;
use crate::model::text::{lossy, quote};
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

pub(crate) struct Verdict {
    pub(crate) row: Rebuild,
    pub(crate) attempt: Attempt,
}

impl Output<'_> {
    pub(crate) fn row(&self, outcome: RebuildOutcome, detail: impl Into<String>) -> Rebuild {
        Rebuild { path: self.record.path.clone(), outcome, detail: detail.into() }
    }

    /// `path` as it is known within the tree.
    pub(crate) fn name_of(&self, path: &Path) -> String {
        quote(path.strip_prefix(self.site.tree).unwrap_or(path))
    }

    /// After its commands, `lines`, have succeeded. `stamps` are those that could not be removed.
    pub(crate) fn after_rebuild(&self, lines: &str, stamps: &[PathBuf]) -> Verdict {
        let Self { site, notes, .. } = self;
        let is_there = !is_vacant(site.path, site.rule);
        let is_excused = stamps.is_empty() && self.may_stay_absent();
        let left = fingerprint(site.path);
        let differences = notes.differences(site);
        let (outcome, detail, attempt) = if !is_there && !is_excused {
            let blame = |stamp: &PathBuf| {
                format!("; {} tells its tool that it is built, so delete that", self.name_of(stamp))
            };
            let cause = stamps.first().map(blame).unwrap_or_default();
            let detail = format!("{lines} succeeded without making it{cause}");
            (RebuildOutcome::Differs, detail, Attempt::Unmade)
        } else if !differences.is_empty() {
            (RebuildOutcome::Differs, summary(&differences), Attempt::Differs { left })
        } else if !is_there {
            let detail = format!("{lines} had nothing to put in it");
            (RebuildOutcome::NotNeeded, detail, Attempt::Whole { left })
        } else if notes.lock(site) == Lock::Changed {
            let detail = format!("{lines}, from a lockfile that has changed since");
            (RebuildOutcome::Rebuilt, detail, Attempt::Whole { left })
        } else {
            (RebuildOutcome::Rebuilt, lines.to_owned(), Attempt::Whole { left })
        };
        Verdict { row: self.row(outcome, detail), attempt }
    }

    fn may_stay_absent(&self) -> bool {
        let Self { site, notes, .. } = self;
        // Whether a member gets a folder of its own is for the workspace's tool to decide.
        let is_up_to_its_tool = notes.is_blank() || notes.lock(site) == Lock::Changed;
        // A product that is absent shows as a difference. Without any, it held only reports.
        let is_told_by_products = !site.rule.products.is_empty();
        notes.was_bare || is_told_by_products || (site.is_member() && is_up_to_its_tool)
    }

    /// For a folder that someone else has made or changed. `attempt` is its state until now.
    pub(crate) fn left_alone(&self, attempt: &Attempt) -> Verdict {
        let Self { site, notes, record, .. } = self;
        let differences = notes.differences(site);
        let lacks = if differences.is_empty() {
            String::new()
        } else {
            format!(": {}", summary(&differences))
        };
        if *attempt == Attempt::Waiting && !record.is_missing() && !notes.finds_lacking(site) {
            let detail = format!("it has been made again, and is left alone{lacks}");
            return Verdict {
                row: self.row(RebuildOutcome::NotNeeded, detail),
                attempt: Attempt::Waiting,
            };
        }
        if differences.is_empty() && notes.can_vouch() && notes.lock(site) == Lock::Same {
            let row = self.row(RebuildOutcome::NotNeeded, "it has been made again as it was");
            return Verdict { row, attempt: Attempt::Whole { left: None } };
        }
        let detail = if site.path.exists() {
            format!("it holds files that no rebuild is known to have made{lacks}")
        } else {
            "it is a link that leads nowhere".to_owned()
        };
        Verdict {
            row: self.row(RebuildOutcome::LeftAlone, detail),
            attempt: Attempt::Differs { left: None },
        }
    }
}
