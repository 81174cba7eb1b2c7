//! All that the attic and the shelf hold, as one list that is asked by run, by path or by name.
//!
//! - It changes nothing, and needs no ledger.
//! - The attic and the shelf are each read once, when a question first needs them. So ask a new catalogue
//!   after a change.
//! - A record that cannot be read is in the list too, since it may hold just what is asked for.

use std::cell::{LazyCell, OnceCell};
use std::path::{Path, PathBuf};

use gleaner_fs::stat;
use jiff::Timestamp;

use super::attic::AtticRecord;
use super::attic::contents::{AtticContents, SavedBranch, SavedEntry, SavedOriginal};
use super::attic::put_back::InAttic;
use super::restore_note::is_vacant;
use super::shelf::contents::{COMMITS, GIT_FILES, ShelfContents};
use super::shelf::put_back::ShelfTree;
use super::shelf::{NOTE, ShelfRecord};
use super::tree::{TreeFormat, TreeImage};
use crate::git::layout::Checkout;
use crate::model::error::if_present;
use crate::model::paths::resolved;
use crate::model::report::timestamp;
use crate::model::{Environment, Item, ItemError, ItemResult, Kind, OrCannot, Report};
use crate::state::StateDir;

type ReadAttic = (AtticRecord, ItemResult<AtticContents>);
pub(crate) type ReadShelf = (ShelfRecord, ItemResult<ShelfContents>);

pub(crate) struct Catalogue<'e> {
    env: &'e Environment,
    attic: OnceCell<Vec<ReadAttic>>,
    shelf: OnceCell<ItemResult<Vec<ReadShelf>>>,
}

/// One thing that was removed, and its backup.
pub(crate) struct CatalogueItem<'c> {
    pub(crate) kind: Kind,
    /// Where it was. For a branch that is its main checkout, and if it is not known, `folder`.
    pub(crate) path: PathBuf,
    /// The same, with the links above it resolved as they are now.
    pub(crate) real_path: PathBuf,
    /// That of its record.
    pub(crate) folder: &'c Path,
    pub(crate) removed: Timestamp,
    pub(crate) run: Option<i64>,
    pub(crate) stored: ItemBackup<'c>,
}

pub(crate) enum ItemBackup<'c> {
    Tree(Box<TreeImage<'c>>),
    Branch(InAttic<'c>, &'c SavedBranch),
    Entry(InAttic<'c>, &'c SavedEntry),
    /// A store's file as it was before `store boot` rewrote it.
    Original(InAttic<'c>, &'c SavedOriginal),
    /// Its record is damaged, or a later release's.
    Unreadable(ItemError),
}

impl<'e> Catalogue<'e> {
    pub(crate) fn of(env: &'e Environment) -> Self {
        Self { env, attic: OnceCell::new(), shelf: OnceCell::new() }
    }

    /// The oldest first. A record that its run never completed holds nothing, and is left out.
    pub(crate) fn attic(&self) -> &[ReadAttic] {
        let read = |record: AtticRecord| record.contents().transpose().map(|read| (record, read));
        self.attic.get_or_init(|| AtticRecord::all(self.env).into_iter().filter_map(read).collect())
    }

    /// Fails if the attic's folder cannot be listed, which makes it seem empty.
    pub(crate) fn check_attic(&self) -> ItemResult<()> {
        let folder = StateDir::of(self.env).attic();
        if_present(folder.read_dir()).map(drop).or_cannot("read", &folder)
    }

    /// In the order of their names.
    pub(crate) fn shelf(&self) -> ItemResult<&[ReadShelf]> {
        let read = |record: ShelfRecord| {
            let contents = record.contents();
            (record, contents)
        };
        let all = || Ok(ShelfRecord::all(self.env)?.into_iter().map(read).collect());
        self.shelf.get_or_init(all).as_deref().map_err(Clone::clone)
    }

