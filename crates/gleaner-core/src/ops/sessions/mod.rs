//! Sessions with a lifecycle: a harness says what it is doing, so that gleaner need not guess.
//!
//! Every change to the ledger takes the holds lock, so it falls wholly before an item is moved aside,
//! or wholly after.

pub(crate) mod hook;
pub(crate) mod resume;

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gleaner_fs::Process;

use super::Gleaner;
use crate::backup::catalogue::can_come_back;
use crate::config::layers;
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::holds::leases::hook::HookLease;
use crate::holds::leases::registry;
use crate::model::paths::resolved;
use crate::model::report::timestamp;
use crate::model::text::quote;
use crate::model::{Environment, Error, Reclaimed, Result, Session, SessionState, cannot};
use crate::rebuild::missing::{around, missing, missing_near, of_tree};
use crate::state::finished;
use crate::state::lease::{Image, Lease, LeasedTree, Phase, repository_around};
use crate::state::ledger::Ledger;
use crate::state::locks::StateLock;

const LONGEST_ID: usize = 256;

/// A session to start. It needs a `pid`, a `ttl` or both, by which it is known to be running.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NewSession {
    /// The harness's own id. By default a random one is made.
    pub id: Option<String>,
    /// The tree that it works in, which need not exist yet.
    pub tree: Option<PathBuf>,
    /// The branches that it has made.
    pub branches: Vec<String>,
    /// The process whose life shows that it is running.
    pub pid: Option<u32>,
    /// It counts as running for this long after each heartbeat.
    pub ttl: Option<Duration>,
    /// A shell command that must pass when the session is resumed.
    pub check: Option<String>,
    /// A VM disk image that backs its tree.
    pub image: Option<PathBuf>,
}

/// A [`Gleaner`] that has only the methods for sessions, and so can be opened while the config has a
/// mistake. The built-in settings then stand in, no session counts as abandoned, and none is forgotten.
pub type Leases = Gleaner<LeasesOnly>;

/// The access of [`Leases`]. Its settings may lack the user's protections, so it can remove nothing.
pub struct LeasesOnly {
    config_error: Option<Error>,
}

impl Leases {
    /// Takes the same arguments as [`Gleaner::open`].
    pub fn new(env: Environment, config_file: Option<&Path>) -> Self {
        match Gleaner::open(env.clone(), config_file) {
            Ok(Gleaner { env, config, config_files, .. }) => {
                Self { env, config, config_files, access: LeasesOnly { config_error: None } }
            }
            Err(error) => {
                let (config, files) = layers::stand_in(&env);
                let access = LeasesOnly { config_error: Some(error) };
                Self { env, config: config.into(), config_files: files.into(), access }
            }
        }
    }

    /// Why the config could not be loaded, which the user should be told.
    pub fn config_error(&self) -> Option<&Error> {
        self.access.config_error.as_ref()
    }
}

impl<Access> Gleaner<Access> {
    /// Takes a lease. Until it ends, nothing in its tree and none of its branches go.
    pub fn start_session(&self, new: &NewSession) -> Result<Session> {
        let id = new.id.clone().map_or_else(random_id, checked_id)?;
        let holder = holder(new.pid, new.ttl)?;
        let image = new.image.as_deref().map(|typed| self.env.absolute(typed)).transpose()?;
        let branches = short_names(&new.branches)?;

        let _holds_lock = StateLock::Holds.acquire(&self.env)?;
        let (folder, tree_identity, repository) = if let Some(typed) = &new.tree {
            let tree = self.tree_to_lease(typed)?;
            (tree.path, Some(tree.identity), tree.repository)
        } else {
            let here = self.env.existing(Path::new(".")).unwrap_or_else(|_| self.env.home().into());
            let repository = repository_around(&self.env, &here);
            (here, None, repository)
        };
        let ledger = Ledger::open(&self.env)?;
        let now = self.env.now();
        if let Some(mut earlier) = ledger.lease(&id)? {
            earlier.check_holder(now);
            let state = self.state_of(&earlier);
            if state != SessionState::Ended {
                let hint =
                    format!("resume it, or end it first: gleaner session end {}", quote(&id));
                return Err(Error::conflict(format!("session {} is still {state}", quote(&id)))
                    .with_hint(hint));
            }
            self.refuse_unlanded(&earlier)?;
        }
        let lease = Lease {
            number: None,
            id,
            repository,
            more_trees: Vec::new(),
            folder,
            tree_identity,
            branches,
            check: new.check.clone(),
            image: image.map(|path| Image { existed: path.exists(), path: resolved(&path) }),
            holder,
            ttl: new.ttl.filter(|ttl| !ttl.is_zero()),
            started: now,
            heartbeat: now,
            phase: Phase::Active,
            phase_since: now,
            damage: Vec::new(),
        };
        ledger.save_lease(&lease)?;
        self.describe_one(&lease, &ledger)
    }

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

