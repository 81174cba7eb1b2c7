//! Commits and what they change, for any number of them in one process.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::as_path;

use super::content::{Mode, Stored};
use super::{Git, records};
use crate::model::{ItemError, ItemResult};

pub(crate) fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64)
        && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Some commits with their parents.
#[derive(Debug, Default)]
pub(crate) struct Graph {
    /// Parents before their children.
    pub(crate) order: Vec<String>,
    pub(crate) parents: HashMap<String, Vec<String>>,
}

impl Graph {
    pub(crate) fn has(&self, commit: &str) -> bool {
        self.parents.contains_key(commit)
    }

    /// The commits of this graph that `tips` reach, themselves included.
    pub(crate) fn reached_from(
        &self,
        tips: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> HashSet<&str> {
        let known = |commit: &str| self.parents.get_key_value(commit);
        let mut pending: Vec<_> = tips.into_iter().filter_map(|tip| known(tip.as_ref())).collect();
        let mut reached = HashSet::new();
        while let Some((commit, parents)) = pending.pop() {
            if reached.insert(commit.as_str()) {
                pending.extend(parents.iter().filter_map(|parent| known(parent)));
            }
        }
        reached
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) path: PathBuf,
    pub(crate) before: Option<Stored>,
    pub(crate) after: Option<Stored>,
}

/// Revisions for `--stdin`: what `tips` reach and `stops` do not.
pub(crate) fn range(
    tips: impl IntoIterator<Item = impl AsRef<str>>,
    stops: impl IntoIterator<Item = impl AsRef<str>>,
) -> Vec<u8> {
    let tips = tips.into_iter().map(|tip| format!("{}\n", tip.as_ref()));
    tips.chain(stops.into_iter().map(|stop| format!("^{}\n", stop.as_ref())))
        .collect::<String>()
        .into_bytes()
}

impl Git<'_> {
    /// For long work between two calls: fails once the run is stopped.
    pub(crate) fn check_stopped(self) -> ItemResult<()> {
        if self.env.git_timeout.is_stopped() { Err(ItemError::CutShort) } else { Ok(()) }
    }

    /// The commits that `tips` reach and `stops` do not.
    pub(crate) fn graph(self, tips: &[&str], stops: &[&str]) -> ItemResult<Graph> {
        let mut graph = Graph::default();
        if tips.is_empty() {
            return Ok(graph);
        }
        let call = self.call(["rev-list", "--parents", "--topo-order", "--reverse", "--stdin"]);
        for line in String::from_utf8_lossy(&call.input(range(tips, stops)).output()?).lines() {
            let mut ids = line.split(' ').map(str::to_owned);
            let commit = ids.next().unwrap_or_default();
            graph.order.push(commit.clone());
            graph.parents.insert(commit, ids.collect());
        }
        Ok(graph)
    }

    pub(crate) fn common_ancestor(self, commits: &[&str]) -> ItemResult<Option<String>> {
        let output = self.call(["merge-base", "--octopus"]).args(commits).output_or_none()?;
        Ok(String::from_utf8_lossy(&output).lines().next().map(Into::into))
    }

    /// The commits of `tip`'s history that may descend from one of `forks`, and perhaps more.
    pub(crate) fn history_since(self, tip: &str, forks: &[&str]) -> ItemResult<Graph> {
        /// Git walks the history once for each commit of which it seeks a common ancestor.
        const FEW: usize = 8;
        let mut oldest: Vec<_> = forks.iter().map(|&fork| fork.to_owned()).collect();
        if forks.len() > FEW {
            let call = self.call(["rev-list", "--no-walk=sorted", "--stdin"]);
            let newest_first: Vec<_> = call.revisions(forks).lines()?;
            oldest = newest_first.into_iter().rev().take(FEW).collect();
        }
        let start = self.common_ancestor(&oldest.iter().map(String::as_str).collect::<Vec<_>>())?;
        let history = self.graph(&[tip], start.as_deref().as_slice())?;
        let is_covered = |fork: &&str| history.has(fork) || start.as_deref() == Some(fork);
        // Dates can mislead.
        if forks.iter().all(is_covered) { Ok(history) } else { self.graph(&[tip], &[]) }
    }

    /// Where the line of history that ends at `tip` stood at `moment`.
    pub(crate) fn latest_before(self, tip: &str, moment: SystemTime) -> ItemResult<Option<String>> {
        let seconds = moment.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let before = format!("--min-age={seconds}");
        let call = self.call(["rev-list", "--max-count=1", "--first-parent", &before, tip, "--"]);
        Ok(call.lines::<Vec<_>>()?.pop())
    }

