//! A plan from which someone picks what is to go.

use super::Gleaner;
use crate::kinds::{ItemId, Survey};
use crate::model::{HoldKind, Observer, Proof, Report, Request, Result, Verdict};
use crate::run::plan::Plan;
use crate::run::plan::decision::{Decision, Status};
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
        let (plan, survey) =
            Plan::with_offers(&context, &request, (request.scope(&self.env)?, None), observer)?;
        let is_choice = |decision: &Decision| decision.goes() || only_waits(decision).is_some();
        let needs = |decision: &Decision| {
            let prerequisites =
                is_choice(decision).then(|| decision.prerequisites(&survey)).into_iter().flatten();
            prerequisites
                .filter_map(|id| plan.position(id))
                .filter(|&at| is_choice(&plan.decisions[at]))
                .collect()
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

    /// Whether an output or a tree is kept only because it is recent. [`Self::only`] takes such an item too,
    /// and it goes if the request that is applied has an `older_than` of zero. A tree's files are examined
    /// only then, and may still keep it.
    pub fn only_waits(&self, item: usize) -> bool {
        only_waits(&self.plan.decisions[item]).is_some()
    }

    /// The plan for just these items. A hard-linked file counts only if all its links are among them.
    pub fn only(&self, items: &[usize]) -> Report {
        let going = items
            .iter()
            .copied()
            .filter(|&index| self.plan.decisions[index].goes() || self.only_waits(index));
        let sizes =
            footprints(&self.survey, going.clone().map(|index| &self.plan.decisions[index]));
        let chosen = |index: usize| {
            let mut item = self.report.items[index].clone();
            if let Some(proof) = only_waits(&self.plan.decisions[index]) {
                (item.verdict, item.due, item.early) = (Verdict::Reclaim(proof), None, true);
            }
            item
        };
        let mut items: Vec<_> = going.map(chosen).collect();
        items.iter_mut().zip(sizes).for_each(|(item, size)| item.set_size(size));
        self.frame.clone().with_items(items)
    }
}

/// The proof that it would go on.
fn only_waits(decision: &Decision) -> Option<Proof> {
    let Status::Held(holds) = &decision.status else { return None };
    let proof = match decision.id {
        ItemId::Output(_) => Proof::Regenerable,
        ItemId::Tree(_) => Proof::Reproducible,
        _ => return None,
    };
    holds.as_slice().iter().all(|hold| hold.kind == HoldKind::Recent).then_some(proof)
}
