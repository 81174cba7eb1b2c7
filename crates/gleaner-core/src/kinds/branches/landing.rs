//! Whether commits have landed: by ancestry, then by content, and only then by asking a forge.

use std::collections::HashMap;

use super::bases::Bases;
use super::content;
use crate::forge::{Forges, Tip};
use crate::git::Git;
use crate::model::text::{count, inert};
use crate::model::{Answer, Fault, Proof};

#[derive(Clone, Debug)]
pub(crate) enum Landing {
    Landed(Proof, String),
    Unlanded {
        detail: String,
        /// Why a proof that might have held could not be tried.
        doubt: Option<Fault>,
    },
    Unknown(Fault),
}

pub(super) struct Prover<'a, 'f> {
    pub(super) git: Git<'a>,
    pub(super) bases: &'a Bases,
    pub(super) by_content: bool,
    pub(super) forges: &'a Forges<'f>,
}

impl Prover<'_, '_> {
    /// By commit.
    pub(super) fn prove(&self, tips: &[Tip]) -> HashMap<String, Landing> {
        self.try_prove(tips).unwrap_or_else(|reason| {
            tips.iter().map(|tip| (tip.commit.clone(), Landing::Unknown(reason.clone()))).collect()
        })
    }

    fn try_prove(&self, tips: &[Tip]) -> Answer<HashMap<String, Landing>> {
        let Some(first_base) = self.bases.all().next() else {
            return Err(Fault::NoDefaultBranch);
        };
        let base_name = inert(&first_base.name);
        let base_tips: Vec<_> = self.bases.all().map(|base| base.tip.as_str()).collect();
        let mut left: Vec<_> = tips.iter().map(|tip| tip.commit.as_str()).collect();
        let own = self.git.graph(&left, &base_tips)?;
        let mut landings = HashMap::new();
        for merged in left.extract_if(.., |tip| !own.has(tip)) {
            let base = if self.bases.has_others() { "a base branch" } else { "the default branch" };
            landings.insert(
                merged.to_owned(),
                Landing::Landed(Proof::Merged, format!("merged into {base}")),
            );
        }

        let mut doubt = None;
        for base in self.bases.lasting().filter(|_| self.by_content) {
            for (tip, commit) in content::landed(self.git, &base.tip, &left)
                .map_err(|reason| doubt = Some(reason))
                .unwrap_or_default()
            {
                let detail =
                    format!("its change is in {} as of {}", inert(&base.name), &commit[..10]);
                landings.insert(tip.to_owned(), Landing::Landed(Proof::ContentLanded, detail));
            }
            left.retain(|tip| !landings.contains_key(*tip));
        }
        for remote in &self.bases.remotes {
            let open: Vec<_> =
                tips.iter().filter(|tip| !landings.contains_key(&tip.commit)).collect();
            let (merged, failure) = self.forges.merged(self.git, remote, &base_tips, &open);
            landings.extend(
                merged
                    .into_iter()
                    .map(|(tip, detail)| (tip, Landing::Landed(Proof::ForgeMerged, detail))),
            );
            doubt = doubt.or(failure);
        }
        for tip in left {
            let commits = own.reached_from([tip]).len();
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
