//! The shelf's side of a [`TreeImage`].
//!
//! A worktree joins its repository again, which gets back any history that it has lost. If that repository
//! has gone, is another or cannot take it, the tree becomes a repository of its own.

use std::path::{Path, PathBuf};
use std::{fs, io};

use gleaner_fs::{bytes_of, permissions, remove_own_file};

use super::contents::{GIT_FILES, History, LFS_FILES, Shape, ShelfContents, ShelvedTree};
use super::draft::Scratch;
use super::history::COPY;
use super::unpack::{is_on_disk_of, merge_draft, unpack};
use super::{FILES, ShelfRecord, archive};
use crate::backup::tree::listing::{FileHashes, list};
use crate::backup::tree::registration::relative_path;
use crate::backup::tree::restoring::Restoring;
use crate::backup::tree::{Made, TreeFormat, TreeImage, rebased_branch};
use crate::git::Git;
use crate::git::bundle::lfs_store;
use crate::git::identity::RepositoryIdentity;
use crate::git::pack::is_partial;
use crate::git::refs::{REFTABLE, has_reftable};
use crate::git::submodules::has_all_history;
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Environment, ItemError, ItemResult, Observer, cannot};

#[derive(Clone, Copy)]
pub(crate) struct ShelfTree<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) record: &'a ShelfRecord,
    pub(crate) contents: &'a ShelfContents,
    pub(crate) tree: &'a ShelvedTree,
}