    /// The commit with which the line of history that ends at `tip` gained its ancestor `commit`.
    pub(crate) fn merged_by(self, commit: &str, tip: &str) -> ItemResult<String> {
        let since = self.graph(&[tip], &[commit])?;
        let mut descendants = HashSet::from([commit]);
        for later in &since.order {
            if since.parents[later].iter().any(|parent| descendants.contains(&**parent)) {
                descendants.insert(later);
            }
        }
        let line =
            std::iter::successors(Some(tip), |&later| Some(since.parents.get(later)?.first()?));
        Ok(line.take_while(|it| descendants.contains(it)).last().unwrap_or(commit).to_owned())
    }

    /// The commits that HEAD's history begins with, and HEAD.
    pub(crate) fn first_and_last_commits(self) -> ItemResult<Vec<String>> {
        let Some(head) = self.head()? else { return Ok(Vec::new()) };
        let first = self.call(["rev-list", "--max-parents=0", &head, "--"]).lines()?;
        Ok([first, vec![head]].concat())
    }

    /// When each of these was committed, in seconds since the epoch.
    pub(crate) fn commit_dates(
        self,
        commits: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> ItemResult<Vec<(String, u64)>> {
        let mut commits = commits.into_iter().peekable();
        if commits.peek().is_none() {
            return Ok(Vec::new());
        }
        let call = self.call(["rev-list", "--no-walk", "--timestamp", "--stdin"]);
        let dated = |line: String| {
            let (seconds, commit) = line.split_once(' ')?;
            Some((commit.to_owned(), seconds.parse().ok()?))
        };
        Ok(call.revisions(commits).lines::<Vec<_>>()?.into_iter().filter_map(dated).collect())
    }

    /// Those of `ids` that are commits of this repository.
    pub(crate) fn existing_commits(self, ids: &[&str]) -> ItemResult<HashSet<String>> {
        if ids.is_empty() {
            return Ok(HashSet::new());
        }
        // Unlike `cat-file`, this does not give up at an object that a partial clone would fetch.
        let call = self.call([
            "rev-list",
            "--no-walk",
            "--ignore-missing",
            "--missing=allow-any",
            "--stdin",
        ]);
        call.revisions(ids).lines()
    }

    /// What differs between each pair of commits, given as (later, earlier). Ids and modes only,
    /// so that no driver, attribute or setting has a say. Only the paths that are `wanted` are kept.
    pub(crate) fn changes(
        self,
        pairs: &[(&str, &str)],
        wanted: &(dyn Fn(&Path) -> bool + Sync),
    ) -> ItemResult<Vec<Vec<Change>>> {
        if pairs.is_empty() {
            return Ok(Vec::new());
        }
        let options =
            ["--always", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"];
        let input = pairs
            .iter()
            .flat_map(|(later, earlier)| [later, " ", earlier, "\n"])
            .collect::<String>();
        let output = self
            .call(["diff-tree", "--stdin", "-r", "-z"])
            .args(options)
            .input(input.into())
            .output()?;
        let parse = || {
            let mut all: Vec<Vec<Change>> = Vec::new();
            let mut records = records(&output);
            while let Some(record) = records.next() {
                // Either a commit's id, or `:<mode> <mode> <id> <id> <status>` and then a path.
                let Some(raw) = record.strip_prefix(b":") else {
                    all.push(Vec::new());
                    continue;
                };
                let path = as_path(records.next()?);
                if !wanted(path) {
                    continue;
                }
                let fields: Vec<_> = str::from_utf8(raw).ok()?.split(' ').collect();
                let side = |at: usize| {
                    Some(Stored {
                        mode: Mode::parse(fields.get(at)?.as_bytes())?,
                        id: (*fields.get(at + 2)?).into(),
                    })
                };
                all.last_mut()?.push(Change { path: path.into(), before: side(0), after: side(1) });
            }
            (all.len() == pairs.len()).then_some(all)
        };
        parse().ok_or(ItemError::UnknownForm("described changes"))
    }
}

impl Git<'_> {
    /// Whether this branch exists, and has a commit that is neither in HEAD nor in a remote's default branch.
    pub(crate) fn is_ahead(self, branch: &str) -> ItemResult<bool> {
        let call =
            self.call(["rev-list", "-1", "--ignore-missing", &format!("refs/heads/{branch}")]);
        Ok(!call.args(["--not", "HEAD", "--glob=refs/remotes/*/HEAD"]).output()?.is_empty())
    }

    /// Whether HEAD, a branch or a tag reaches each of these commits that still exists.
    pub(crate) fn are_all_named(self, commits: &[String]) -> ItemResult<bool> {
        let call = self.call(["rev-list", "-1", "--ignore-missing", "--stdin"]).revisions(commits);
        Ok(call.args(["--not", "HEAD", "--branches", "--tags", "--remotes"]).output()?.is_empty())
    }
}
