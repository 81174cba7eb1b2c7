//! Installs the agents' hooks and the watcher's service, and removes them again.
//!
//! Planning only reads. Before the first file is changed, `setup.json` records which files, folders
//! and keys are new, so that removing deletes those and nothing of the user's. A file that cannot
//! be changed is left alone, and does not stop the others.

mod agents;
mod change;
pub mod health;
mod hooks_file;
mod launchd;
pub mod offers;
mod service;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use gleaner_core::internal::StateDir;
use gleaner_core::text::quote;
use gleaner_core::{Environment, Error, Gleaner, Result, internal};
use gleaner_fs::{Outlast, real_path};
use schemars::JsonSchema;
use serde::Serialize;

use agents::Agent;
pub use change::{Change, Effect};
use change::{EditError, read};
use hooks_file::Created;
use offers::{Choice, Offer};
use service::Service;

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Install,
    Remove,
}

pub struct Installation<'a> {
    env: &'a Environment,
    direction: Direction,
    service: Service<'a>,
    created: Created,
    pub changes: Vec<Change>,
    /// What the user still has to do, or should know.
    pub notes: Vec<String>,
    /// The settings that the user could still switch on.
    pub offers: Vec<Offer>,
    config_file: PathBuf,
}

impl<'a> Installation<'a> {
    pub fn plan(
        gleaner: &'a Gleaner,
        config: Option<&Path>,
        direction: Direction,
        with_watcher: bool,
        choices: &[Choice],
    ) -> Result<Self> {
        let env = gleaner.environment();
        let words = command_words(env, config)?;
        let mut created = read_record(env);
        let added = env.added_configs().iter().filter_map(|file| file.to_str());
        created.added_configs = added.map(Into::into).collect();
        let settings = internal::settings(gleaner)?;
        let is_install = direction == Direction::Install;
        let mut plan = Self {
            env,
            direction,
            service: Service::new(env),
            created,
            changes: Vec::new(),
            notes: Vec::new(),
            offers: if is_install { offers::open(&settings, choices) } else { Vec::new() },
            config_file: settings.file,
        };
        // First, so that the watcher's first pass has it.
        if !choices.is_empty() {
            plan.changes.push(offers::change(plan.config_file.clone(), choices));
        }
        let line = shell_line(env, &words);
        for agent in &agents::AGENTS {
            let earlier = (!is_install).then_some(&plan.created);
            for file in hook_files(gleaner, agent, earlier) {
                plan.add_hooks(agent, &file, &line);
            }
        }
        if with_watcher {
            plan.created.has_watcher = is_install;
            let text = is_install.then(|| plan.service.text(gleaner, &words)).transpose()?;
            plan.changes.push(plan.service.change(text));
        }
        if is_install
            && Path::new(&words[0]).ancestors().any(|above| above.join("CACHEDIR.TAG").exists())
        {
            plan.notes.push("This gleaner lies in a build folder, and stops working with it. Install it, and run setup again.".into());
        }
        Ok(plan)
    }

    fn add_hooks(&mut self, agent: &'static Agent, file: &Path, program: &str) {
        let edit = hooks_file::Edit { agent, file, program, created: &mut self.created };
        let detail = "the hooks for a session's start and end".into();
        let change = Change::new(agent.title, file.into(), detail, |text| match self.direction {
            Direction::Install => edit.install(text).map(Some),
            Direction::Remove => text.map_or(Ok(None), |text| edit.remove(text)),
        });
        let is_new = self.direction == Direction::Install && change.is_pending();
        self.notes.extend(agent.next_step.filter(|_| is_new).map(Into::into));
        self.changes.push(change);
    }

    /// For the answers that were given after the plan was shown.
    pub fn accept(&mut self, choices: &[Choice]) {
        self.changes.retain(|change| change.path != self.config_file);
        if !choices.is_empty() {
            self.changes.insert(0, offers::change(self.config_file.clone(), choices));
        }
    }

    pub fn has_work(&self) -> bool {
        self.changes.iter().any(Change::is_pending)
    }

