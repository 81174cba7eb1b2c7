//! Which of a repository's commits one project has merged, and the fewest questions that tell.

use std::collections::HashMap;

use jiff::Timestamp;

use super::answers::{Answers, Pull};
use super::error::{ForgeError, ForgeResult};
use super::pulls::{MOST_PAGES, ProjectApi};
use super::{CLOCK_SKEW, Remote, Tip};
use crate::git::Git;
use crate::model::ItemResult;

/// How many commits, and how many pull requests, are asked about one by one in a project and a run.
const SINGLE_QUESTIONS: usize = 100;

pub(super) struct Inquiry<'a> {
    git: Git<'a>,
    remote: &'a Remote,
    bases: &'a [&'a str],
    tips: &'a [&'a Tip],
    pub(super) answers: Answers,
    /// The pull request's number, by commit.
    pub(super) proven: HashMap<String, u64>,
    /// The pull requests that count, but whose head this repository does not have.
    absent: Vec<u64>,
}

/// By commit, the earliest moment at which it can have been merged.
type Earliest<'a> = HashMap<&'a str, Timestamp>;

impl<'a> Inquiry<'a> {
    pub(super) fn new(
        git: Git<'a>,
        remote: &'a Remote,
        bases: &'a [&'a str],
        tips: &'a [&'a Tip],
        answers: Answers,
    ) -> Self {
        Self { git, remote, bases, tips, answers, proven: HashMap::new(), absent: Vec::new() }
    }

    /// The tips that have no proof yet.
    pub(super) fn open(&self) -> impl Iterator<Item = &'a Tip> {
        self.tips.iter().copied().filter(|tip| !self.proven.contains_key(&tip.commit))
    }

    /// Adds to the answers what the open tips need. What was read before a failure is kept, since
    /// it is true.
    pub(super) fn ask(&mut self, project: &mut ProjectApi, now: Timestamp) -> ForgeResult<()> {
        let earliest = self.earliest_merges(now).map_err(ForgeError::Git)?;
        self.read_closed(project, &earliest, now)?;
        self.read_results(project)?;
        self.match_commits().map_err(ForgeError::Git)?;
        self.look_behind_absent_heads(project, &earliest)
    }

    /// Nothing is merged before it is committed. A date in the future is wrong, and says nothing.
    fn earliest_merges(&self, now: Timestamp) -> ItemResult<Earliest<'a>> {
        let open: Vec<_> = self.open().map(|tip| &tip.commit).collect();
        let dates = self.dates_of(&open)?;
        let earliest = |tip: &Tip| {
            let committed = dates.get(&tip.commit)?;
            committed.checked_sub(CLOCK_SKEW).ok().filter(|earliest| *earliest <= now)
        };
        let entry = |tip: &'a Tip| (&*tip.commit, earliest(tip).unwrap_or(Timestamp::MIN));
        Ok(self.open().map(entry).collect())
    }

    fn dates_of(&self, commits: &[&String]) -> ItemResult<HashMap<String, Timestamp>> {
        let dated = |(commit, seconds): (_, u64)| {
            Some((commit, Timestamp::from_second(seconds.try_into().ok()?).ok()?))
        };
        Ok(self.git.commit_dates(commits)?.into_iter().filter_map(dated).collect())
    }

    /// Reads the list of closed pull requests back to the oldest tip that is still open.
    fn read_closed(
        &mut self,
        project: &mut ProjectApi,
        earliest: &Earliest,
        now: Timestamp,
    ) -> ForgeResult<()> {
        let mut cursor = self.answers.coverage.cursor(now);
        for _ in 0..MOST_PAGES {
            let page = project.closed_page(cursor.next_page())?;
            let dates = page.entries.iter().map(|pull| pull.updated_at).collect();
            let merged = project.newly_merged(page.entries, &self.answers.pulls)?;
            let has_a_tip =
                merged.values().any(|pull| self.open().any(|tip| tip.commit == pull.head));
            self.answers.pulls.extend(merged);
            self.answers.coverage = cursor.record(dates, page.has_more);
            // Matching takes two git processes, so it waits for a page that is likely to prove a tip.
            if has_a_tip {
                self.match_commits().map_err(ForgeError::Git)?;
            }
            if self.open().all(|tip| cursor.has_reached(earliest[&*tip.commit])) {
                return Ok(());
            }
        }
        Err(ForgeError::EndlessList)
    }

    /// A pull request into another branch than the default counts only by the commit that it made.
    fn read_results(&mut self, project: &mut ProjectApi) -> ForgeResult<()> {
        let open: Vec<_> = self.open().collect();
        let is_needed = |pull: &Pull| {
            let is_its = |tip: &&Tip| {
                tip.commit == pull.head || (tip.branch.is_some() && tip.branch == pull.hint)
            };
            pull.results.is_empty()
                && Some(&pull.base) != self.remote.default_branch.as_ref()
                && open.iter().any(is_its)
        };
        let needed = self.answers.pulls.iter_mut().rev().filter(|(_, pull)| is_needed(pull));
        for (&number, pull) in needed.take(SINGLE_QUESTIONS) {
            pull.results = project.results_of(number)?;
        }
        Ok(())
    }

    /// A tip can lie behind a head that was pushed from elsewhere, and was never fetched here. Only
    /// that pull request's list of commits shows it.
    fn look_behind_absent_heads(
        &mut self,
        project: &mut ProjectApi,
        earliest: &Earliest,
    ) -> ForgeResult<()> {
        let mut open: Vec<_> = self.open().collect();
        let mut lists_left = SINGLE_QUESTIONS;
        let is_namesake =
            |pull: &Pull| pull.hint.is_some() && open.iter().any(|tip| tip.branch == pull.hint);
        self.read_commits(project, self.unread(is_namesake), &mut lists_left)?;

        // A tip is asked about again only once there are more pull requests. Those that have waited
        // longest go first, so that each gets its turn under a rate limit.
        let known = self.answers.pulls.len();
        let asked = &mut self.answers.asked;
        asked.retain(|commit, then| *then == known || earliest.contains_key(&**commit));
        open.retain(|tip| asked.get(&tip.commit) != Some(&known));
        open.sort_by_key(|tip| asked.get(&tip.commit).copied());
        let possible_for = |inquiry: &Self, tip: &Tip| {
            inquiry.unread(|pull| pull.merged.is_none_or(|at| at >= earliest[&*tip.commit]))
        };
        open.retain(|tip| !possible_for(self, tip).is_empty());
        for tip in open.into_iter().take(SINGLE_QUESTIONS) {
            let mut possible = possible_for(self, tip);
            if possible.is_empty() {
                continue;
            }
            if let Some(named) = project.pulls_with(&tip.commit)? {
                possible.retain(|number| named.contains(number));
            }
            if !self.read_commits(project, possible, &mut lists_left)? {
                break;
            }
            self.answers.asked.insert(tip.commit.clone(), known);
        }
        Ok(())
    }

    /// The pull requests with an absent head whose commits are not known, the newest first.
    fn unread(&self, is_wanted: impl Fn(&Pull) -> bool) -> Vec<u64> {
        let is_unread = |number: &u64| {
            let pull = &self.answers.pulls[number];
            pull.commits.is_none() && is_wanted(pull)
        };
        self.absent.iter().rev().copied().filter(is_unread).collect()
    }

    /// Returns whether `lists_left` sufficed for all of `numbers`.
    fn read_commits(
        &mut self,
        project: &mut ProjectApi,
        numbers: Vec<u64>,
        lists_left: &mut usize,
    ) -> ForgeResult<bool> {
        for number in numbers {
            let Some(fewer) = lists_left.checked_sub(1) else { return Ok(false) };
            *lists_left = fewer;
            if let Some(pull) = self.answers.pulls.get_mut(&number) {
                pull.commits = Some(project.commits_of(number, &pull.head)?);
            }
        }
        Ok(true)
    }

    /// Matches the tips against what is known so far.
    pub(super) fn match_commits(&mut self) -> ItemResult<()> {
        let pulls = &self.answers.pulls;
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
        let counts = |pull: &Pull| is_into_default(pull) || pull.results.iter().any(is_in_a_base);
        for (&number, pull) in pulls.iter().filter(|(_, pull)| counts(pull)) {
            let mut behind = unmerged.reached_from([&pull.head]);
            behind.extend(pull.commits.iter().flatten().map(String::as_str));
            let merged = self.tips.iter().filter(|tip| behind.contains(tip.commit.as_str()));
            self.proven.extend(merged.map(|tip| (tip.commit.clone(), number)));
            self.absent.extend((!present.contains(&pull.head)).then_some(number));
        }
        Ok(())
    }
}
