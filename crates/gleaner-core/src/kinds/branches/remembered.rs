//! Remembers which tips had not landed as of which bases, so that a later run need look only at the
//! commits that the bases have gained.
//!
//! Only "not landed" is remembered. A tip that may have landed since is proven afresh.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::search::{ChangeSearch, FileVersions, OrderedHistory};
use super::survey::RepositoryFacts;
use crate::git::Git;
use crate::git::history::{Change, Graph};
use crate::kinds::bases::BaseBranch;
use crate::model::report::timestamp;
use crate::model::text::quote;
use crate::model::{Environment, ItemResult};
use crate::state::hints;

/// After this, all is proven afresh: a partial clone may have fetched a blob that a proof lacked.
const TRUSTED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// With fewer tips and commits than this, proving takes no longer than remembering.
const WORTH_WHILE: usize = 500;

/// Stands for a commit's id or a path. Two that collide only cost a closer look.
fn short_hash(name: &(impl Hash + ?Sized)) -> u32 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    u32::try_from(hasher.finish() >> 32).unwrap_or_default()
}

/// What a base must gain for a tip to land: one of its own commits, or one of its changes.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Traces {
    commits: HashSet<u32>,
    /// The changes, each as the later and the earlier commit.
    pairs: HashSet<(String, String)>,
    paths: HashSet<u32>,
}

impl Traces {
    pub(super) fn of(commits: &HashSet<&str>) -> Self {
        Self {
            commits: commits.iter().map(|&commit| short_hash(commit)).collect(),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, (later, earlier): (&str, &str), changes: &[Change]) {
        self.pairs.insert((later.into(), earlier.into()));
        self.paths.extend(changes.iter().map(|change| short_hash(change.path.as_os_str())));
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.commits.extend(other.commits);
        self.pairs.extend(other.pairs);
        self.paths.extend(other.paths);
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Unlanded {
    /// How many of its commits no base has.
    pub(super) commits: usize,
    pub(super) traces: Traces,
}

#[derive(Serialize, Deserialize)]
pub(super) struct UnlandedTips {
    since: Timestamp,
    /// The tip of each base, by its name and by whether it is lasting.
    bases: BTreeMap<String, String>,
    pub(super) tips: HashMap<String, Unlanded>,
    #[serde(skip)]
    has_changed: bool,
    #[serde(skip)]
    is_stored: bool,
    /// The `bases` as they were last time.
    #[serde(skip)]
    earlier: BTreeMap<String, String>,
}

fn key(repository: &RepositoryFacts, by_content: bool) -> String {
    // The short hashes of another build may differ.
    format!("unlanded {} {by_content} {}", quote(&repository.common_dir), short_hash("gleaner"))
}

impl UnlandedTips {
    /// What still holds as the bases are now.
    pub(super) fn recall(
        env: &Environment,
        repository: &RepositoryFacts,
        by_content: bool,
    ) -> Self {
        let lasting =
            repository.bases.lasting().map(|base| (format!("lasting {}", base.name), base));
        let all = repository.bases.all().map(|base| (format!("base {}", base.name), base));
        let bases = lasting.chain(all).map(|(name, base)| (name, base.tip.clone())).collect();
        let since = timestamp(env.now());
        let fresh = Self {
            since,
            bases,
            tips: HashMap::new(),
            has_changed: false,
            is_stored: false,
            earlier: BTreeMap::new(),
        };
        let Some(mut old) = hints::recall::<Self>(env, &key(repository, by_content)) else {
            return fresh;
        };
        let ids: HashSet<_> = repository.refs.values().map(|found| &found.id).collect();
        old.tips.retain(|tip, _| ids.contains(tip));
        let age = since.duration_since(old.since);
        let git = Git::in_git_dir(env, &repository.common_dir);
        if (SignedDuration::ZERO..TRUSTED_FOR).contains(&age)
            && old.bases.keys().eq(fresh.bases.keys())
            && old.follow(git, &fresh.bases).unwrap_or(false)
        {
            let has_changed = old.bases != fresh.bases;
            return Self {
                since: old.since,
                tips: old.tips,
                earlier: old.bases,
                has_changed,
                is_stored: true,
                ..fresh
            };
        }
        Self { has_changed: true, is_stored: true, ..fresh }
    }

    /// Forgets each tip that may have landed in what the bases have gained. False if one was rewritten.
    fn follow(&mut self, git: Git, bases: &BTreeMap<String, String>) -> ItemResult<bool> {
        let moves: HashSet<_> = self.bases.values().cloned().zip(bases.values()).collect();
        for (old, new) in moves.into_iter().filter(|(old, new)| old != *new) {
            let gained = git.graph(&[new], &[&old])?;
            if !gained.parents.values().flatten().any(|parent| *parent == old) {
                return Ok(false);
            }
            self.forget_what_may_be_in(git, &gained)?;
        }
        Ok(true)
    }

    fn forget_what_may_be_in(&mut self, git: Git, gained: &Graph) -> ItemResult<()> {
        let commits: HashSet<_> =
            gained.order.iter().map(|commit| short_hash(commit.as_str())).collect();
        self.tips.retain(|_, its| its.traces.commits.is_disjoint(&commits));

        let history = OrderedHistory::new(gained);
        let watched: HashSet<_> = self.tips.values().flat_map(|its| &its.traces.paths).collect();
        let steps = history.steps(git, 0, &|path| watched.contains(&short_hash(path)))?;
        let touched: HashSet<_> =
            steps.iter().map(|(_, it)| short_hash(it.path.as_os_str())).collect();
        let (tips, pairs): (Vec<_>, Vec<_>) = (self.tips.iter())
            .filter(|(_, its)| !its.traces.paths.is_disjoint(&touched))
            .flat_map(|(tip, its)| its.traces.pairs.iter().map(move |pair| (tip, pair)))
            .map(|(tip, (later, earlier))| (tip.clone(), (later.as_str(), earlier.as_str())))
            .unzip();
        let changes =
            git.changes(&pairs, &|path| touched.contains(&short_hash(path.as_os_str())))?;
        let versions = FileVersions::new(&steps);
        let mut search = ChangeSearch::new(git, &history, &versions);
        for (tip, changes) in tips.iter().zip(&changes) {
            git.check_stopped()?;
            search.begin_branch();
            if search.may_have_one(changes) {
                self.tips.remove(tip);
            }
        }
        Ok(())
    }

    /// Where a lasting base stood last time, if it has moved since.
    pub(super) fn earlier_tip(&self, base: &BaseBranch) -> Option<&str> {
        self.earlier
            .get(&format!("lasting {}", base.name))
            .filter(|&it| *it != base.tip)
            .map(String::as_str)
    }

    pub(super) fn add(&mut self, tip: &str, unlanded: Unlanded) {
        self.tips.insert(tip.to_owned(), unlanded);
        self.has_changed = true;
    }

    /// `commits` is how many of the bases' commits this run had to look through.
    pub(super) fn store(
        &self,
        env: &Environment,
        (repository, by_content): (&RepositoryFacts, bool),
        commits: usize,
    ) {
        // The next fetch may give a shallow clone's commits other ancestors.
        if self.has_changed
            && (self.is_stored || self.tips.len() + commits >= WORTH_WHILE)
            && !Git::in_git_dir(env, &repository.common_dir).is_shallow()
        {
            hints::remember(env, &key(repository, by_content), self);
        }
    }
}