    /// Says that the session is still at work, which renews its `ttl`.
    pub fn heartbeat_session(&self, id: &str) -> Result<Session> {
        self.change_session(id, |lease| {
            self.refuse_ended(lease)?;
            lease.heartbeat = self.env.now();
            Ok(())
        })
    }

    /// A paused session keeps everything, for as long as it takes.
    pub fn pause_session(&self, id: &str) -> Result<Session> {
        self.change_session(id, |lease| {
            self.refuse_ended(lease)?;
            if lease.phase != Phase::Paused {
                lease.enter(Phase::Paused, self.env.now());
            }
            Ok(())
        })
    }

    /// Takes the lease again, for the process `pid`.
    pub(crate) fn take_session(&self, id: &str, pid: Option<u32>) -> Result<Session> {
        self.change_session(id, |lease| {
            lease.holder = holder(pid, lease.ttl)?;
            lease.heartbeat = self.env.now();
            lease.enter(Phase::Active, lease.heartbeat);
            Ok(())
        })
    }

    /// A tree that has come back is a new folder, which the session must know as its own.
    pub(crate) fn adopt_tree(&self, id: &str, path: &Path) -> Result<Session> {
        self.change_session(id, |lease| {
            lease.adopt_where(&self.env, |tree| tree.path.starts_with(path));
            Ok(())
        })
    }

    /// Starts the retention window. Ending twice does not start it again.
    pub fn end_session(&self, id: &str) -> Result<Session> {
        let of_hooks = HookLease::end_session(&self.env, id, None)?.pop();
        if let Some(lease) = of_hooks {
            let ledger = Ledger::open_existing(&self.env)?;
            if ledger.as_ref().map_or(Ok(None), |ledger| ledger.lease(id))?.is_none() {
                let missing = ledger
                    .map_or(Ok(Vec::new()), |ledger| missing_near(&ledger, &[lease.folder()]))?;
                return Ok(lease.describe(around(&missing, lease.folder())));
            }
        }
        self.change_session(id, |lease| {
            if self.state_of(lease) != SessionState::Ended {
                lease.enter(Phase::Ended, self.env.now());
            }
            Ok(())
        })
    }

    /// Ends the session, and says that the work in its trees is over. They then have the short waits of
    /// finished work, unless something happens in them afterwards.
    pub fn finish_session(&self, id: &str) -> Result<Session> {
        let session = self.end_session(id)?;
        // A hook knows only the folder that its agent works in.
        let top = |folder| if session.hook { Checkout::root_around(folder) } else { Some(folder) };
        for tree in session.trees.iter().filter_map(|folder| top(folder.as_path())) {
            finished::mark(&self.env, tree)?;
        }
        Ok(session)
    }

    /// Every session that is on record, the oldest first.
    pub fn sessions(&self) -> Result<Vec<Session>> {
        let (leases, missing) = match Ledger::open_existing(&self.env)? {
            Some(ledger) => (registry::current(&self.env, &ledger)?, missing(&ledger)?),
            None => Default::default(),
        };
        let mut ids = std::collections::HashSet::new();
        let latest = leases.iter().rev().filter(|lease| ids.insert(&lease.id));
        let mut sessions: Vec<_> = latest.map(|lease| self.describe(lease, &missing)).collect();
        sessions.reverse();
        sessions.extend(
            HookLease::current(&self.env)?
                .iter()
                .map(|lease| lease.describe(around(&missing, lease.folder()))),
        );
        sessions.sort_by_key(|session| session.started);
        Ok(sessions)
    }

    fn change_session(
        &self,
        id: &str,
        change: impl FnOnce(&mut Lease) -> Result<()>,
    ) -> Result<Session> {
        let ledger = Ledger::open_existing(&self.env)?.ok_or_else(|| no_such_session(id))?;
        let _holds_lock = StateLock::Holds.acquire(&self.env)?;
        let mut lease = ledger.lease(id)?.ok_or_else(|| no_such_session(id))?;
        lease.check_holder(self.env.now());
        if self.state_of(&lease) != SessionState::Ended {
            lease.adopt_new_trees(&self.env);
        }
        change(&mut lease)?;
        ledger.save_lease(&lease)?;
        // Now and then, so that the registry stays bounded even where nobody runs `apply`.
        if lease.phase == Phase::Ended && lease.number.is_some_and(|number| number % 32 == 0) {
            registry::collect(&self.context(), &ledger, None, can_come_back(&self.env))?;
        }
        self.describe_one(&lease, &ledger)
    }

    /// Call it with the holds lock held, so that the folder is not one that is being moved aside.
    fn tree_to_lease(&self, typed: &Path) -> Result<LeasedTree> {
        let path = self.env.absolute(typed)?;
        match LeasedTree::found(&self.env, &path) {
            Err(error) if error.kind() == NotFound => Ok(LeasedTree::awaited(resolved(&path))),
            found => found.map_err(|error| Error::usage(cannot("open", typed, &error))),
        }
    }

