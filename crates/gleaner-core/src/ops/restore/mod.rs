//! Rebuilds what was reclaimed. This and a session's check are the only places where a project's
//! code runs.
//!
//! - "Rebuilt" is said only of a folder that is there and matches its notes.
//! - A command runs only if each folder that it can wipe is absent, or is as a rebuild left it.
//! - A record is marked before its first command starts, so a rebuild that failed or was killed is
//!   never taken for a finished one.
//!
//! Lock order: the tree's turn for its whole rebuild; then the holds lock, only while the tree is opened.

pub(crate) mod bring_back;
mod codeaf;
mod originals;
pub(crate) mod outcome;
pub(crate) mod put_back;
pub(crate) mod reach;
pub(crate) mod risk;
pub(crate) mod stamps;
mod strangers;
pub(crate) mod strays;
pub(crate) mod tree;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use gleaner_fs::{Dir, Lock};

use crate::rebuild::commands::{Runner, run_check};
use crate::rebuild::outcome::{Rebuild, RebuildOutcome};
use outcome::{Check, Restoration, RestoreOutcome};

use super::Gleaner;
use super::sessions::no_such_session;
use crate::backup::catalogue::Catalogue;
use crate::backup::restore_note::{is_placeholder, is_vacant};
use crate::model::error::if_present;
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Error, Kind, Observer, Reclaimed, Result, Stage};
use crate::rebuild::missing::{examined, has_a_place, missing, of_tree};
use crate::state::ledger::Ledger;
use crate::state::locks::StateLock;

impl Gleaner {
    /// Every output that was removed and is not back yet.
    pub(crate) fn reclaimed(&self) -> Result<Vec<Reclaimed>> {
        Ledger::open_existing(&self.env)?.map_or(Ok(Vec::new()), |ledger| missing(&ledger))
    }

    /// Rebuilds what was reclaimed in the tree at or around `path`. `path` may also name a single
    /// output, or a folder of trees. With none, it is the tree around the working folder.
    ///
    /// If gleaner removed the tree or the conversation at `path`, that is brought back first.
    /// The `observer` follows or stops that, but cannot stop a rebuild that has begun.
    pub fn restore(
        &self,
        path: Option<&Path>,
        runner: &mut dyn Runner,
        observer: &dyn Observer,
    ) -> Result<Restoration> {
        let here = self.env.existing(Path::new(".")).ok().filter(|here| is_placeholder(here));
        let (brought_back, path) = match path.or(here.as_deref()) {
            Some(path) => {
                self.bring_back_whole(path, observer).map(|(items, path)| (items, Some(path)))?
            }
            None => (Vec::new(), None),
        };
        observer.stage(Stage::Rebuilding);
        if observer.should_stop() {
            return Ok(Restoration {
                brought_back,
                interrupted: true,
                ..Restoration::of(Vec::new())
            });
        }
        // A path in a tree that has just come back need not exist, nor one whose tree could not.
        let mut outputs = match self.choose(path.as_deref()) {
            Err(error) if error.kind().is_bad_input() && !brought_back.is_empty() => Vec::new(),
            chosen => self.rebuild(&chosen?, runner)?,
        };
        let is_said = |row: &Rebuild| {
            brought_back.iter().any(|item| item.path == row.path && item.detail == row.detail)
        };
        outputs.retain(|row| !is_said(row));
        Ok(Restoration { brought_back, ..Restoration::of(outputs) })
    }

    fn choose(&self, path: Option<&Path>) -> Result<Vec<Reclaimed>> {
        let is_named = path.is_some();
        let path = path.unwrap_or(Path::new("."));
        let real = resolved(&self.env.absolute(path)?);
        let is_lost = !real.exists() || is_placeholder(&real);
        let ledger = Ledger::open_existing(&self.env)?;
        let mut records =
            ledger.map_or(Ok(Vec::new()), |ledger| examined(&self.config, &ledger))?;
        records.retain(has_a_place);
        let open = records.iter().filter(|output| output.is_open());
        let lacking: HashSet<_> = open.map(|output| output.tree.clone()).collect();
        records.retain(|output| lacking.contains(&output.tree));
        let shelved = strays::as_records(&self.env)?;
        // A stray can be asked for by its own path, and a tree that is gone can still have some.
        let names_strays = |output: &&Reclaimed| {
            real.starts_with(&output.path) || (output.tree == real && is_lost)
        };

        let named = records
            .iter()
            .filter(|output| output.path == real || (is_lost && real.starts_with(&output.path)));
        let mut chosen: Vec<_> =
            named.chain(shelved.iter().filter(names_strays)).cloned().collect();
        let has_a_tree = |output: &Reclaimed| output.tree.is_dir() && !is_placeholder(&output.tree);
        records.extend(shelved.into_iter().filter(has_a_tree));
        if chosen.is_empty() {
            chosen = of_tree(&records, &self.existing_or_explained(path)?);
        }
        if let Some(below) =
            chosen.iter().find(|output| !is_named && !real.starts_with(&output.tree))
        {
            return Err(Error::usage("this folder is in no tree")
                .with_hint(format!("name one, as in: gleaner restore {}", quote(&below.tree))));
        }
        Ok(chosen)
    }

