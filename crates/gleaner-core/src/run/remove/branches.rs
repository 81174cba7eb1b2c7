//! Has git delete branches, each only if its tip is still the one that was proven and saved.

use gleaner_fs::sync_folder;

use super::Removal;
use crate::git::Git;
use crate::git::refs::{HEADS, blames_a_branch};
use crate::kinds::{BranchId, ItemId};
use crate::model::ItemError;
use crate::model::item_error::GitFailure;
use crate::run::Run;
use crate::run::plan::decision::{Cause, End};

impl Run<'_> {
    /// They are of one repository.
    pub(super) fn delete_branches(&mut self, branches: &[BranchId], removal: &mut Removal) {
        let ids: Vec<_> = branches.iter().copied().map(ItemId::Branch).collect();
        if self.pending(&ids).is_empty() {
            return;
        }
        let common_dir = &self.survey[branches[0].repository].common_dir;
        let git = Git::in_git_dir(&self.context.env, common_dir);
        let tips: Vec<_> =
            branches.iter().map(|&id| (&*self.survey[id].name, &*self.survey[id].tip)).collect();
        let results = git.swap_branches("delete", &tips);
        // A power cut could otherwise bring back git's lock files. If this fails, nothing is lost.
        let _ = sync_folder(common_dir);
        let refs =
            results.iter().any(Result::is_err).then(|| git.refs(&["refs/heads"]).ok()).flatten();
        for ((&branch, (name, tip)), result) in branches.iter().zip(tips).zip(results) {
            let id = ItemId::Branch(branch);
            let full = format!("{HEADS}{name}");
            let now = refs.as_ref().map(|refs| refs.get(&full).map(|found| &*found.id));
            // Git can fail after it has deleted, so only a branch that is seen loses its backup.
            removal.left.extend((result.is_ok() || now.flatten().is_none()).then_some(id));
            if matches!(result, Err(ItemError::Git { cause: GitFailure::NoAnswer(_), .. })) {
                // That git may yet delete, so the backup is left as it is, for the next run to settle.
                removal.unsettled.insert(id);
            }
            self.plan[id].end(match result {
                Ok(()) => End::Done,
                Err(error) if now == Some(None) && !blames_a_branch(&error) => End::Done,
                Err(_) if now.is_some_and(|now| now != Some(tip)) => {
                    End::skipped(Cause::MovedSinceSurvey)
                }
                Err(error) => End::failed(error),
            });
        }
    }
}
