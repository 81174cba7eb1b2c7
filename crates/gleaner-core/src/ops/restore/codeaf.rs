//! `session resume` with the id of one of CodeAF's own sessions, which gleaner was never told of.
//!
//! It takes a lease with that id and no tree, which holds whatever CodeAF's record names
//! (`holds::leases::adopted`). The session's folder is not registered as a tree, since the user's own
//! `work/` lies in it.

use super::outcome::{Check, Restoration};
use crate::holds::agents::codeaf::trees_of_session;
use crate::model::{Error, Result};
use crate::ops::sessions::NewSession;
use crate::ops::{Gleaner, agent_home};
use crate::rebuild::commands::{Runner, run_check};
use crate::state::ledger::Ledger;

impl Gleaner {
    /// `None` if CodeAF has no such session, or a lease with that id names a tree of its own.
    pub(super) fn resume_codeaf_session(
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
        let mut session = match lease {
            Some(_) => self.take_session(id, pid)?,
            None => self.start_session(&NewSession {
                id: Some(id.into()),
                pid,
                ..NewSession::default()
            })?,
        };

        let mut all = Restoration::of(Vec::new());
        for tree in &trees {
            all.outputs.append(&mut self.restore(Some(tree), runner, &())?.outputs);
        }
        if let Some(command) = session.check.clone().filter(|_| all.succeeded()) {
            let failure =
                trees.iter().find_map(|tree| run_check(&self.env, &command, tree, runner).err());
            let detail = failure.as_ref().map(ToString::to_string).unwrap_or_default();
            all.check = Some(Check { command, passed: failure.is_none(), detail });
        }
        session.reclaimed = self.reclaimed()?;
        session.reclaimed.retain(|output| trees.contains(&output.tree));
        Ok(Some(Restoration { session: Some(session), ..all }))
    }
}
