//! The proof `forge-merged`: a commit is, or lies behind, the frozen head of a pull request that was
//! merged into the default branch, or whose merge commit a base reaches.
//!
//! Only commits are matched. Whatever goes wrong yields fewer proofs and one warning, never more proofs.

mod client;
mod pulls;
mod remote;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use client::{Client, Failure};
use pulls::{Memory, Project, Pull};
pub(crate) use remote::Forge;

use crate::branches::bases::Remote;
use crate::error::Answer;
use crate::git::Git;
use crate::ledger::Ledger;
use crate::report::system_time;
use crate::{Environment, Gleaner};

pub(crate) const BUILT_IN: &str = include_str!("built_in.toml");

/// How many commits, and how many pull requests, are asked about one by one in a project and a run.
const SINGLE_QUESTIONS: usize = 100;

/// A commit to prove, with hints at where to look.
#[derive(Debug)]
pub(crate) struct Tip {
    pub(crate) commit: String,
    pub(crate) branch: Option<String>,
    pub(crate) committed: SystemTime,
}

#[derive(Default)]
enum Line<'a> {
    #[default]
    Unused,
    Open(Box<Client<'a>>),
    Down(String),
}

/// The forges, for one run. Each is asked one thing at a time, and nothing more once it has failed.
pub(crate) struct Forges<'a> {
    env: &'a Environment,
    hosts: BTreeMap<String, (&'a Forge, Mutex<Line<'a>>)>,
    offline: bool,
    warnings: Mutex<BTreeSet<String>>,
}

impl<'a> Forges<'a> {
    pub(crate) fn new(Gleaner { env, config, .. }: &'a Gleaner, offline: bool) -> Self {
        let hosts = config
            .forge
            .iter()
            .map(|(host, forge)| (host.to_lowercase(), (forge, Mutex::default())));
        Self { env, hosts: hosts.collect(), offline, warnings: Mutex::default() }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap().iter().cloned().collect()
    }

    /// The forge's host and the project's address, by the URL as written or as git rewrites it.
    fn locate(&self, git: Git, remote: &Remote) -> Option<(String, String)> {
        let locate = |url: &str| {
            let (host, path) = remote::split(url)?;
            let address = self.hosts.get(&host)?.0.project(&host, path)?;
            Some((host, address))
        };
        locate(&remote.url).or_else(|| {
            let rewritten = git.call(["remote", "get-url", "--", &remote.name]).output().ok()?;
            locate(str::from_utf8(&rewritten).ok()?.trim())
        })
    }

    /// How each of `tips` was merged, by commit, and why the rest may be incomplete.
    pub(crate) fn merged(
        &self,
        git: Git,
        remote: &Remote,
        bases: &[&str],
        tips: &[&Tip],
    ) -> (HashMap<String, String>, Option<String>) {
        let Some((host, address)) = (!tips.is_empty()).then(|| self.locate(git, remote)).flatten()
        else {
            return Default::default();
        };
        let stored = Ledger::open_existing(self.env)
            .ok()
            .flatten()
            .and_then(|ledger| ledger.forge_memory(&address).ok());
        let remembered: Memory = stored.flatten().unwrap_or_default();
        let mut inquiry = Inquiry {
            git,
            remote,
            bases,
            tips,
            memory: remembered.clone(),
            proven: HashMap::new(),
            absent: Vec::new(),
        };
        let mut doubt = inquiry.match_commits().err();
        if doubt.is_none() && !self.offline && inquiry.open().next().is_some() {
            doubt = self.ask(&host, &address, &mut inquiry).err();
            self.warnings.lock().unwrap().extend(
                doubt.iter().map(|why| format!("{why}; what it might have proven merged is kept")),
            );
            doubt = doubt.or(inquiry.match_commits().err());
        }
        if inquiry.memory != remembered {
            // Forgetting costs only another question.
            let _ = Ledger::open(self.env).and_then(|ledger| {
                ledger.remember_forge(&address, &inquiry.memory, self.env.now())
            });
        }
        let describe = |(tip, number)| (tip, format!("merged as #{number} on {host}"));
        (inquiry.proven.into_iter().map(describe).collect(), doubt)
    }

