//! Chooses the repositories to read, and ties their branches to the trees that may go.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::config::Context;
use crate::forge::Forges;
use crate::git::Git;
use crate::git::layout::main_checkout;
use crate::kinds::Survey;
use crate::kinds::branches::survey::{Interest, RepositoryFacts, skip_condition, skip_key};
use crate::kinds::trees::contents::Contents;
use crate::kinds::trees::survey::TreeFacts;
use crate::model::{Environment, Kind, Observer, Reason, trace};
use crate::state::ledger::forges::StoredAnswers;

/// The repository of a tree whose files were read.
fn examined(facts: &TreeFacts) -> Option<&PathBuf> {
    facts.contents.as_ref().and(facts.tree.checkout()).map(|checkout| &checkout.common_dir)
}

/// About what each tree's commits would take in the attic. Where git cannot say, packing them will fail.
fn history_sizes(env: &Environment, repository: &RepositoryFacts, trees: &[&Contents]) -> Vec<u64> {
    /// Below this much for each tree, one question about all of them is exact enough.
    const SMALL: u64 = 256 << 10;
    let git = Git::in_git_dir(env, &repository.common_dir);
    let going = || trees.iter().filter(|tree| tree.reasons.is_empty());
    let commits = Vec::from_iter(going().flat_map(|tree| tree.commits()).collect::<BTreeSet<_>>());
    if !git.is_shallow()
        && commits.iter().all(|commit| repository.bases.lasting().any(|base| base.tip == *commit))
    {
        return vec![0; trees.len()];
    }
    let staying = repository.staying_history(git, &commits);
    let staying: Vec<_> = staying.iter().map(String::as_str).collect();
    let size = |commits: &[&str]| git.pack_size(commits, &staying).unwrap_or(0);
    let mean = size(&commits) / going().count().max(1) as u64;
    let each = |tree: &&Contents| {
        if mean < SMALL || !tree.reasons.is_empty() {
            mean
        } else {
            size(&tree.commits().collect::<Vec<_>>())
        }
    };
    trees.iter().map(each).collect()
}

impl Survey {
    /// As far as is known before its commits have been looked for.
    fn may_go(&self, facts: &TreeFacts) -> bool {
        self.judge().tree(facts, &self.judge().tree_holds(facts)).is_some_and(|it| it.is_reclaim())
    }

    fn interests(&self) -> BTreeMap<PathBuf, Interest> {
        let request = &self.request;
        let mut interests: BTreeMap<PathBuf, Interest> = BTreeMap::new();
        for (facts, common_dir) in
            self.trees.iter().filter_map(|facts| Some((facts, examined(facts)?)))
        {
            let interest = interests.entry(common_dir.clone()).or_default();
            interest.for_trees = true;
            interest.of_trees.extend(
                (facts
                    .branch
                    .clone()
                    .filter(|_| self.may_go(facts) && request.wants(Kind::Branch)))
                .map(|name| (name, self.judge().finish(facts).is_some())),
            );
        }
        if !request.wants(Kind::Branch) {
            return interests;
        }
        for common_dir in self
            .inventory
            .repositories
            .keys()
            .filter(|key| self.inventory.covers_repository(&self.scope, key))
        {
            let interest = interests.entry(common_dir.clone()).or_default();
            (interest.by_pattern, interest.all) = (true, request.all_branches);
            interest.only.clone_from(&request.branch);
        }
        for lease in self.live.leases().iter().filter(|lease| !lease.branches.is_empty()) {
            for common_dir in
                lease.repositories().filter(|&path| self.scope.covers(path) && path.is_dir())
            {
                interests
                    .entry(common_dir.clone())
                    .or_default()
                    .of_sessions
                    .extend(lease.branches.iter().cloned());
            }
        }
        // A clone's branches go onto the shelf with it.
        let clones = self.trees.iter().filter(|facts| facts.fits_the_shelf());
        for clone in clones.filter_map(|facts| facts.tree.checkout()).filter(|its| !its.is_linked())
        {
            interests.remove(&clone.common_dir);
        }
        interests
    }

    pub(crate) fn read_repositories(&mut self, context: &Context, observer: &dyn Observer) {
        let Context { env, config } = context;
        let answers = StoredAnswers(env);
        let forges = Forges::new(context, &answers, self.request.offline);
        let going: HashSet<&Path> = self
            .trees
            .iter()
            .filter(|facts| self.may_go(facts))
            .map(|facts| &*facts.tree.path)
            .collect();
        let mut of_repository: BTreeMap<&PathBuf, Vec<usize>> = BTreeMap::new();
        for (tree, common_dir) in
            self.trees.iter().enumerate().filter_map(|(tree, facts)| Some((tree, examined(facts)?)))
        {
            of_repository.entry(common_dir).or_default().push(tree);
        }
        let read = |(common_dir, interest): (PathBuf, Interest)| {
            let trees = of_repository.get(&common_dir).cloned().unwrap_or_default();
            let main = self
                .inventory
                .repositories
                .get(&common_dir)
                .and_then(|repository| repository.main.as_deref());
            let path = main.or(main_checkout(&common_dir)).unwrap_or(&common_dir);
            trace::read("repository", &common_dir);
            let proven = RepositoryFacts::read(env, config, &common_dir, path, &interest).and_then(
                |facts| {
                    if facts.is_none() && interest.by_pattern && self.may_fill_the_skip_cache() {
                        skip_condition(&common_dir).store(context);
                    }
                    let Some(mut facts) = facts else { return Ok(None) };
                    let is_unheld = |&branch: &usize| {
                        self.judge()
                            .branch_holds(&facts, &facts.branches[branch], &|root| {
                                going.contains(root)
                            })
                            .is_empty()
                    };
                    let unheld: Vec<_> = (0..facts.branches.len()).filter(is_unheld).collect();
                    if !(unheld.is_empty() && trees.is_empty()) {
                        let check = || Git::in_git_dir(env, &common_dir).check_refs();
                        self.accepted.get(&common_dir).cloned().unwrap_or_else(check)?;
                    }
                    let loose: Vec<_> = trees
                        .iter()
                        .flat_map(|&tree| &self.trees[tree].contents)
                        .map(|contents| &contents.loose[..])
                        .collect();
                    let holds = facts.prove(env, config, &forges, &unheld, &loose);
                    let contents = trees.iter().flat_map(|&tree| &self.trees[tree].contents);
                    let sizes = history_sizes(env, &facts, &contents.collect::<Vec<_>>());
                    Ok(Some((facts, holds.into_iter().zip(sizes).collect::<Vec<_>>())))
                },
            );
            (trees, proven)
        };
        let results: Vec<_> = self
            .interests()
            .into_par_iter()
            .filter(|_| !observer.should_stop())
            .filter(|(path, interest)| {
                interest.for_trees
                    || !interest.of_sessions.is_empty()
                    || !self.skip_cache.has(context, &skip_key(path))
            })
            .map(read)
            .collect();
        for (trees, proven) in results {
            let holds = match proven {
                Ok(None) => continue,
                Ok(Some((facts, holds))) => {
                    self.repositories.push(facts);
                    holds
                }
                Err(reason) => {
                    self.warnings.push(format!("{reason}; its branches are kept"));
                    vec![(vec![Reason::Unread(reason)], 0); trees.len()]
                }
            };
            for (tree, (holds, history_bytes)) in trees.into_iter().zip(holds) {
                if let Some(contents) = &mut self.trees[tree].contents {
                    contents.reasons.extend(holds);
                    contents.history_bytes += history_bytes;
                }
            }
        }
        self.warnings.extend(forges.warnings());
    }
}
