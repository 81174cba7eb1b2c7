//! Stores the same content in less room.

use super::Gleaner;
use crate::kinds::{Reading, Survey};
use crate::model::{Error, Kind, Observer, Report, Request, Result};
use crate::run::compact::CompactionPlan;

/// A plan to compact, which [`Self::run`] carries out.
pub struct Compaction<'a> {
    gleaner: &'a Gleaner,
    plan: CompactionPlan,
    report: Report,
}

impl Gleaner {
    /// Finds the identical files and the old conversations among the outputs and entries that `request`
    /// is about. Changes nothing.
    pub fn plan_compaction(
        &self,
        request: &Request,
        observer: &dyn Observer,
    ) -> Result<Compaction<'_>> {
        let only = [Kind::Output, Kind::Entry].into_iter().filter(|&kind| request.wants(kind));
        let request = Request {
            only: only.collect(),
            free: None,
            summed: false,
            keeps_to_the_waits: true,
            ..request.clone()
        };
        if request.only.is_empty() {
            return Err(Error::usage("only outputs and entries can be compacted"));
        }
        let context = &self.context();
        let survey = Survey::take(context, &request, request.scope(&self.env)?, observer)?;
        let plan = CompactionPlan::new(survey, Reading { context, observer });
        if observer.should_stop() {
            return Err(Error::stopped());
        }
        Ok(Compaction { gleaner: self, report: plan.report(context), plan })
    }
}

impl Compaction<'_> {
    /// What [`Self::run`] would do.
    pub fn plan(&self) -> &Report {
        &self.report
    }

    /// Returns the receipt. An item that has come into use since the plan was made is skipped.
    pub fn run(self, observer: &dyn Observer) -> Result<Report> {
        self.plan.run(&self.gleaner.context(), observer)
    }
}
