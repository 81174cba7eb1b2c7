//! A plan from which someone picks what is to go.

use std::collections::HashMap;
use std::sync::Arc;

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
    source: Arc<(Plan, Survey)>,
    /// The position in the plan of each of the report's items, up to its sums.
    listed: Vec<usize>,
    report: Report,
    /// The report, without its items.
    frame: Report,
    needs: HashMap<usize, Vec<usize>>,
}

impl Gleaner {
    /// The same as [`Self::scan`], for a caller that lets someone choose.
    pub fn review(&self, request: &Request, observer: &dyn Observer) -> Result<Review> {
        let context = self.context();
        let (plan, survey) =
            Plan::with_offers(&context, request, (request.scope(&self.env)?, None), observer)?;
        let listed: Vec<_> =
            (0..plan.decisions.len()).filter(|&at| !plan.decisions[at].is_summed).collect();
        let is_choice = |decision: &&Decision| decision.goes() || only_waits(decision).is_some();
        let needs = |(item, &at): (usize, &usize)| {
            let prerequisites = Some(&plan.decisions[at]).filter(is_choice)?.prerequisites(&survey);
            let positions = prerequisites.into_iter().filter_map(|id| plan.position(id));
            let chosen = positions.filter(|&at| is_choice(&&plan.decisions[at]));
            let items: Vec<_> = chosen.filter_map(|at| listed.binary_search(&at).ok()).collect();
            (!items.is_empty()).then_some((item, items))
        };
        let needs = listed.iter().enumerate().filter_map(needs).collect();
        let source = Arc::new((plan, survey));
        let mut frame = Plan::shared_report(&source, &context);
        let items = std::mem::take(&mut frame.items);
        Ok(Review { report: frame.clone().with_items(items), frame, source, listed, needs })
    }
}

impl Review {
    /// The whole plan.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The items that have to go if this one is to: a tree's outputs, and a branch's or cache's tree.
    pub fn needs(&self, item: usize) -> &[usize] {
        self.needs.get(&item).map_or(&[], Vec::as_slice)
    }

    /// `None` for a sum.
    fn decision(&self, item: usize) -> Option<&Decision> {
        Some(&self.source.0.decisions[*self.listed.get(item)?])
    }

    /// Whether an output or a tree is kept only because it is recent. [`Self::only`] takes such an item too,
    /// and it goes if the request that is applied has an `older_than` of zero. A tree's files are examined
    /// only then, and may still keep it.
    pub fn only_waits(&self, item: usize) -> bool {
        self.decision(item).and_then(only_waits).is_some()
    }

    /// The plan for just these items. A hard-linked file counts only if all its links are among them.
    pub fn only(&self, items: &[usize]) -> Report {
        let going = items
            .iter()
            .copied()
            .filter(|&index| self.report.items[index].goes() || self.only_waits(index));
        let mut sizes =
            footprints(&self.source.1, going.clone().filter_map(|index| self.decision(index)));
        let chosen = |index: usize| {
            let mut item = self.report.items[index].clone();
            let Some(decision) = self.decision(index) else { return item };
            item.set_size(sizes.next().unwrap_or_default());
            if let Some(proof) = only_waits(decision) {
                (item.verdict, item.due, item.early) = (Verdict::Reclaim(proof), None, true);
            }
            item
        };
        let items: Vec<_> = going.map(chosen).collect();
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
