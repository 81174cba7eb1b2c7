//! Proves on this machine what gleaner relies on, and checks the installation.
//!
//! `machine` works in a throwaway folder. The other modules only read, and go on whatever they find.

mod finding;
mod forecast;
mod machine;
mod reach;
mod records;
mod round_trip;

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
                Finding::failed("config", error.to_string(), format!("mend that file{hint}"))
            }
        };
        let mut installation = vec![config, records::ledger(&env)];
        installation.extend(records::attic(&env).into_iter().chain(records::shelf(&env)));
        installation.extend(match &opened {
            Ok(gleaner) => reach::examine(&gleaner.context(), offline),
            Err(_) => ["places", "forge"]
                .map(|check| Finding::skipped(check, "it needs the config"))
                .into(),
        });
        Diagnosis { schema: SCHEMA, machine, installation }
    }
}

/// `findings`, or if there are none, that all is well.
fn or_passed(findings: Vec<Finding>, check: &'static str, detail: String) -> Vec<Finding> {
    if findings.is_empty() { vec![Finding::passed(check, detail)] } else { findings }
}
