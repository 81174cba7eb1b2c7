//! What can keep an item of any kind: processes, leases, pins, references and the agents' own records.
//!
//! The modules here read facts, and [`guards`] gathers those that can change from one moment to the
//! next. Only [`judge`] and [`signs`] turn facts into holds. Whatever cannot be read keeps everything
//! that it could have been about.

pub(crate) mod agents;
pub(crate) mod guards;
pub(crate) mod judge;
pub(crate) mod leases;
pub(crate) mod recorded_process;
pub(crate) mod references;
pub(crate) mod self_check;
pub(crate) mod signs;
mod syntax;
pub(crate) mod tool_settings;
