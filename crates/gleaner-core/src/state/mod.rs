//! Gleaner's own files in the state folder, each of which [`StateDir`] names: the ledger, a few other
//! records, the hints and the locks.
//!
//! Every later release must read whole what is written here, apart from the hints. [`locks`] has the lock order.

pub(crate) mod arrivals;
pub(crate) mod attic;
pub(crate) mod clock;
pub(crate) mod date_file;
mod dir;
pub(crate) mod finished;
pub(crate) mod hints;
pub(crate) mod journal;
pub(crate) mod json;
pub(crate) mod lease;
pub(crate) mod ledger;
pub(crate) mod locks;
pub(crate) mod skip_cache;
pub(crate) mod trash;
pub(crate) mod views;

pub use dir::StateDir;

/// The fields of a stored record that a later release wrote, kept for when the record is written again.
pub(crate) type Unknown = serde_json::Map<String, serde_json::Value>;
