//! Proves on this machine what gleaner relies on, and checks the installation.

mod finding;
mod forecast;
mod installation;
mod machine;

use std::path::Path;

pub use finding::{Diagnosis, Finding, Health};

use super::Gleaner;
use crate::model::Environment;
use crate::model::report::SCHEMA;
use crate::model::text::quote;

impl Gleaner {
    /// Makes every check that the library can. It takes what [`Self::open`] does, since the config is
    /// among what may be broken. With `offline`, no forge is asked.
    pub fn doctor(env: Environment, config_file: Option<&Path>, offline: bool) -> Diagnosis {
        let opened = Self::open(env.clone(), config_file);
        let env = opened.as_ref().map_or_else(|_| env.with_temp(None), |its| its.env.clone());
        let machine = machine::examine(&env);
        let config = match opened.as_ref().map_err(Clone::clone).and_then(super::settings) {
            Ok(its) if its.file_exists => {
                Finding::passed("config", format!("{} loads", quote(its.file)))
            }
            Ok(_) => Finding::passed("config", "there is none, so the built-in settings count"),
            Err(error) => {
                let hint = error.hint().map(|hint| format!("; {hint}")).unwrap_or_default();
                Finding::failed("config", error.to_string(), format!("fix that file{hint}"))
            }
        };
        let mut installation = vec![config, installation::ledger(&env)];
        installation.extend(installation::attic(&env).into_iter().chain(installation::shelf(&env)));
        installation.extend(match &opened {
            Ok(gleaner) => installation::places_and_forges(&gleaner.context(), offline),
            Err(_) => ["places", "forge"]
                .map(|check| Finding::skipped(check, "it needs the config"))
                .into(),
        });
        Diagnosis { schema: SCHEMA, machine, installation }
    }
}
