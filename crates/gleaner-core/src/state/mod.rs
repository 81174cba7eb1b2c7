//! Gleaner's own files: in the state folder the ledger, the journal, the clock and the locks.
//!
//! Every later release must read whole what is written here. [`locks`] has the lock order.

pub(crate) mod arrivals;
pub(crate) mod attic;
pub(crate) mod clock;
pub(crate) mod date_file;
mod dir;
pub(crate) mod hints;
pub(crate) mod journal;
pub(crate) mod lease;
pub(crate) mod ledger;
pub(crate) mod lists;
pub(crate) mod locks;
pub(crate) mod rest;
pub(crate) mod trash;
pub(crate) mod views;

pub use dir::StateDir;
pub(crate) use hints as memory;

/// The fields of a stored record that a later release wrote, kept for when the record is written again.
pub(crate) type Unknown = serde_json::Map<String, serde_json::Value>;
