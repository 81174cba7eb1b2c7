//! Commits and what they change, for any number of them in one process.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::SystemTime;

use super::content::{Mode, Stored};
use super::{Git, as_path, records};
use crate::model::{Answer, Fault};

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

    /// The commits of this graph that have `ancestor` behind them.
    pub(crate) fn after(&self, ancestor: &str) -> HashSet<&str> {
        let mut later = HashSet::new();
        for commit in &self.order {
            if self.parents[commit]
                .iter()
                .any(|parent| parent == ancestor || later.contains(parent.as_str()))
            {
                later.insert(commit.as_str());
            }
        }
        later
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
    /// The commits that `tips` reach and `stops` do not.
    pub(crate) fn graph(self, tips: &[&str], stops: &[&str]) -> Answer<Graph> {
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

    pub(crate) fn common_ancestor(self, commits: &[&str]) -> Answer<Option<String>> {
        let output = self.call(["merge-base", "--octopus"]).args(commits).output_or_none()?;
        Ok(String::from_utf8_lossy(&output).lines().next().map(Into::into))
    }

    /// Where the line of history that ends at `tip` stood at `moment`.
    pub(crate) fn latest_before(self, tip: &str, moment: SystemTime) -> Answer<Option<String>> {
        let seconds = moment.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let before = format!("--min-age={seconds}");
        let output = self
            .call(["rev-list", "--max-count=1", "--first-parent", &before, tip, "--"])
            .output()?;
        Ok(String::from_utf8_lossy(&output).lines().next().map(Into::into))
    }

    /// The commits that HEAD's history begins with, and HEAD.
    pub(crate) fn first_and_last_commits(self) -> Answer<Vec<String>> {
        let Some(head) = self.head()? else { return Ok(Vec::new()) };
        let output = self.call(["rev-list", "--max-parents=0", &head, "--"]).output()?;
        Ok(String::from_utf8_lossy(&output).lines().map(Into::into).chain([head]).collect())
    }

    /// Those of `ids` that are commits of this repository.
    pub(crate) fn existing_commits(self, ids: &[&str]) -> Answer<HashSet<String>> {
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
        let found = call.input(range(ids, [""; 0])).output()?;
        Ok(String::from_utf8_lossy(&found).lines().map(Into::into).collect())
    }

    /// What differs between each pair of commits, given as (later, earlier). Ids and modes only,
    /// so that no driver, attribute or setting has a say.
    pub(crate) fn changes(self, pairs: &[(&str, &str)]) -> Answer<Vec<Vec<Change>>> {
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
                let fields: Vec<_> = str::from_utf8(raw).ok()?.split(' ').collect();
                let side = |at: usize| {
                    Some(Stored {
                        mode: Mode::parse(fields.get(at)?.as_bytes())?,
                        id: (*fields.get(at + 2)?).into(),
                    })
                };
                all.last_mut()?.push(Change {
                    path: as_path(records.next()?).into(),
                    before: side(0),
                    after: side(1),
                });
            }
            (all.len() == pairs.len()).then_some(all)
        };
        parse().ok_or(Fault::UnknownForm("described changes"))
    }
}
