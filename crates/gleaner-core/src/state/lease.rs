//! A session's lease as the ledger has it: its trees, and the state that follows from its record.
//!
//! A session may name a tree before it exists, and gain trees while it runs. A lease always holds by
//! path. It also *registers* the folder that it finds there, which can make that folder an item. So a
//! folder that was yet to be made is registered only while the session shows signs of life: a later one
//! of that name may be someone else's.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{Dir, Liveness, Process, real_path};

use crate::git::layout::Checkout;
use crate::model::paths::{is_gone, is_in_place};
use crate::model::text::quote;
use crate::model::units::TimeLimit;
use crate::model::{Environment, SessionState};

/// What was last said of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Active,
    /// Nobody knows when a process died, only when it was first found dead. Counting from its last
    /// sign of life instead would give up a long session the moment that it crashed.
    FoundDead,
    Paused,
    Ended,
}

#[derive(Clone, Debug)]
pub(crate) struct Image {
    pub(crate) path: PathBuf,
    /// It was there at the start, so that its absence means that it was deleted.
    pub(crate) existed: bool,
}

/// One of a session's trees.
#[derive(Clone, Debug)]
pub(crate) struct LeasedTree {
    pub(crate) path: PathBuf,
    /// The identity of the folder that the session had there. Empty while that is yet to be made.
    pub(crate) identity: String,
    /// Its common git folder.
    pub(crate) repository: Option<PathBuf>,
}

impl LeasedTree {
    /// The folder that is at `path` now.
    pub(crate) fn found(env: &Environment, path: &Path) -> std::io::Result<Self> {
        let path = real_path(path)?;
        let identity = Dir::open_exact(&path)?.metadata()?.identity().to_string();
        Ok(Self { repository: repository_around(env, &path), identity, path })
    }

    /// Whether it still is the folder that was registered, and not a later one of that name.
    pub(crate) fn is_registered(&self) -> bool {
        is_in_place(&self.path, &self.identity)
    }