    /// What one attic record holds, in the order in which it can come back.
    fn in_attic<'c>(&'c self, (record, contents): &'c ReadAttic) -> Vec<CatalogueItem<'c>> {
        let when = (record.created, Some(record.run));
        let saved = |kind, path: &Path, stored| {
            CatalogueItem::new(kind, path, &record.folder, when, stored)
        };
        let contents = match contents {
            Ok(contents) => contents,
            Err(cause) => {
                return vec![saved(Kind::Tree, &record.folder, unreadable(&record.folder, cause))];
            }
        };
        let attic = InAttic { env: self.env, record, contents };
        let branches = (contents.branches.iter())
            .map(|its| saved(Kind::Branch, &contents.checkout, ItemBackup::Branch(attic, its)));
        let trees = (contents.trees.iter())
            .map(|its| saved(Kind::Tree, &its.path, ItemBackup::Tree(attic.image_of(its).into())));
        let entries = (contents.entries.iter()).filter_map(|its| {
            Some(saved(Kind::Entry, its.members.first()?, ItemBackup::Entry(attic, its)))
        });
        let originals = (contents.originals.iter())
            .map(|its| saved(Kind::Entry, &its.path, ItemBackup::Original(attic, its)));
        branches.chain(trees).chain(entries).chain(originals).collect()
    }

