//! Gives a session further trees and branches, and checks those that a caller names.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use crate::model::paths::resolved;
use crate::model::{Error, Result, Session, cannot};
use crate::ops::Gleaner;
use crate::state::ledger::sessions::LeasedTree;

impl Gleaner {
    /// Lets a session that has not ended hold these too. A tree need not exist yet, and what the
    /// session has already is not added twice.
    pub fn add_to_session(
        &self,
        id: &str,
        trees: &[PathBuf],
        branches: &[String],
    ) -> Result<Session> {
        let branches = short_names(branches)?;
        self.change_session(id, |lease| {
            self.refuse_ended(lease)?;
            for typed in trees {
                lease.gain(self.tree_to_lease(typed)?);
            }
            for branch in branches {
                if !lease.branches.contains(&branch) {
                    lease.branches.push(branch);
                }
            }
            Ok(())
        })
    }

    /// Call it with the holds lock held, so that the folder is not one that is being moved aside.
    pub(super) fn tree_to_lease(&self, typed: &Path) -> Result<LeasedTree> {
        let path = self.env.absolute(typed)?;
        match LeasedTree::found(&self.env, &path) {
            Err(error) if error.kind() == NotFound => Ok(LeasedTree::awaited(resolved(&path))),
            found => found.map_err(|error| Error::usage(cannot("open", typed, &error))),
        }
    }
}

pub(super) fn short_names(branches: &[String]) -> Result<Vec<String>> {
    if branches.iter().any(|name| name.trim().is_empty()) {
        return Err(Error::usage("a branch's name is empty"));
    }
    Ok(branches
        .iter()
        .map(|name| name.strip_prefix("refs/heads/").unwrap_or(name).to_owned())
        .collect())
}
