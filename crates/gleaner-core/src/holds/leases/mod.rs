//! Leases, by which a harness or an agent's hook says that a session is at work.

pub(crate) mod adopted;
pub(crate) mod damaged;
pub(crate) mod hashed;
pub(crate) mod hook;
pub(crate) mod registry;
pub(crate) mod session;
pub(crate) mod trees;
