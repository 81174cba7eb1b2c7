//! For the offers: which trees `--shelve` would take, and what each would put on the shelf.
//!
//! This must cost an ordinary dry run little. A worktree that would fit even if each file that is not simply
//! its blob were its own needs no further look. Any other tree is estimated, but only its large files are read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::survey::estimate;
use crate::backup::shelf;
use crate::git::Git;
use crate::kinds::trees::survey::TreeFacts;
use crate::kinds::{Reading, Survey};
use crate::model::reason::Unsaved;
use crate::model::{Environment, Reason};

/// A committed file below this share of the limit is taken to be unchanged.
const SMALL_SHARE: u64 = 100;

impl Survey {
    /// Call it once the repositories have been read.
    pub(crate) fn forecast_shelving(&mut self, reading @ Reading { context, observer }: Reading) {
        if !self.request.makes_offers() {
            return;
        }
        let due: Vec<_> = (0..self.trees.len())
            .filter(|&tree| self.only_lacks_an_estimate(&self.trees[tree]))
            .collect();
        if due.is_empty() {
            return;
        }
        let limit = shelf::limit(&context.env, &context.config).unwrap_or(u64::MAX);
        let histories = self.history_bytes(&context.env, due.iter().map(|&tree| &self.trees[tree]));
        let forecast = |facts: &TreeFacts| {
            let common_dir = facts.tree.checkout().map(|checkout| &*checkout.common_dir);
            let is_simple = |reason: &Reason| !matches!(reason, Reason::SubmoduleCommits(_));
            let contents = facts.contents.as_ref().filter(|its| its.reasons.iter().all(is_simple));
            let quick = contents.zip(common_dir.and_then(|its| histories.get(its))).and_then(
                |(contents, &(all, trees))| {
                    let own = contents.unsaved_bytes + contents.copied_bytes();
                    let is_walked = contents.modules.is_empty()
                        && contents.unsaved.iter().all(|(_, how)| *how != Unsaved::NowAFolder);
                    let length = |(file, _): &(PathBuf, _)| {
                        facts.tree.path.join(file).symlink_metadata().map_or(0, |it| it.len())
                    };
                    let doubtful = if is_walked {
                        contents.converted.iter().map(length).sum()
                    } else {
                        facts.body.usage.allocated()
                    };
                    let most = doubtful + own + contents.history_bytes + all;
                    (most <= limit).then_some(own + all / trees)
                },
            );
            quick.or_else(|| {
                estimate(reading, &self.inventory, facts, limit / SMALL_SHARE)
                    .ok()
                    .map(|its| its.bytes)
            })
        };
        let wanted = due.into_par_iter().filter(|_| !observer.should_stop());
        let forecasts: Vec<_> = wanted.map(|tree| (tree, forecast(&self.trees[tree]))).collect();
        for (tree, bytes) in forecasts {
            self.trees[tree].shelf_forecast = bytes;
        }
    }

    /// For each repository, what the commits of all these worktrees take, and how many those are.
    fn history_bytes<'s>(
        &'s self,
        env: &Environment,
        trees: impl Iterator<Item = &'s TreeFacts>,
    ) -> HashMap<&'s Path, (u64, u64)> {
        let mut grouped: HashMap<&Path, Vec<_>> = HashMap::new();
        for (checkout, contents) in
            trees.filter_map(|facts| facts.tree.checkout().zip(facts.contents.as_ref()))
        {
            grouped.entry(&checkout.common_dir).or_default().push(contents);
        }
        let lasting = self
            .repositories
            .par_iter()
            .filter(|its| self.inventory.is_lasting(env, &its.common_dir));
        let sized = lasting.filter_map(|repository| {
            let trees = grouped.get(&*repository.common_dir)?;
            let commits: Vec<_> = trees.iter().flat_map(|contents| contents.commits()).collect();
            let bases: Vec<_> = repository.bases.all().map(|base| base.tip.as_str()).collect();
            let bytes =
                Git::in_git_dir(env, &repository.common_dir).pack_size(&commits, &bases).ok()?;
            Some((&*repository.common_dir, (bytes, trees.len() as u64)))
        });
        sized.collect()
    }
}
