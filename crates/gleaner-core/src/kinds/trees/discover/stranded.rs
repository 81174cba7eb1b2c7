//! Tells the broken worktrees that `git worktree repair` can mend from those whose record is gone.

use std::path::Path;

use gleaner_fs::MountTable;

use super::Taker;
use crate::git::layout::{Checkout, registered_root};
use crate::kinds::entries::projects::{Volumes, Whereabouts};
use crate::kinds::trees::Form;
use crate::model::ItemError;

impl Taker<'_> {
    /// Call it when all repositories are known, since one of them may be the missing one, moved.
    pub(super) fn find_stranded(&mut self, mounts: Option<&MountTable>) {
        let mut volumes = None;
        for tree in self.inventory.trees.values_mut() {
            let Form::Broken(ItemError::NoRepositoryAt(admin)) = &tree.form else { continue };
            let admins = admin.parent().filter(|admins| admins.ends_with("worktrees"));
            let Some(common_dir) = admins.and_then(Path::parent) else { continue };
            let record = admin.strip_prefix(common_dir).unwrap_or(admin);
            let mut known = self.inventory.repositories.keys();
            let volumes = volumes.get_or_insert_with(|| Volumes::new(self.env, mounts));
            if !known.any(|repository| lacks_its_worktree(&repository.join(record)))
                && volumes.look_for(admin) == Whereabouts::Gone
            {
                tree.form = Form::Stranded { common_dir: common_dir.into() };
            }
        }
    }
}

/// Whether `admin` is the record of a worktree that does not lead back to it.
fn lacks_its_worktree(admin: &Path) -> bool {
    let checkout = registered_root(admin).ok().and_then(|root| Checkout::at(&root).ok().flatten());
    admin.exists() && checkout.is_none_or(|checkout| checkout.git_dir != admin)
}
