//! Merged pull requests, in the three dialects.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::client::Client;
use super::failure::Failure;
use super::memory::Pull;
use super::pages::{Page, Pages};
use crate::config::forges::ForgeKind;
use crate::git::history::{Graph, is_object_id};

/// GitHub's and Gitea's fields, and after them GitLab's.
#[derive(Deserialize)]
pub(super) struct Listed {
    number: Option<u64>,
    merged: Option<bool>,
    merged_at: Option<Timestamp>,
    pub(super) updated_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
    head: Option<End>,
    base: Option<End>,

    iid: Option<u64>,
    state: Option<String>,
    sha: Option<String>,
    squash_commit_sha: Option<String>,
    source_branch: Option<String>,
    target_branch: Option<String>,
}

impl Listed {
    fn number(&self) -> Option<u64> {
        self.number.or(self.iid)
    }

    fn is_merged(&self, kind: ForgeKind) -> bool {
        match kind {
            ForgeKind::Github => self.merged_at.is_some(),
            ForgeKind::Gitlab => self.state.as_deref() == Some("merged"),
            ForgeKind::Gitea => self.merged == Some(true),
        }
    }
}

#[derive(Default, Deserialize)]
struct End {
    #[serde(rename = "ref")]
    name: Option<String>,
    label: Option<String>,
    sha: Option<String>,
}

#[derive(Deserialize)]
struct PullRef {
    #[serde(rename = "ref")]
    name: String,
    object: Commit,
}

#[derive(Deserialize)]
struct Commit {
    sha: Option<String>,
    id: Option<String>,
    parents: Option<Vec<End>>,
    parent_ids: Option<Vec<String>>,
}

/// One project on a forge, for one run.
pub(super) struct Project<'c, 'a> {
    client: &'c mut Client<'a>,
    kind: ForgeKind,
    address: &'c str,
    closed: Pages,
    /// Gitea's pull refs by name, and the latest update that had been listed when they were read.
    pull_refs: Option<(HashMap<String, String>, Option<Timestamp>)>,
}

impl<'c, 'a> Project<'c, 'a> {
    pub(super) fn new(client: &'c mut Client<'a>, kind: ForgeKind, address: &'c str) -> Self {
        let list = match kind {
            ForgeKind::Github => "pulls?state=closed&sort=updated&direction=desc&per_page=100",
            ForgeKind::Gitlab => {
                "merge_requests?state=merged&order_by=updated_at&sort=desc&per_page=100"
            }
            ForgeKind::Gitea => "pulls?state=closed&sort=recentupdate&limit=50",
        };
        let closed = Pages::new(format!("{address}/{list}"));
        Self { client, kind, address, closed, pull_refs: None }
    }

    /// A page of the closed pull requests, which are listed from the last updated to the first.
    pub(super) fn closed_page(&mut self, number: usize) -> Result<Page<Listed>, Failure> {
        let page: Page<Listed> = self.closed.read(self.client, number)?;
        let are_pulls = page.entries.iter().all(|pull| pull.number().is_some());
        if are_pulls { Ok(page) } else { Err(Failure::Malformed) }
    }

    /// Those of `listed` that were merged and are not `known` yet, by number.
    pub(super) fn newly_merged(
        &mut self,
        mut listed: Vec<Listed>,
        known: &BTreeMap<u64, Pull>,
    ) -> Result<BTreeMap<u64, Pull>, Failure> {
        listed.retain(|pull| {
            pull.is_merged(self.kind) && pull.number().is_some_and(|it| !known.contains_key(&it))
        });
        // There `head.sha` follows later pushes to the branch. Only the pull ref is frozen.
        let frozen = match self.kind {
            ForgeKind::Gitea if !listed.is_empty() => Some(self.pull_refs_of(&listed)?),
            _ => None,
        };
        let mut merged = BTreeMap::new();
        for pull in listed {
            let (number, head) = (pull.number().unwrap_or_default(), pull.head.unwrap_or_default());
            let (commit, hint) = match frozen {
                Some(refs) => (refs.get(&format!("refs/pull/{number}/head")).cloned(), head.label),
                None => (head.sha.or(pull.sha), head.name.or(pull.source_branch)),
            };
            let base = pull.base.and_then(|base| base.name).or(pull.target_branch);
            let Some((head, base)) = commit.filter(|id| is_object_id(id)).zip(base) else {
                continue;
            };
            let results = [pull.merge_commit_sha, pull.squash_commit_sha]
                .into_iter()
                .flatten()
                .filter(|id| is_object_id(id))
                .collect();
            merged.insert(
                number,
                Pull { head, base, results, hint, merged: pull.merged_at, commits: None },
            );
        }
        Ok(merged)
    }

    /// A pull ref moves until the merge, so refs that were read before one of `merged` was last
    /// updated are read again.
    fn pull_refs_of(&mut self, merged: &[Listed]) -> Result<&HashMap<String, String>, Failure> {
        let are_current = |(_, as_of): &(_, Option<Timestamp>)| {
            merged.iter().all(|pull| pull.updated_at.is_some() && pull.updated_at <= *as_of)
        };
        let refs = if let Some(refs) = self.pull_refs.take().filter(are_current) {
            refs
        } else {
            let all: Vec<PullRef> = self.list("git/refs/pull?limit=50")?;
            let by_name = all.into_iter().filter_map(|it| Some((it.name, it.object.sha?)));
            (by_name.collect(), merged.iter().filter_map(|pull| pull.updated_at).max())
        };
        Ok(&self.pull_refs.insert(refs).0)
    }

    fn list<T: DeserializeOwned>(&mut self, path: &str) -> Result<Vec<T>, Failure> {
        Pages::new(format!("{}/{path}", self.address)).read_all(self.client)
    }

    /// The numbers of the pull requests that may have `commit` in them, or `None` on a forge that
    /// cannot be asked that.
    pub(super) fn pulls_with(&mut self, commit: &str) -> Result<Option<Vec<u64>>, Failure> {
        let path = match self.kind {
            ForgeKind::Github => format!("commits/{commit}/pulls"),
            ForgeKind::Gitlab => format!("repository/commits/{commit}/merge_requests"),
            ForgeKind::Gitea => return Ok(None),
        };
        let pulls: Vec<Listed> = self.list(&format!("{path}?per_page=100"))?;
        Ok(Some(pulls.iter().filter_map(Listed::number).collect()))
    }

    /// Those of a pull request's commits that its frozen `head` reaches.
    pub(super) fn commits_of(&mut self, number: u64, head: &str) -> Result<Vec<String>, Failure> {
        let path = match self.kind {
            ForgeKind::Github => format!("pulls/{number}/commits?per_page=100"),
            ForgeKind::Gitlab => format!("merge_requests/{number}/commits?per_page=100"),
            ForgeKind::Gitea => {
                format!("pulls/{number}/commits?limit=50&files=false&verification=false")
            }
        };
        let mut graph = Graph::default();
        for commit in self.list::<Commit>(&path)? {
            let parents = commit.parents.into_iter().flatten().filter_map(|parent| parent.sha);
            let Some(id) = commit.sha.or(commit.id) else { continue };
            graph.order.push(id.clone());
            graph
                .parents
                .insert(id, parents.chain(commit.parent_ids.into_iter().flatten()).collect());
        }
        // GitLab may leave out the parents, but lists the stored diff's commits from its head down.
        if self.kind == ForgeKind::Gitlab && graph.order.first().is_some_and(|first| first == head)
        {
            return Ok(graph.order);
        }
        Ok(graph.reached_from([head]).into_iter().map(Into::into).collect())
    }
}
