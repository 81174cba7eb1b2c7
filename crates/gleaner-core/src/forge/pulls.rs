//! Merged pull requests, in the three dialects.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::client::{Client, Failure};
use super::remote::ForgeKind;
use crate::git::history::{Graph, is_object_id};

/// What never changes about a pull request once it is merged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pull {
    /// The frozen head.
    pub(super) head: String,
    pub(super) base: String,
    /// The merge or squash commit.
    pub(super) results: Vec<String>,
    /// Its branch's name: a hint at where to look, and never a proof.
    pub(super) hint: Option<String>,
    pub(super) merged: Option<Timestamp>,
    /// The head and its ancestors in the pull request, once they have been asked for.
    pub(super) commits: Option<Vec<String>>,
}

/// What is remembered of one project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Memory {
    pub(super) pulls: BTreeMap<u64, Pull>,
    /// Every pull request that was last updated before this has been seen.
    complete_until: Option<Timestamp>,
}

/// GitHub's and Gitea's fields, and after them GitLab's.
#[derive(Deserialize)]
struct Listed {
    number: Option<u64>,
    merged: Option<bool>,
    merged_at: Option<Timestamp>,
    updated_at: Option<Timestamp>,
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

pub(super) struct Project<'a> {
    pub(super) client: &'a Client<'a>,
    pub(super) kind: ForgeKind,
    pub(super) address: &'a str,
}

impl Project<'_> {
    /// Adds the pull requests that were merged since `memory` was complete. What was read before a
    /// failure is kept, since it is true.
    pub(super) fn read_merged(&self, memory: &mut Memory) -> Result<(), Failure> {
        let list = match self.kind {
            ForgeKind::Github => "pulls?state=closed&sort=updated&direction=desc&per_page=100",
            ForgeKind::Gitlab => {
                "merge_requests?state=merged&order_by=updated_at&sort=desc&per_page=100"
            }
            ForgeKind::Gitea => "pulls?state=closed&sort=recentupdate&limit=50",
        };
        let mut listed: Vec<Listed> = Vec::new();
        let read = self.client.pages(&format!("{}/{list}", self.address), |page: Vec<Listed>| {
            let is_old = |pull: &Listed| {
                pull.updated_at
                    .zip(memory.complete_until)
                    .is_some_and(|(updated, until)| updated < until)
            };
            let is_past_the_news = page.last().is_some_and(is_old)
                && page.is_sorted_by(|a, b| a.updated_at >= b.updated_at);
            listed.extend(page);
            !is_past_the_news
        });
        let latest = listed.iter().filter_map(|pull| pull.updated_at).max();
        if listed.iter().any(|pull| pull.number.or(pull.iid).is_none()) {
            return Err(Failure::Reply("its answer is not what its API describes".to_owned()));
        }
        listed.retain(|pull| match self.kind {
            ForgeKind::Github => pull.merged_at.is_some(),
            ForgeKind::Gitlab => pull.state.as_deref() == Some("merged"),
            ForgeKind::Gitea => pull.merged == Some(true),
        });
        // There `head.sha` follows later pushes to the branch. Only the pull ref is frozen.
        let frozen = match self.kind {
            ForgeKind::Gitea if !listed.is_empty() => {
                Some(read.clone().and_then(|()| self.pull_refs())?)
            }
            _ => None,
        };
        for pull in listed {
            let (head, number) =
                (pull.head.unwrap_or_default(), pull.number.or(pull.iid).unwrap_or_default());
            let (commit, hint) = match &frozen {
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
            memory.pulls.entry(number).or_insert(Pull {
                head,
                base,
                results,
                hint,
                merged: pull.merged_at,
                commits: None,
            });
        }
        read.map(|()| memory.complete_until = memory.complete_until.max(latest))
    }

    fn pull_refs(&self) -> Result<HashMap<String, String>, Failure> {
        let refs: Vec<PullRef> =
            self.client.list(&format!("{}/git/refs/pull?limit=50", self.address))?;
        Ok(refs.into_iter().filter_map(|found| Some((found.name, found.object.sha?))).collect())
    }

    /// The numbers of the pull requests that may have `commit` in them, or `None` on a forge that
    /// cannot be asked that.
    pub(super) fn pulls_with(&self, commit: &str) -> Result<Option<Vec<u64>>, Failure> {
        let path = match self.kind {
            ForgeKind::Github => format!("commits/{commit}/pulls"),
            ForgeKind::Gitlab => format!("repository/commits/{commit}/merge_requests"),
            ForgeKind::Gitea => return Ok(None),
        };
        let pulls: Vec<Listed> =
            self.client.list(&format!("{}/{path}?per_page=100", self.address))?;
        Ok(Some(pulls.iter().filter_map(|pull| pull.number.or(pull.iid)).collect()))
    }

    /// Those of a pull request's commits that its frozen `head` reaches.
    pub(super) fn commits_of(&self, number: u64, head: &str) -> Result<Vec<String>, Failure> {
        let path = match self.kind {
            ForgeKind::Github => format!("pulls/{number}/commits?per_page=100"),
            ForgeKind::Gitlab => format!("merge_requests/{number}/commits?per_page=100"),
            ForgeKind::Gitea => {
                format!("pulls/{number}/commits?limit=50&files=false&verification=false")
            }
        };
        let mut graph = Graph::default();
        for commit in self.client.list::<Commit>(&format!("{}/{path}", self.address))? {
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
