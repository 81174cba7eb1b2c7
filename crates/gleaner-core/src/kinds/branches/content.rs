//! The proof `content-landed`: a branch's whole change is in the base's history.
//!
//! Some commit of the base must [have](super::hunks) the change to every file, or the branch's commits
//! must have landed so one by one. Only commits that descend from the fork count, or undoing old work
//! would look landed. Git supplies ids and raw blobs and compares nothing, so no setting or attribute can
//! bend this.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::remembered::Traces;
use super::search::{ChangeSearch, FileVersions, OrderedHistory};
use crate::git::Git;
use crate::git::history::{Change, Graph};
use crate::model::ItemResult;

/// Fewer are not worth a thread and a git of their own.
const BRANCHES_PER_GIT: usize = 200;

#[derive(Default)]
pub(super) struct ContentMatches<'t> {
    /// For each tip whose change is in the base, the commit that completed it.
    pub(super) landed: HashMap<&'t str, String>,
    /// For each other tip, what would show that it may have landed since. Empty if git was unsure.
    pub(super) unlanded: HashMap<&'t str, Traces>,
    /// How many commits of the base were looked through.
    pub(super) commits: usize,
}

/// `own` has the commits that `tips` reach and `base` does not. If the base was at `earlier`, what it has gained
/// since is tried first, which may spare all the history before.
pub(super) fn look_in<'t>(
    git: Git,
    (base, earlier): (&str, Option<&str>),
    tips: &[&'t str],
    own: &Graph,
) -> ItemResult<ContentMatches<'t>> {
    let lately = earlier
        .map(|it| look_since(git, (base, Some(it)), tips, own))
        .transpose()?
        .unwrap_or_default();
    let rest: Vec<_> =
        tips.iter().copied().filter(|tip| !lately.landed.contains_key(tip)).collect();
    let mut found = look_since(git, (base, None), &rest, own)?;
    found.landed.extend(lately.landed);
    Ok(found)
}

/// With a `start`, only its descendants count, and so what is not found may still have landed.
fn look_since<'t>(
    git: Git,
    (base, start): (&str, Option<&str>),
    tips: &[&'t str],
    own: &Graph,
) -> ItemResult<ContentMatches<'t>> {
    let branches: Vec<_> = tips.iter().map(|&tip| Branch::new(own, tip)).collect();
    let mut found = ContentMatches::default();
    found.unlanded.extend(branches.iter().map(|branch| (branch.tip, Traces::of(&branch.commits))));
    let forks: HashSet<_> =
        branches.iter().flat_map(|branch| branch.forks.iter().copied()).collect();
    if forks.is_empty() {
        return Ok(found);
    }
    let history = match start {
        Some(start) => git.graph(&[base], &[start])?,
        None => git.history_since(base, &Vec::from_iter(forks))?,
    };
    let line = OrderedHistory::new(&history);
    let branches: Vec<_> = branches
        .iter()
        .filter_map(|branch| Some((branch, branch.latest_fork(&line)?)))
        // The base has such a fork by way of `start`, so what descends from that descends from the fork.
        .filter(|(_, fork)| start.is_none() || !history.has(fork))
        .collect();

    // Each branch's whole change, and each of its commits', in one process.
    let mut pairs: HashSet<_> = branches.iter().map(|(branch, fork)| (branch.tip, *fork)).collect();
    pairs.extend(branches.iter().flat_map(|(branch, _)| branch.in_a_row(own)));
    let pairs = Vec::from_iter(pairs);
    let changes: HashMap<_, _> =
        pairs.iter().copied().zip(git.changes(&pairs, &|_| true)?).collect();
    let paths: HashSet<_> = changes.values().flatten().map(|it| it.path.as_os_str()).collect();
    let first = branches.iter().map(|(_, fork)| line.first_after(fork)).min().unwrap_or(usize::MAX);
    let steps = line.steps(git, first, &|path| paths.contains(path))?;
    found.commits = history.order.len().saturating_sub(first);

    let versions = FileVersions::new(&steps);
    // Work that was committed and then reverted has an empty change, and has landed nowhere.
    let mut branches: Vec<_> = (branches.into_iter())
        .filter_map(|(branch, fork)| {
            Some((&changes[&(branch.tip, fork)].first()?.path, branch, fork))
        })
        .collect();
    // Those that change the same file follow each other, while its versions are still in memory.
    branches.sort_by_key(|(path, ..)| path.as_os_str());
    let answers = (branches.par_iter().with_min_len(BRANCHES_PER_GIT))
        .map_init(
            || ChangeSearch::new(git, &line, &versions),
            |search, &(_, branch, fork)| {
                git.check_stopped()?;
                Ok((
                    branch.tip,
                    branch.look_for(search, (own, fork, start.unwrap_or(fork)), &changes),
                    search.is_sure(),
                ))
            },
        )
        .collect::<ItemResult<Vec<_>>>()?;
    if !answers.iter().all(|&(.., is_sure)| is_sure) {
        found.unlanded.clear();
    }
    for (tip, answer, _) in answers {
        match answer {
            Sighting::In(commit) => {
                found.landed.insert(tip, commit.to_owned());
                found.unlanded.remove(tip);
            }
            Sighting::Missing(pairs) => {
                let Some(traces) = found.unlanded.get_mut(tip) else { continue };
                for pair in pairs {
                    traces.add(pair, &changes[&pair]);
                }
            }
        }
    }
    Ok(found)
}

