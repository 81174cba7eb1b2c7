//! The judge of branches. It reads nothing, and a branch goes only on a proof that it has landed.

use std::path::Path;
use std::time::SystemTime;

use super::landing::Landing;
use super::purpose::Purpose;
use super::survey::{BranchFacts, RepositoryFacts};
use crate::git::layout::main_checkout;
use crate::holds::claims::Standing;
use crate::kinds::judge::Judge;
use crate::model::reason::Repository;
use crate::model::{Hold, ItemError, Reason, Verdict};

impl Purpose {
    pub(super) fn reason(self) -> Option<Reason> {
        Some(Reason::NoWorkplace(match self {
            Self::Workplace => return None,
            Self::Served => Repository::Served,
            Self::Mirror => Repository::Mirror,
            Self::Jujutsu => Repository::Jujutsu,
            Self::AnotherUsers => Repository::AnotherUsers,
        }))
    }
}

impl Judge<'_> {
    pub(crate) fn branch_standing(
        self,
        repository: &RepositoryFacts,
        branch: &BranchFacts,
    ) -> Standing {
        let agents: Vec<_> = branch.agents.iter().map(String::as_str).collect();
        let is_it = |name: &str| repository.case.same(name, &branch.name);
        self.live
            .claims
            .iter()
            .filter(|claim| claim.is_on_branch(&repository.common_dir, is_it, &agents))
            .collect()
    }

    pub(crate) fn branch_last_active(
        self,
        repository: &RepositoryFacts,
        branch: &BranchFacts,
    ) -> SystemTime {
        let ended = self.branch_standing(repository, branch).ended;
        self.live.leaps.carry(ended.map_or(branch.moved, |ended| ended.max(branch.moved)))
    }

    /// Its holds, apart from the lack of a proof. `goes` says whether the worktree at a path is removed first.
    pub(crate) fn branch_holds(
        self,
        repository: &RepositoryFacts,
        branch: &BranchFacts,
        goes: &dyn Fn(&Path) -> bool,
    ) -> Vec<Hold> {
        let mut holds = self.branch_standing(repository, branch).holds;
        holds.extend(self.live.blind_spots());
        holds.extend(repository.purpose.reason().as_ref().map(Reason::hold));
        holds.extend(self.live.pins_around(&repository.common_dir));
        let checkout = main_checkout(&repository.common_dir).unwrap_or(&repository.common_dir);
        let pinned = self.live.pins().iter().filter(|pin| pin.path == checkout);
        let mut pinned = pinned.filter_map(|pin| pin.branch.as_ref());
        if let Some(name) = pinned.find(|name| repository.case.same(name, &branch.name)) {
            let (repository, branch) = (repository.path.clone(), name.clone());
            holds.push(Reason::BranchPin { repository, branch }.hold());
        }
        let wait = if branch.is_of_a_finished_tree {
            self.policy.finished.branches
        } else {
            self.policy.branches
        };
        holds.extend(wait.hold(self.branch_last_active(repository, branch), self.live.now));
        holds.extend(branch.is_protected.then(|| Reason::BaseBranch.hold()));
        let staying = repository.uses_of(&branch.name).filter(|used| !goes(&used.root));
        holds.extend(
            staying.map(|used| {
                Reason::CheckedOut { how: used.how, worktree: used.root.clone() }.hold()
            }),
        );
        holds.extend(repository.checked_out.as_ref().err().map(ItemError::hold));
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
            Some(Landing::Landed(proof, ..)) => return Verdict::of(*proof, holds),
            Some(Landing::Unlanded { detail, doubt }) => {
                holds.extend(doubt.iter().map(ItemError::hold));
                Reason::NotLanded(detail.clone()).hold()
            }
            Some(Landing::Needed(reason)) => reason.hold(),
            Some(Landing::Unknown(error)) => error.hold(),
            None => holds.pop().unwrap_or_else(|| Reason::NotExamined.hold()),
        };
        Verdict::keep_for(lacking, holds)
    }
}