    fn ask(&self, host: &str, address: &str, inquiry: &mut Inquiry) -> Answer<()> {
        let (forge, line) = &self.hosts[host];
        let mut line = line.lock().unwrap();
        if matches!(*line, Line::Unused) {
            *line = Line::Open(Box::new(Client::new(
                self.env,
                &forge.api(host),
                forge.token(self.env, host),
            )));
        }
        let failure = match &*line {
            Line::Down(why) => return Err(why.clone()),
            Line::Open(client) => inquiry.ask(&Project { client, kind: forge.kind, address }),
            Line::Unused => unreachable!("opened above"),
        };
        failure.map_err(|failure| match failure {
            Failure::NotFound => {
                format!("cannot ask {host}: it shows no project at {address}; it may need a token")
            }
            Failure::Reply(why) => format!("cannot ask {host}: {why}"),
            Failure::Forge(why) => {
                let why = format!("cannot ask {host}: {why}");
                *line = Line::Down(why.clone());
                why
            }
        })
    }
}

struct Inquiry<'a> {
    git: Git<'a>,
    remote: &'a Remote,
    bases: &'a [&'a str],
    tips: &'a [&'a Tip],
    memory: Memory,
    /// The pull request's number, by commit.
    proven: HashMap<String, u64>,
    /// The pull requests that count, but whose head this repository does not have.
    absent: Vec<u64>,
}

impl Inquiry<'_> {
    fn open(&self) -> impl Iterator<Item = &&Tip> {
        self.tips.iter().filter(|tip| !self.proven.contains_key(&tip.commit))
    }

    fn ask(&mut self, project: &Project) -> Result<(), Failure> {
        const CLOCK_SKEW: Duration = Duration::from_hours(24);
        project.read_merged(&mut self.memory)?;
        self.match_commits().map_err(Failure::Reply)?;

        // A tip can lie behind a head that was pushed from elsewhere, and was never fetched here.
        let unread: Vec<_> = self
            .absent
            .iter()
            .rev()
            .map(|number| (*number, &self.memory.pulls[number]))
            .filter(|(_, pull)| pull.commits.is_none())
            .collect();
        let mut likely = Vec::new();
        let mut possible = Vec::new();
        for tip in self.open().take(SINGLE_QUESTIONS).filter(|_| !unread.is_empty()) {
            let named = project.pulls_with(&tip.commit)?;
            for (number, pull) in &unread {
                if (pull.hint.is_some() && pull.hint == tip.branch)
                    || named.iter().flatten().any(|its| its == number)
                {
                    likely.push(*number);
                } else if named.is_none()
                    && pull
                        .merged
                        .is_none_or(|merged| system_time(merged) + CLOCK_SKEW > tip.committed)
                {
                    possible.push(*number);
                }
            }
        }
        let mut asked = HashSet::new();
        for number in likely
            .into_iter()
            .chain(possible)
            .filter(|&number| asked.insert(number))
            .take(SINGLE_QUESTIONS)
        {
            if let Some(pull) = self.memory.pulls.get_mut(&number) {
                pull.commits = Some(project.commits_of(number, &pull.head)?);
            }
        }
        Ok(())
    }

    /// Matches the tips against what is known so far.
    fn match_commits(&mut self) -> Answer<()> {
        let pulls = &self.memory.pulls;
        let is_into_default = |pull: &Pull| Some(&pull.base) == self.remote.default_branch.as_ref();
        let results =
            pulls.values().filter(|pull| !is_into_default(pull)).flat_map(|pull| &pull.results);
        let ids: Vec<_> =
            pulls.values().map(|pull| &pull.head).chain(results).map(String::as_str).collect();
        let present = self.git.existing_commits(&ids)?;
        let unmerged =
            self.git.graph(&present.iter().map(String::as_str).collect::<Vec<_>>(), self.bases)?;
        let is_in_a_base = |commit: &String| present.contains(commit) && !unmerged.has(commit);

        self.absent.clear();
        for (&number, pull) in pulls
            .iter()
            .filter(|(_, pull)| is_into_default(pull) || pull.results.iter().any(is_in_a_base))
        {
            let mut behind = unmerged.reached_from([&pull.head]);
            behind.extend(pull.commits.iter().flatten().map(String::as_str));
            let merged = self.tips.iter().filter(|tip| behind.contains(tip.commit.as_str()));
            self.proven.extend(merged.map(|tip| (tip.commit.clone(), number)));
            self.absent.extend((!present.contains(&pull.head)).then_some(number));
        }
        Ok(())
    }
}
