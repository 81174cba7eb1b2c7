//! Explains one path.

use std::path::{Path, PathBuf};

use super::Gleaner;
use crate::backup::restore_note::is_vacant;
use crate::kinds::{Planned, Survey};
use crate::model::paths::resolved;
use crate::model::{Kind, Observer, Report, Request, Result, Scope};
use crate::run::plan::Plan;

impl Gleaner {
    /// The part of a scan that is about `path`: the items at it, around it and in it, and what was
    /// removed from it.
    pub fn why(&self, path: &Path, request: &Request, observer: &dyn Observer) -> Result<Report> {
        let typed = self.env.absolute(path)?;
        let real = resolved(&typed);
        // A shelf that cannot be read must not keep what is there from being explained.
        let gone = if is_vacant(&real) {
            self.gone_at(&real)?
        } else {
            self.gone_at(&real).unwrap_or_default()
        };
        if gone.is_empty() {
            self.existing_or_explained(path)?;
        }
        // Then what lies around it is of no interest.
        let went_whole = is_vacant(&real) && gone.iter().any(|its| its.kind != Kind::Output);
        // A link in an agent's place is a tree of its own, so ask about it as well as its target.
        let as_link =
            typed.parent().zip(typed.file_name()).map(|(parent, name)| resolved(parent).join(name));
        let folder =
            if real.is_dir() || went_whole { &real } else { real.parent().unwrap_or(&real) };
        let mut paths = vec![folder.to_owned()];
        paths.extend(as_link.filter(|link| link.is_symlink() && real.is_dir()));
        let survey = Survey::take(&self.context(), request, Scope(paths.clone()), observer)?;
        let mut plan = Plan::new(&survey, None);
        paths[0] = real;
        plan.entries.retain(|entry| {
            let item = &entry.item;
            // Every branch has the main checkout's path. One that was read for a tree is of that tree.
            let is_around = |path: &PathBuf| path.starts_with(&item.path) && item.branch.is_none();
            let is_companion =
                item.companions.iter().any(|companion| paths[0].starts_with(companion));
            let is_of_a_tree = is_companion
                || item.branch.is_some()
                    && survey.trees.iter().any(|tree| tree.branch == item.branch);
            is_of_a_tree || paths.iter().any(|path| item.path.starts_with(path) || is_around(path))
        });
        // An `other` item has only what lies in no item further in.
        let around = plan.entries.iter().map(|entry| &entry.item);
        let around =
            around.filter(|item| item.branch.is_none() && paths[0].starts_with(&item.path));
        let innermost = around.map(|item| item.path.clone()).max().unwrap_or_default();
        plan.entries.retain(|Planned { item, .. }| {
            item.kind != Kind::Other || item.path == innermost || !innermost.starts_with(&item.path)
        });
        plan.entries.retain(|_| !went_whole);
        let mut report = plan.into_report(&self.context(), &survey);
        report.errors.extend(gone.iter().filter_map(|its| its.problem.clone()));
        report.gone = gone;
        // If the ledger cannot be read, the report says so already.
        report.sessions = self.sessions().unwrap_or_default();
        // Of the trees around a path, only the innermost is its own.
        let is_own = |tree: &Path, path: &Path| {
            path.starts_with(tree)
                && survey
                    .inventory
                    .tree_around(path)
                    .is_none_or(|inner| tree.starts_with(&inner.path))
        };
        let is_near =
            |tree: &Path| paths.iter().any(|path| tree.starts_with(path) || is_own(tree, path));
        report.sessions.retain(|session| session.trees.iter().any(|tree| is_near(tree)));
        report.reclaimed = self.reclaimed().unwrap_or_default();
        report.reclaimed.retain(|output| !went_whole && is_near(&output.tree));
        Ok(report)
    }
}

/// The part of a scan that is about one branch of the repository at or around `path`. It has no
/// item if the branch is not considered.
pub fn why_branch(
    gleaner: &Gleaner,
    path: &Path,
    branch: &str,
    request: &Request,
    observer: &dyn Observer,
) -> Result<Report> {
    let (common_dir, pin) = gleaner.branch_pin(path, branch)?;
    let survey = Survey::take(&gleaner.context(), request, Scope(vec![pin.path]), observer)?;
    let mut plan = Plan::new(&survey, None);
    plan.entries.retain(|entry| {
        entry.item.branch == pin.branch
            && survey.repositories[entry.subject.group].common_dir == common_dir
    });
    let mut report = plan.into_report(&gleaner.context(), &survey);
    report.sessions = gleaner.sessions().unwrap_or_default();
    report.sessions.retain(|session| {
        report.items.iter().any(|item| item.session.as_ref() == Some(&session.id))
    });
    Ok(report)
}