    /// A harness names its branches after the id, so a new session would take over the old one's work.
    fn refuse_unlanded(&self, earlier: &Lease) -> Result<()> {
        let Some(repository) = earlier.repository.as_ref().filter(|path| path.is_dir()) else {
            return Ok(());
        };
        let (git, id) = (Git::in_git_dir(&self.env, repository), quote(&earlier.id));
        for branch in &earlier.branches {
            if git.is_ahead(branch)? {
                let message = format!("session {id} left unlanded work on {}", quote(branch));
                let hint =
                    format!("take another id, or go on with it: gleaner session resume {id}");
                return Err(Error::conflict(message).with_hint(hint));
            }
        }
        Ok(())
    }

    fn state_of(&self, lease: &Lease) -> SessionState {
        lease.state(self.env.now(), self.config.sessions.abandon_after).0
    }

    fn refuse_ended(&self, lease: &Lease) -> Result<()> {
        if self.state_of(lease) != SessionState::Ended {
            return Ok(());
        }
        let id = quote(&lease.id);
        Err(Error::conflict(format!("session {id} has ended"))
            .with_hint(format!("gleaner session resume {id}")))
    }

    fn describe_one(&self, lease: &Lease, ledger: &Ledger) -> Result<Session> {
        let trees = lease.trees();
        let folders: Vec<_> = trees.iter().map(|tree| &*tree.path).collect();
        Ok(self.describe(lease, &missing_near(ledger, &folders)?))
    }

    fn describe(&self, lease: &Lease, missing: &[Reclaimed]) -> Session {
        let (state, since) = lease.state(self.env.now(), self.config.sessions.abandon_after);
        let trees: Vec<_> = lease.trees().into_iter().map(|tree| tree.path).collect();
        let reclaimed = trees.iter().flat_map(|tree| of_tree(missing, tree)).collect();
        Session {
            id: lease.id.clone(),
            state,
            since: timestamp(since),
            paused: lease.phase == Phase::Paused,
            hook: false,
            started: timestamp(lease.started),
            tree: trees.first().cloned(),
            trees,
            branches: lease.branches.clone(),
            pid: lease.holder.as_ref().map(|holder| holder.pid),
            check: lease.check.clone(),
            image: lease.image.as_ref().map(|image| image.path.clone()),
            reclaimed,
        }
    }
}

/// Ties a session to another process, such as the child that does its work.
pub fn hand_over_session(leases: &Leases, id: &str, pid: u32) -> Result<Session> {
    leases.change_session(id, |lease| {
        lease.holder = holder(Some(pid), None)?;
        if lease.phase == Phase::FoundDead {
            lease.enter(Phase::Active, leases.env.now());
        }
        Ok(())
    })
}

/// Ends a session because its process `pid` has finished, unless it has been paused, or taken
/// by another process, meanwhile.
pub fn release_session(leases: &Leases, id: &str, pid: u32) -> Result<Session> {
    leases.change_session(id, |lease| {
        let is_own = lease.holder.as_ref().is_none_or(|holder| holder.pid == pid);
        if is_own && matches!(lease.phase, Phase::Active | Phase::FoundDead) {
            lease.enter(Phase::Ended, leases.env.now());
        }
        Ok(())
    })
}

pub(crate) fn no_such_session(id: &str) -> Error {
    Error::not_found(format!("there is no session {}", quote(id)))
        .with_hint("`gleaner session list` lists them")
}

fn short_names(branches: &[String]) -> Result<Vec<String>> {
    if branches.iter().any(|name| name.trim().is_empty()) {
        return Err(Error::usage("a branch's name is empty"));
    }
    Ok(branches
        .iter()
        .map(|name| name.strip_prefix("refs/heads/").unwrap_or(name).to_owned())
        .collect())
}

/// Unique by chance alone, so that no record need be kept to keep it so.
fn random_id() -> Result<String> {
    let mut bytes = [0; 8];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::failed(format!("cannot make an id: {error}")))?;
    Ok(hex::encode(bytes))
}

fn is_id(id: &str) -> bool {
    (1..=LONGEST_ID).contains(&id.len()) && id.trim() == id && !id.chars().any(char::is_control)
}

fn checked_id(id: String) -> Result<String> {
    if !is_id(&id) {
        let rule = format!(
            "an id has 1 to {LONGEST_ID} bytes, no control characters and no space at either end"
        );
        return Err(Error::usage(format!("{} cannot be an id", quote(&id))).with_hint(rule));
    }
    Ok(id)
}

fn holder(pid: Option<u32>, ttl: Option<Duration>) -> Result<Option<Process>> {
    let why = match pid.map(|pid| (pid, Process::find(pid))) {
        Some((_, Ok(Some(process)))) => return Ok(Some(process)),
        _ if ttl.is_some_and(|ttl| !ttl.is_zero()) => return Ok(None),
        Some((pid, Ok(None))) => format!("there is no process {pid}"),
        Some((pid, Err(error))) => format!("cannot look at process {pid}: {error}"),
        None => "nothing would show that the session is running".to_owned(),
    };
    Err(Error::usage(why)
        .with_hint("name a live process with --pid, or promise heartbeats with --ttl"))
}
