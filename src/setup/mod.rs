//! Installs the hooks and the watcher's service, and takes them back.
//!
//! Every change is worked out first, as a file's whole text before and after. It is written only if
//! the file is still as it was read.

mod agents;
mod hooks_file;
mod service;

use std::io;
use std::path::{Path, PathBuf};

use gleaner_core::text::quote;
use gleaner_core::{Environment, Error, Gleaner, Result};
use gleaner_fs::Outlast;
use serde::Serialize;

use hooks_file::Made;
use service::Service;

const SIZE_LIMIT: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Install,
    Remove,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Create,
    Edit,
    Delete,
    Unchanged,
    /// It could not be read, understood or written, and is as it was.
    LeftAlone,
}

#[derive(Serialize)]
pub struct Change {
    /// The agent, or "watcher".
    pub what: &'static str,
    #[serde(serialize_with = "as_text")]
    pub path: PathBuf,
    pub effect: Effect,
    pub detail: String,
    #[serde(skip)]
    before: Option<String>,
    #[serde(skip)]
    after: Option<String>,
}

fn as_text<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

impl Change {
    /// `edit` turns the file's text, if there is a file, into what it should be.
    fn new(
        what: &'static str,
        path: PathBuf,
        detail: String,
        edit: impl FnOnce(Option<&str>) -> Result<Option<String>, String>,
    ) -> Self {
        let texts = read(&path).map_err(|error| format!("cannot read it: {error}"));
        let texts = texts.and_then(|before| Ok((edit(before.as_deref())?, before)));
        let (effect, detail) = match &texts {
            Err(why) => (Effect::LeftAlone, why.clone()),
            Ok((after, before)) if after == before => (Effect::Unchanged, detail),
            Ok((_, None)) => (Effect::Create, detail),
            Ok((None, _)) => (Effect::Delete, detail),
            Ok(_) => (Effect::Edit, detail),
        };
        let (after, before) = texts.unwrap_or_default();
        Self { what, path, effect, detail, before, after }
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.effect, Effect::Create | Effect::Edit | Effect::Delete)
    }

    fn write(&self) -> io::Result<()> {
        if read(&self.path)? != self.before {
            return Err(io::Error::other("it has changed meanwhile"));
        }
        let Some(text) = &self.after else { return gleaner_fs::remove_own_file(&self.path) };
        // Settings are often a link into a repository of dotfiles, which must stay a link.
        let real = self.path.canonicalize().unwrap_or(self.path.clone());
        if real.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        std::fs::create_dir_all(real.parent().unwrap_or(&real))?;
        gleaner_fs::write_whole(&real, text.as_bytes(), Outlast::PowerCut)
    }
}

fn read(file: &Path) -> io::Result<Option<String>> {
    match gleaner_fs::read_bounded(file, SIZE_LIMIT) {
        Ok(bytes) => String::from_utf8(bytes)
            .map(Some)
            .map_err(|_| io::Error::other("it is not saved as UTF-8")),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !file.is_symlink() => Ok(None),
        Err(error) => Err(error),
    }
}

pub struct Installation<'a> {
    env: &'a Environment,
    direction: Direction,
    service: Service<'a>,
    /// The files, folders and keys that were not there before, so that no other is taken away.
    made: Made,
    pub changes: Vec<Change>,
    /// What the user still has to do, or should know.
    pub notes: Vec<String>,
}

