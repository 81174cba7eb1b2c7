//! Looks through a stretch of a base's history for a commit that has some changes.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;

use rayon::prelude::*;

use super::hunks::{Comparer, Sought};
use crate::git::Git;
use crate::git::content::Stored;
use crate::git::history::{Change, Graph};
use crate::git::objects::Objects;
use crate::model::ItemResult;

/// How many versions of files are compared line by line for one branch, before giving up on it.
const COMPARISONS: usize = 500;

/// A history in which each commit is known by its position, which is after those of its parents.
pub(super) struct OrderedHistory<'a> {
    graph: &'a Graph,
    positions: HashMap<&'a str, usize>,
}

impl<'a> OrderedHistory<'a> {
    pub(super) fn new(graph: &'a Graph) -> Self {
        Self { graph, positions: graph.order.iter().map(String::as_str).zip(0..).collect() }
    }

    /// No commit before this position descends from `commit`.
    pub(super) fn first_after(&self, commit: &str) -> usize {
        self.positions.get(commit).map_or(0, |position| position + 1)
    }

    pub(super) fn descends(&self, commit: &str, ancestor: &str) -> bool {
        let first = self.first_after(ancestor);
        let (mut pending, mut seen) = (vec![commit], HashSet::new());
        while let Some(commit) = pending.pop() {
            if self.first_after(commit) > first && seen.insert(commit) {
                let parents = &self.graph.parents[commit];
                if parents.iter().any(|parent| parent == ancestor) {
                    return true;
                }
                pending.extend(parents.iter().map(String::as_str));
            }
        }
        false
    }

    /// What each commit from position `first` on did to the `paths`, with its position.
    pub(super) fn steps(
        &self,
        git: Git,
        first: usize,
        paths: &(dyn Fn(&OsStr) -> bool + Sync),
    ) -> ItemResult<Vec<(usize, Change)>> {
        /// Fewer commits are not worth another git.
        const LEAST: usize = 2_000;
        let commits = self.graph.order.iter().enumerate().skip(first);
        let (positions, pairs): (Vec<_>, Vec<_>) = commits
            .filter_map(|(position, commit)| {
                Some((position, (commit.as_str(), self.graph.parents[commit].first()?.as_str())))
            })
            .unzip();
        let share = pairs.len().div_ceil(rayon::current_num_threads()).max(LEAST);
        let shares = pairs
            .par_chunks(share)
            .map(|pairs| git.changes(pairs, &|path| paths(path.as_os_str())));
        let changes = shares.collect::<ItemResult<Vec<_>>>()?.into_iter().flatten();
        let with_position = |(position, changes): (usize, Vec<Change>)| {
            changes.into_iter().map(move |it| (position, it))
        };
        Ok(positions.into_iter().zip(changes).flat_map(with_position).collect())
    }
}

/// What the commit at a position made of a file.
type FileVersion<'a> = (usize, Option<&'a Stored>);

/// The versions of each path, the oldest first.
#[derive(Default)]
pub(super) struct FileVersions<'a> {
    all: HashMap<&'a OsStr, Vec<FileVersion<'a>>>,
    exact: HashMap<(&'a OsStr, Option<&'a Stored>), Vec<FileVersion<'a>>>,
}

impl<'a> FileVersions<'a> {
    pub(super) fn new(steps: &'a [(usize, Change)]) -> Self {
        let mut versions = Self::default();
        for (position, change) in steps {
            let (path, version) = (change.path.as_os_str(), (*position, change.after.as_ref()));
            versions.all.entry(path).or_default().push(version);
            versions.exact.entry((path, version.1)).or_default().push(version);
        }
        versions
    }

    /// From position `first` on: those that are just as `change` left the file, and all.
    fn of(&'a self, change: &'a Change, first: usize) -> [&'a [FileVersion<'a>]; 2] {
        let path = change.path.as_os_str();
        [self.exact.get(&(path, change.after.as_ref())), self.all.get(path)].map(|versions| {
            let versions = versions.map_or(&[][..], Vec::as_slice);
            &versions[versions.partition_point(|(position, _)| *position < first)..]
        })
    }
}

