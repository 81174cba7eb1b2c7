//! Leases, by which a harness or an agent's hook says that a session is at work.
//!
//! A harness's lease is in the ledger, and a hook's is a plain file.

pub(crate) mod damaged;
pub(crate) mod hook;
pub(crate) mod registry;
