//! Whether commits have landed: by ancestry, then by content, and only then by asking a forge.

use std::collections::HashMap;

use super::content;
use super::remembered::{Traces, Unlanded, UnlandedTips};
use super::survey::RepositoryFacts;
use crate::forge::{Forges, Tip};
use crate::git::Git;
use crate::model::text::{count, inert};
use crate::model::{Environment, ItemError, ItemResult, Proof, Reason};

#[derive(Clone, Debug)]
pub(crate) enum Landing {
    /// With its words, and for a proof by content, the commit of the base that completed it.
    Landed(Proof, String, Option<String>),
    Unlanded {
        detail: String,
        /// Why a proof that might have held could not be tried.
        doubt: Option<ItemError>,
    },
    /// It has landed, and must stay all the same.
    Needed(Reason),
    Unknown(ItemError),
}

pub(super) struct Prover<'a, 'f> {
    pub(super) env: &'a Environment,
    pub(super) repository: &'a RepositoryFacts,
    pub(super) by_content: bool,
    pub(super) forges: &'a Forges<'f>,
}

impl Prover<'_, '_> {
    fn git(&self) -> Git<'_> {
        Git::in_git_dir(self.env, &self.repository.common_dir)
    }

    /// By commit.
    pub(super) fn prove(&self, tips: &[Tip]) -> HashMap<String, Landing> {
        self.try_prove(tips).unwrap_or_else(|reason| {
            tips.iter().map(|tip| (tip.commit.clone(), Landing::Unknown(reason.clone()))).collect()
        })
    }

    fn try_prove(&self, tips: &[Tip]) -> ItemResult<HashMap<String, Landing>> {
        let (git, bases) = (self.git(), &self.repository.bases);
        let base_name = inert(&bases.all().next().ok_or(ItemError::NoDefaultBranch)?.name);
        let base_tips: Vec<_> = bases.all().map(|base| base.tip.as_str()).collect();
        let mut remembered = UnlandedTips::recall(self.env, self.repository, self.by_content);
        let mut left: Vec<_> = tips.iter().map(|tip| tip.commit.as_str()).collect();
        left.retain(|tip| !remembered.tips.contains_key(*tip));
        let beyond: Vec<_> = left.iter().copied().filter(|tip| !base_tips.contains(tip)).collect();
        let own = git.graph(&beyond, &base_tips)?;
        let mut landings = HashMap::new();
        for merged in left.extract_if(.., |tip| !own.has(tip)) {
            let base = if bases.has_others() { "a base branch" } else { "the default branch" };
            landings.insert(
                merged.to_owned(),
                Landing::Landed(Proof::Merged, format!("merged into {base}"), None),
            );
        }

        // A tip stays among these for as long as every base is sure that it has not landed.
        let traces_of = |&tip| (tip, Traces::of(&own.reached_from([tip])));
        let mut sure: HashMap<_, _> = left.iter().map(traces_of).collect();
        let (mut doubt, mut commits) = (None, 0);
        for base in bases.lasting().filter(|_| self.by_content) {
            let moved = (&*base.tip, remembered.earlier_tip(base));
            let found = if base_tips.iter().all(|tip| *tip == base.tip) {
                content::look_in(git, moved, &left, &own)
            } else {
                let own = git.graph(&left, &[&base.tip]);
                own.and_then(|own| content::look_in(git, moved, &left, &own))
            };
            let mut found = found.map_err(|reason| doubt = Some(reason)).unwrap_or_default();
            for (tip, commit) in found.landed {
                let detail =
                    format!("its change is in {} as of {}", inert(&base.name), &commit[..10]);
                landings.insert(
                    tip.to_owned(),
                    Landing::Landed(Proof::ContentLanded, detail, Some(commit)),
                );
            }
            left.retain(|tip| !landings.contains_key(*tip));
            sure.retain(|tip, traces| {
                found.unlanded.remove(tip).map(|its| traces.absorb(its)).is_some()
            });
            commits += found.commits;
        }
        for (tip, traces) in sure {
            remembered.add(tip, Unlanded { commits: own.reached_from([tip]).len(), traces });
        }
        remembered.store(self.env, (self.repository, self.by_content), commits);

        for remote in &bases.remotes {
            let open: Vec<_> =
                tips.iter().filter(|tip| !landings.contains_key(&tip.commit)).collect();
            let (merged, failure) = self.forges.merged(git, remote, &base_tips, &open);
            landings.extend(
                merged
                    .into_iter()
                    .map(|(tip, detail)| (tip, Landing::Landed(Proof::ForgeMerged, detail, None))),
            );
            doubt = doubt.or(failure);
        }
        for tip in tips.iter().map(|tip| tip.commit.as_str()) {
            let known = remembered.tips.get(tip).map(|its| its.commits);
            let commits = known.unwrap_or_else(|| own.reached_from([tip]).len());
            let detail = format!(
                "{} {} not landed in {base_name}",
                count(commits, "commit"),
                if commits == 1 { "has" } else { "have" }
            );
            landings
                .entry(tip.to_owned())
                .or_insert(Landing::Unlanded { detail, doubt: doubt.clone() });
        }
        Ok(landings)
    }
}
