//! Which branches stand on which. Once `part-1` has been squashed, its name is all that says where the
//! commits of `part-2` begin, as in `git rebase --onto main part-1`.

use std::collections::{HashMap, HashSet};

use super::landing::{Landing, Prover};
use super::survey::RepositoryFacts;
use crate::forge::Tip;
use crate::git::Git;
use crate::git::refs::HEADS;
use crate::model::{ItemResult, Proof};

impl Prover<'_, '_> {
    /// Each branch that has landed, by index, with a branch that stands on it and has not.
    pub(super) fn stood_on(
        &self,
        known: &HashMap<String, Landing>,
    ) -> ItemResult<Vec<(usize, String)>> {
        let facts = self.repository;
        let mut pairs = facts.followers();
        pairs.extend(facts.descendants(Git::in_git_dir(self.env, &facts.common_dir))?);
        let tip = |name: &str| facts.refs.get(&format!("{HEADS}{name}"));
        let names: HashSet<_> = pairs.iter().map(|&(_, name)| name).collect();
        let unproven = names.into_iter().filter_map(|name| {
            let found = tip(name).filter(|found| !known.contains_key(&found.id))?;
            Some(Tip { commit: found.id.clone(), branch: Some(name.into()) })
        });
        let unproven: Vec<_> = unproven.collect();
        let more = if unproven.is_empty() { HashMap::new() } else { self.prove(&unproven) };
        let is_open = |name: &str| {
            tip(name).is_some_and(|found| {
                !matches!(known.get(&found.id).or(more.get(&found.id)), Some(Landing::Landed(..)))
            })
        };
        let open = pairs.into_iter().filter(|(_, name)| is_open(name));
        let mut open: Vec<_> = open.map(|(index, name)| (index, name.to_owned())).collect();
        open.sort();
        open.dedup_by_key(|&mut (index, _)| index);
        Ok(open)
    }
}

impl RepositoryFacts {
    /// The branches that have landed, each with its index and its proof.
    pub(super) fn landed(&self) -> impl Iterator<Item = (usize, Proof)> {
        self.branches.iter().enumerate().filter_map(|(index, branch)| match branch.landing {
            Some(Landing::Landed(proof, ..)) => Some((index, proof)),
            _ => None,
        })
    }

    /// The branches whose upstream is a landed local branch.
    fn followers(&self) -> Vec<(usize, &str)> {
        let set = |suffix: &'static str| {
            self.settings.iter().filter_map(move |(key, value)| {
                Some((key.strip_prefix("branch.")?.strip_suffix(suffix)?, value.as_deref()?))
            })
        };
        let local: HashSet<_> =
            set(".remote").filter(|&(_, remote)| remote == ".").map(|(name, _)| name).collect();
        let follower = |(name, upstream): (_, &str)| {
            let upstream = upstream.strip_prefix(HEADS).unwrap_or(upstream);
            let (index, _) = self.landed().find(|&(it, _)| self.branches[it].name == upstream)?;
            Some((index, name))
        };
        set(".merge").filter(|(name, _)| local.contains(name)).filter_map(follower).collect()
    }

    /// The branches that go on from the tip of a landed one. A tip that was merged needs no name, since
    /// the base itself has it.
    fn descendants(&self, git: Git) -> ItemResult<Vec<(usize, &str)>> {
        let rewritten = self.landed().filter(|&(_, proof)| proof != Proof::Merged);
        let rewritten: Vec<_> = rewritten.map(|(it, _)| (it, &*self.branches[it].tip)).collect();
        if rewritten.is_empty() {
            return Ok(Vec::new());
        }
        let heads = self.refs.iter().filter(|(_, found)| found.target.is_none());
        let heads: Vec<_> =
            heads.filter_map(|(full, its)| Some((full.strip_prefix(HEADS)?, &*its.id))).collect();
        let tips: Vec<_> = heads.iter().map(|&(_, tip)| tip).collect();
        let bases: Vec<_> = self.bases.all().map(|base| &*base.tip).collect();
        let graph = git.graph(&tips, &bases)?;

        let lower_tips: HashSet<_> = rewritten.iter().map(|&(_, tip)| tip).collect();
        let mut above = HashSet::new();
        for commit in &graph.order {
            let mut parents = graph.parents[commit].iter().map(String::as_str);
            if parents.any(|parent| lower_tips.contains(parent) || above.contains(parent)) {
                above.insert(commit.as_str());
            }
        }
        let mut pairs = Vec::new();
        for (name, tip) in heads.into_iter().filter(|(_, tip)| above.contains(tip)) {
            let below = graph.reached_from([tip]);
            let under =
                rewritten.iter().filter(|&&(_, lower)| lower != tip && below.contains(lower));
            pairs.extend(under.map(|&(index, _)| (index, name)));
        }
        Ok(pairs)
    }
}
