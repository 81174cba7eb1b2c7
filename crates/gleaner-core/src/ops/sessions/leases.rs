//! Sessions without the rest of a collector, so that a mistake in the config costs nobody a lease.
//!
//! Where the settings cannot be loaded, built-in ones stand in. Those lack the user's protections,
//! which is why nothing that removes can be reached from here.

use std::path::{Path, PathBuf};

use super::NewSession;
use crate::config::layers;
use crate::model::{Environment, Error, Result, Session};
use crate::ops::Gleaner;

/// Takes, changes and ends leases as a [`Gleaner`] does, even while the config has a mistake. Until
/// that is mended, no session counts as abandoned, and none is forgotten.
pub struct Leases {
    gleaner: Gleaner,
    config_error: Option<Error>,
}

impl Leases {
    /// Takes the same arguments as [`Gleaner::open`].
    pub fn open(env: Environment, config_file: Option<&Path>) -> Self {
        match Gleaner::open(env.clone(), config_file) {
            Ok(gleaner) => Self { gleaner, config_error: None },
            Err(error) => {
                let (config, files) = layers::stand_in(&env);
                let gleaner = Gleaner { env, config: config.into(), config_files: files.into() };
                Self { gleaner, config_error: Some(error) }
            }
        }
    }

    /// Why the config could not be loaded, which the user should be told.
    pub fn config_error(&self) -> Option<&Error> {
        self.config_error.as_ref()
    }

    /// See [`Gleaner::start_session`].
    pub fn start(&self, new: &NewSession) -> Result<Session> {
        self.gleaner.start_session(new)
    }

    /// See [`Gleaner::add_to_session`].
    pub fn add(&self, id: &str, trees: &[PathBuf], branches: &[String]) -> Result<Session> {
        self.gleaner.add_to_session(id, trees, branches)
    }

    /// See [`Gleaner::heartbeat_session`].
    pub fn heartbeat(&self, id: &str) -> Result<Session> {
        self.gleaner.heartbeat_session(id)
    }

    /// See [`Gleaner::pause_session`].
    pub fn pause(&self, id: &str) -> Result<Session> {
        self.gleaner.pause_session(id)
    }

    /// See [`Gleaner::end_session`].
    pub fn end(&self, id: &str) -> Result<Session> {
        self.gleaner.end_session(id)
    }

    /// See [`Gleaner::hand_over_session`].
    pub fn hand_over(&self, id: &str, pid: u32) -> Result<Session> {
        self.gleaner.hand_over_session(id, pid)
    }

    /// See [`Gleaner::release_session`].
    pub fn release(&self, id: &str, pid: u32) -> Result<Session> {
        self.gleaner.release_session(id, pid)
    }

    /// See [`Gleaner::sessions`].
    pub fn list(&self) -> Result<Vec<Session>> {
        self.gleaner.sessions()
    }
}