/// A later commit and an earlier one.
type Pair<'a> = (&'a str, &'a str);

/// What came of looking for one branch's change.
enum Sighting<'a> {
    /// This commit of the base completed it.
    In(&'a str),
    /// Whichever way it lands, a new commit brings the change between one of these pairs.
    Missing(Vec<Pair<'a>>),
}

struct Branch<'t, 'g> {
    tip: &'t str,
    commits: HashSet<&'g str>,
    /// The commits of the base that its own commits have as parents.
    forks: HashSet<&'g str>,
}

impl<'t, 'g> Branch<'t, 'g> {
    fn new(own: &'g Graph, tip: &'t str) -> Self {
        let commits = own.reached_from([tip]);
        let parents = commits.iter().flat_map(|&commit| &own.parents[commit]);
        let forks = parents.map(String::as_str).filter(|parent| !own.has(parent)).collect();
        Self { tip, commits, forks }
    }

    /// Looks for its whole change since `fork`, and then for each of its commits' in turn, among the descendants of `start`.
    fn look_for<'a>(
        &'a self,
        search: &mut ChangeSearch<'a>,
        (own, fork, start): (&'g Graph, &'a str, &'a str),
        changes: &'a HashMap<Pair<'a>, Vec<Change>>,
    ) -> Sighting<'a> {
        search.begin_branch();
        let whole = (self.tip, fork);
        let mut row: Vec<Pair<'a>> = self.in_a_row(own);
        row.retain(|step| !changes[step].is_empty());
        let mut commit = search.find(&changes[&whole], start);
        if commit.is_none() && !row.is_empty() && row != [whole] {
            commit = row.iter().try_fold(start, |last, step| search.find(&changes[step], last));
        }
        commit.map_or_else(
            || Sighting::Missing([whole].into_iter().chain(row.pop()).collect()),
            Sighting::In,
        )
    }

    /// The fork that has all the others behind it: the base as the branch last saw it.
    fn latest_fork(&self, line: &OrderedHistory) -> Option<&'g str> {
        let latest = self.forks.iter().copied().max_by_key(|fork| line.first_after(fork))?;
        self.forks
            .iter()
            .all(|&fork| fork == latest || line.descends(latest, fork))
            .then_some(latest)
    }

    /// Each of its commits with its parent, the oldest first. None at all if one is a merge, which can
    /// hide changes of its own.
    fn in_a_row(&self, own: &'g Graph) -> Vec<Pair<'g>> {
        let mut row = Vec::new();
        let mut next = own.parents.get_key_value(self.tip);
        while let Some((commit, parents)) = next {
            let [parent] = parents.as_slice() else { return Vec::new() };
            row.push((commit.as_str(), parent.as_str()));
            next = own.parents.get_key_value(parent);
        }
        row.reverse();
        row
    }
}
