//! A plan from which someone picks what is to go.

use super::Gleaner;
use crate::kinds::Survey;
use crate::model::{Observer, Report, Request, Result};
use crate::run::plan::Plan;
use crate::run::plan::decision::Decision;
use crate::run::plan::sizes::footprints;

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
    /// It has a decision for each of the report's items, in the same order.
    plan: Plan,
    report: Report,
    /// The report, without its items.
    frame: Report,
    needs: Vec<Vec<usize>>,
}

impl Gleaner {
    /// The same as [`Self::scan`], for a caller that lets someone choose.
    pub fn review(&self, request: &Request, observer: &dyn Observer) -> Result<Review> {
        let (context, request) = (self.context(), Request { summed: false, ..request.clone() });
        let survey = Survey::take(&context, &request, request.scope(&self.env)?, observer)?;
        let plan = Plan::new(&survey, None);
        let needs = |decision: &Decision| {
            let prerequisites =
                decision.goes().then(|| decision.prerequisites(&survey)).into_iter().flatten();
            prerequisites.filter(|&id| plan.goes(id)).filter_map(|id| plan.position(id)).collect()
        };
        let needs = plan.decisions.iter().map(needs).collect();
        let mut frame = plan.report(&context, &survey, &|_| true);
        let items = std::mem::take(&mut frame.items);
        Ok(Review { report: frame.clone().with_items(items), frame, survey, plan, needs })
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
        let going = items.iter().copied().filter(|&index| self.plan.decisions[index].goes());
        let sizes =
            footprints(&self.survey, going.clone().map(|index| &self.plan.decisions[index]));
        let mut items: Vec<_> = going.map(|index| self.report.items[index].clone()).collect();
        items.iter_mut().zip(sizes).for_each(|(item, size)| item.set_size(size));
        self.frame.clone().with_items(items)
    }
}
