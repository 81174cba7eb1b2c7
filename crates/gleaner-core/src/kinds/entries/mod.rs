//! Stores: folders in which a tool keeps logs, records or caches, described by `[store]` tables.
//! A store lists what may go. Everything else in its root is never an entry.

pub(crate) mod agent_code;
pub(crate) mod bulk;
mod clones;
mod current;
mod describe;
mod due;
pub(crate) mod facts;
pub(crate) mod find;
pub(crate) mod judge;
mod kept_by;
pub(crate) mod kind;
pub(crate) mod limits;
pub(crate) mod markers;
pub(crate) mod overlaps;
pub(crate) mod passes;
pub(crate) mod projects;
mod remove;
mod roots;
pub(crate) mod survey;
pub(crate) mod units;
