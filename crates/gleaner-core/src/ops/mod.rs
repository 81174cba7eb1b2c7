//! What a caller can ask of [`Gleaner`], one module for each thing.

pub(crate) mod boot;
pub(crate) mod cache;
pub(crate) mod compact;
pub(crate) mod doctor;
mod gone;

pub(crate) mod pins;
mod processes;
pub(crate) mod restore;
pub(crate) mod review;
pub(crate) mod scan;
pub mod schemas;
pub(crate) mod sessions;
pub(crate) mod shelf;
pub(crate) mod unattended;
pub(crate) mod undo;
mod warning;
pub(crate) mod why;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::files::ConfigFiles;
use crate::config::settings::Settings;
use crate::config::stores::Store;
use crate::config::{Config, Context, layers};
use crate::model::text::quote;
use crate::model::units::format_size;
use crate::model::{Environment, Error, Result};

/// An environment, and the settings loaded in it.
///
/// `Access` says what it may do: everything, unless it is a [`Leases`](crate::Leases).
#[derive(Clone)]
pub struct Gleaner<Access = Full> {
    env: Environment,
    config: Arc<Config>,
    config_files: Arc<ConfigFiles>,
    access: Access,
}

/// The access of a [`Gleaner`] that has loaded the user's settings, and so may remove things.
#[derive(Clone)]
pub struct Full;

impl<Access> Gleaner<Access> {
    /// The environment that it was opened in.
    pub fn environment(&self) -> &Environment {
        &self.env
    }

    fn context(&self) -> Context {
        Context { env: self.env.clone(), config: Arc::clone(&self.config) }
    }
}

impl Gleaner {
    /// Loads `config_file`, or else the user's own if there is one; then the files in `config.d`, and
    /// those of [`Environment::adding_config`]. Writes only a note of the variables that move its folders.
    pub fn open(env: Environment, config_file: Option<&Path>) -> Result<Self> {
        // A home that cannot be written must not stop every command.
        let _ = crate::state::views::note(&env);
        let (config, files) = layers::load(&env, config_file)?;
        // In `temp` itself, `{temp}` stands for the platform's.
        let env = env.with_temp(None);
        let temp =
            config.temp.as_ref().map(|all| all.iter().flat_map(|it| it.paths(&env)).collect());
        let env = env.with_temp(temp);
        Ok(Self { env, config: config.into(), config_files: files.into(), access: Full })
    }

    fn store(&self, name: &str) -> Result<&Store> {
        self.config.store.get(name).ok_or_else(|| {
            let known = self.config.store.keys().map(quote).collect::<Vec<_>>().join(", ");
            Error::not_found(format!("there is no store {}", quote(name)))
                .with_hint(format!("these are known: {known}"))
        })
    }
}

/// Where the profile with this name says that its agent keeps its own files.
pub fn agent_home(gleaner: &Gleaner, agent: &str) -> Option<PathBuf> {
    gleaner.config.agent.get(agent)?.home.resolve(&gleaner.env)
}

/// The settings in effect, each with where it comes from.
pub fn settings(gleaner: &Gleaner) -> Result<Settings> {
    gleaner.config_files.settings(&gleaner.env)
}

/// A gleaner whose user's config file has this `text`. Nothing is written.
pub fn with_config_text(gleaner: &Gleaner, text: String) -> Result<Gleaner> {
    let (config, files) = layers::with_text(&gleaner.config_files, text)?;
    Ok(Gleaner { config: config.into(), config_files: files.into(), ..gleaner.clone() })
}

/// How the config would say what `keep_free` now comes to on the home's disk. `None` if it is off.
pub fn default_keep_free(Gleaner { env, config, .. }: &Gleaner) -> Option<String> {
    let total = gleaner_fs::Volume::at(env.home()).ok()?.space().ok()?.total;
    let wanted = config.keep_free(env, total)?;
    Some(if wanted == total / 10 { "10%".into() } else { format_size(wanted) })
}
