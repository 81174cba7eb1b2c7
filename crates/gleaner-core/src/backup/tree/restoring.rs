//! How a tree gets back to its path, from the attic or the shelf, so that a kill leaves nothing half done.
//!
//! The tree is made in a trash entry, and moved to its path once it is whole and on the disk. Before git or the
//! user can see any of that, its [`Intent`] is in `<state>/restoring/`. The same code settles an intent at
//! the end of a restore and after a killed one: a tree that has arrived is finished, and of any other all
//! traces are taken back. Whoever does either holds the run lock.

use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{MoreMetadata, Outlast, flush_filesystem, remove_own_file, stat, sync_folder};
use serde::{Deserialize, Serialize};

use super::registration::Registration;
use crate::backup::extras::Parents;
use crate::backup::restore_note;
use crate::backup::shelf::ShelfRecord;
use crate::backup::shelf::draft::Scratch;
use crate::model::paths::{entries_in, is_in_place, resolved};
use crate::model::text::ExactPath;
use crate::model::{Environment, ItemResult, Observer, OrCannot, cannot};
use crate::state::StateDir;
use crate::state::json::{read_json, store_json};

/// This is stored, so add only what has a default.
#[derive(Serialize, Deserialize)]
pub(crate) struct Intent {
    pub(crate) root: ExactPath,
    draft: ExactPath,
    /// Of the tree's top folder, at either of those paths.
    identity: String,
    registration: Option<Registration>,
    /// The folder of the record on the shelf that the tree has been shown to be the same as.
    pub(crate) spent: Option<ExactPath>,
}

impl Intent {
    pub(crate) fn all(env: &Environment) -> Vec<Self> {
        let read = |file: std::fs::DirEntry| {
            let intent: Self = read_json(&file.path(), 1 << 20).ok()?;
            Some(intent).filter(|intent| intent.file(env) == file.path())
        };
        entries_in(&StateDir::of(env).restoring()).filter_map(read).collect()
    }

    fn file(&self, env: &Environment) -> PathBuf {
        StateDir::of(env).restoring().join(&self.identity)
    }

    fn write(&self, env: &Environment) -> ItemResult<()> {
        let file = self.file(env);
        store_json(&file, self, Outlast::PowerCut).or_cannot("write", &file)?;
        file.ancestors().skip(1).take(2).try_for_each(sync_folder).or_cannot("write", &file)
    }

    pub(crate) fn has_arrived(&self) -> bool {
        is_in_place(&self.root, &self.identity)
    }

    pub(crate) fn settle(&self, env: &Environment) -> ItemResult<()> {
        let (root, has_arrived) = (&*self.root, self.has_arrived());
        let failure = |error| cannot("finish restoring", root, &error);
        if has_arrived {
            sync_folder(root.parent().unwrap_or(root)).map_err(failure)?;
        }
        let is_registered = self.registration.as_ref().is_none_or(Registration::is_in_place);
        match &self.registration {
            // The repository's disk may only be unmounted, so the intent stays for a later run.
            Some(registration) if !registration.has_a_repository() => return Ok(()),
            Some(_) if !is_registered => {}
            Some(registration) => {
                // A tree that is at neither path has arrived, and was moved since.
                let is_unused = is_in_place(&self.draft, &self.identity)
                    && !registration.was_worked_in(env, root);
                if is_unused { registration.withdraw(root) } else { registration.unlock() }
                    .map_err(failure)?;
            }
            None => {}
        }
        if has_arrived {
            restore_note::take_down_at(env, root);
            let spent = self.spent.as_deref().filter(|its| is_registered && its.exists());
            spent.map_or(Ok(()), |folder| ShelfRecord::at(folder).discard(env))?;
        }
        remove_own_file(&self.file(env)).map_err(failure)
    }
}

/// Settles what killed restores have left, and says where it could not. Call it before trash entries are deleted.
pub(crate) fn recover(env: &Environment) -> Vec<String> {
    Intent::all(env).iter().filter_map(|its| its.settle(env).err()).map(String::from).collect()
}

