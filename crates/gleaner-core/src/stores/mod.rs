//! Stores: folders in which a tool keeps logs, records or caches, described by `[store]` tables.
//! A store lists what may go. Everything else in its root is never an entry.

mod boot;
mod cache;
mod drafts;
mod find;
mod forms;
mod indexed;
pub(crate) mod judge;
mod limits;
mod overlaps;
pub(crate) mod passes;
pub(crate) mod projects;
mod rack;
mod repeats;
mod rewrite;
pub(crate) mod schema;
pub(crate) mod survey;
pub(crate) mod units;

pub use boot::{Boot, Survivor};
pub use cache::Cache;
pub use rewrite::Rewritten;

use crate::text::quote;
use crate::{Error, Gleaner, Result};

impl Gleaner {
    fn store(&self, name: &str) -> Result<&schema::Store> {
        self.config.store.get(name).ok_or_else(|| {
            let known = self.config.store.keys().map(quote).collect::<Vec<_>>().join(", ");
            Error::usage(format!("there is no store {}", quote(name)))
                .with_hint(format!("these are known: {known}"))
        })
    }
}
