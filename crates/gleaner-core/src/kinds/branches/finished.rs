//! Finds the worktrees whose own work has landed, with nothing begun in them since.
//!
//! A tree's own work is the last commit that its reflog shows to have been made there, or else its
//! uncommitted change. A tree that has only followed a base has neither. Whatever cannot be read is no
//! evidence, and leaves the tree to its usual waits.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;

use super::landing::{Landing, Prover};
use super::search::{ChangeSearch, FileVersions, OrderedHistory};
use super::survey::{Interest, RepositoryFacts};
use crate::config::Context;
use crate::forge::{Forges, Tip};
use crate::git::Git;
use crate::git::content::{Mode, Stored};
use crate::git::history::Change;
use crate::git::layout::Checkout;
use crate::git::refs::{REFTABLE, ReflogEntry};
use crate::kinds::trees::contents::Depth;
use crate::kinds::trees::survey::{Landed, TreeFacts};
use crate::kinds::{Reading, Survey, TreeId};
use crate::model::reason::Unsaved;
use crate::model::text::inert;
use crate::model::{Environment, Proof};
use crate::state::ledger::forges::StoredAnswers;
use crate::state::skip_cache::WatchedPath;

/// An uncommitted change of more bytes than this is not looked for.
const LARGEST_CHANGE: u64 = 32 << 20;

/// What a tree's reflog says.
struct Trail {
    head: ReflogEntry,
    /// The last commit that was made there.
    own: Option<String>,
    /// Another branch or commit has been checked out since that one.
    has_moved_on: bool,
    /// When a branch was last checked out since, be it at that very commit.
    switched: Option<SystemTime>,
}

impl Trail {
    fn read(env: &Environment, checkout: &Checkout) -> Option<Self> {
        let log = Git::in_checkout(env, checkout).head_reflog().ok()?;
        let last = log.iter().position(ReflogEntry::is_own_work);
        let since = &log[..last.unwrap_or(0)];
        let on_that_line = since.iter().rev().take_while(|entry| !entry.is_checkout());
        let merge = on_that_line.filter(|entry| entry.is_merge()).last();
        let own = merge.or(last.map(|last| &log[last])).map(|entry| entry.commit.clone());
        let has_moved_on =
            since.iter().any(ReflogEntry::is_checkout) && own.as_ref() != Some(&log[0].commit);
        let switched = since.iter().find(|entry| entry.is_checkout()).map(|entry| entry.time);
        Some(Self { head: log.into_iter().next()?, own, has_moved_on, switched })
    }
}

/// A tree of which nothing that is committed is waiting to land.
struct Candidate {
    head: String,
    /// How its own commit has landed, if it has one, and when.
    own: Option<(String, SystemTime)>,
}

impl Survey {
    pub(crate) fn find_landed_trees(
        &mut self,
        trees: &[TreeId],
        reading @ Reading { context, observer }: Reading,
    ) {
        let answers = StoredAnswers(&context.env);
        let forges = Forges::new(context, &answers, self.request.offline);
        let mut grouped: HashMap<&Path, Vec<(TreeId, &TreeFacts)>> = HashMap::new();
        for (&id, checkout) in trees.iter().filter_map(|id| Some((id, self[*id].tree.checkout()?)))
        {
            grouped.entry(&checkout.common_dir).or_default().push((id, &self[id]));
        }
        let prove = |(common_dir, trees): (&Path, Vec<_>)| {
            let interest = Interest { for_trees: true, ..Interest::default() };
            let repository = RepositoryFacts::read(
                &context.env,
                &context.config,
                common_dir,
                common_dir,
                &interest,
            )
            .ok()??;
            let watched = repository.files_of_bases();
            let candidates = repository.candidates(context, &forges, &trees);
            Some((repository, watched, candidates))
        };
        let proven: Vec<_> =
            grouped.into_par_iter().filter(|_| !observer.should_stop()).filter_map(prove).collect();

        let candidates = proven.iter().flat_map(|(.., trees)| trees).filter(|(_, it)| it.is_some());
        let mut due: Vec<_> = candidates.map(|(id, _)| *id).collect();
        for (_, watched, trees) in &proven {
            for &(id, _) in trees {
                self[id].awaited_bases.clone_from(watched);
            }
        }
        // A tree counts as finished only once every file has been read.
        for depth in [Depth::UntilItIsKept, Depth::EveryFile] {
            self.peek(&due, depth, reading);
            due.sort_unstable();
            let decide = |repository: &RepositoryFacts,
                          (id, candidate): &(TreeId, Option<Candidate>)| {
                due.binary_search(id).ok()?;
                Some((*id, repository.landed_as_it_is(context, &self[*id], candidate.as_ref()?)?))
            };
            let decided: Vec<_> = (proven.par_iter())
                .flat_map(|(repository, _, trees)| {
                    trees.par_iter().filter_map(move |it| decide(repository, it))
                })
                .collect();
            due.clear();
            for (id, landed) in decided {
                if self[id].peeked.as_ref().is_some_and(|it| it.is_partial) {
                    due.push(id);
                } else {
                    (self[id].landed, self[id].awaited_bases) = (Some(landed), Vec::new());
                }
            }
        }
    }
}

