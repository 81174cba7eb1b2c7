//! A plan from which someone picks what is to go.

use std::collections::HashMap;
use std::path::Path;

use super::Gleaner;
use crate::kinds::{Planned, Subject, Survey};
use crate::model::{Observer, Report, Request, Result};
use crate::run::plan::Plan;

/// A scan that can still say what any part of it would free. Items are named by their index in
/// [`Self::report`].
///
/// ```
/// # use gleaner_core::{Consent, Environment, Gleaner, Request};
/// # let sandbox = gleaner_testkit::Sandbox::new();
/// # let tree = sandbox.repository("code/shop").finished_worktree(".codex/worktrees/a1b2/shop");
/// # let env = Environment::new(sandbox.variables(), sandbox.home().into(), std::time::SystemTime::now)?;
/// # let gleaner = Gleaner::open(env, None)?;
/// let request = Request::default();
/// let review = gleaner.review(&request, &())?;
/// let target = review.report().items.iter().position(|item| item.path.ends_with("target")).unwrap();
/// gleaner.apply(&request, Some(&Consent::to(&review.only(&[target]))), &())?;
/// assert!(!tree.join("target").exists() && tree.join("node_modules").exists());
/// # Ok::<(), gleaner_core::Error>(())
/// ```
pub struct Review {
    survey: Survey,
    report: Report,
    /// The report, without its items.
    frame: Report,
    subjects: Vec<Subject>,
    needs: Vec<Vec<usize>>,
}

impl Gleaner {
    /// The same as [`Self::scan`], for a caller that lets someone choose.
    pub fn review(&self, request: &Request, observer: &dyn Observer) -> Result<Review> {
        let survey =
            Survey::take(&self.context(), request, request.scope(&self.env, None)?, observer)?;
        let plan = Plan::new(&survey, None);
        let (subjects, needs) = (
            plan.entries.iter().map(|entry| entry.subject).collect(),
            needs(&survey, &plan.entries),
        );
        let mut frame = plan.into_report(&self.context(), &survey);
        let items = std::mem::take(&mut frame.items);
        Ok(Review { report: frame.clone().with_items(items), frame, survey, subjects, needs })
    }
}

impl Review {
    /// The whole plan.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The items that have to go if this one is to: a tree's outputs, and a branch's or cache's tree.
    pub fn needs(&self, item: usize) -> &[usize] {
        &self.needs[item]
    }

    /// The plan for just these items. A hard-linked file counts only if all its links are among them.
    pub fn only(&self, items: &[usize]) -> Report {
        let entry = |&index: &usize| Planned {
            subject: self.subjects[index],
            item: self.report.items[index].clone(),
        };
        let mut entries: Vec<_> =
            items.iter().map(entry).filter(|entry| entry.item.goes()).collect();
        crate::run::plan::sizes::measure(&mut entries, &self.survey);
        self.frame.clone().with_items(entries.into_iter().map(|entry| entry.item).collect())
    }
}

fn needs(survey: &Survey, entries: &[Planned]) -> Vec<Vec<usize>> {
    let going = entries.iter().enumerate().filter(|(_, entry)| entry.item.goes());
    let folders = going.filter(|(_, entry)| entry.item.tree.is_some());
    let by_path: HashMap<&Path, usize> =
        folders.map(|(index, entry)| (&*entry.item.path, index)).collect();
    let needs = |entry: &Planned| {
        let paths = entry.item.goes().then(|| entry.kind().prerequisites(survey, entry).paths);
        paths.into_iter().flatten().filter_map(|path| by_path.get(path).copied()).collect()
    };
    entries.iter().map(needs).collect()
}
