//! Stores: folders in which a tool keeps logs, records or caches, described by `[store]` tables.
//! A store lists what may go. Everything else in its root is never an entry.

pub(crate) mod agent_code;
mod current;
mod due;
pub(crate) mod eviction;
mod examine;
pub(crate) mod facts;
pub(crate) mod find;
pub(crate) mod judge;
pub(crate) mod limits;
pub(crate) mod markers;
pub(crate) mod overlaps;
pub(crate) mod projects;
mod roots;
pub(crate) mod survey;
pub(crate) mod units;
