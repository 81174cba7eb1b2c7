//! What holds a branch. Pure.

use std::path::Path;
use std::time::SystemTime;

use super::landing::Landing;
use super::purpose::Purpose;
use super::survey::{BranchFacts, RepositoryFacts};
use crate::git::layout::main_checkout;
use crate::holds::claims::Standing;
use crate::kinds::judge::Judge;
use crate::model::text::quote;
use crate::model::{Hold, HoldKind, Verdict};

impl Purpose {
    pub(super) fn hold(self) -> Option<Hold> {
        let detail = match self {
            Self::Workplace => return None,
            Self::Served => "its repository is served to others, and is no workplace",
            Self::Mirror => "its repository is a mirror, or has one",
            Self::Jujutsu => "Jujutsu manages its repository",
            Self::AnotherUsers => {
                let detail = "its repository belongs to another user";
                return Some(Hold::new(HoldKind::Unknown, detail, "run gleaner as that user"));
            }
        };
        Some(Hold::new(HoldKind::Protected, detail, "delete it yourself"))
    }
}

impl Judge<'_> {
    pub(crate) fn branch_standing(
        self,
        repository: &RepositoryFacts,
        branch: &BranchFacts,
    ) -> Standing {
        let agents: Vec<_> = branch.agents.iter().map(String::as_str).collect();
        self.guards
            .claims
            .iter()
            .filter(|claim| claim.is_on_branch(&repository.common_dir, &branch.name, &agents))
            .collect()
    }

    pub(crate) fn branch_last_active(
        self,
        repository: &RepositoryFacts,
        branch: &BranchFacts,
    ) -> SystemTime {
        self.branch_standing(repository, branch)
            .ended
            .map_or(branch.moved, |ended| ended.max(branch.moved))
    }

    /// All but the want of a proof. `goes` says whether the worktree at a path is removed first.
    pub(crate) fn branch_holds(
        self,
        repository: &RepositoryFacts,
        branch: &BranchFacts,
        goes: &dyn Fn(&Path) -> bool,
    ) -> Vec<Hold> {
        let mut holds = self.branch_standing(repository, branch).holds;
        holds.extend(self.guards.blind_spots());
        holds.extend(repository.purpose.hold());
        holds.extend(self.guards.pins_around(&repository.common_dir));
        if self.guards.pins().iter().any(|pin| {
            pin.branch.as_ref() == Some(&branch.name)
                && pin.path
                    == main_checkout(&repository.common_dir).unwrap_or(&repository.common_dir)
        }) {
            let release = format!(
                "gleaner unpin {} --branch {}",
                quote(&repository.path),
                quote(&branch.name)
            );
            holds.push(Hold::new(HoldKind::Pinned, "you pinned it", release));
        }
        holds.extend(
            self.policy.branches.hold(self.branch_last_active(repository, branch), self.guards.now),
        );
        if branch.is_protected {
            holds.push(Hold::new(
                HoldKind::Protected,
                "it is a base branch, or protected in the config",
                "gleaner never deletes it",
            ));
        }
        match &repository.checked_out {
            Ok(uses) => holds.extend(
                uses.iter().filter(|used| used.branch == branch.name && !goes(&used.root)).map(
                    |used| {
                        Hold::new(
                            HoldKind::CheckedOut,
                            format!("it {} {}", used.how, quote(&used.root)),
                            "switch away from it there, or git worktree remove that worktree",
                        )
                    },
                ),
            ),
            Err(reason) => holds.push(Hold::unknown(reason)),
        }
        holds
    }

    pub(crate) fn branch(
        self,
        repository: &RepositoryFacts,
        branch: &BranchFacts,
        goes: &dyn Fn(&Path) -> bool,
    ) -> Verdict {
        let mut holds = self.branch_holds(repository, branch, goes);
        let lacking = match &branch.landing {
            Some(Landing::Landed(proof, _)) => return Verdict::of(*proof, holds),
            Some(Landing::Unlanded { detail, doubt }) => {
                holds.extend(doubt.iter().map(Hold::unknown));
                Hold::new(HoldKind::Unlanded, detail, "merge it, or delete it yourself")
            }
            Some(Landing::Unknown(reason)) => Hold::unknown(reason),
            None => holds.pop().unwrap_or_else(|| Hold::unknown("no proof was looked for")),
        };
        Verdict::keep_for(lacking, holds)
    }
}
