//! The steps of a run, written once for every kind of item.
//!
//! [`survey`] reads the facts. [`plan`] has each item judged and sized, and a dry run ends there.
//! [`remove`] saves each item's backup, checks the item again, and only then takes it.
//! Whatever differs between kinds is behind [`crate::kinds::ItemKind`].

pub(crate) mod plan;
pub(crate) mod remove;
pub(crate) mod survey;
