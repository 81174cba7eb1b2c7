//! Proves, before anything is removed, that a process which used it would be seen.
//!
//! A table with nobody in it looks the same on an idle machine as on one where gleaner is blind. So
//! a real process is started, and must be found. Nothing is remembered: the next run may be in a
//! sandbox, and nothing else would show that.

use std::path::Path;
use std::time::Instant;

use gleaner_fs::{Abilities, SelfCheckError, try_abilities, try_without_writing};

use super::live_state::LiveState;
use crate::model::error::is_full;
use crate::model::{Environment, ItemError, ItemResult, cannot};

/// By its path, since a service's `PATH` need only lead to git.
const SHELL: &str = "/bin/sh";

/// Tries each ability in `trash_folder`. With no room there, it tries those that need none, since a full disk
/// is when gleaner is needed most.
pub(crate) fn abilities(env: &Environment, trash_folder: &Path) -> ItemResult<Abilities> {
    let unmade = |error: ItemError| ItemError::NoSelfCheck(error.into());
    let shell = || env.command(SHELL.as_ref(), "/".as_ref()).map_err(|error| unmade(error.into()));
    let tried = match gleaner_fs::create_private_folder(trash_folder) {
        Ok(()) => try_abilities(shell()?, trash_folder),
        Err(error) => Err(error.into()),
    };
    let tried = match tried {
        Err(SelfCheckError::Files(error)) if is_full(&error) => try_without_writing(
            shell()?,
            trash_folder.ancestors().find(|it| it.is_dir()).unwrap_or(trash_folder),
        ),
        tried => tried,
    };
    tried.map_err(|failure| match failure {
        SelfCheckError::Files(error) => unmade(cannot("write in", trash_folder, &error)),
        SelfCheckError::Shell(error) => unmade(cannot("run", SHELL.as_ref(), &error)),
        SelfCheckError::Table(error) => error.into(),
    })
}

/// Fails with the first ability that this machine lacks.
pub(crate) fn run(env: &Environment) -> ItemResult<()> {
    let began = Instant::now();
    let abilities = abilities(env, &env.state_folder())?;
    tracing::info!(abilities = abilities.len(), took = ?began.elapsed(), "self-check");
    let lacking = abilities.into_iter().find(|(_, has_it)| !has_it);
    lacking.map_or(Ok(()), |(ability, _)| Err(ItemError::Unable(ability)))
}

impl LiveState {
    /// Makes the self-check. If it fails, the processes must count as unknown, which holds everything.
    pub(crate) fn self_check(&self, env: &Environment) -> ItemResult<()> {
        self.processes.as_ref().map_err(Clone::clone).and_then(|_| run(env))
    }
}
