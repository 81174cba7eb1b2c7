//! What can keep an item of any kind: processes, leases, pins, references and the agents' own records.
//!
//! The modules here read facts, and [`live_state`] gathers those that can change from one moment to the
//! next. Only [`judge`] and [`claims`] turn facts into holds. Whatever cannot be read keeps everything
//! that it could have been about.

pub(crate) mod agents;
pub(crate) mod claims;
pub(crate) mod judge;
pub(crate) mod leases;
pub(crate) mod live_state;
pub(crate) mod recorded_process;
pub(crate) mod references;
pub(crate) mod self_check;
mod syntax;
pub(crate) mod tool_settings;
