//! The trees and conversations in the attic and on the shelf, as one list that is looked up by path.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use jiff::Timestamp;

use super::attic::AtticRecord;
use super::attic::contents::AtticContents;
use super::restore_note::is_vacant;
use super::shelf::ShelfRecord;
use super::shelf::contents::ShelfContents;
use super::shelf::unreadable::Unreadable;
use crate::git::layout::Checkout;
use crate::model::paths::resolved;
use crate::model::{Environment, ItemResult, Kind};

pub(crate) struct Saved {
    /// Where it was, with the links above it resolved as they are now.
    pub(crate) path: PathBuf,
    pub(crate) removed: Timestamp,
    pub(crate) run: Option<i64>,
    pub(crate) copy: Copy,
}

/// A `usize` is its position in the record's list.
pub(crate) enum Copy {
    Tree(AtticRecord, Rc<AtticContents>, usize),
    History(AtticRecord, Rc<AtticContents>, usize),
    Shelved(ShelfRecord, Box<ShelfContents>),
    /// It may also be of an output's strays.
    Unreadable(Unreadable),
}

/// A tree's repository, the branch that it had out, and that branch's tip.
pub(crate) struct OnBranch<'a> {
    pub(crate) repository: &'a Path,
    pub(crate) name: &'a str,
    pub(crate) tip: &'a str,
}

fn real(path: &Path) -> PathBuf {
    path.parent()
        .zip(path.file_name())
        .map_or(path.into(), |(above, name)| resolved(above).join(name))
}

impl Saved {
    /// In the order of their paths, so an outer tree before one in it. Of one path, the latest first.
    pub(crate) fn all(env: &Environment) -> ItemResult<Vec<Self>> {
        let mut all = Vec::new();
        for attic_record in AtticRecord::all(env) {
            let Ok(Some(record)) = attic_record.contents() else { continue };
            let (record, removed, run) =
                (Rc::new(record), attic_record.created, Some(attic_record.run));
            for (position, tree) in record.trees.iter().enumerate() {
                let copy = Copy::Tree(attic_record.clone(), Rc::clone(&record), position);
                all.push(Self { path: real(&tree.path), removed, run, copy });
            }
            for (position, entry) in record.entries.iter().enumerate() {
                let copy = Copy::History(attic_record.clone(), Rc::clone(&record), position);
                all.extend(entry.members.first().map(|own| Self {
                    path: real(own),
                    removed,
                    run,
                    copy,
                }));
            }
        }
        for entry in ShelfRecord::all(env)? {
            match entry.contents() {
                Ok(record) if record.tree().is_some() => {
                    let (path, removed, run) =
                        (real(&record.label.path), record.created, record.label.run);
                    all.push(Self {
                        path,
                        removed,
                        run,
                        copy: Copy::Shelved(entry, record.into()),
                    });
                }
                Ok(_) => {}
                Err(cause) => {
                    let entry = Unreadable::of(entry, cause);
                    let Some(path) = entry.path() else { continue };
                    let (path, removed) = (real(&path), entry.created());
                    all.push(Self { path, removed, run: None, copy: Copy::Unreadable(entry) });
                }
            }
        }
        all.sort_by(|a, b| (&a.path, b.removed, b.run).cmp(&(&b.path, a.removed, a.run)));
        Ok(all)
    }

    /// Every copy of what was at or around `path`. If there is none and `path` is gone, then of what
    /// was below it.
    pub(crate) fn asked_for(env: &Environment, path: &Path) -> ItemResult<Vec<Self>> {
        let (own, mut others): (Vec<_>, Vec<_>) =
            Self::all(env)?.into_iter().partition(|saved| saved.had(path));
        others.retain(|saved| saved.path.starts_with(path));
        if own.is_empty() && is_vacant(path) {
            return Ok(others);
        }
        // The strays of a tree's outputs are asked for with the tree.
        others.retain(|saved| saved.kind() == Kind::Output);
        Ok(own.into_iter().chain(others).collect())
    }

    /// What has taken a tree's path has its own insides, so then only that very path counts.
    fn had(&self, path: &Path) -> bool {
        let is_in_a_companion = match &self.copy {
            Copy::History(_, record, position) => {
                record.entries[*position].members.iter().any(|member| path.starts_with(&**member))
            }
            Copy::Tree(..) | Copy::Shelved(..) | Copy::Unreadable(_) => false,
        };
        path == self.path
            || ((path.starts_with(&self.path) || is_in_a_companion) && is_vacant(&self.path))
    }

    pub(crate) fn kind(&self) -> Kind {
        match &self.copy {
            Copy::Tree(..) | Copy::Shelved(..) => Kind::Tree,
            Copy::History(..) => Kind::Entry,
            Copy::Unreadable(entry) => entry.kind(),
        }
    }

    pub(crate) fn is_readable(&self) -> bool {
        !matches!(self.copy, Copy::Unreadable(_))
    }

    /// The git folder of the repository that stayed when a tree went.
    pub(crate) fn repository(&self) -> Option<&Path> {
        match &self.copy {
            Copy::Tree(_, record, _) => Some(&record.common_dir),
            Copy::Shelved(_, record) => Some(&record.tree()?.repository),
            Copy::History(..) | Copy::Unreadable(_) => None,
        }
    }

    pub(crate) fn branch(&self) -> Option<OnBranch<'_>> {
        let (repository, name, tip) = match &self.copy {
            Copy::Tree(_, record, position) => {
                let tree = &record.trees[*position];
                (&record.common_dir, &tree.branch, &tree.head)
            }
            Copy::Shelved(_, record) => {
                let tree = record.tree()?;
                (&tree.repository, &tree.branch, &tree.head)
            }
            Copy::History(..) | Copy::Unreadable(_) => return None,
        };
        Some(OnBranch { repository, name: name.as_deref()?, tip })
    }

    /// The attic keeps its copy of what has come back, while the shelf gives its own up. Any worktree
    /// of the same repository counts, since the attic has no work that git lacks.
    pub(crate) fn is_back(&self) -> bool {
        match &self.copy {
            Copy::Tree(_, record, _) => {
                let found = Checkout::at(&self.path).ok().flatten();
                found.is_some_and(|its| its.common_dir == resolved(&record.common_dir))
                    && !is_vacant(&self.path)
            }
            Copy::History(attic_record, record, position) => {
                let date =
                    |path: &Path| path.symlink_metadata().and_then(|its| its.modified()).ok();
                let own = attic_record.entry_folder(record.entries[*position].number).join("0");
                date(&self.path).is_some_and(|now| Some(now) == date(&own))
            }
            Copy::Shelved(..) | Copy::Unreadable(_) => false,
        }
    }
}

/// Whether a path lies in something that has a backup. Nothing is read until it is first asked.
pub(crate) fn can_come_back(env: &Environment) -> impl Fn(&Path) -> bool {
    let saved = std::cell::LazyCell::new(|| Saved::all(env).unwrap_or_default());
    move |path| saved.iter().any(|saved| path.starts_with(&saved.path))
}
