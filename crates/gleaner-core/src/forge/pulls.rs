//! Merged pull requests, in the three dialects.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::answers::Pull;
use super::client::Client;
use super::error::{ForgeError, ForgeResult};
use crate::config::forges::ForgeKind;
use crate::git::history::{Graph, is_object_id};

/// GitHub's and Gitea's fields, and after them GitLab's.
#[derive(Deserialize)]
pub(super) struct ListedPull {
    number: Option<u64>,
    merged: Option<bool>,
    merged_at: Option<Timestamp>,
    pub(super) updated_at: Option<Timestamp>,
    /// GitHub's API has none from its version 2026-03-10 on.
    merge_commit_sha: Option<String>,
    head: Option<PullEnd>,
    base: Option<PullEnd>,

    iid: Option<u64>,
    state: Option<String>,
    sha: Option<String>,
    squash_commit_sha: Option<String>,
    source_branch: Option<String>,
    target_branch: Option<String>,
}

impl ListedPull {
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
struct PullEnd {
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
    parents: Option<Vec<PullEnd>>,
    parent_ids: Option<Vec<String>>,
}

/// Something that happened to a pull request on GitHub.
#[derive(Deserialize)]
struct PullEvent {
    event: Option<String>,
    commit_id: Option<String>,
}

/// One project on a forge, for one run.
pub(super) struct ProjectApi<'c, 'a> {
    client: &'c mut Client<'a>,
    kind: ForgeKind,
    address: &'c str,
    closed: Pages,
    /// Gitea's pull refs by name, and the latest update that had been listed when they were read.
    pull_refs: Option<(HashMap<String, String>, Option<Timestamp>)>,
}

impl<'c, 'a> ProjectApi<'c, 'a> {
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
    pub(super) fn closed_page(&mut self, number: usize) -> ForgeResult<ListPage<ListedPull>> {
        let page: ListPage<ListedPull> = self.closed.read(self.client, number)?;
        let are_pulls = page.entries.iter().all(|pull| pull.number().is_some());
        if are_pulls { Ok(page) } else { Err(ForgeError::Malformed) }
    }

    /// Those of `listed` that were merged and are not `known` yet, by number.
    pub(super) fn newly_merged(
        &mut self,
        mut listed: Vec<ListedPull>,
        known: &BTreeMap<u64, Pull>,
    ) -> ForgeResult<BTreeMap<u64, Pull>> {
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
            let results = [pull.merge_commit_sha, pull.squash_commit_sha].into_iter().flatten();
            let results = results.filter(|id| is_object_id(id)).collect();
            let pull = Pull { head, base, results, hint, merged: pull.merged_at, commits: None };
            merged.insert(number, pull);
        }
        Ok(merged)
    }

    /// A pull ref moves until the merge, so refs that were read before one of `merged` was last
    /// updated are read again.
    fn pull_refs_of(&mut self, merged: &[ListedPull]) -> ForgeResult<&HashMap<String, String>> {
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

    fn list<T: DeserializeOwned>(&mut self, path: &str) -> ForgeResult<Vec<T>> {
        Pages::new(format!("{}/{path}", self.address)).read_all(self.client)
    }

    /// The numbers of the pull requests that may have `commit` in them, or `None` on a forge that
    /// cannot be asked that.
    pub(super) fn pulls_with(&mut self, commit: &str) -> ForgeResult<Option<Vec<u64>>> {
        let path = match self.kind {
            ForgeKind::Github => format!("commits/{commit}/pulls"),
            ForgeKind::Gitlab => format!("repository/commits/{commit}/merge_requests"),
            ForgeKind::Gitea => return Ok(None),
        };
        let pulls: Vec<ListedPull> = self.list(&format!("{path}?per_page=100"))?;
        Ok(Some(pulls.iter().filter_map(ListedPull::number).collect()))
    }

    /// The commit that a merge made, for a pull request that was listed without it.
    pub(super) fn results_of(&mut self, number: u64) -> ForgeResult<Vec<String>> {
        if self.kind != ForgeKind::Github {
            return Ok(Vec::new());
        }
        let events: Vec<PullEvent> = self.list(&format!("issues/{number}/events?per_page=100"))?;
        let merges = events.into_iter().filter(|its| its.event.as_deref() == Some("merged"));
        Ok(merges.filter_map(|its| its.commit_id).filter(|id| is_object_id(id)).collect())
    }

    /// Those of a pull request's commits that its frozen `head` reaches.
    pub(super) fn commits_of(&mut self, number: u64, head: &str) -> ForgeResult<Vec<String>> {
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
            let parents = parents.chain(commit.parent_ids.into_iter().flatten());
            graph.parents.insert(id, parents.collect());
        }
        // GitLab may leave out the parents, but lists the stored diff's commits from its head down.
        if self.kind == ForgeKind::Gitlab && graph.order.first().is_some_and(|first| first == head)
        {
            return Ok(graph.order);
        }
        Ok(graph.reached_from([head]).into_iter().map(Into::into).collect())
    }
}

/// How many pages of one list are read in a run.
pub(super) const MOST_PAGES: usize = 2_000;

pub(super) struct ListPage<T> {
    pub(super) entries: Vec<T>,
    pub(super) has_more: bool,
}

/// A list that a forge hands out a page at a time.
struct Pages {
    /// The first page's address, which has a query.
    first: String,
    /// The number and the address of the page that the last reply linked to.
    linked: Option<(usize, String)>,
}

impl Pages {
    fn new(first: String) -> Self {
        Self { linked: Some((1, first.clone())), first }
    }

    /// Pages are numbered from 1.
    fn read<T: DeserializeOwned>(
        &mut self,
        client: &mut Client,
        number: usize,
    ) -> ForgeResult<ListPage<T>> {
        let linked = self.linked.take().filter(|(its, _)| *its == number);
        let address = linked.map_or_else(|| format!("{}&page={number}", self.first), |it| it.1);
        let reply = client.get(&address)?;
        // Forgejo leaves a null where it could not describe an entry.
        let entries: Vec<Option<T>> =
            serde_json::from_slice(&reply.body).map_err(|_| ForgeError::Malformed)?;
        let link = reply.header("link").and_then(|links| {
            let next = links.split('<').find(|link| link.contains("rel=\"next\""))?;
            next.split('>').next()
        });
        let total = reply.header("x-total-count").and_then(|total| total.parse::<usize>().ok());
        let seen_at_least = entries.len().saturating_mul(number);
        let has_more = link.is_some()
            || reply.header("x-next-page").is_some_and(|page| !page.is_empty())
            || (!entries.is_empty() && total.is_some_and(|total| seen_at_least < total));
        // A forge behind a proxy may know itself by another name. Its pages are then asked for by number.
        self.linked = link.and_then(|link| Some((number + 1, client.own(link)?)));
        Ok(ListPage { entries: entries.into_iter().flatten().collect(), has_more })
    }

    /// The whole list, which is empty if there is no such thing.
    fn read_all<T: DeserializeOwned>(mut self, client: &mut Client) -> ForgeResult<Vec<T>> {
        let mut all = Vec::new();
        for number in 1..=MOST_PAGES {
            let page = match self.read(client, number) {
                Err(ForgeError::NotFound) if number == 1 => return Ok(all),
                page => page?,
            };
            all.extend(page.entries);
            if !page.has_more {
                return Ok(all);
            }
        }
        Err(ForgeError::EndlessList)
    }
}