impl<'a> ShelfTree<'a> {
    pub(in crate::backup) fn image(self) -> TreeImage<'a> {
        let Self { env, contents, tree, .. } = self;
        TreeImage {
            env,
            path: &contents.label.path,
            identity: &contents.label.identity,
            admin: tree.admin(),
            repository: &tree.repository,
            head: &tree.head,
            branch: tree.branch.as_deref(),
            settings: &tree.settings,
            submodules: tree.submodules.clone(),
            converted: &tree.converted,
            modes: &tree.modes,
            extras: &contents.extras,
            parents: &contents.parents,
            format: TreeFormat::Shelf(self),
        }
    }

    /// Verifies the record. Says whether it is of a worktree, whose repository has now taken its commits.
    pub(crate) fn rejoins_its_repository(&self) -> ItemResult<bool> {
        self.record.verify(self.contents)?;
        Ok(matches!(self.tree.shape, Shape::Worktree { .. }) && self.give_to_repository()?)
    }

    /// Makes a worktree's admin folder in `draft`, and returns a name for that.
    pub(crate) fn fill_admin(&self, draft: &Path, observer: &dyn Observer) -> ItemResult<PathBuf> {
        self.fill_git_folder(draft, observer)?;
        // A worktree of the clone that was here before may still name the former folder.
        let repository = resolved(&self.tree.repository);
        let is_new = self.repository_id()?.is_some_and(|its| !its.is_of_the_folder(&repository));
        Ok(match &self.tree.shape {
            Shape::Worktree { admin, .. } if !is_new => admin.to_path_buf(),
            _ => self.record.name.clone().into(),
        })
    }

    /// Adds what its commits do not give.
    pub(crate) fn add_files(&self, draft: &Path, observer: &dyn Observer) -> ItemResult<()> {
        unpack(&self.part(FILES)?, draft, observer).map(drop)
    }

    /// Whether `draft`, without the git folder `git_dir`, has every name, mode and byte that the tree had.
    pub(crate) fn is_content_of(
        &self,
        draft: &Path,
        git_dir: &Path,
        observer: &dyn Observer,
    ) -> ItemResult<bool> {
        let listed = list(draft, &|path| path == git_dir, observer)?;
        Ok(FileHashes::read(draft, &listed, observer)?.hash() == self.tree.content)
    }

    /// Adds its Git LFS objects to the repository at `git_dir`. False if something else has one of their names.
    /// They are unpacked in `trash_folder`, if that is on the same filesystem.
    pub(crate) fn add_lfs_objects(&self, git_dir: &Path, trash_folder: &Path) -> ItemResult<bool> {
        if !self.contents.parts.contains_key(LFS_FILES) {
            return Ok(true);
        }
        let store = lfs_store(git_dir);
        let failure = |error| cannot("write to", &store, &error);
        fs::create_dir_all(&store).map_err(failure)?;
        let near = if is_on_disk_of(&store, trash_folder) { trash_folder } else { &store };
        let draft = Scratch::new_folder(near).map_err(failure)?;
        unpack(&self.part(LFS_FILES)?, &draft.path(), &())?;
        Ok(merge_draft(&draft, &store).map_err(failure)?.is_empty())
    }

    /// Fills the draft of a tree that joins no repository.
    pub(in crate::backup) fn make_apart(
        &self,
        image: &TreeImage,
        restoring: &Restoring,
    ) -> ItemResult<Made> {
        match self.tree.shape {
            Shape::Worktree { .. } => self.make_repository(image, restoring),
            Shape::Folder => self.make_folder(image, restoring),
            Shape::Clone => {
                let git_dir = restoring.draft().join(".git");
                self.fill_git_folder(&git_dir, restoring.observer)?;
                let is_exact = image.write_files(restoring, &git_dir, &git_dir)?;
                Ok(Made { standing: image.standing(true), is_exact })
            }
        }
    }

    /// Its admin folder becomes its `.git`.
    fn make_repository(&self, image: &TreeImage, restoring: &Restoring) -> ItemResult<Made> {
        let ShelvedTree { repository, repository_id, head, branch, .. } = self.tree;
        let (draft, root, failure) = (restoring.draft(), restoring.root(), |e| self.failure(&e));
        let trash_folder = draft.parent().unwrap_or(&draft);
        let scratch = Scratch::new_folder(trash_folder).map_err(failure)?;
        let git_dir = scratch.path();
        self.fill_git_folder(&git_dir, restoring.observer)?;
        for name in ["commondir", "gitdir"] {
            remove_own_file(&git_dir.join(name)).map_err(failure)?;
        }
        repository_id.iter().try_for_each(|its| its.pass_on_to(&git_dir)).map_err(failure)?;
        let git = Git::in_module(self.env, &git_dir);
        git.init(head)?;
        for (key, value) in self.tree.config.iter().chain(&self.tree.settings) {
            git.configure("--add", key, value.as_deref().unwrap_or("true").as_ref())?;
        }
        self.fill_objects(&git_dir, self.own_history()?, || {
            let own = branch.clone().map(|branch| (branch, head.clone()));
            let Some((name, tip)) = own.or(rebased_branch(&git_dir)) else { return Ok(()) };
            git.swap_branches("create", &[(&name, &tip)]).into_iter().try_for_each(|made| made)?;
            // Git has logged that as a move of HEAD, unless it keeps no log.
            if branch.is_some() {
                let _ = git.forget_last_move();
            }
            Ok(())
        })?;
        let has_lfs = self.add_lfs_objects(&git_dir, trash_folder)?;
        let is_exact = image.write_files(restoring, &git_dir, &git_dir)? && has_lfs;
        for submodule in &self.tree.submodules {
            let own = root.join(".git").join(&*submodule.git_dir);
            let files = relative_path(&own, &root.join(&*submodule.path));
            let drafted = git_dir.join(&*submodule.git_dir);
            let git = Git::in_module(self.env, &drafted);
            git.configure("--replace-all", "core.worktree", files.as_os_str())?;
        }
        image.repoint_submodules(restoring, &root.join(".git"))?;
        remove_own_file(&draft.join(".git"))
            .and_then(|()| scratch.move_to(&draft.join(".git")))
            .map_err(failure)?;
        let standing = format!(
            "{}, as a repository of its own, since {} has gone or cannot take it back",
            image.standing(true),
            quote(&**repository)
        );
        Ok(Made { standing, is_exact })
    }

    /// Only its files come back, so their objects are merely borrowed.
    fn make_folder(&self, image: &TreeImage, restoring: &Restoring) -> ItemResult<Made> {
        let (history, failure) = (self.own_history()?, |error| self.failure(&error));
        let scratch = Scratch::new_folder(&self.env.shelf_folder()).map_err(failure)?;
        let git_dir = scratch.path();
        let git = Git::in_module(self.env, &git_dir);
        git.init(&self.tree.head)?;
        if let Some(source) = self.source_of(history)? {
            let line = [bytes_of(&source.join("objects")), b"\n"].concat();
            fs::write(git_dir.join("objects/info/alternates"), line).map_err(failure)?;
        }
        git.unbundle(&self.part(&history.bundle)?)?;
        let is_exact = image.write_files(restoring, &git_dir, &git_dir)?;
        Ok(Made { standing: "as a folder that git does not know".to_owned(), is_exact })
    }

    fn own_history(&self) -> ItemResult<&History> {
        let own = self.tree.histories.iter().find(|history| history.thin_repository.is_none());
        own.ok_or_else(|| ItemError::DamagedShelf(self.record.folder.clone()))
    }

    /// Adds a worktree's commits to its repository. False if there is none that can take them.
    fn give_to_repository(&self) -> ItemResult<bool> {
        let history = self.own_history()?;
        let (base, kept) = (&*history.base_repository, history.folder_in(&self.record.folder));
        if !base.join("objects").is_dir() || has_reftable(base) != self.had_reftable()? {
            return Ok(false);
        }
        let git = Git::in_module(self.env, base);
        let is_the_same =
            self.repository_id()?.map(|id| id.is_that_of(self.env, base)).transpose()?;
        if history.bases.is_empty() && is_the_same == Some(false) {
            return Ok(false);
        }
        if !git.has_whole(&history.base_ids())? {
            // A part of the history would make the repository a shallow or a partial one.
            if is_the_same != Some(true) || kept.join(COPY).exists() || is_partial(&kept) {
                return Ok(false);
            }
            let has: Vec<_> = git.refs(&["refs"])?.into_values().map(|found| found.id).collect();
            git.borrowing_from(&kept).copy_in((&history.bases, &history.cut), &has, false)?;
        }
        // Its commits may branch off anywhere below the bases, and git cannot walk or repack one whose
        // parent lies beyond a shallow clone's end.
        git.cut_again(&history.cut)?;
        if kept.is_dir() && git.is_cut_above(&history.bases, &history.cut)? {
            return Ok(false);
        }
        git.unbundle(&self.part(&history.bundle)?)?;
        if is_partial(base) && kept.is_dir() {
            git.copy_promised(&self.tree.head, &kept)?;
        }
        git.cut_again(&history.cut).map(|()| true)
    }

    fn repository_id(&self) -> ItemResult<Option<RepositoryIdentity>> {
        let noted = self.own_history()?.base_id(&self.record.folder);
        Ok(self.tree.repository_id.clone().or(noted))
    }

    fn had_reftable(&self) -> ItemResult<bool> {
        let mut found = false;
        archive::read(&self.part(GIT_FILES)?, |member, _| {
            found |= member.name.starts_with(REFTABLE);
            Ok(())
        })?;
        Ok(found)
    }

    /// The folder whose `objects` have what a bundle builds on, if it builds on any.
    fn source_of(&self, history: &History) -> ItemResult<Option<PathBuf>> {
        let Some(commit) = history.bases.first() else { return Ok(None) };
        let (base, kept) = (&*history.base_repository, history.folder_in(&self.record.folder));
        if base.join("objects").is_dir()
            && (has_all_history(base) || !kept.is_dir())
            && !history.is_whole_in(self.env, &kept)
            && Git::in_module(self.env, base).has_whole(&history.base_ids())?
        {
            return Ok(Some(base.into()));
        }
        kept.is_dir().then_some(Some(kept)).ok_or_else(|| ItemError::ShelfLacksBase {
            repository: base.into(),
            commit: commit.clone(),
            entry: self.record.folder.clone(),
        })
    }

    /// Gives the repository at `git_dir` its objects. Then `add_refs` makes any that it still lacks.
    fn fill_objects(
        &self,
        git_dir: &Path,
        history: &History,
        add_refs: impl FnOnce() -> ItemResult<()>,
    ) -> ItemResult<()> {
        let (git, mut cut) = (Git::in_module(self.env, git_dir), history.cut.clone());
        let source = self.source_of(history)?;
        let copy = source.as_ref().map(|source| source.join(COPY)).filter(|pack| pack.exists());
        git.init(&self.tree.head)?;
        if let Some(source) = &source {
            cut.extend(Git::in_module(self.env, source).cut()?);
            let (with_source, bases) = (git.borrowing_from(source), (&*history.bases, &*cut));
            match &copy {
                Some(pack) => git.unpack(pack)?,
                None => with_source.copy_in(bases, &[], is_partial(source))?,
            }
        }
        git.unbundle(&self.part(&history.bundle)?)?;
        git.cut_again(&cut)?;
        add_refs()?;
        copy.map_or(Ok(()), |_| git.forget_what_is_lost())?;
        git.check_all()
    }

    /// Unpacks its git folder, and gives each repository in that its objects.
    fn fill_git_folder(&self, folder: &Path, observer: &dyn Observer) -> ItemResult<()> {
        gleaner_fs::create_private_folder(folder).map_err(|error| self.failure(&error))?;
        unpack(&self.part(GIT_FILES)?, folder, observer)?;
        for history in &self.tree.histories {
            let Some(thin) = &history.thin_repository else { continue };
            self.fill_objects(&folder.join(&**thin), history, || Ok(()))?;
        }
        let mode = permissions(self.tree.git_folder_mode);
        fs::set_permissions(folder, mode).map_err(|error| self.failure(&error))
    }

    fn part(&self, name: &str) -> ItemResult<PathBuf> {
        self.record.part(self.contents, name)
    }

    fn failure(&self, error: &io::Error) -> ItemError {
        cannot("make", &self.contents.label.path, error)
    }
}