pub(super) struct ChangeSearch<'a> {
    history: &'a OrderedHistory<'a>,
    versions: &'a FileVersions<'a>,
    pub(super) comparer: Comparer<'a>,
}

impl<'a> ChangeSearch<'a> {
    pub(super) fn new(
        git: Git<'a>,
        history: &'a OrderedHistory<'a>,
        versions: &'a FileVersions<'a>,
    ) -> Self {
        Self { history, versions, comparer: Comparer::new(Objects::new(git)) }
    }

    pub(super) fn begin_branch(&mut self) {
        self.comparer.budget = COMPARISONS;
    }

    /// Whether git has answered every question so far.
    pub(super) fn is_sure(&self) -> bool {
        !self.comparer.is_unsure
    }

    /// A commit that descends from `ancestor` and has all of `changes`. The last of them to land changed
    /// one of the files, so only such commits are tried, those of the rarest file first.
    pub(super) fn find(&mut self, changes: &'a [Change], ancestor: &str) -> Option<&'a str> {
        let first = self.history.first_after(ancestor);
        let mut sought: Vec<_> = changes.iter().map(Sought::new).collect();
        sought.sort_by_cached_key(|its| self.versions.of(its.change, first)[1].len());
        let mut tried = HashSet::new();
        for turn in 0..sought.len() {
            let (mut candidates, mut ever_landed) =
                (self.candidates(sought[turn].change, first), false);
            while let Some(position) = self.next_that_has(&mut sought[turn], &mut candidates) {
                ever_landed = true;
                let commit = self.history.graph.order[position].as_str();
                if tried.insert(position)
                    && sought.iter_mut().all(|other| self.has_at(other, position))
                    && self.history.descends(commit, ancestor)
                {
                    return Some(commit);
                }
            }
            if !ever_landed {
                return None;
            }
        }
        None
    }

    /// Whether any commit has made a file have its one of `changes`, or there was no telling.
    pub(super) fn may_have_one(&mut self, changes: &'a [Change]) -> bool {
        let has = |change| {
            self.next_that_has(&mut Sought::new(change), &mut self.candidates(change, 0)).is_some()
        };
        changes.iter().any(has) || self.comparer.budget == 0 || !self.is_sure()
    }

    fn candidates(&self, change: &'a Change, first: usize) -> Candidates<'a> {
        let [exact, others] = self.versions.of(change, first);
        Candidates { exact, others, expected: 0 }
    }

    /// The exact matches come first, since they need no blob.
    fn next_that_has(&mut self, sought: &mut Sought, left: &mut Candidates<'a>) -> Option<usize> {
        /// So many blobs are asked for ahead.
        const AHEAD: usize = 64;
        if let Some(&(position, _)) = left.exact.split_off_first() {
            return Some(position);
        }
        while sought.is_an_edit() && self.comparer.budget > 0 && !left.others.is_empty() {
            if left.expected == 0 {
                left.expected = AHEAD;
                self.comparer.expect(sought, left.others.iter().take(AHEAD).filter_map(|it| it.1));
            }
            left.expected -= 1;
            let &(position, version) = left.others.split_off_first()?;
            if version != sought.change.after.as_ref() && self.comparer.has(sought, version) {
                return Some(position);
            }
        }
        None
    }

    fn has_at(&mut self, sought: &mut Sought<'a>, position: usize) -> bool {
        match self.versions.of(sought.change, position)[1].first() {
            Some(&(its, version)) if its == position => self.comparer.has(sought, version),
            _ => {
                let commit = &self.history.graph.order[position];
                let version = self.comparer.objects.file_in(commit, &sought.change.path);
                self.comparer.is_unsure |= version.is_err();
                version.is_ok_and(|version| self.comparer.has(sought, version.as_ref()))
            }
        }
    }
}

/// The versions of one file that are still to be tried.
struct Candidates<'a> {
    exact: &'a [FileVersion<'a>],
    others: &'a [FileVersion<'a>],
    /// How many of the others git has been asked for.
    expected: usize,
}