    /// A folder that is yet to be made.
    pub(crate) fn awaited(path: PathBuf) -> Self {
        Self { path, identity: String::new(), repository: None }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Lease {
    pub(crate) number: Option<i64>,
    pub(crate) id: String,
    /// The tree, or for a session without one, where it was started.
    pub(crate) folder: PathBuf,
    /// `None` for a session without a tree, and empty while its tree is yet to be made.
    pub(crate) tree_identity: Option<String>,
    /// The common git folder of `folder`.
    pub(crate) repository: Option<PathBuf>,
    /// Those that it has gained since.
    pub(crate) more_trees: Vec<LeasedTree>,
    pub(crate) branches: Vec<String>,
    pub(crate) check: Option<String>,
    pub(crate) image: Option<Image>,
    pub(crate) holder: Option<Process>,
    pub(crate) ttl: Option<Duration>,
    pub(crate) started: SystemTime,
    pub(crate) heartbeat: SystemTime,
    pub(crate) phase: Phase,
    pub(crate) phase_since: SystemTime,
    /// The parts of its record that could not be read, and that now stand at what keeps the most.
    pub(crate) damage: Vec<&'static str>,
}

/// Stands for a branch's name where that was lost. Git allows no branch to be called so.
pub(crate) const ANY_BRANCH: &str = "*";

/// The common git folder of the working copy that `folder` lies in.
pub(crate) fn repository_around(env: &Environment, folder: &Path) -> Option<PathBuf> {
    let root = Checkout::root_around(folder).filter(|root| !env.home().starts_with(root))?;
    Some(Checkout::at(root).ok()??.common_dir)
}

impl Lease {
    pub(crate) fn enter(&mut self, phase: Phase, now: SystemTime) {
        self.phase = phase;
        self.phase_since = now;
    }

    /// Looks whether the holder is alive, and says whether it was just found dead. One that cannot
    /// be seen from here is not dead.
    pub(crate) fn check_holder(&mut self, now: SystemTime) -> bool {
        let died = self.phase == Phase::Active
            && self.holder.as_ref().is_some_and(|holder| holder.liveness() == Liveness::Dead);
        if died {
            self.enter(Phase::FoundDead, now);
        }
        died
    }

    /// The state and when it began, after [`Self::check_holder`].
    pub(crate) fn state(
        &self,
        now: SystemTime,
        abandon_after: TimeLimit,
    ) -> (SessionState, SystemTime) {
        let found_dead = match self.phase {
            Phase::Ended => return (SessionState::Ended, self.phase_since),
            Phase::Paused => return (SessionState::Resumable, self.phase_since),
            Phase::Active if self.holder.is_some() => {
                return (SessionState::Running, self.phase_since);
            }
            Phase::Active | Phase::FoundDead => self.phase_since,
        };
        let silent = self.heartbeat.checked_add(self.ttl.unwrap_or_default());
        let Some(silent) = silent.filter(|&silent| self.ttl.is_none() || silent < now) else {
            return (SessionState::Running, self.started);
        };
        let dead = silent.max(found_dead);
        match abandon_after.0.and_then(|wait| dead.checked_add(wait)) {
            Some(abandoned) if abandoned < now => (SessionState::Ended, abandoned),
            _ => (SessionState::Resumable, dead),
        }
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let (id, parts) = (quote(&self.id), self.damage.join(" and "));
        (!parts.is_empty()).then(|| {
            format!("cannot read the {parts} of session {id}, so it holds all that it may have held: gleaner session end {id}")
        })
    }

    pub(crate) fn live_image(&self) -> Option<&Path> {
        let image = self.image.as_ref()?;
        (!(image.existed && is_gone(&image.path))).then_some(&image.path)
    }

    /// The first of its trees, in which its check runs.
    pub(crate) fn tree(&self) -> Option<&Path> {
        self.tree_identity.as_ref().map(|_| self.folder.as_path())
    }

    pub(crate) fn trees(&self) -> Vec<LeasedTree> {
        let first = self.tree_identity.clone().map(|identity| LeasedTree {
            path: self.folder.clone(),
            identity,
            repository: self.repository.clone(),
        });
        first.into_iter().chain(self.more_trees.iter().cloned()).collect()
    }

    pub(crate) fn registered_trees(&self) -> impl Iterator<Item = PathBuf> + use<> {
        self.trees().into_iter().filter(LeasedTree::is_registered).map(|tree| tree.path)
    }

    /// The repositories in which its branches may be.
    pub(crate) fn repositories(&self) -> impl Iterator<Item = &PathBuf> {
        self.repository
            .iter()
            .chain(self.more_trees.iter().filter_map(|tree| tree.repository.as_ref()))
    }

    /// Adds a tree, or replaces the one with its path.
    pub(crate) fn gain(&mut self, tree: LeasedTree) {
        // The branches that it had without a tree stay those of the repository that it began in.
        let may_be_first = self.branches.is_empty()
            || self.repository.is_none()
            || tree.repository.is_none()
            || tree.repository == self.repository;
        let known = self.more_trees.iter().position(|its| its.path == tree.path);
        match known {
            Some(index) => self.more_trees[index] = tree,
            None if self.tree().map_or(may_be_first, |first| first == tree.path) => {
                self.set_first(tree);
            }
            None => self.more_trees.push(tree),
        }
    }

    /// Registers the trees that have been made since they were named.
    pub(crate) fn adopt_new_trees(&mut self, env: &Environment) {
        self.adopt_where(env, |tree| tree.identity.is_empty());
    }

    /// Registers the folder that is now at the path of each tree that `is_new`.
    pub(crate) fn adopt_where(&mut self, env: &Environment, is_new: impl Fn(&LeasedTree) -> bool) {
        let adopted = |tree: &LeasedTree| {
            (is_new(tree) && !env.home().starts_with(&tree.path))
                .then(|| LeasedTree::found(env, &tree.path).ok())
                .flatten()
        };
        if let Some(first) = self.tree().and_then(|_| adopted(self.trees().first()?)) {
            self.set_first(first);
        }
        for tree in &mut self.more_trees {
            if let Some(found) = adopted(tree) {
                *tree = found;
            }
        }
    }

    fn set_first(&mut self, tree: LeasedTree) {
        (self.folder, self.tree_identity) = (tree.path, Some(tree.identity));
        self.repository = tree.repository;
    }
}

#[cfg(test)]
mod tests {
    use super::SessionState::{Ended, Resumable, Running};
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    /// A session that started at 0, and is given up after 100 seconds.
    fn state(phase: Phase, since: u64, ttl: Option<u64>, now: u64) -> (SessionState, SystemTime) {
        let holder = Process { pid: 1, started: 0, boot: String::new(), namespace: String::new() };
        let lease = Lease {
            number: None,
            id: "a".into(),
            folder: "/".into(),
            tree_identity: None,
            repository: None,
            more_trees: Vec::new(),
            branches: Vec::new(),
            check: None,
            image: None,
            holder: Some(holder),
            ttl: ttl.map(Duration::from_secs),
            started: at(0),
            heartbeat: at(0),
            phase,
            phase_since: at(since),
            damage: Vec::new(),
        };
        lease.state(at(now), TimeLimit(Some(Duration::from_secs(100))))
    }

    #[test]
    fn a_live_process_or_a_fresh_heartbeat_is_running() {
        assert_eq!(state(Phase::Active, 0, Some(10), 9_999).0, Running);
        assert_eq!(state(Phase::FoundDead, 1, Some(10), 10).0, Running);
        assert_eq!(state(Phase::FoundDead, 1, Some(10), 11), (Resumable, at(10)));
    }

    #[test]
    fn a_crash_is_given_up_only_so_long_after_it_was_found() {
        assert_eq!(state(Phase::FoundDead, 500, None, 600), (Resumable, at(500)));
        assert_eq!(state(Phase::FoundDead, 500, None, 601), (Ended, at(600)));
    }

    #[test]
    fn a_pause_never_expires() {
        assert_eq!(state(Phase::Paused, 5, Some(10), 9_999), (Resumable, at(5)));
    }
}
