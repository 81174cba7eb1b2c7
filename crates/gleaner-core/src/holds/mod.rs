//! What can keep an item of any kind: processes, leases, pins, references and the agents' own records.

pub(crate) mod agents;
pub(crate) mod claims;
pub(crate) mod guards;
pub(crate) mod judge;
pub(crate) mod leases;
pub(crate) mod recorded_process;
pub(crate) mod references;
mod syntax;
pub(crate) mod tool_settings;
