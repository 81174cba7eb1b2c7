//! Reads a repository's branches, with a fixed number of git processes however many there are.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::landing::{Landing, Prover};
use super::purpose::Purpose;
use crate::config::Config;
use crate::forge::{Forges, Tip};
use crate::git::Git;
use crate::git::history::Graph;
use crate::git::refs::{CheckedOut, HEADS, ReflogEntry, Refs, checked_out};
use crate::git::settings::{NameCase, Setting};
use crate::kinds::bases::Bases;
use crate::kinds::judge::Judge;
use crate::model::paths::entries_in;
use crate::model::text::quote;
use crate::model::{Environment, Hold, HoldKind, ItemResult, Reason};
use crate::state::skip_cache::{SkipCondition, WatchedPath};

/// With fewer branches to consider, a repository is read at every pass while a session or a pin bears on one.
const MANY: usize = 100;

#[derive(Debug)]
pub(crate) struct RepositoryFacts {
    pub(crate) common_dir: PathBuf,
    /// Its main checkout, or for a bare one, itself.
    pub(crate) path: PathBuf,
    pub(crate) purpose: Purpose,
    pub(crate) bases: Bases,
    pub(crate) settings: Vec<Setting>,
    pub(crate) case: NameCase,
    pub(crate) checked_out: ItemResult<Vec<CheckedOut>>,
    pub(crate) branches: Vec<BranchFacts>,
    pub(crate) refs: Refs,
}

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct BranchFacts {
    pub(crate) name: String,
    pub(crate) tip: String,
    pub(crate) moved: SystemTime,
    /// The commits that its reflog names, which may have been pruned.
    pub(crate) former: Vec<String>,
    /// Its reflog shows a commit that was made on it.
    pub(crate) has_own_work: bool,
    pub(crate) agents: Vec<String>,
    pub(crate) is_protected: bool,
    /// No pattern or session names it, so it is considered only if its tree goes.
    pub(crate) only_with_tree: bool,
    /// It is checked out in a finished tree, whose wait it shares.
    pub(crate) is_of_a_finished_tree: bool,
    /// `None` where something else holds it, so that no proof was looked for.
    pub(crate) landing: Option<Landing>,
}

/// Which branches of a repository a run considers.
#[derive(Debug, Default)]
pub(crate) struct Interest {
    pub(crate) by_pattern: bool,
    pub(crate) all: bool,
    pub(crate) of_sessions: HashSet<String>,
    /// Those of the trees that may go, each with whether its tree is finished.
    pub(crate) of_trees: HashMap<String, bool>,
    /// A tree may go, so the repository is read even if no branch is of interest.
    pub(crate) for_trees: bool,
    /// The question is about this branch alone.
    pub(crate) only: Option<String>,
}

pub(super) fn skip_key(common_dir: &Path) -> String {
    format!("repository {}", quote(common_dir))
}

/// Git replaces a ref's file whenever it moves the ref, which shows in the folder around it.
pub(super) fn skip_condition(common_dir: &Path) -> SkipCondition {
    let own = ["packed-refs", "reftable", "config", "HEAD", "worktrees"]
        .map(|name| common_dir.join(name));
    let admins = entries_in(&common_dir.join("worktrees")).map(|admin| admin.path().join("HEAD"));
    let mut watched: Vec<_> =
        own.into_iter().chain(admins).map(|it| WatchedPath::of(&it)).collect();
    let mut pending = vec![common_dir.join("refs/heads"), common_dir.join("refs/remotes")];
    while let Some(folder) = pending.pop() {
        watched.push(WatchedPath::of(&folder));
        let inner = entries_in(&folder).filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(inner.map(|it| it.path()));
    }
    SkipCondition::new(skip_key(common_dir), watched)
}

impl RepositoryFacts {
    /// No file of the repository shows the end of a session, or of a pin.
    pub(crate) fn skip_condition(&self, judge: Judge) -> Option<SkipCondition> {
        let is_shown = |hold: &Hold| !matches!(hold.kind, HoldKind::Pinned | HoldKind::Unknown);
        let is_settled = |branch| {
            judge.branch_standing(self, branch).holds.is_empty()
                && judge.branch(self, branch, &|_| false).holds().iter().all(is_shown)
        };
        (self.branches.len() >= MANY || self.branches.iter().all(is_settled))
            .then(|| skip_condition(&self.common_dir))
    }

