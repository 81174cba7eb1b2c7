//! Stores: folders in which a tool keeps logs, records or caches, described by `[store]` tables.
//! A store lists what may go. Everything else in its root is never an entry.

mod boot;
mod find;
pub(crate) mod judge;
pub(crate) mod passes;
pub(crate) mod projects;
pub(crate) mod schema;
pub(crate) mod survey;

pub use boot::{Boot, Survivor};
