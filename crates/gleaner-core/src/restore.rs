//! Rebuilds what was reclaimed. This and a session's check are the only places where a project's
//! code runs.
//!
//! A record is marked before its first command starts and dropped after its last has succeeded, so
//! a rebuild that failed or was killed is never taken for a finished one.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use gleaner_fs::Dir;
use serde::Serialize;

use crate::attic::KEPT_FOR;
use crate::environment::resolved;
use crate::error::cannot;
use crate::git::layout::Checkout;
use crate::ledger::{Ledger, StateLock};
use crate::outputs::rebuild::{Step, steps};
use crate::report::{SCHEMA, system_time};
use crate::sessions::no_such_session;
use crate::text::{lossy, quote};
use crate::verdict::display_as_serialized;
use crate::{Error, Gleaner, Reclaimed, Result, Session};

/// Runs the commands of a rebuild or a check, and decides where their output goes.
pub trait Runner {
    /// `line` is the command as a person would type it in `folder`.
    fn run(&mut self, line: &str, folder: &Path, command: &mut Command) -> io::Result<ExitStatus>;
}

/// Lets each command write to this process's own stdout and stderr.
impl Runner for () {
    fn run(&mut self, _: &str, _: &Path, command: &mut Command) -> io::Result<ExitStatus> {
        command.status()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RebuildOutcome {
    Rebuilt,
    /// It has no command, or its commands had nothing to make.
    NotNeeded,
    Failed,
    /// Something that it is built from failed.
    Skipped,
}

display_as_serialized!(RebuildOutcome);

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rebuild {
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    pub outcome: RebuildOutcome,
    pub detail: String,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    pub command: String,
    pub passed: bool,
    pub detail: String,
}

/// What `restore` or a resume did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Restoration {
    pub schema: u32,
    pub outputs: Vec<Rebuild>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    /// Not run if the session has none, or a rebuild failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}

impl Restoration {
    fn of(outputs: Vec<Rebuild>) -> Self {
        Self { schema: SCHEMA, outputs, session: None, check: None }
    }

    pub fn succeeded(&self) -> bool {
        let is_done = |output: &Rebuild| {
            matches!(output.outcome, RebuildOutcome::Rebuilt | RebuildOutcome::NotNeeded)
        };
        self.outputs.iter().all(is_done) && self.check.as_ref().is_none_or(|check| check.passed)
    }
}

impl Reclaimed {
    /// Whether it still wants a rebuild. Someone may have made it again by hand, and a rebuild
    /// would wipe that; but a folder with only hidden files is just some tool's cache.
    fn is_missing(&self) -> bool {
        let is_visible =
            |entry: std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        let has_contents =
            || self.path.read_dir().is_ok_and(|entries| entries.flatten().any(is_visible));
        !self.path.is_symlink() && (self.attempted || !has_contents())
    }
}

pub(crate) fn missing(ledger: &Ledger) -> Result<Vec<Reclaimed>> {
    ledger.reclaimed().map(still_missing)
}

pub(crate) fn still_missing(mut outputs: Vec<Reclaimed>) -> Vec<Reclaimed> {
    outputs.retain(|output| output.path.parent().is_some_and(Path::is_dir) && output.is_missing());
    outputs
}

/// Those of `missing` that belong to the working copy at or around `folder`.
pub(crate) fn around(missing: &[Reclaimed], folder: &Path) -> Vec<Reclaimed> {
    let mut outputs = of_tree(missing, folder);
    outputs.retain(|output| folder.starts_with(&output.tree));
    outputs
}

/// Those of `missing` that belong to the working copy at or around `folder`. If it is in none, those
/// of all the trees below it.
pub(crate) fn of_tree(missing: &[Reclaimed], folder: &Path) -> Vec<Reclaimed> {
    let around = missing
        .iter()
        .map(|output| output.tree.as_path())
        .filter(|tree| folder.starts_with(tree))
        .max();
    // A working copy in which nothing was reclaimed is still not the trees around or inside it.
    let is_linked = |root| {
        Checkout::at(root).is_ok_and(|found| found.is_some_and(|checkout| checkout.is_linked()))
    };
    let own = Checkout::root_around(folder).filter(|&root| match around {
        Some(tree) => root.starts_with(tree) && is_linked(root),
        None => root == folder,
    });
    let belongs = |output: &&Reclaimed| match own.or(around) {
        Some(tree) => output.tree == tree,
        None => output.tree.starts_with(folder),
    };
    missing.iter().filter(belongs).cloned().collect()
}

impl Gleaner {
    /// Rebuilds what was reclaimed in the tree at or around `path`. `path` may also name a single
    /// output, or a folder of trees. With none, it is the tree around the working folder.
    pub fn restore(&self, path: Option<&Path>, runner: &mut dyn Runner) -> Result<Restoration> {
        let is_named = path.is_some();
        let path = path.unwrap_or(Path::new("."));
        let real = resolved(&self.env.absolute(path)?);
        let missing = self.reclaimed()?;
        let mut chosen: Vec<_> =
            missing.iter().filter(|output| output.path == real).cloned().collect();
        if chosen.is_empty() {
            chosen = of_tree(&missing, &self.env.existing(path)?);
        }
        if let Some(below) =
            chosen.iter().find(|output| !is_named && !real.starts_with(&output.tree))
        {
            return Err(Error::usage("this folder is in no tree")
                .with_hint(format!("name one, as in: gleaner restore {}", quote(&below.tree))));
        }
        self.rebuild(&chosen, runner).map(Restoration::of)
    }

    /// Takes the lease for the process `pid`, rebuilds what was reclaimed, and runs the check.
    /// Whatever becomes of those two, the session is running afterwards.
    pub fn resume_session(
        &self,
        id: &str,
        pid: Option<u32>,
        runner: &mut dyn Runner,
    ) -> Result<Restoration> {
        let mut session = self.take_session(id, pid)?;
        let lease = Ledger::open(&self.env)?.lease(id)?.ok_or_else(|| no_such_session(id))?;
        if let Some(tree) = lease.tree().filter(|tree| !tree.is_dir()) {
            return Err(Error::failed(format!("the session's tree {} is gone", quote(tree)))
                .with_hint("if gleaner removed it, `gleaner log` says in which run"));
        }
        let mut restoration = Restoration::of(self.rebuild(&session.reclaimed, runner)?);
        if let Some(command) = lease.check.filter(|_| restoration.succeeded()) {
            let words = ["sh", "-c", &command].map(Into::into).into();
            let step = Step { folder: lease.folder, words, variables: Vec::new() };
            let failure = self.run_step(&step, &command, runner).err();
            let passed = failure.is_none();
            restoration.check =
                Some(Check { command, passed, detail: failure.unwrap_or_default() });
        }
        let still_missing = self.reclaimed()?;
        session
            .reclaimed
            .retain(|output| still_missing.iter().any(|missing| missing.path == output.path));
        Ok(Restoration { session: Some(session), ..restoration })
    }

    /// Every output that was removed and is not back yet.
    pub fn reclaimed(&self) -> Result<Vec<Reclaimed>> {
        Ledger::open_existing(&self.env)?.map_or(Ok(Vec::new()), |ledger| missing(&ledger))
    }

    /// Forgets the outputs that are back, or whose tree is long gone. Call it with the gate held.
    pub(crate) fn collect_reclaimed(&self, ledger: &Ledger) -> Result<()> {
        let is_spent = |output: &&Reclaimed| {
            // A tree may come back by `undo`, or outside the home, with its volume.
            let patience = if output.tree.starts_with(self.env.home()) {
                self.config.trees.after.0.unwrap_or_default() + KEPT_FOR
            } else {
                Duration::from_hours(90 * 24)
            };
            let age = self.env.now().duration_since(system_time(output.removed));
            let is_away = age.is_ok_and(|age| age > patience) && !output.tree.exists();
            !output.is_missing() || is_away
        };
        ledger.forget_reclaimed(
            ledger.reclaimed()?.iter().filter(is_spent).map(|output| &*output.path),
        )
    }

    fn rebuild(&self, outputs: &[Reclaimed], runner: &mut dyn Runner) -> Result<Vec<Rebuild>> {
        let mut rebuilds = Vec::new();
        for tree in outputs.iter().map(|output| &output.tree).collect::<BTreeSet<_>>() {
            let _turn = StateLock::restoring(tree).acquire(&self.env)?;
            // An open folder holds its tree as in use, from now until the last command ends.
            let gate = StateLock::Gate.acquire(&self.env)?;
            let _in_use = Dir::open_exact(tree).map_err(|error| Error::io("open", tree, &error))?;
            drop(gate);
            // Read again: another restore may have done the work while this one waited.
            let ledger = Ledger::open(&self.env)?;
            let mut pending = missing(&ledger)?;
            pending.retain(|output| {
                output.tree == *tree && outputs.iter().any(|asked| asked.path == output.path)
            });
            rebuilds.extend(self.rebuild_tree(&ledger, pending, runner)?);
        }
        Ok(rebuilds)
    }

    fn rebuild_tree(
        &self,
        ledger: &Ledger,
        mut outputs: Vec<Reclaimed>,
        runner: &mut dyn Runner,
    ) -> Result<Vec<Rebuild>> {
        let rule_of = |output: &Reclaimed| self.config.outputs.rule.named(&output.rule);
        outputs.sort_by_key(|output| {
            (rule_of(output).map(|rule| rule.order), output.path.iter().count())
        });
        ledger.mark_attempted(outputs.iter().map(|output| &*output.path))?;

        // One command at a workspace's root rebuilds the outputs of all its packages.
        let mut ran: Vec<(Step, Result<(), String>)> = Vec::new();
        let mut failed_order = None;
        let mut rebuilds = Vec::new();
        for output in &outputs {
            let mut run_once = |step: &Step| {
                if !ran.iter().any(|(done, _)| done == step) {
                    ran.push((step.clone(), self.run_step(step, &step.to_string(), runner)));
                }
                ran.iter()
                    .find(|(done, _)| done == step)
                    .map_or(Ok(()), |(_, result)| result.clone())
            };
            let (outcome, detail) = match rule_of(output) {
                None => (
                    RebuildOutcome::Failed,
                    format!("the config has no rule {} any more", quote(&output.rule)),
                ),
                Some(rule) if failed_order.is_some_and(|failed| failed < rule.order) => {
                    (RebuildOutcome::Skipped, "its dependencies could not be installed".to_owned())
                }
                Some(rule) => {
                    let steps = steps(rule, &output.marks, &output.tree, &output.path);
                    let lines =
                        steps.iter().map(ToString::to_string).collect::<Vec<_>>().join(" && ");
                    match steps.iter().try_for_each(&mut run_once) {
                        Err(why) => {
                            failed_order.get_or_insert(rule.order);
                            (RebuildOutcome::Failed, why)
                        }
                        Ok(()) if steps.is_empty() => (
                            RebuildOutcome::NotNeeded,
                            "its tool makes it when it next runs".to_owned(),
                        ),
                        Ok(()) if output.path.exists() => (RebuildOutcome::Rebuilt, lines),
                        Ok(()) => (
                            RebuildOutcome::NotNeeded,
                            format!("{lines} succeeded without making it"),
                        ),
                    }
                }
            };
            if matches!(outcome, RebuildOutcome::Rebuilt | RebuildOutcome::NotNeeded) {
                ledger.forget_reclaimed([&*output.path].into_iter())?;
            }
            rebuilds.push(Rebuild { path: output.path.clone(), outcome, detail });
        }
        Ok(rebuilds)
    }

    fn run_step(&self, step: &Step, line: &str, runner: &mut dyn Runner) -> Result<(), String> {
        let mut command =
            self.env.command(&step.words[0], &step.folder).map_err(|error| error.to_string())?;
        command
            .args(&step.words[1..])
            .envs(step.variables.iter().map(|(name, value)| (name, value)));
        match runner.run(line, &step.folder, command.env("PWD", &step.folder)) {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(format!("{line} failed ({status})")),
            Err(error) => Err(cannot("run", step.words[0].as_ref(), &error)),
        }
    }
}
