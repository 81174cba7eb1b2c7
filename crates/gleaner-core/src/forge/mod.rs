//! The proof `forge-merged`: a commit is, or lies behind, the frozen head of a pull request that was
//! merged into the default branch, or whose merge commit a base reaches.
//!
//! Only commits are matched. Whatever goes wrong yields fewer proofs and one warning, never more proofs.
//!
//! `remote` finds the project that a remote names, `inquiry` decides what to ask about it, `pulls`
//! puts that in the forge's dialect, and `client` sends it.

pub(crate) mod client;
pub(crate) mod connection;
pub(crate) mod coverage;
pub(crate) mod failure;
pub(crate) mod inquiry;
pub(crate) mod limit;
pub(crate) mod memory;
pub(crate) mod pages;
pub(crate) mod proxy;
pub(crate) mod pulls;
pub(crate) mod remote;
mod roll_call;
pub(crate) mod settings;
pub(crate) mod ssh_config;
pub(crate) mod token;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use client::Client;
use failure::Failure;
use inquiry::Inquiry;
use memory::{Memory, Notebook};
use pulls::Project;
use remote::{Hosts, Place};

use crate::config::Context;
use crate::git::Git;
use crate::model::report::timestamp;
use crate::model::{Environment, ItemError, ItemResult};

/// How far the clocks of a forge, of a committer and of this machine are taken to differ.
const CLOCK_SKEW: Duration = Duration::from_hours(24);

/// A commit to prove, with hints at where to look.
#[derive(Debug)]
pub(crate) struct Tip {
    pub(crate) commit: String,
    pub(crate) branch: Option<String>,
    /// The epoch, if the caller does not know.
    pub(crate) committed: SystemTime,
}

/// A forge's client, which is made when the first repository needs it.
type SharedClient<'a> = Arc<Mutex<Option<Result<Client<'a>, Failure>>>>;

/// The forges, for one run. Each is asked one thing at a time.
pub(crate) struct Forges<'a> {
    env: &'a Environment,
    notebook: &'a dyn Notebook,
    hosts: Hosts<'a>,
    clients: Mutex<HashMap<String, SharedClient<'a>>>,
    offline: bool,
    warnings: Mutex<BTreeSet<String>>,
}

impl<'a> Forges<'a> {
    pub(crate) fn new(
        Context { env, config }: &'a Context,
        notebook: &'a dyn Notebook,
        offline: bool,
    ) -> Self {
        let hosts = Hosts::new(env, &config.forge);
        Self {
            env,
            notebook,
            hosts,
            clients: Mutex::default(),
            offline,
            warnings: Mutex::default(),
        }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap().iter().cloned().collect()
    }

    fn warn(&self, warning: Option<String>) {
        self.warnings.lock().unwrap().extend(warning);
    }

    /// The project, by the remote's URL as written or as git rewrites it.
    fn locate(&self, git: Git, remote: &Remote) -> Option<Place<'a>> {
        self.hosts.locate(&remote.url).or_else(|| {
            let rewritten = git.call(["remote", "get-url", "--", &remote.name]).output().ok()?;
            let url = str::from_utf8(&rewritten).ok()?.trim();
            let place = self.hosts.locate(url);
            if place.is_none() && !self.offline {
                self.warn(self.hosts.hint(url));
            }
            place
        })
    }

    /// How each of `tips` was merged, by commit, and why the rest may be incomplete.
    pub(crate) fn merged(
        &self,
        git: Git,
        remote: &Remote,
        bases: &[&str],
        tips: &[&Tip],
    ) -> (HashMap<String, String>, Option<ItemError>) {
        let Some(place) = (!tips.is_empty()).then(|| self.locate(git, remote)).flatten() else {
            return Default::default();
        };
        let mut inquiry = Inquiry::new(git, remote, bases, tips, self.memory_of(&place));
        let mut doubt = inquiry.match_commits().err();
        if doubt.is_none() && !self.offline && inquiry.open().next().is_some() {
            doubt = self.ask(&place, &mut inquiry).err();
            self.warn(
                doubt
                    .as_ref()
                    .map(|why| format!("{why}; what it might have proven merged is kept")),
            );
            doubt = doubt.or(inquiry.match_commits().err());
        }
        let describe = |(tip, number)| (tip, format!("merged as #{number} on {}", place.host));
        (inquiry.proven.into_iter().map(describe).collect(), doubt)
    }

    fn memory_of(&self, place: &Place) -> Memory {
        self.notebook.recall(&place.address).unwrap_or_default()
    }

    fn ask(&self, place: &Place<'a>, inquiry: &mut Inquiry) -> ItemResult<()> {
        let Place { host, forge, address } = place;
        let shared = Arc::clone(self.clients.lock().unwrap().entry(host.clone()).or_default());
        let mut client = shared.lock().unwrap();
        let client =
            client.get_or_insert_with(|| Client::new(self.env, self.notebook, forge, host));
        let client = client.as_mut().map_err(|failure| ItemError::Forge {
            host: host.clone(),
            cause: failure.to_string(),
        })?;

        // Another clone of the project may have asked while this one waited for its turn.
        let remembered = self.memory_of(place);
        if inquiry.memory != remembered {
            inquiry.memory = remembered.clone();
            inquiry.match_commits()?;
        }
        let mut project = Project::new(client, forge.kind, address);
        let asked = inquiry.ask(&mut project, timestamp(self.env.now()));
        if inquiry.memory != remembered {
            self.notebook.remember(address, &inquiry.memory);
        }
        let tokens = client.tokens();
        match asked {
            Ok(()) => {
                self.warn(tokens.variables_to_mend().map(|refusal| format!("{host} {refusal}")));
                Ok(())
            }
            Err(failure) => Err(ItemError::Forge {
                host: host.clone(),
                cause: failure.explain(address, tokens),
            }),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Remote {
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) default_branch: Option<String>,
}
