//! `session resume`: makes a session's trees ready for work again, and runs its check.

use std::path::Path;

use super::outcome::{Check, Restoration, RestoreOutcome};
use crate::backup::restore_note::is_vacant;
use crate::holds::agents::codeaf::trees_of_session;
use crate::model::text::quote;
use crate::model::{Error, Result};
use crate::ops::sessions::{NewSession, no_such_session};
use crate::ops::{Gleaner, agent_home};
use crate::rebuild::commands::{Runner, run_check};
use crate::state::ledger::Ledger;

impl Gleaner {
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
        let mut restoration = Restoration { brought_back, outputs, ..Restoration::empty() };
        let check = lease.check.filter(|_| restoration.succeeded());
        restoration.check =
            check.map(|command| self.check_session(command, [&*lease.folder], runner));
        let still_missing = self.reclaimed()?;
        session.reclaimed.retain(|output| still_missing.iter().any(|it| it.path == output.path));
        Ok(Restoration { session: Some(session), ..restoration })
    }

    /// Runs `command` in each of `folders`, until it fails in one.
    fn check_session(
        &self,
        command: String,
        folders: impl IntoIterator<Item = impl AsRef<Path>>,
        runner: &mut dyn Runner,
    ) -> Check {
        let failure = folders
            .into_iter()
            .find_map(|its| run_check(&self.env, &command, its.as_ref(), runner).err());
        let detail = failure.as_ref().map(ToString::to_string).unwrap_or_default();
        Check { command, passed: failure.is_none(), detail }
    }

    /// For one of CodeAF's own sessions, which gleaner was never told of. It takes a lease with that id and no
    /// tree, which holds whatever CodeAF's record names. The session's folder is not registered as a tree, since
    /// the user's own `work/` lies in it.
    ///
    /// `None` if CodeAF has no such session, or a lease with that id names a tree of its own.
    fn resume_codeaf_session(
        &self,
        id: &str,
        pid: Option<u32>,
        runner: &mut dyn Runner,
    ) -> Result<Option<Restoration>> {
        let ledger = Ledger::open_existing(&self.env)?;
        let lease = ledger.map(|ledger| ledger.lease(id)).transpose()?.flatten();
        let has_own_tree = lease.as_ref().is_some_and(|lease| !lease.trees().is_empty());
        let Some(home) = agent_home(self, "codeaf").filter(|_| !has_own_tree) else {
            return Ok(None);
        };
        let trees = match trees_of_session(&home, id) {
            Ok(Some(trees)) => trees,
            Err(error) if lease.is_none() => return Err(Error::failed(error)),
            _ => return Ok(None),
        };
        let new = NewSession { id: Some(id.into()), pid, ..NewSession::default() };
        let mut session =
            if lease.is_some() { self.take_session(id, pid) } else { self.start_session(&new) }?;
        let mut all = Restoration::empty();
        for tree in &trees {
            all.outputs.append(&mut self.restore(Some(tree), runner, &())?.outputs);
        }
        let check = session.check.clone().filter(|_| all.succeeded());
        all.check = check.map(|command| self.check_session(command, &trees, runner));
        session.reclaimed = self.reclaimed()?;
        session.reclaimed.retain(|output| trees.contains(&output.tree));
        Ok(Some(Restoration { session: Some(session), ..all }))
    }
}
