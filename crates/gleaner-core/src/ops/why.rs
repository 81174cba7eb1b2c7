//! Explains one path.

use std::path::{Path, PathBuf};

use super::Gleaner;
use crate::backup::restore_note::is_vacant;
use crate::kinds::{BranchId, ItemId, Survey};
use crate::model::paths::resolved;
use crate::model::{Kind, Observer, Report, Request, Result, Scope};
use crate::run::plan::Plan;
use crate::run::plan::decision::Decision;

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
        let request = &Request { summed: false, explains: true, ..request.clone() };
        let (plan, survey) =
            Plan::with_offers(&self.context(), request, (Scope(paths.clone()), None), observer)?;
        paths[0] = real;
        // An `other` item has only what lies in no item further in.
        let placed = plan
            .decisions
            .iter()
            .filter(|it| it.id.branch().is_none())
            .map(|it| survey.path(it.id));
        let innermost =
            placed.filter(|around| paths[0].starts_with(around)).max().unwrap_or(Path::new(""));
        let mut report = plan.report(&self.context(), &survey, &|&Decision { id, .. }| {
            let own = survey.path(id);
            let lies_outside =
                id.kind() == Kind::Other && own != innermost && innermost.starts_with(own);
            !went_whole && !lies_outside && is_about(&survey, id, &paths)
        });
        report.errors.extend(gone.iter().filter_map(|its| its.problem.clone()));
        report.gone = gone;
        if report.items.iter().all(crate::model::Item::goes) {
            report.offers.clear();
        }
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
        let has_an_item =
            |tree: &PathBuf| report.items.iter().any(|it| it.tree.as_ref() == Some(tree));
        report.trees.retain(|tree| is_near(&tree.path) || has_an_item(&tree.path));
        report.reclaimed = self.reclaimed().unwrap_or_default();
        report.reclaimed.retain(|output| !went_whole && is_near(&output.tree));
        Ok(report)
    }
}

/// Whether an item lies at, in or around one of `paths`, or belongs with the first.
fn is_about(survey: &Survey, id: ItemId, paths: &[PathBuf]) -> bool {
    let own = survey.path(id);
    let belongs = match id {
        // Every branch has the main checkout's path. One that was read for a tree is of that tree.
        ItemId::Branch(branch) => {
            let is_near = |tree: &Path| {
                paths.iter().any(|path| path.starts_with(tree) || tree.starts_with(path))
            };
            let has_it =
                survey.trees.iter().filter(|its| its.branch.as_ref() == Some(&survey[branch].name));
            has_it.into_iter().any(|its| is_near(&its.tree.path))
        }
        _ => {
            survey.companions(id).any(|companion| paths[0].starts_with(companion))
                || paths.iter().any(|path| path.starts_with(own))
        }
    };
    belongs || paths.iter().any(|path| own.starts_with(path))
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
    let mut only = vec![Kind::Output, Kind::Tree, Kind::Branch];
    only.retain(|&kind| request.wants(kind));
    let only = if only.is_empty() { request.only.clone() } else { only };
    let request = &Request { only, branch: pin.branch.clone(), ..request.clone() };
    let survey = Survey::take(&gleaner.context(), request, Scope(vec![pin.path]), observer)?;
    let mut report = Plan::new(&survey, None).report(&gleaner.context(), &survey, &|decision| {
        let is_it = |id: BranchId| {
            Some(&survey[id].name) == pin.branch.as_ref()
                && survey[id.repository].common_dir == common_dir
        };
        decision.id.branch().is_some_and(is_it)
    });
    report.sessions = gleaner.sessions().unwrap_or_default();
    report.sessions.retain(|session| {
        report.items.iter().any(|item| item.session.as_ref() == Some(&session.id))
    });
    Ok(report)
}