impl<'a> Installation<'a> {
    pub fn plan(
        gleaner: &'a Gleaner,
        config: Option<&Path>,
        direction: Direction,
        with_watcher: bool,
    ) -> Result<Self> {
        let env = gleaner.environment();
        let call = call(env, config)?;
        let made = read(&record_file(env))
            .ok()
            .flatten()
            .and_then(|text| serde_json::from_str(&text).ok());
        let mut plan = Self {
            env,
            direction,
            service: Service::new(env),
            made: made.unwrap_or_default(),
            changes: Vec::new(),
            notes: Vec::new(),
        };
        let line = call.iter().map(quote).collect::<Vec<_>>().join(" ");
        for agent in &agents::AGENTS {
            let Some(home) = gleaner.agent_home(agent.profile) else { continue };
            if home.is_dir() || env.command(agent.program.as_ref(), env.home()).is_ok() {
                let file = home.join(agent.file);
                let edit =
                    hooks_file::Edit { agent, file: &file, program: &line, made: &mut plan.made };
                let change = Change::new(
                    agent.title,
                    file.clone(),
                    "the hooks for a session's start and end".into(),
                    |text| match direction {
                        Direction::Install => edit.install(text).map(Some),
                        Direction::Remove => text.map_or(Ok(None), |text| edit.remove(text)),
                    },
                );
                plan.notes.extend(
                    agent
                        .note
                        .filter(|_| direction == Direction::Install && change.is_pending())
                        .map(Into::into),
                );
                plan.changes.push(change);
            }
        }
        if with_watcher {
            let text = (direction == Direction::Install)
                .then(|| plan.service.text(gleaner, &call))
                .transpose()?;
            plan.changes.push(plan.service.change(text));
        }
        if direction == Direction::Install
            && Path::new(&call[0]).ancestors().any(|above| above.join("CACHEDIR.TAG").exists())
        {
            plan.notes.push("This gleaner lies in a build folder, and stops working with it. Install it, and run setup again.".into());
        }
        Ok(plan)
    }

    pub fn has_work(&self) -> bool {
        self.changes.iter().any(Change::is_pending)
    }

    pub fn carry_out(&mut self) -> Result<()> {
        let record = record_file(self.env);
        let failure =
            |error: io::Error| Error::failed(format!("cannot write {}: {error}", quote(&record)));
        let serves = self.changes.iter().position(|change| {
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
            self.made.folders.extend(missing.into_iter().filter_map(Path::to_str).map(Into::into));
            gleaner_fs::create_private_folder(&self.env.state_folder())
                .and_then(|()| {
                    gleaner_fs::write_whole(
                        &record,
                        &serde_json::to_vec(&self.made)?,
                        Outlast::PowerCut,
                    )
                })
                .map_err(failure)?;
        }
        if serves.is_some_and(|index| self.changes[index].effect == Effect::Delete) {
            self.notes.extend(self.service.stop());
        }
        for change in self.changes.iter_mut().filter(|change| change.is_pending()) {
            if let Err(error) = change.write() {
                (change.effect, change.detail) =
                    (Effect::LeftAlone, format!("cannot write it: {error}"));
            }
        }
        match (self.direction, serves.map(|index| self.changes[index].effect)) {
            (Direction::Install, None | Some(Effect::LeftAlone)) => {}
            (Direction::Install, Some(effect)) => {
                self.notes.extend(self.service.start(effect != Effect::Unchanged));
            }
            (Direction::Remove, _) => {
                for folder in self.made.folders.iter().rev() {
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

fn record_file(env: &Environment) -> PathBuf {
    env.state_folder().join("setup.json")
}

/// The words that run this program with this config. A link on the PATH is the better name for it,
/// since that outlives an upgrade.
fn call(env: &Environment, config: Option<&Path>) -> Result<Vec<String>> {
    let real = std::env::current_exe().and_then(|program| program.canonicalize());
    let real = real.map_err(|error| Error::failed(format!("cannot find this program: {error}")))?;
    let on_path = env
        .command("gleaner".as_ref(), env.home())
        .ok()
        .map(|command| PathBuf::from(command.get_program()));
    let program =
        on_path.filter(|link| link.canonicalize().is_ok_and(|its| its == real)).unwrap_or(real);
    let config = config.map(|file| env.absolute(file)).transpose()?;
    let words =
        [program].into_iter().chain(config.into_iter().flat_map(|file| ["--config".into(), file]));
    let as_text = |word: PathBuf| {
        let text = word.to_str().filter(|text| !quote(text).starts_with('$')).map(Into::into);
        text.ok_or_else(|| {
            Error::usage(format!("{} cannot be written into a settings file", quote(&word)))
        })
    };
    words.map(as_text).collect()
}