    /// The trees on the shelf and the records that cannot be read, the oldest first. Strays are not
    /// among them: they come back with their output's rebuild.
    pub(crate) fn on_shelf(&self) -> ItemResult<Vec<CatalogueItem<'_>>> {
        let saved = self.shelf()?.iter().filter_map(|(record, contents)| {
            let folder = &record.folder;
            let (kind, path, when, stored) = match contents {
                Ok(contents @ ShelfContents { created, label, .. }) => {
                    let tree =
                        ShelfTree { env: self.env, record, contents, tree: contents.tree()? };
                    let stored = ItemBackup::Tree(tree.image().into());
                    (Kind::Tree, label.path.to_path_buf(), (*created, label.run), stored)
                }
                Err(cause) => {
                    let parts = [COMMITS, GIT_FILES, GIT_FILES.trim_end_matches(".gz")];
                    let is_tree = parts.iter().any(|part| folder.join(part).exists());
                    let kind = if is_tree { Kind::Tree } else { Kind::Output };
                    let path = record.path_by_note().unwrap_or_else(|| folder.clone());
                    let written = stat(&folder.join(NOTE)).map(|note| timestamp(note.modified));
                    (kind, path, (written.unwrap_or_default(), None), unreadable(folder, cause))
                }
            };
            Some(CatalogueItem::new(kind, &path, folder, when, stored))
        });
        let mut saved: Vec<_> = saved.collect();
        saved.sort_by_key(|its| its.removed);
        Ok(saved)
    }

    /// What `run` removed. The shelf comes last, since the attic has a branch's reflog too.
    ///
    /// The shelf outlives the ledger, whose numbers then start again. So where there is a `receipt`, that
    /// must name the very tree.
    pub(crate) fn of_run(
        &self,
        run: &str,
        receipt: Option<&Report>,
    ) -> ItemResult<Vec<CatalogueItem<'_>>> {
        let is_named = |image: &TreeImage| {
            let names_it =
                |item: &Item| item.is_shelved() && item.identity.as_deref() == Some(image.identity);
            receipt.is_none_or(|receipt| receipt.items.iter().any(names_it))
        };
        let mut shelved = self.on_shelf()?;
        shelved.retain(|its| {
            its.run.is_some_and(|its| its.to_string() == run) && its.tree().is_some_and(is_named)
        });
        Ok(self.attic_of(Some(run)).flat_map(|read| self.in_attic(read)).chain(shelved).collect())
    }

    /// The attic records of `run`, or of all runs.
    pub(crate) fn attic_of(&self, run: Option<&str>) -> impl Iterator<Item = &ReadAttic> {
        let records = self.attic().iter();
        records.filter(move |(record, _)| run.is_none_or(|run| record.run.to_string() == run))
    }

    /// All that can be asked for by its path, in the order of those paths: an outer tree before one in it.
    /// Of one path, the latest first.
    pub(crate) fn by_path(&self) -> ItemResult<Vec<CatalogueItem<'_>>> {
        let attic = self.attic().iter().flat_map(|read| self.in_attic(read));
        let mut all: Vec<_> = attic.chain(self.on_shelf()?).collect();
        all.retain(|its| {
            its.is_placed()
                && !matches!(its.stored, ItemBackup::Branch(..) | ItemBackup::Original(..))
        });
        all.sort_by(|a, b| (&a.real_path, b.removed, b.run).cmp(&(&b.real_path, a.removed, a.run)));
        Ok(all)
    }

    /// Every backup of what was at or around `path`. If there is none and `path` is gone, then of what
    /// was below it.
    pub(crate) fn at(&self, path: &Path) -> ItemResult<Vec<CatalogueItem<'_>>> {
        let mut all = self.by_path()?;
        if is_vacant(path) && !all.iter().any(|saved| saved.had(path)) {
            all.retain(|saved| saved.real_path.starts_with(path));
        } else {
            all.retain(|saved| saved.is_asked_for_at(path));
            all.sort_by_key(|saved| !saved.had(path));
        }
        Ok(all)
    }

    /// The branches in the attic, the oldest first.
    pub(crate) fn branches(&self) -> impl Iterator<Item = CatalogueItem<'_>> {
        let all = self.attic().iter().flat_map(|read| self.in_attic(read));
        all.filter(|saved| saved.kind == Kind::Branch)
    }

    /// The latest backup of the branch that `tree` had out, at the tree's commit.
    pub(crate) fn branch_of(&self, tree: &TreeImage) -> Option<CatalogueItem<'_>> {
        let name = tree.branch?;
        let is_its = |branch: &SavedBranch| branch.name == name && branch.tip == tree.head;
        let read = self.attic().iter().rfind(|(_, contents)| {
            (contents.as_ref()).is_ok_and(|its| {
                *its.common_dir == *tree.repository && its.branches.iter().any(is_its)
            })
        })?;
        self.in_attic(read)
            .into_iter()
            .find(|its| matches!(its.stored, ItemBackup::Branch(_, branch) if is_its(branch)))
    }

    /// The record on the shelf with this name, or this folder.
    pub(crate) fn named(&self, name: &str) -> ItemResult<Option<&ReadShelf>> {
        Ok(self.shelf()?.iter().find(|(its, _)| its.name == name || its.folder.as_os_str() == name))
    }

    /// Why the attic cannot be read: the records of `run`, or any.
    pub(crate) fn attic_problem(&self, run: Option<&str>) -> Option<ItemError> {
        let unlisted =
            self.check_attic().err().map(|cause| (StateDir::of(self.env).attic(), cause));
        let (folder, cause) = unlisted.or_else(|| {
            self.attic_of(run)
                .find_map(|(its, read)| Some((its.folder.clone(), read.as_ref().err()?.clone())))
        })?;
        Some(ItemError::UnreadableCopy { folder, cause: cause.into() })
    }

    /// Why the record cannot be read that the shelved `item` of a receipt names.
    pub(crate) fn shelf_problem(&self, item: &Item) -> Option<ItemError> {
        let is_named = |saved: &&CatalogueItem| {
            let name = saved.folder.file_name().unwrap_or_default().display();
            item.detail.contains(&format!(" {name}:"))
        };
        self.on_shelf().ok()?.iter().filter(is_named).find_map(CatalogueItem::problem)
    }
}

fn unreadable<'c>(folder: &Path, cause: &ItemError) -> ItemBackup<'c> {
    let (folder, cause) = (folder.into(), cause.clone().into());
    ItemBackup::Unreadable(ItemError::UnreadableCopy { folder, cause })
}

