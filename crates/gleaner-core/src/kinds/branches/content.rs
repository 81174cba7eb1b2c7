//! The proof `content-landed`: a branch's whole change is in the base's history.
//!
//! A commit of the base *has* a change if each file in it is either exactly as the branch left it,
//! or differs from the fork's version by every one of the branch's hunks, at the same lines and to
//! the byte. Only commits that descend from the fork count, or undoing old work would look landed.
//! Git supplies ids and raw blobs and compares nothing, so no setting or attribute can bend this.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use imara_diff::{Algorithm, Diff, InternedInput};

use crate::git::Git;
use crate::git::content::{Mode, Stored};
use crate::git::history::{Change, Graph};
use crate::git::objects::Objects;
use crate::model::Answer;

/// Larger files are compared only as a whole.
const TEXT_LIMIT: usize = 16 << 20;
/// How many versions of files are compared line by line for one branch, before giving up on it.
const COMPARISONS: usize = 500;

/// For each of `tips` whose change is in the history of `base`, the commit that completed it.
pub(super) fn landed<'t>(
    git: Git,
    base: &str,
    tips: &[&'t str],
) -> Answer<HashMap<&'t str, String>> {
    let own = git.graph(tips, &[base])?;
    let branches: Vec<_> = tips
        .iter()
        .map(|&tip| Branch::new(&own, tip))
        .filter(|branch| !branch.forks.is_empty())
        .collect();
    let forks: HashSet<_> =
        branches.iter().flat_map(|branch| branch.forks.iter().copied()).collect();
    if forks.is_empty() {
        return Ok(HashMap::new());
    }
    let oldest = git.common_ancestor(&Vec::from_iter(forks))?;
    let history = git.graph(&[base], oldest.as_deref().as_slice())?;
    let branches: Vec<_> = branches
        .iter()
        .filter_map(|branch| Some((branch, branch.latest_fork(&history)?)))
        .collect();

    // Every comparison that may be needed, in one process.
    let mut pairs: Vec<(&str, &str)> =
        branches.iter().map(|(branch, fork)| (branch.tip, *fork)).collect();
    for graph in [&history, &own] {
        let with_parent = graph.order.iter().filter(|commit| !graph.parents[*commit].is_empty());
        pairs
            .extend(with_parent.map(|commit| (commit.as_str(), graph.parents[commit][0].as_str())));
    }
    let changes = git.changes(&pairs)?;
    let (wholes, steps) = changes.split_at(branches.len());
    let steps: Vec<_> =
        pairs[branches.len()..].iter().map(|(commit, _)| *commit).zip(steps).collect();

    let mut search = Search {
        objects: Objects::new(git),
        versions: HashMap::new(),
        known: HashMap::new(),
        budget: 0,
    };
    for &(commit, changes) in steps.iter().filter(|(commit, _)| history.has(commit)) {
        for change in changes {
            search.versions.entry(&change.path).or_default().push((commit, change.after.as_ref()));
        }
    }
    let steps: HashMap<_, _> = steps.into_iter().collect();
    let mut landed = HashMap::new();
    // Work that was committed and then reverted has an empty change, and has landed nowhere.
    for ((branch, fork), whole) in
        branches.into_iter().zip(wholes).filter(|(_, whole)| !whole.is_empty())
    {
        search.budget = COMPARISONS;
        let one_by_one = |search: &mut Search<'_>| {
            let commits = branch.in_a_row(&own)?.into_iter().map(|commit| steps[commit]);
            let mut commits = commits.filter(|changes| !changes.is_empty());
            commits.try_fold(fork.to_owned(), |last, changes| {
                search.find(changes, &history.after(&last))
            })
        };
        if let Some(commit) =
            search.find(whole, &history.after(fork)).or_else(|| one_by_one(&mut search))
        {
            landed.insert(branch.tip, commit);
        }
    }
    Ok(landed)
}

struct Branch<'t, 'g> {
    tip: &'t str,
    /// The commits of the base that its own commits have as parents.
    forks: HashSet<&'g str>,
}

impl<'t, 'g> Branch<'t, 'g> {
    fn new(own: &'g Graph, tip: &'t str) -> Self {
        let parents = own.reached_from([tip]).into_iter().flat_map(|commit| &own.parents[commit]);
        Self { tip, forks: parents.map(String::as_str).filter(|parent| !own.has(parent)).collect() }
    }

    /// The fork that has all the others behind it: the base as the branch last saw it.
    fn latest_fork(&self, history: &Graph) -> Option<&'g str> {
        let follows =
            |fork: &str, other: &str| fork == other || history.after(other).contains(fork);
        self.forks.iter().copied().find(|fork| self.forks.iter().all(|other| follows(fork, other)))
    }

    /// Its commits, the oldest first. `None` if one is a merge, which can hide changes of its own.
    fn in_a_row(&self, own: &'g Graph) -> Option<Vec<&'g str>> {
        let mut row = Vec::new();
        let mut next = own.parents.get_key_value(self.tip);
        while let Some((commit, parents)) = next {
            let [parent] = parents.as_slice() else { return None };
            row.push(commit.as_str());
            next = own.parents.get_key_value(parent);
        }
        row.reverse();
        Some(row)
    }
}

