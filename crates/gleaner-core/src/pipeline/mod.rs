//! The steps of a run: survey, plan, remove.

pub(crate) mod leftovers;
pub(crate) mod plan;
pub(crate) mod remove;
pub(crate) mod repositories;
pub(crate) mod survey;