    /// `None` if there is nothing of interest in it.
    pub(crate) fn read(
        env: &Environment,
        config: &Config,
        common_dir: &Path,
        path: &Path,
        interest: &Interest,
    ) -> ItemResult<Option<Self>> {
        let git = Git::in_git_dir(env, common_dir);
        let is_named = |name: &str| {
            interest.of_sessions.contains(name)
                || (interest.by_pattern && (interest.all || config.is_session_branch(name)))
        };
        let refs = git.refs(&["refs/heads", "refs/remotes", "refs/tags"])?;
        let is_wanted = |full: &&String| {
            refs[*full].target.is_none()
                && full
                    .strip_prefix(HEADS)
                    .filter(|name| interest.only.as_ref().is_none_or(|only| only == name))
                    .is_some_and(|name| is_named(name) || interest.of_trees.contains_key(name))
        };
        let wanted: Vec<_> = refs.keys().filter(is_wanted).cloned().collect();
        if wanted.is_empty() && !interest.for_trees {
            return Ok(None);
        }
        let settings = git.settings()?;
        let bases = Bases::find(config, &refs, &settings);
        let case = NameCase::of(common_dir, &settings);
        let reflogs = git.reflogs(&wanted)?;
        let written = |path: PathBuf| path.symlink_metadata().and_then(|file| file.modified()).ok();
        let moved =
            |full: &String| match reflogs.get(full).into_iter().flatten().map(|it| it.time).max() {
                // No entry is later than the file that holds it, whatever clock dated it.
                Some(logged) => Some(
                    written(common_dir.join("logs").join(full))
                        .map_or(logged, |file| file.min(logged)),
                ),
                None => written(common_dir.join(full)),
            };
        let moved: Vec<_> = wanted.iter().map(moved).collect();
        let undated = wanted.iter().zip(&moved).filter(|(_, moved)| moved.is_none());
        let committed: HashMap<_, _> =
            git.commit_dates(undated.map(|(full, _)| &refs[full].id))?.into_iter().collect();
        let branch = |(full, moved): (&String, Option<SystemTime>)| {
            let (name, reflog) =
                (&full[HEADS.len()..], reflogs.get(full).map_or(&[][..], Vec::as_slice));
            let seconds = committed.get(&refs[full].id).map_or(0, |&it| it.min(1 << 37));
            let moved = moved.unwrap_or(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
            BranchFacts {
                name: name.to_owned(),
                tip: refs[full].id.clone(),
                moved,
                former: reflog.iter().map(|entry| entry.commit.clone()).collect(),
                has_own_work: reflog.iter().any(ReflogEntry::is_own_work),
                agents: config.agents_of_branch(name).map(Into::into).collect(),
                is_protected: bases.protected.iter().any(|base| case.same(base, name))
                    || config.branches.protect.matches(name)
                    || (case == NameCase::Ignored
                        && config.branches.protect.matches_in_any_case(name)),
                only_with_tree: !is_named(name),
                is_of_a_finished_tree: interest.of_trees.get(name) == Some(&true),
                landing: None,
            }
        };
        let branches = wanted.iter().zip(moved).map(branch).collect();
        let checked_out = checked_out(env, common_dir);
        let has_a_session = (checked_out.iter().flatten())
            .any(|used| used.root != common_dir && config.is_session_branch(&used.branch));
        Ok(Some(Self {
            common_dir: common_dir.into(),
            path: path.into(),
            purpose: Purpose::of(common_dir, path, &settings, has_a_session),
            bases,
            settings,
            case,
            checked_out,
            branches,
            refs,
        }))
    }

    /// The working copies that need the branch with this name, as far as they could be read.
    pub(crate) fn uses_of(&self, name: &str) -> impl Iterator<Item = &CheckedOut> {
        self.checked_out.iter().flatten().filter(move |used| self.case.same(&used.branch, name))
    }

    /// Commits whose history will still be there when `going` has gone, so that the attic needs no copy.
    pub(crate) fn staying_history(&self, git: Git, going: &[&str]) -> Vec<String> {
        /// More commits than this are too many for a command line.
        const MOST: usize = 2_000;
        // The next shallow fetch cuts off all that is there now.
        if git.is_shallow() {
            return Vec::new();
        }
        let mut staying: Vec<_> = self.bases.lasting().map(|base| base.tip.clone()).collect();
        let local = self.bases.local().map(|base| base.tip.clone());
        match local.clone().or_else(|| git.head().ok().flatten()) {
            Some(tip) if staying.contains(&tip) => {}
            // With a remote that was never fetched, nothing else says what the history is.
            Some(tip) if staying.is_empty() && local.is_some() => staying.push(tip),
            // The local branch may yet be reset, but hardly to before all this work began.
            Some(tip) if going.len() <= MOST => {
                staying.extend(git.common_ancestor(&[going, &[&tip]].concat()).ok().flatten());
            }
            _ => {}
        }
        staying
    }

    /// Looks for proofs for the branches at the indexes `unheld`. Then says, for each group of
    /// `loose` commits, which only a worktree names, what holds that worktree.
    pub(crate) fn prove(
        &mut self,
        env: &Environment,
        config: &Config,
        forges: &Forges,
        unheld: &[usize],
        loose: &[&[String]],
    ) -> Vec<Vec<Reason>> {
        let git = Git::in_git_dir(env, &self.common_dir);
        let unsure: HashSet<_> =
            unheld.iter().map(|&index| format!("{HEADS}{}", self.branches[index].name)).collect();
        let staying: Vec<_> = self
            .refs
            .iter()
            .filter(|(name, found)| !unsure.contains(*name) && found.target.is_none())
            .map(|(_, found)| found.id.as_str())
            .collect();
        let mut commits: Vec<_> = loose.iter().copied().flatten().map(String::as_str).collect();
        if !commits.is_empty() {
            commits.extend(unheld.iter().map(|&index| self.branches[index].tip.as_str()));
        }
        commits.retain(|commit| {
            !self.bases.all().any(|base| base.tip == *commit && staying.contains(commit))
        });
        let at_risk = git.graph(&commits, &staying);

        let tip_of = |branch: &BranchFacts| Tip {
            commit: branch.tip.clone(),
            branch: Some(branch.name.clone()),
        };
        let mut tips: Vec<_> = unheld.iter().map(|&index| tip_of(&self.branches[index])).collect();
        let stranded = loose
            .iter()
            .copied()
            .flatten()
            .filter(|commit| at_risk.as_ref().is_ok_and(|graph| graph.has(commit)));
        tips.extend(stranded.map(|commit| Tip { commit: commit.clone(), branch: None }));
        let by_content = config.branches.content_proof;
        let prover = Prover { env, repository: self, by_content, forges };
        let landings = if tips.is_empty() { HashMap::new() } else { prover.prove(&tips) };

        for &index in unheld {
            self.branches[index].landing = landings.get(&self.branches[index].tip).cloned();
        }
        let needed: Vec<_> =
            match (Prover { env, repository: self, by_content, forges }).stood_on(&landings) {
                Ok(pairs) => pairs.into_iter().map(|(it, by)| (it, Reason::StoodOn(by))).collect(),
                Err(error) => {
                    self.landed().map(|(it, _)| (it, Reason::Unread(error.clone()))).collect()
                }
            };
        for (index, reason) in needed {
            self.branches[index].landing = Some(Landing::Needed(reason));
        }
        let is_landed = |commit: &str| matches!(landings.get(commit), Some(Landing::Landed(..)));
        let kept: Vec<_> = unheld
            .iter()
            .map(|&index| self.branches[index].tip.as_str())
            .filter(|tip| !is_landed(tip))
            .collect();
        let reason = |commits: &[String]| match &at_risk {
            Ok(graph) => {
                only_here(graph, commits.iter().filter(|commit| !is_landed(commit)), &kept)
            }
            Err(reason) => Some(Reason::Unread(reason.clone())),
        };
        let foreign = self.purpose.reason().filter(|_| self.purpose == Purpose::AnotherUsers);
        loose
            .iter()
            .map(|commits| reason(commits).into_iter().chain(foreign.clone()).collect())
            .collect()
    }
}

fn only_here<'c>(
    at_risk: &Graph,
    commits: impl Iterator<Item = &'c String>,
    kept_tips: &[&str],
) -> Option<Reason> {
    let loose = at_risk.reached_from(commits).difference(&at_risk.reached_from(kept_tips)).count();
    (loose > 0).then_some(Reason::LooseCommits(loose))
}
