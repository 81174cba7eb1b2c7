//! What a caller can ask of [`Gleaner`], one module for each.

pub(crate) mod boot;
pub(crate) mod cache;
pub(crate) mod compact;
pub(crate) mod doctor;
mod gone;
mod keep_free;
pub(crate) mod pins;
pub(crate) mod restore;
pub(crate) mod review;
pub(crate) mod scan;
pub mod schemas;
pub(crate) mod sessions;
pub(crate) mod shelf;
pub(crate) mod unattended;
pub(crate) mod undo;
pub(crate) mod why;

use std::sync::Arc;

use crate::config::files::Files;
use crate::config::stores::Store;
use crate::config::{Config, Context};
use crate::model::text::quote;
use crate::model::{Environment, Error, Result};

/// A collector: an environment, and the settings loaded in it.
#[derive(Clone)]
pub struct Gleaner {
    env: Environment,
    config: Arc<Config>,
    config_files: Arc<Files>,
}

impl Gleaner {
    fn context(&self) -> Context {
        Context { env: self.env.clone(), config: Arc::clone(&self.config) }
    }

    fn store(&self, name: &str) -> Result<&Store> {
        self.config.store.get(name).ok_or_else(|| {
            let known = self.config.store.keys().map(quote).collect::<Vec<_>>().join(", ");
            Error::not_found(format!("there is no store {}", quote(name)))
                .with_hint(format!("these are known: {known}"))
        })
    }
}
