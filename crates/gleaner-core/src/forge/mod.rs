//! The proof `forge-merged`: a commit is, or lies behind, the frozen head of a pull request that was
//! merged into the default branch, or whose merge commit a base reaches.
//!
//! Only commits are matched. Whatever goes wrong yields fewer proofs and one warning, never more proofs.
//!
//! `remote` finds the project that a remote names, `inquiry` decides what to ask about it, `pulls`
//! puts that in the forge's dialect, and `client` sends it.

pub(crate) mod answers;
mod client;
mod connection;
mod coverage;
mod error;
mod inquiry;
mod limit;
mod pulls;
mod remote;
mod ssh_config;
mod token;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use answers::{AnswerStore, Answers};
use client::Client;
use error::ForgeError;
use inquiry::Inquiry;
use pulls::ProjectApi;
use remote::{HostedProject, Hosts};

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
}

/// A forge's client, which is made when the first repository needs it.
type SharedClient<'a> = Arc<Mutex<Option<Result<Client<'a>, ForgeError>>>>;

/// The forges, for one run. Each is asked one thing at a time.
pub(crate) struct Forges<'a> {
    env: &'a Environment,
    store: &'a dyn AnswerStore,
    hosts: Hosts<'a>,
    clients: Mutex<HashMap<String, SharedClient<'a>>>,
    offline: bool,
    warnings: Mutex<BTreeSet<String>>,
}

impl<'a> Forges<'a> {
    pub(crate) fn new(
        Context { env, config }: &'a Context,
        store: &'a dyn AnswerStore,
        offline: bool,
    ) -> Self {
        let hosts = Hosts::new(env, &config.forge);
        Self { env, store, hosts, clients: Mutex::default(), offline, warnings: Mutex::default() }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap().iter().cloned().collect()
    }

    fn warn(&self, warning: Option<String>) {
        self.warnings.lock().unwrap().extend(warning);
    }

    /// The project, by the remote's URL as written or as git rewrites it.
    fn locate(&self, git: Git, remote: &Remote) -> Option<HostedProject<'a>> {
        self.hosts.locate(&remote.url).or_else(|| {
            let rewritten = git.call(["remote", "get-url", "--", &remote.name]).output().ok()?;
            let url = str::from_utf8(&rewritten).ok()?.trim();
            let hosted = self.hosts.locate(url);
            if hosted.is_none() && !self.offline {
                self.warn(self.hosts.hint(url));
            }
            hosted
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
        let Some(hosted) = (!tips.is_empty()).then(|| self.locate(git, remote)).flatten() else {
            return Default::default();
        };
        let mut inquiry = Inquiry::new(git, remote, bases, tips, self.answers_about(&hosted));
        let mut doubt = inquiry.match_commits().err();
        if doubt.is_none() && !self.offline && inquiry.open().next().is_some() {
            doubt = self.ask(&hosted, &mut inquiry).err();
            let warning = |why| format!("{why}; what it might have proven merged is kept");
            self.warn(doubt.as_ref().map(warning));
            doubt = doubt.or(inquiry.match_commits().err());
        }
        let describe = |(tip, number)| (tip, format!("merged as #{number} on {}", hosted.host));
        (inquiry.proven.into_iter().map(describe).collect(), doubt)
    }

    fn answers_about(&self, hosted: &HostedProject) -> Answers {
        self.store.recall(&hosted.address).unwrap_or_default()
    }

    fn ask(&self, hosted: &HostedProject<'a>, inquiry: &mut Inquiry) -> ItemResult<()> {
        let HostedProject { host, forge, address } = hosted;
        let shared = Arc::clone(self.clients.lock().unwrap().entry(host.clone()).or_default());
        let mut client = shared.lock().unwrap();
        let client = client.get_or_insert_with(|| Client::new(self.env, self.store, forge, host));
        let error = |cause| ItemError::Forge { host: host.clone(), cause };
        let client = client.as_mut().map_err(|failure| error(failure.to_string()))?;

        // Another clone of the project may have asked while this one waited for its turn.
        let remembered = self.answers_about(hosted);
        if inquiry.answers != remembered {
            inquiry.answers = remembered.clone();
            inquiry.match_commits()?;
        }
        let mut project = ProjectApi::new(client, forge.kind, address);
        let asked = inquiry.ask(&mut project, timestamp(self.env.now()));
        if inquiry.answers != remembered {
            self.store.remember(address, &inquiry.answers);
        }
        let tokens = client.tokens();
        asked.map_err(|failure| error(failure.explain(address, tokens)))?;
        self.warn(tokens.refused_variables().map(|refusal| format!("{host} {refusal}")));
        Ok(())
    }

    /// For `doctor`: whether each forge that these remotes lead to answers, by host.
    pub(crate) fn roll_call<'g>(
        &self,
        remotes: impl Iterator<Item = (Git<'g>, Remote)>,
    ) -> BTreeMap<String, ItemResult<()>> {
        let mut by_host: BTreeMap<String, Vec<HostedProject>> = BTreeMap::new();
        for hosted in remotes.filter_map(|(git, remote)| self.locate(git, &remote)) {
            by_host.entry(hosted.host.clone()).or_default().push(hosted);
        }
        by_host.into_iter().map(|(host, projects)| (host, self.try_host(&projects))).collect()
    }

    /// Asks what a run asks first. `projects` are all on one host.
    fn try_host(&self, projects: &[HostedProject]) -> ItemResult<()> {
        /// A project may have been deleted, or be private. That says nothing of its forge, if another shows.
        const MOST_PROJECTS: usize = 5;
        let HostedProject { host, forge, .. } = &projects[0];
        let error = |cause| ItemError::Forge { host: host.clone(), cause };
        let mut client = Client::new(self.env, self.store, forge, host)
            .map_err(|failure| error(failure.to_string()))?;
        let mut answer = Ok(());
        for HostedProject { address, .. } in projects.iter().take(MOST_PROJECTS) {
            let failure = ProjectApi::new(&mut client, forge.kind, address).closed_page(1).err();
            let cause = failure.as_ref().map(|it| it.explain(address, client.tokens()));
            answer = cause.map(error).map_or(Ok(()), Err);
            if !matches!(failure, Some(ForgeError::NotFound)) {
                break;
            }
        }
        answer
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Remote {
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) default_branch: Option<String>,
}
