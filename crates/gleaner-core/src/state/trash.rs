//! Where items are moved aside before they are deleted.

use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::TrashEntry;

use crate::model::paths::is_in_place;
use crate::model::{Environment, ItemResult, OrCannot};

/// The folders into which a tree or a part of it can be moved, best first. All exist already: on a full disk even `mkdir`
/// fails.
pub(crate) fn trash_folders(env: &Environment, tree: &Path, best: Option<&Path>) -> Vec<PathBuf> {
    [best, Some(&env.state_folder()), tree.parent()].into_iter().flatten().map(Into::into).collect()
}

/// Moves a worktree's admin folder aside within its repository, if it still has this identity. No other is touched.
#[expect(clippy::disallowed_methods, reason = "it is part of a tree that has been moved aside")]
pub(crate) fn move_aside_if_still(
    admin: &Path,
    identity: &str,
    common_dir: &Path,
) -> io::Result<Option<TrashEntry>> {
    let found = gleaner_fs::stat(admin).ok().map(|admin| admin.identity());
    let own = found.filter(|found| found.to_string() == identity);
    own.map(|identity| TrashEntry::move_aside(admin, identity, &[common_dir.into()])).transpose()
}

/// Only its trash entry shows that a tree was removed: one that is merely missing may be away. One that
/// stands in its place was brought back, and has taken over the admin folder.
pub(crate) fn is_in_trash(
    env: &Environment,
    (tree, identity): (&Path, &str),
    common_dir: &Path,
) -> bool {
    let folders = trash_folders(env, tree, Some(common_dir));
    let mut trash = folders.iter().flat_map(|folder| TrashEntry::find_in(folder));
    gleaner_fs::stat(tree).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        && trash.any(|trashed| trashed.holds(identity))
}

/// Moves a worktree to its vacant path, if a run left it in a trash folder because that path was taken then. It
/// still has its admin folder, which no copy of it may share. Says whether there was one.
pub(crate) fn move_back_spared(
    env: &Environment,
    (tree, identity): (&Path, &str),
    (admin, admin_identity): (&Path, &str),
) -> ItemResult<bool> {
    let trash_folders = trash_folders(env, tree, admin.ancestors().nth(2));
    let mut places = trash_folders.iter().map(|folder| TrashEntry::spared_in(folder, identity));
    match places.find(|place| is_in_place(place, identity)) {
        Some(place) if is_in_place(admin, admin_identity) => {
            let moved = gleaner_fs::move_to_free_path(&place, tree);
            moved.map(|()| true).or_cannot("move back", &place)
        }
        _ => Ok(false),
    }
}