impl RepositoryFacts {
    /// One of these changes whenever a base moves.
    fn files_of_bases(&self) -> Vec<WatchedPath> {
        let own = self.bases.all().map(|base| &*base.full_name);
        own.chain(["packed-refs", REFTABLE])
            .map(|name| WatchedPath::of(&self.common_dir.join(name)))
            .collect()
    }

    fn candidates(
        &self,
        Context { env, config }: &Context,
        forges: &Forges,
        trees: &[(TreeId, &TreeFacts)],
    ) -> Vec<(TreeId, Option<Candidate>)> {
        let trail = |facts: &TreeFacts| {
            let mut trail = Trail::read(env, facts.tree.checkout()?)?;
            let is_on_its_own =
                facts.branch.as_ref().is_some_and(|name| !self.bases.protected.contains(name));
            let is_on_a_new_branch = trail.has_moved_on && is_on_its_own;
            trail.switched = trail.switched.filter(|_| is_on_its_own);
            // No base has gained anything that an uncommitted change could be.
            let is_up_to_date = self.bases.all().all(|base| base.tip == trail.head.commit);
            (!is_on_a_new_branch && (trail.own.is_some() || !is_up_to_date)).then_some(trail)
        };
        let trails: Vec<_> = trees.iter().map(|(_, facts)| trail(facts)).collect();
        let mut tips = Vec::new();
        for ((_, facts), trail) in trees.iter().zip(&trails) {
            let Some(Trail { head, own, .. }) = trail else { continue };
            let earlier = own.iter().filter(|&own| *own != head.commit);
            let commits = [&head.commit].into_iter().chain(earlier).cloned();
            tips.extend(commits.map(|commit| Tip { commit, branch: facts.branch.clone() }));
        }
        // Git may have pruned a commit that only a reflog names.
        let git = Git::in_git_dir(env, &self.common_dir);
        let existing =
            git.existing_commits(&tips.iter().map(|tip| &*tip.commit).collect::<Vec<_>>());
        tips.retain(|tip| existing.as_ref().is_ok_and(|all| all.contains(&tip.commit)));
        let prover =
            Prover { env, repository: self, by_content: config.branches.content_proof, forges };
        let landings = if tips.is_empty() { HashMap::new() } else { prover.prove(&tips) };

        let candidate = |Trail { head, own, switched, .. }: Trail| {
            let landed = |commit: &String| match landings.get(commit)? {
                Landing::Landed(proof, detail, by) => Some((*proof, detail.clone(), by.clone())),
                _ => None,
            };
            landed(&head.commit)?;
            let own = match own {
                Some(own) => {
                    let (proof, detail, by) = landed(&own)?;
                    Some((detail, self.landed_at(git, &own, proof, by).unwrap_or(head.time)))
                }
                None => None,
            };
            // A branch from before the landing may be the one that was pushed. A later one is for something new.
            let has_begun_more = own.as_ref().is_some_and(|(_, landed)| switched > Some(*landed));
            (!has_begun_more).then_some(Candidate { head: head.commit, own })
        };
        let candidates: Vec<_> = trails.into_par_iter().map(|trail| candidate(trail?)).collect();
        trees.iter().map(|&(id, _)| id).zip(candidates).collect()
    }