struct Search<'a> {
    objects: Objects<'a>,
    /// For each path, the base's commits that changed it and what they made of it, the oldest first.
    versions: HashMap<&'a Path, Vec<(&'a str, Option<&'a Stored>)>>,
    known: HashMap<[String; 3], bool>,
    budget: usize,
}

impl Search<'_> {
    /// A commit among `eligible` that has all of `changes`. The last of them to land changed one of
    /// the files, so only such commits are tried, those of the rarest file first.
    fn find(&mut self, changes: &[Change], eligible: &HashSet<&str>) -> Option<String> {
        let mut candidates = Vec::new();
        for change in changes {
            let versions = self
                .versions
                .get(&*change.path)?
                .iter()
                .filter(|(commit, _)| eligible.contains(commit));
            let mut versions: Vec<_> = versions.copied().collect();
            // An exact match needs no blob.
            versions.sort_by_key(|(_, version)| *version != change.after.as_ref());
            candidates.push((change, versions));
        }
        candidates.sort_by_key(|(_, versions)| versions.len());
        let mut tried = HashSet::new();
        for (change, versions) in &candidates {
            let mut ever_landed = false;
            for &(commit, version) in versions {
                if self.has(change, version) {
                    ever_landed = true;
                    if tried.insert(commit)
                        && candidates
                            .iter()
                            .all(|(other, versions)| self.has_at(other, commit, versions))
                    {
                        return Some(commit.to_owned());
                    }
                }
            }
            if !ever_landed {
                return None;
            }
        }
        None
    }

    fn has_at(
        &mut self,
        change: &Change,
        commit: &str,
        versions: &[(&str, Option<&Stored>)],
    ) -> bool {
        match versions.iter().find(|(its, _)| *its == commit) {
            Some((_, version)) => self.has(change, *version),
            None => self
                .objects
                .file_in(commit, &change.path)
                .is_ok_and(|version| self.has(change, version.as_ref())),
        }
    }

    fn has(&mut self, change: &Change, version: Option<&Stored>) -> bool {
        if change.after.as_ref() == version {
            return true;
        }
        let (Some(before), Some(after), Some(version)) = (&change.before, &change.after, version)
        else {
            return false;
        };
        let are_files = [before, after, version]
            .iter()
            .all(|side| matches!(side.mode, Mode::File | Mode::Executable));
        if !are_files || (before.mode != after.mode && version.mode != after.mode) {
            return false;
        }
        if after.id == before.id || after.id == version.id {
            return true;
        }
        let ids = [before, after, version].map(|side| side.id.clone());
        if !self.known.contains_key(&ids) && self.budget > 0 {
            self.budget -= 1;
            // A blob that a partial clone lacks proves nothing.
            let texts = ids.each_ref().map(|id| {
                self.objects
                    .read(id)
                    .ok()
                    .filter(|text| text.len() <= TEXT_LIMIT && !text.contains(&0))
            });
            let has_hunks = matches!(&texts, [Some(before), Some(after), Some(version)] if has_hunks(before, after, version));
            self.known.insert(ids.clone(), has_hunks);
        }
        self.known.get(&ids) == Some(&true)
    }
}

/// Whether each edit that turns `before` into `after` is among those that turn it into `version`.
fn has_hunks(before: &[u8], after: &[u8], version: &[u8]) -> bool {
    // Either algorithm describes the files exactly; they only cut the same edit differently.
    [Algorithm::Histogram, Algorithm::Myers].into_iter().any(|algorithm| {
        let theirs = hunks(algorithm, before, version);
        hunks(algorithm, before, after).is_subset(&theirs)
    })
}

/// The lines of `before` that each edit replaces, and with what.
fn hunks<'t>(
    algorithm: Algorithm,
    before: &'t [u8],
    after: &'t [u8],
) -> HashSet<(Range<u32>, Vec<&'t [u8]>)> {
    let input = InternedInput::new(before, after);
    let mut diff = Diff::compute(algorithm, &input);
    diff.postprocess_no_heuristic(&input);
    let lines =
        |range: Range<u32>| range.map(|line| input.interner[input.after[line as usize]]).collect();
    diff.hunks().map(|hunk| (hunk.before, lines(hunk.after))).collect()
}

#[cfg(test)]
mod tests {
    use super::has_hunks;

    const BEFORE: &[u8] = b"a\nb\nc\nd\ne\n";

    #[test]
    fn an_edit_is_found_among_others() {
        assert!(has_hunks(BEFORE, b"a\nb\nc\nd\nE\n", b"first\nA\nb\nc\nd\nE\n"));
    }

    #[test]
    fn an_edit_is_compared_to_the_byte_and_in_its_place() {
        let after = b"a\nb\nc\nnew\nd\ne\n";
        for version in [
            &b"a\nb\nc\n new\nd\ne\n"[..],
            b"a\nb\nc\nnew\r\nd\ne\n",
            b"a\nnew\nb\nc\nd\ne\n",
            BEFORE,
        ] {
            assert!(!has_hunks(BEFORE, after, version));
        }
        assert!(!has_hunks(BEFORE, b"a\nb\nc\nd\ne", b"A\nb\nc\nd\ne\n"));
    }
}