    /// Takes the lease for the process `pid`, brings back the session's tree, rebuilds what was reclaimed,
    /// and runs the check. Whatever becomes of those, the session is running afterwards.
    pub fn resume_session(
        &self,
        id: &str,
        pid: Option<u32>,
        runner: &mut dyn Runner,
    ) -> Result<Restoration> {
        if let Some(restoration) = self.resume_codeaf_session(id, pid, runner)? {
            return Ok(restoration);
        }
        let mut session = self.take_session(id, pid)?;
        let lease = Ledger::open(&self.env)?.lease(id)?.ok_or_else(|| no_such_session(id))?;
        let mut brought_back = Vec::new();
        let is_missing = |tree: &Path| is_vacant(tree) || !tree.is_dir();
        for tree in lease.trees().into_iter().map(|tree| tree.path).filter(|tree| is_missing(tree))
        {
            let (items, _) = self.bring_back_whole(&tree, &())?;
            let failure = items.last().filter(|item| item.outcome != RestoreOutcome::Restored);
            // Its check runs in its first tree. It can do without any other that gleaner did not take.
            if is_missing(&tree) && (failure.is_some() || lease.tree() == Some(&tree)) {
                let why = failure.map(|item| format!(": {}", item.detail)).unwrap_or_default();
                let tree = quote(&tree);
                return Err(Error::failed(format!("the session's tree {tree} is gone{why}"))
                    .with_hint(format!("to see what became of it: gleaner why {tree}")));
            }
            session = self.adopt_tree(id, &tree)?;
            brought_back.extend(items);
        }
        let outputs = self.rebuild(&session.reclaimed, runner)?;
        let mut restoration = Restoration { brought_back, ..Restoration::of(outputs) };
        if let Some(command) = lease.check.filter(|_| restoration.succeeded()) {
            let failure = run_check(&self.env, &command, &lease.folder, runner).err();
            let detail = failure.as_ref().map(ToString::to_string).unwrap_or_default();
            restoration.check = Some(Check { command, passed: failure.is_none(), detail });
        }
        let still_missing = self.reclaimed()?;
        session
            .reclaimed
            .retain(|output| still_missing.iter().any(|missing| missing.path == output.path));
        Ok(Restoration { session: Some(session), ..restoration })
    }

    fn take_turn(&self, tree: &Path) -> Result<Lock> {
        StateLock::restoring(tree).acquire(&self.env)
    }

    fn rebuild(&self, outputs: &[Reclaimed], runner: &mut dyn Runner) -> Result<Vec<Rebuild>> {
        let mut rebuilds = Vec::new();
        for tree in trees_of(outputs) {
            let _turn = self.take_turn(tree)?;
            // An open folder holds its tree as in use, from now until the last command ends.
            let holds_lock = StateLock::Holds.acquire(&self.env)?;
            let _in_use = if_present(Dir::open_exact(tree))
                .map_err(|error| Error::io("open", tree, &error))?;
            drop(holds_lock);
            let refused = strangers::refuse(&self.env, tree, outputs)?;
            let own = outputs.iter().filter(|output| output.tree == tree);
            let mut asked: HashSet<_> = own.map(|output| output.path.as_path()).collect();
            asked.retain(|path| refused.iter().all(|row| row.path != *path));
            rebuilds.extend(refused);
            if !asked.is_empty() {
                rebuilds.extend(tree::rebuild(self, tree, &asked, runner)?);
            }
            for saved in Catalogue::of(&self.env).on_shelf()? {
                if let Some(error) = saved.problem()
                    && saved.kind == Kind::Output
                    && asked.contains(&*saved.path)
                {
                    let (outcome, detail) = (RebuildOutcome::OnShelf, error.into());
                    rebuilds.push(Rebuild { path: saved.path, outcome, detail });
                }
            }
        }
        Ok(rebuilds)
    }
}

/// Stops keeping track of what [`Gleaner::restore`] would rebuild or report. Changes no other file.
pub fn forget_reclaimed(gleaner: &Gleaner, path: Option<&Path>) -> Result<Restoration> {
    let mut forgotten = Vec::new();
    let chosen = gleaner.choose(path)?;
    for tree in trees_of(&chosen) {
        let _turn = gleaner.take_turn(tree)?;
        let its = || chosen.iter().filter(|output| output.tree == tree && output.is_open());
        let open: Vec<_> = its().map(|output| output.path.as_path()).collect();
        Ledger::open(&gleaner.env)?.forget_reclaimed(open.iter().copied())?;
        forgotten.extend(open.into_iter().map(|path| Rebuild {
            path: path.to_owned(),
            outcome: RebuildOutcome::Forgotten,
            detail: "it stays as it is".to_owned(),
        }));
    }
    Ok(Restoration::of(forgotten))
}

fn trees_of(outputs: &[Reclaimed]) -> BTreeSet<&Path> {
    outputs.iter().map(|output| output.tree.as_path()).collect()
}