    /// The date of the commit `by` which a base gained `own`.
    fn landed_at(
        &self,
        git: Git,
        own: &str,
        proof: Proof,
        by: Option<String>,
    ) -> Option<SystemTime> {
        let base = self.bases.all().next()?;
        let by = if proof == Proof::Merged { git.merged_by(own, &base.tip).ok()? } else { by? };
        let (_, seconds) = git.commit_dates([by]).ok()?.pop()?;
        // A commit's date is cut to the second, and may be by a clock that is ahead.
        let dated =
            SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds.saturating_add(1)))?;
        let moved = self
            .bases
            .all()
            .filter_map(|base| modified(&self.common_dir.join("logs").join(&base.full_name)));
        Some(moved.max().map_or(dated, |moved| moved.min(dated)))
    }

    /// Whether the files of a candidate leave it finished.
    fn landed_as_it_is(
        &self,
        context: &Context,
        facts: &TreeFacts,
        candidate: &Candidate,
    ) -> Option<Landed> {
        let contents =
            facts.peeked.as_ref().filter(|it| it.head == candidate.head && it.is_at_rest())?;
        let open: Vec<_> =
            contents.unsaved.iter().filter(|(_, how)| *how != Unsaved::Ignored).cloned().collect();
        let is_an_old_draft = |landed: SystemTime, (file, how): &(PathBuf, Unsaved)| {
            *how == Unsaved::Untracked
                && modified(&facts.tree.path.join(file)).is_some_and(|date| date <= landed)
        };
        match &candidate.own {
            Some((how, landed)) if open.iter().all(|file| is_an_old_draft(*landed, file)) => {
                Some(Landed { how: how.clone(), is_uncommitted: false })
            }
            _ if !context.config.branches.content_proof => None,
            _ => {
                // New files do not count as unsaved once the main checkout has them.
                let new = || {
                    contents
                        .untracked_copies
                        .iter()
                        .map(|file| (file.clone(), Unsaved::Untracked))
                        .collect()
                };
                let change = if open.is_empty() { new() } else { open };
                let how =
                    self.base_that_has(&context.env, (&facts.tree.path, &contents.head), &change)?;
                Some(Landed { how, is_uncommitted: true })
            }
        }
    }

    /// Says where a base has received the whole uncommitted change of a tree, if one has.
    fn base_that_has(
        &self,
        env: &Environment,
        (tree, head): (&Path, &str),
        change: &[(PathBuf, Unsaved)],
    ) -> Option<String> {
        change.first()?;
        let git = Git::in_git_dir(env, &self.common_dir);
        let mut room = LARGEST_CHANGE;
        let committed = git.files_of(head).ok()?;
        let (mut changes, mut texts) = (Vec::new(), Vec::new());
        for (file, how) in change {
            let after = match how {
                // What is staged is in the files too, or else was an earlier form of them.
                Unsaved::Staged => continue,
                Unsaved::Deleted => None,
                _ => {
                    let found = gleaner_fs::stat(&tree.join(file))
                        .ok()
                        .filter(|it| it.kind == gleaner_fs::FileKind::File)?;
                    let bytes = gleaner_fs::read_bounded(&tree.join(file), room).ok()?;
                    room = room.checked_sub(bytes.len() as u64)?;
                    let mode =
                        if found.permissions & 0o100 == 0 { Mode::File } else { Mode::Executable };
                    let stored = Stored::of_file(&bytes, mode, head).ok()?;
                    texts.push((stored.id.clone(), bytes));
                    Some(stored)
                }
            };
            changes.push(Change {
                path: file.clone(),
                before: committed.get(file).cloned(),
                after,
            });
        }
        let paths: std::collections::HashSet<_> =
            changes.iter().map(|it| it.path.as_os_str()).collect();
        self.bases.lasting().find_map(|base| {
            let fork = git.common_ancestor(&[head, &base.tip]).ok()??;
            let history = git.graph(&[&base.tip], &[&fork]).ok()?;
            let line = OrderedHistory::new(&history);
            let steps = line.steps(git, 0, &|path| paths.contains(path)).ok()?;
            let versions = FileVersions::new(&steps);
            let mut search = ChangeSearch::new(git, &line, &versions);
            for (id, bytes) in &texts {
                search.comparer.learn(id, bytes);
            }
            search.begin_branch();
            let commit = search.find(&changes, &fork)?;
            Some(format!(
                "its uncommitted change is in {} as of {}",
                inert(&base.name),
                &commit[..10]
            ))
        })
    }
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.symlink_metadata().and_then(|found| found.modified()).ok()
}
