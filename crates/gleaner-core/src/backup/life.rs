//! The life of a backup, which is the same in the attic and on the shelf.
//!
//! 1. It is **written**, flushed and **verified** before its items leave their places. Only then is there
//!    a [`Backup`].
//! 2. Each tree that has been moved aside is [unregistered](Backup::unregister) with git.
//! 3. It is [**committed**](Backup::commit) for the items that have left, and **withdrawn** for the others.
//! 4. If the run is killed before that, the next one **recovers** it: it sees on
//!    the disk which items have left, and takes steps 2 and 3.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gleaner_fs::TrashEntry;

use super::attic::AtticRecord;
use super::attic::contents::AtticContents;
use super::shelf::ShelfRecord;
use super::shelf::contents::ShelfContents;
use super::shelf::packing::stamp_of;
use crate::model::paths::is_in_place;
use crate::model::{Environment, ItemResult, Observer, OrCannot};
use crate::state::trash::{is_in_trash, move_aside_if_still};

pub(crate) enum Backup {
    /// Of one repository's trees and branches, or of one store's history.
    Attic(AtticRecord, Box<AtticContents>),
    /// Of one tree, or of one output's strays.
    Shelf(ShelfRecord, Box<ShelfContents>),
}

/// The items of a backup that have left their place, or may have.
#[derive(Default)]
pub(crate) struct Left<'a> {
    pub(crate) paths: HashSet<&'a Path>,
    pub(crate) branches: HashSet<&'a str>,
}

/// A saved worktree, and the admin folder by which its repository knows it. Each has its identity.
struct Registration<'a> {
    tree: (&'a Path, &'a str),
    admin: (&'a Path, &'a str),
    common_dir: &'a Path,
}

impl Registration<'_> {
    /// Moves the admin folder aside, if it is still the one that was saved. No other is touched.
    fn remove(&self) -> ItemResult<Option<TrashEntry>> {
        let (admin, identity) = self.admin;
        move_aside_if_still(admin, identity, self.common_dir).or_cannot("remove", admin)
    }
}

impl Backup {
    /// Whether it brings its items back whole, and not only their strays.
    pub(crate) fn has_whole_items(&self) -> bool {
        matches!(self, Self::Attic(..)) || self.stamp().is_some()
    }

    /// For a tree on the shelf: the stamp that it had before it was read.
    pub(crate) fn stamp(&self) -> Option<&str> {
        let Self::Shelf(_, contents) = self else { return None };
        Some(&contents.tree()?.stamp)
    }

    fn registrations(&self) -> Vec<Registration<'_>> {
        match self {
            Self::Attic(_, contents) => (contents.trees.iter())
                .map(|tree| Registration {
                    tree: (&tree.path, &tree.identity),
                    admin: (&tree.admin, &tree.admin_identity),
                    common_dir: &contents.common_dir,
                })
                .collect(),
            Self::Shelf(_, contents) => Vec::from_iter(contents.tree().and_then(|shelved| {
                let tree = (&*contents.label.path, &*contents.label.identity);
                let (admin, common_dir) = (shelved.admin()?, &*shelved.repository);
                Some(Registration { tree, admin, common_dir })
            })),
        }
    }

    /// Makes git forget the tree that was at `path`. Returns its admin folder, for the caller to delete.
    pub(crate) fn unregister(&self, path: &Path) -> ItemResult<Option<TrashEntry>> {
        let own = self.registrations().into_iter().find(|it| it.tree.0 == path);
        own.map_or(Ok(None), |it| it.remove())
    }

    /// Keeps what is needed to bring back the items that have `left`. If that is nothing, an attic record is
    /// returned for the caller to delete.
    pub(crate) fn commit(self, env: &Environment, left: &Left) -> ItemResult<Option<TrashEntry>> {
        match self {
            Self::Attic(record, mut contents) => {
                contents.trees.retain(|tree| left.paths.contains(&*tree.path));
                contents.branches.retain(|branch| left.branches.contains(&*branch.name));
                contents.entries.retain(|entry| left.paths.contains(&*entry.members[0]));
                record.settle(env, *contents)
            }
            // The shelf may have the only copy, so it lets go only of what is seen to be in its place.
            Self::Shelf(record, contents)
                if is_in_place(&contents.label.path, &contents.label.identity) =>
            {
                record.discard(env).map(|()| None)
            }
            Self::Shelf(..) => Ok(None),
        }
    }

    /// Only the trash shows that a tree was removed, since one that is merely missing may be away.
    pub(super) fn unregister_the_removed(&self, env: &Environment) -> ItemResult<()> {
        let registrations = self.registrations();
        let mut removed =
            registrations.iter().filter(|it| is_in_trash(env, it.tree, it.common_dir));
        removed.try_for_each(|registration| registration.remove().map(drop))
    }

    /// A tree that is in its place loses its entry only if it is untouched since that was written.
    fn recover_on_the_shelf(self, env: &Environment, observer: &dyn Observer) -> ItemResult<()> {
        let (Self::Shelf(record, contents), Some(stamp)) = (&self, self.stamp()) else {
            return Ok(());
        };
        if !is_in_place(&contents.label.path, &contents.label.identity) {
            return self.unregister_the_removed(env);
        }
        let admin = self.registrations().first().map(|it| it.admin.0);
        let now = stamp_of(&contents.label.path, admin, &|_| false, observer);
        if now.is_ok_and(|now| now == stamp) { record.discard(env) } else { Ok(()) }
    }
}

/// Recovers the trees on the shelf, and the restores that were killed. Says where it could not. Call it with
/// the run lock held, before the trash is deleted.
pub(crate) fn recover_shelf(env: &Environment, observer: &dyn Observer) -> Vec<String> {
    let mut errors = super::tree::restoring::recover(env);
    for (record, contents) in ShelfRecord::readable(env).unwrap_or_default() {
        let recovered = Backup::Shelf(record, contents.into()).recover_on_the_shelf(env, observer);
        errors.extend(recovered.err().map(|error| error.to_string()));
    }
    errors
}

/// A tree that was on another disk than the state folder is moved aside, and made again, beside its path.
pub(crate) fn trash_folders(env: &Environment) -> impl Iterator<Item = PathBuf> {
    let records = ShelfRecord::readable(env).unwrap_or_default().into_iter();
    records.filter_map(|(_, contents)| {
        contents.tree().and(contents.label.path.parent().map(Into::into))
    })
}