/// A tree that is being made.
pub(crate) struct Restoring<'a> {
    env: &'a Environment,
    pub(crate) observer: &'a dyn Observer,
    intent: Intent,
}

impl<'a> Restoring<'a> {
    /// Has `fill` make the tree that belongs at the vacant `path`, and moves it there. The draft lies in the
    /// git folder `repository` if that is on the same disk. Returns what `fill` says of the tree.
    pub(super) fn run(
        (env, observer): (&'a Environment, &'a dyn Observer),
        (path, parents): (&Path, &Parents),
        repository: Option<&Path>,
        fill: impl FnOnce(&mut Self) -> ItemResult<String>,
    ) -> ItemResult<String> {
        let failure = |error| cannot("make", path, &error);
        let begin = || -> io::Result<_> {
            let (parent, name) =
                path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
            parents.make(parent)?;
            let (parent, disk) = (resolved(parent), parent.metadata()?.id().device);
            let near =
                repository.filter(|its| its.metadata().is_ok_and(|its| its.id().device == disk));
            let root = parent.join(name);
            let draft =
                Scratch::within(restore_note::draft_for(&root, &near.map_or(parent, resolved))?)?;
            let intent = Intent {
                root: (*root).into(),
                draft: (*draft.path()).into(),
                identity: stat(&draft.path())?.identity().to_string(),
                registration: None,
                spent: None,
            };
            Ok((Self { env, observer, intent }, draft))
        };
        let (mut restoring, draft) = begin().map_err(failure)?;
        let made = fill(&mut restoring).and_then(|words| restoring.arrive(&draft).map(|()| words));
        let settled = restoring.intent.settle(env);
        draft.discard(observer);
        made.map(|words| {
            settled.map_or_else(|why| format!("{words}; but gleaner {why}"), |()| words.clone())
        })
    }

    /// Its real path.
    pub(crate) fn root(&self) -> PathBuf {
        self.intent.root.to_path_buf()
    }

    pub(crate) fn draft(&self) -> PathBuf {
        self.intent.draft.to_path_buf()
    }

    /// Makes `admin` its admin folder in `common_dir`, called `name` if that is free, and returns its path.
    pub(super) fn register(
        &mut self,
        (common_dir, name): (&Path, &Path),
        admin: &Scratch,
        head: &str,
    ) -> ItemResult<PathBuf> {
        let registration =
            Registration::prepare((common_dir, &self.intent.root), (name, &admin.path()), head)?;
        let path = self.intent.registration.insert(registration).admin.to_path_buf();
        self.intent.write(self.env)?;
        sync_folder(self.intent.draft.parent().unwrap_or(common_dir))
            .and_then(|()| flush_filesystem(common_dir))
            .and_then(|()| admin.move_to(&path))
            .or_cannot("write to", common_dir)?;
        Ok(path)
    }

    /// Fails if its admin folder has gone, or another worktree's has taken that name.
    pub(super) fn check(&self) -> ItemResult<()> {
        if self.intent.registration.as_ref().is_none_or(Registration::is_in_place) {
            return Ok(());
        }
        let why = "git has dropped its record of that worktree meanwhile";
        Err(cannot("make", &self.intent.root, &why))
    }

    /// Has `record` leave the shelf once the tree has arrived.
    pub(super) fn spend(&mut self, record: &ShelfRecord) {
        self.intent.spent = Some((*record.folder).into());
    }

    fn arrive(&self, draft: &Scratch) -> ItemResult<()> {
        let root = &*self.intent.root;
        let failure = |error| cannot("make", root, &error);
        flush_filesystem(root.parent().unwrap_or(root)).map_err(failure)?;
        self.intent.write(self.env)?;
        self.check()?;
        restore_note::make_way(root);
        draft.move_to(root).map_err(failure).and_then(|()| self.check())
    }
}