impl<'c> CatalogueItem<'c> {
    fn new(
        kind: Kind,
        path: &Path,
        folder: &'c Path,
        (removed, run): (Timestamp, Option<i64>),
        stored: ItemBackup<'c>,
    ) -> Self {
        let real_path = (path.parent().zip(path.file_name()))
            .map_or(path.into(), |(above, name)| resolved(above).join(name));
        Self { kind, path: path.into(), real_path, folder, removed, run, stored }
    }

    /// Whether it is known where it was.
    pub(crate) fn is_placed(&self) -> bool {
        self.path != self.folder
    }

    pub(crate) fn tree(&self) -> Option<&TreeImage<'c>> {
        if let ItemBackup::Tree(image) = &self.stored { Some(image) } else { None }
    }

    /// Its name, if it is a branch.
    pub(crate) fn branch(&self) -> Option<&'c str> {
        if let ItemBackup::Branch(_, its) = self.stored { Some(&its.name) } else { None }
    }

    /// The git folder of a tree's or a branch's repository.
    pub(crate) fn repository(&self) -> Option<PathBuf> {
        match &self.stored {
            ItemBackup::Tree(image) => Some(resolved(image.repository)),
            ItemBackup::Branch(attic, _) => Some(resolved(&attic.contents.common_dir)),
            _ => None,
        }
    }

    pub(crate) fn problem(&self) -> Option<ItemError> {
        if let ItemBackup::Unreadable(error) = &self.stored { Some(error.clone()) } else { None }
    }

    /// Its record, if that is in the attic and can be read.
    pub(crate) fn attic(&self) -> Option<InAttic<'c>> {
        match &self.stored {
            ItemBackup::Branch(attic, _)
            | ItemBackup::Entry(attic, _)
            | ItemBackup::Original(attic, _) => Some(*attic),
            ItemBackup::Tree(image) if let TreeFormat::Attic(tree) = image.format => {
                Some(tree.attic)
            }
            ItemBackup::Tree(_) | ItemBackup::Unreadable(_) => None,
        }
    }

    /// The strays of a tree's outputs are asked for with the tree.
    pub(crate) fn is_asked_for_at(&self, path: &Path) -> bool {
        self.had(path) || (self.kind == Kind::Output && self.real_path.starts_with(path))
    }

    /// Whether `path` was this or a part of it. Once something else has taken its place, only its own path counts.
    fn had(&self, path: &Path) -> bool {
        let is_in_a_companion = matches!(self.stored, ItemBackup::Entry(_, entry)
            if entry.members.iter().any(|member| path.starts_with(&**member)));
        path == self.real_path
            || ((path.starts_with(&self.real_path) || is_in_a_companion)
                && is_vacant(&self.real_path))
    }

    /// The attic keeps its copy of what has come back, while the shelf gives its own up. Any worktree
    /// of the same repository counts, since the attic has no work that git lacks.
    pub(crate) fn is_back(&self) -> bool {
        let path = &self.real_path;
        match &self.stored {
            ItemBackup::Tree(image) if self.attic().is_some() => {
                let found = Checkout::at(path).ok().flatten();
                found.is_some_and(|its| its.common_dir == resolved(image.repository))
                    && !is_vacant(path)
            }
            ItemBackup::Entry(attic, entry) => {
                let date =
                    |path: &Path| path.symlink_metadata().and_then(|its| its.modified()).ok();
                let own = attic.record.entry_folder(entry.number).join("0");
                date(path).is_some_and(|now| Some(now) == date(&own))
            }
            _ => false,
        }
    }
}

/// Whether a path lies in something that has a backup. Nothing is read until it is first asked.
pub(crate) fn can_come_back(env: &Environment) -> impl Fn(&Path) -> bool {
    let paths = LazyCell::new(|| {
        let catalogue = Catalogue::of(env);
        let saved = catalogue.by_path().unwrap_or_default();
        saved.into_iter().map(|its| its.real_path).collect::<Vec<_>>()
    });
    move |path| paths.iter().any(|saved| path.starts_with(saved))
}
