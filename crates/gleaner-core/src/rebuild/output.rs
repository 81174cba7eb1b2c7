//! An output that is to be rebuilt: what makes it, and what has become of it afterwards. This only reads.

use std::path::{Path, PathBuf};

use gleaner_fs::{Listing, real_path};

use super::notes::difference::summary;
use super::notes::{LockfileState, Notes};
use super::ownership::{fingerprint, is_vacant};
use super::site::{BuildCommand, Site};
use super::{Rebuild, RebuildOutcome};
use crate::config::manifest::{Ecosystem, Manifest, Rule};
use crate::model::text::quote;
use crate::model::{Attempt, ItemError, ItemResult, OrCannot, Reclaimed};

pub(crate) struct Output<'a> {
    pub(crate) record: &'a Reclaimed,
    pub(crate) site: Site<'a>,
    pub(crate) notes: Notes,
    pub(crate) maker: Maker,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Maker {
    Commands(Vec<BuildCommand>),
    /// It is a cache, which fills itself.
    ItsTool,
    /// Neither its package nor the workspace around it has the script that would build it.
    NoScript,
}

/// What is said of one output, and what is recorded of it.
pub(crate) struct Assessment {
    pub(crate) row: Rebuild,
    pub(crate) attempt: Attempt,
}

impl<'a> Output<'a> {
    pub(crate) fn new(record: &'a Reclaimed, rule: &'a Rule, notes: Notes) -> Self {
        let mut site = Site::of(rule, &record.marks, &record.tree, &record.path);
        let home = site.script_home();
        site.folder = home.unwrap_or(site.folder);
        let maker = match site.plain_steps() {
            _ if home.is_none() => Maker::NoScript,
            steps if steps.is_empty() => Maker::ItsTool,
            steps => Maker::Commands(steps),
        };
        Self { record, site, notes, maker }
    }

    pub(super) fn shares_a_job_with(&self, other: &Self) -> bool {
        // The other readers' recipes make just the one folder that they are given.
        let can_share =
            matches!(self.site.rule.notes, None | Some(Ecosystem::Node | Ecosystem::Dotnet));
        can_share && matches!(self.maker, Maker::Commands(_)) && self.maker == other.maker
    }

    /// Fails if its project is no longer there, as after a switch of branches. npm, Cargo and uv would climb
    /// to the next project above, and build that.
    pub(crate) fn check_project(&self, manifest: &Manifest) -> ItemResult<()> {
        let Self { site, notes, maker, .. } = self;
        let has_project = |folder: &Path| {
            if real_path(folder).is_ok_and(|real| real != folder) {
                return Err(ItemError::BehindALink(folder.into()));
            }
            let listing = Listing::of_exact(folder).or_cannot("read", folder)?;
            let rules = manifest.candidates(site.path.file_name().unwrap_or_default(), &listing);
            let is_there = rules.iter().any(|rule| rule.name == site.rule.name);
            is_there.then_some(()).ok_or_else(|| ItemError::ProjectAway(folder.into()))
        };
        match maker {
            Maker::NoScript if notes.had_script => Err(ItemError::ScriptAway),
            Maker::NoScript | Maker::ItsTool => Ok(()),
            Maker::Commands(_) => {
                // An ignored lockfile outlasts the package that it lay beside.
                let root = site.rule.package.map(|_| site.folder);
                site.path.parent().into_iter().chain(root).try_for_each(has_project)
            }
        }
    }

    pub(crate) fn row(&self, outcome: RebuildOutcome, detail: impl Into<String>) -> Rebuild {
        Rebuild::new(&self.record.path, outcome, detail)
    }

    /// `path` as it is known within the tree.
    fn name_of(&self, path: &Path) -> String {
        quote(path.strip_prefix(self.site.tree).unwrap_or(path))
    }

    /// After its commands, `lines`, have succeeded. `stamps` are those that could not be removed.
    pub(crate) fn after_rebuild(&self, lines: &str, stamps: &[PathBuf]) -> Assessment {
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
        } else if notes.lock(site) == LockfileState::Changed {
            let detail = format!("{lines}, from a lockfile that has changed since");
            (RebuildOutcome::Rebuilt, detail, Attempt::Whole { left })
        } else {
            (RebuildOutcome::Rebuilt, lines.to_owned(), Attempt::Whole { left })
        };
        Assessment { row: self.row(outcome, detail), attempt }
    }

    fn may_stay_absent(&self) -> bool {
        let Self { site, notes, .. } = self;
        // Whether a member gets a folder of its own is for the workspace's tool to decide.
        let is_up_to_its_tool = notes.is_blank() || notes.lock(site) == LockfileState::Changed;
        // A product that is absent shows as a difference. Without any, it held only reports.
        let is_told_by_products = !site.rule.products.is_empty();
        notes.was_bare || is_told_by_products || (site.is_member() && is_up_to_its_tool)
    }

    /// For a folder that someone else has made or changed. `attempt` is its state until now.
    pub(crate) fn left_alone(&self, attempt: &Attempt) -> Assessment {
        let Self { site, notes, record, .. } = self;
        let differences = notes.differences(site);
        let lacks = match &*differences {
            [] => String::new(),
            some => format!(": {}", summary(some)),
        };
        if *attempt == Attempt::Waiting && !record.is_missing() && !notes.finds_lacking(site) {
            let detail = format!("it has been made again, and is left alone{lacks}");
            let row = self.row(RebuildOutcome::NotNeeded, detail);
            return Assessment { row, attempt: Attempt::Waiting };
        }
        if differences.is_empty() && notes.can_vouch() && notes.lock(site) == LockfileState::Same {
            let row = self.row(RebuildOutcome::NotNeeded, "it has been made again as it was");
            return Assessment { row, attempt: Attempt::Whole { left: None } };
        }
        let detail = if site.path.exists() {
            format!("it holds files that no rebuild is known to have made{lacks}")
        } else {
            "it is a link that leads nowhere".to_owned()
        };
        let row = self.row(RebuildOutcome::LeftAlone, detail);
        Assessment { row, attempt: Attempt::Differs { left: None } }
    }
}