    pub fn carry_out(&mut self) -> Result<()> {
        let record = StateDir::of(self.env).setup();
        let failure =
            |error: io::Error| Error::failed(format!("cannot write {}: {error}", quote(&record)));
        let service_change = self.changes.iter().position(|change| {
            change.path == self.service.file() && change.effect != Effect::LeftAlone
        });
        if self.direction == Direction::Install && self.has_work() {
            let link = self.service.link();
            let paths = self
                .changes
                .iter()
                .filter(|change| change.is_pending())
                .map(|change| &change.path)
                .chain(&link);
            let missing: Vec<_> = paths
                .flat_map(|path| path.ancestors().skip(1).take_while(|above| !above.exists()))
                .collect();
            self.created
                .folders
                .extend(missing.into_iter().filter_map(Path::to_str).map(Into::into));
            gleaner_fs::create_private_folder(&self.env.state_folder())
                .and_then(|()| {
                    gleaner_fs::write_whole(
                        &record,
                        &serde_json::to_vec(&self.created)?,
                        Outlast::PowerCut,
                    )
                })
                .map_err(failure)?;
        }
        if service_change.is_some_and(|index| self.changes[index].effect == Effect::Delete) {
            self.notes.extend(self.service.stop());
        }
        for change in self.changes.iter_mut().filter(|change| change.is_pending()) {
            if let Err(error) = change.write() {
                (change.effect, change.detail) =
                    (Effect::LeftAlone, format!("cannot write it: {error}"));
            }
        }
        match (self.direction, service_change.map(|index| self.changes[index].effect)) {
            (Direction::Install, None | Some(Effect::LeftAlone)) => {}
            (Direction::Install, Some(effect)) => {
                self.notes.extend(self.service.start(effect != Effect::Unchanged));
            }
            (Direction::Remove, _) => {
                for folder in self.created.folders.iter().rev() {
                    gleaner_fs::remove_own_folder(folder.as_ref());
                }
                if self.changes.iter().all(|change| change.effect != Effect::LeftAlone) {
                    gleaner_fs::remove_own_file(&record).map_err(failure)?;
                }
            }
        }
        Ok(())
    }
}

/// The file in which `agent` keeps its hooks, if it is installed, and those that an `earlier` setup
/// wrote to. At that time, the agent's variable may have named another folder.
fn hook_files(gleaner: &Gleaner, agent: &Agent, earlier: Option<&Created>) -> BTreeSet<PathBuf> {
    let env = gleaner.environment();
    let is_found =
        |home: &PathBuf| home.is_dir() || env.command(agent.program.as_ref(), env.home()).is_ok();
    let present = internal::agent_home(gleaner, agent.profile)
        .filter(is_found)
        .map(|home| home.join(agent.file));
    let earlier = earlier.into_iter().flat_map(|created| &created.files);
    let own = earlier.filter(|(profile, _)| profile == agent.profile);
    own.map(|(_, file)| file.into()).chain(present).collect()
}

/// Refuses to replace a command that names a config with one that names none, since that config's
/// `keep` patterns would silently stop counting.
fn keeps_its_config(old: &str, new: &str) -> Result<(), EditError> {
    if old.contains("--config") && !new.contains("--config") {
        return Err(EditError::WouldDropConfig);
    }
    if old.matches("--with").count() > new.matches("--with").count() {
        return Err(EditError::WouldDropAddedConfig);
    }
    Ok(())
}

/// An agent that is started from a desktop lacks the shell's variables. Its hooks must still find
/// the user's own config, pins and shelf.
fn shell_line(env: &Environment, call: &[String]) -> String {
    let moved = [
        ("XDG_CONFIG_HOME", ".config"),
        ("XDG_STATE_HOME", ".local/state"),
        ("XDG_DATA_HOME", ".local/share"),
    ]
    .into_iter()
    .filter_map(|(name, usual)| {
        let folder =
            env.folder_variable(name).filter(|folder| *folder != env.home().join(usual))?;
        Some(format!("{name}={}", quote(folder)))
    });
    let mut words: Vec<_> = moved.collect();
    if !words.is_empty() {
        words.insert(0, "env".into());
    }
    words.into_iter().chain(call.iter().map(quote)).collect::<Vec<_>>().join(" ")
}

fn read_record(env: &Environment) -> Created {
    let text = read(&StateDir::of(env).setup()).ok().flatten();
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

/// Adds the files that an earlier setup was given with `--with`, and that are still there.
pub fn with_earlier_configs(env: Environment) -> Result<Environment> {
    let files = read_record(&env).added_configs.into_iter().map(PathBuf::from);
    files
        .filter(|file| file.symlink_metadata().is_ok())
        .try_fold(env, |env, file| env.adding_config(&file))
}

/// The words that run this program with this config. A link on the PATH is the better name for it,
/// since that outlives an upgrade.
fn command_words(env: &Environment, config: Option<&Path>) -> Result<Vec<String>> {
    let real = std::env::current_exe().and_then(real_path);
    let real = real.map_err(|error| Error::failed(format!("cannot find this program: {error}")))?;
    let on_path = env
        .command("gleaner".as_ref(), env.home())
        .ok()
        .map(|command| PathBuf::from(command.get_program()));
    let program =
        on_path.filter(|link| real_path(link).is_ok_and(|its| its == real)).unwrap_or(real);
    let config = config.map(|file| env.absolute(file)).transpose()?;
    let own = config.into_iter().flat_map(|file| ["--config".into(), file]);
    // In one order, whichever of them this run was given.
    let added: BTreeSet<_> = env.added_configs().iter().cloned().collect();
    let added = added.into_iter().flat_map(|file| ["--with".into(), file]);
    let words = [program].into_iter().chain(own).chain(added);
    let as_text = |word: PathBuf| {
        let text = word.to_str().filter(|text| !quote(text).starts_with('$')).map(Into::into);
        text.ok_or_else(|| {
            Error::usage(format!("{} cannot be written into a settings file", quote(&word)))
        })
    };
    words.map(as_text).collect()
}
