//! Makes a tree again from its entry.
//!
//! A worktree joins its repository again, which gets back any history that it has lost. If that repository
//! has gone, is another or cannot take it, the tree becomes a repository of its own. The entry leaves the
//! shelf last, and only if the tree has been shown to be what it was.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{Outlast, bytes_of, flush_filesystem, permissions, remove_own_file, write_whole};

use super::listing::{Content, list};
use super::put_back::{MOVED_BACK, attach, position};
use super::registration::{POINTER, relative_path, repointed};
use super::restoring::Restoring;
use super::write_files::FileWriter;
use crate::backup::shelf::contents::ShelfContents;
use crate::backup::shelf::draft::Scratch;
use crate::backup::shelf::history::COPY;
use crate::backup::shelf::tree::{GIT_FILES, History, LFS_FILES, Shape, ShelvedTree};
use crate::backup::shelf::unpack::unpack;
use crate::backup::shelf::{FILES, ShelfRecord, archive};
use crate::git::Git;
use crate::git::bundle::lfs_store;
use crate::git::identity::RepositoryId;
use crate::git::pack::is_partial;
use crate::git::refs::{HEADS, REFTABLE, has_reftable};
use crate::git::submodules::has_all_history;
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Environment, ItemError, ItemResult, Observer, cannot};
use crate::state::trash::move_back_spared;

/// The branch that a worktree is rebasing, and the tip that it had before.
fn rebased_branch(admin: &Path) -> Option<(String, String)> {
    ["rebase-merge", "rebase-apply"].into_iter().find_map(|folder| {
        let line =
            |file| Some(fs::read_to_string(admin.join(folder).join(file)).ok()?.trim().to_owned());
        Some((line("head-name")?.strip_prefix(HEADS)?.to_owned(), line("orig-head")?))
    })
}

/// The caller holds the run lock, and has seen that nothing is at the tree's path.
pub(crate) struct Return<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) entry: &'a ShelfRecord,
    pub(crate) record: &'a ShelfContents,
    pub(crate) tree: &'a ShelvedTree,
}

impl Return<'_> {
    /// Returns how the tree stands now, in words.
    pub(crate) fn run(&self) -> ItemResult<String> {
        let Self { env, observer, entry, record, tree } = *self;
        // If it is untouched, the next run deletes its entry.
        if let Shape::Worktree { admin, admin_identity } = &tree.shape
            && move_back_spared(
                env,
                (&record.label.path, &record.label.identity),
                (admin, admin_identity),
            )?
        {
            return Ok(MOVED_BACK.to_owned());
        }
        entry.verify()?;
        let joins = matches!(tree.shape, Shape::Worktree { .. }) && self.give_to_repository()?;
        let (place, trash_folder) = ((&*record.label.path, &record.parents), &*tree.repository);
        Restoring::run((env, observer), place, joins.then_some(trash_folder), |restoring| {
            let (standing, is_exact) = match &tree.shape {
                Shape::Worktree { admin, .. } if joins => self.as_worktree(restoring, admin),
                Shape::Worktree { .. } => self.as_repository(restoring),
                Shape::Clone => self.as_clone(restoring),
                Shape::Folder => self.as_folder(restoring),
            }?;
            if is_exact {
                restoring.spend(entry);
                return Ok(standing);
            }
            let name = &entry.name;
            Ok(format!(
                "{standing}; its files are not exactly as they were, so {name} stays on the shelf"
            ))
        })
    }

    fn as_worktree(&self, restoring: &mut Restoring, former: &Path) -> ItemResult<(String, bool)> {
        let (root, repository) = (restoring.root(), resolved(&self.tree.repository));
        let draft = Scratch::new_folder(&repository).map_err(|error| self.failure(&error))?;
        self.fill_git_folder(&draft.path())?;
        // A worktree of the clone that was here before may still name the former folder.
        let is_new = self.repository_id()?.is_some_and(|its| !its.is_of_the_folder(&repository));
        let name = if is_new { Path::new(&self.entry.name) } else { former };
        let admin = restoring.register((&repository, name), &draft, &self.tree.head)?;
        let has_lfs =
            self.entry.add_to((self.record, LFS_FILES), &lfs_store(&repository), &repository)?;
        let is_exact = self.write_files(&restoring.draft(), &admin)? && has_lfs;
        restoring.check()?;
        let standing = self.attach(&admin, &root)?;
        self.point_to(&admin, restoring, &[Path::new("")])?;
        Ok((standing, is_exact))
    }

    /// Its admin folder becomes its `.git`.
    fn as_repository(&self, restoring: &Restoring) -> ItemResult<(String, bool)> {
        let ShelvedTree { repository, repository_id, head, branch, .. } = self.tree;
        let (draft, root, failure) = (restoring.draft(), restoring.root(), |e| self.failure(&e));
        let trash_folder = draft.parent().unwrap_or(&draft);
        let scratch = Scratch::new_folder(trash_folder).map_err(failure)?;
        let git_dir = scratch.path();
        self.fill_git_folder(&git_dir)?;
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
            git.swap_branches("create", &[(&name, &tip)])
                .into_iter()
                .collect::<ItemResult<()>>()?;
            // Git has logged that as a move of HEAD, unless it keeps no log.
            if branch.is_some() {
                let _ = git.forget_last_move();
            }
            Ok(())
        })?;
        let has_lfs =
            self.entry.add_to((self.record, LFS_FILES), &lfs_store(&git_dir), trash_folder)?;
        let is_exact = self.write_files(&draft, &git_dir)? && has_lfs;
        for submodule in &self.tree.submodules {
            let files = relative_path(
                &root.join(".git").join(&*submodule.git_dir),
                &root.join(&*submodule.path),
            );
            Git::in_module(self.env, &git_dir.join(&*submodule.git_dir)).configure(
                "--replace-all",
                "core.worktree",
                files.as_os_str(),
            )?;
        }
        self.point_to(&root.join(".git"), restoring, &[])?;
        remove_own_file(&draft.join(".git"))
            .and_then(|()| scratch.move_to(&draft.join(".git")))
            .map_err(failure)?;
        let standing = format!(
            "{}, as a repository of its own, since {} has gone or cannot take it back",
            position(branch.as_deref(), true),
            quote(&**repository)
        );
        Ok((standing, is_exact))
    }

    fn as_clone(&self, restoring: &Restoring) -> ItemResult<(String, bool)> {
        let git_dir = restoring.draft().join(".git");
        self.fill_git_folder(&git_dir)?;
        let is_exact = self.write_files(&restoring.draft(), &git_dir)?;
        Ok((position(self.tree.branch.as_deref(), true), is_exact))
    }

    /// Only its files come back, so their objects are merely borrowed.
    fn as_folder(&self, restoring: &Restoring) -> ItemResult<(String, bool)> {
        let (history, failure) = (self.own_history()?, |error| self.failure(&error));
        let scratch = Scratch::new_folder(&self.env.shelf_folder()).map_err(failure)?;
        let git_dir = scratch.path();
        let git = Git::in_module(self.env, &git_dir);
        git.init(&self.tree.head)?;
        if let Some(source) = self.source_of(history)? {
            let line = [bytes_of(&source.join("objects")), b"\n"].concat();
            fs::write(git_dir.join("objects/info/alternates"), line).map_err(failure)?;
        }
        git.unbundle(&self.entry.part(self.record, &history.bundle)?)?;
        let is_exact = self.write_files(&restoring.draft(), &git_dir)?;
        Ok(("as a folder that git does not know".to_owned(), is_exact))
    }

    /// Writes first the files of its commits, which the git folder `git_dir` and the repositories in
    /// it have, and then its own. Says whether all is as it was.
    fn write_files(&self, draft: &Path, git_dir: &Path) -> ItemResult<bool> {
        let Self { env, observer, entry, record, tree } = *self;
        let saved = (&tree.modes, &*tree.converted);
        let mut writer = FileWriter::new((env, observer), &record.label.path, draft, saved);
        for (git_dir, commit, below) in tree.commits(git_dir) {
            writer.commit(&git_dir, commit, below)?;
        }
        writer.add_from_shelf(&entry.part(record, FILES)?)?;
        let has_its_extras = writer.finish(&record.extras)?;
        let made =
            Content::read(draft, &list(draft, &|path| path == git_dir, observer)?, observer)?;
        Ok(has_its_extras && made.hash() == tree.content)
    }

    fn own_history(&self) -> ItemResult<&History> {
        let own = self.tree.histories.iter().find(|history| history.thin_repository.is_none());
        own.ok_or_else(|| ItemError::DamagedShelf(self.entry.folder.clone()))
    }

    /// Adds a worktree's commits to its repository. False if there is none that can take them.
    fn give_to_repository(&self) -> ItemResult<bool> {
        let history = self.own_history()?;
        let (base_repository, kept) =
            (&*history.base_repository, history.folder_in(&self.entry.folder));
        if !base_repository.join("objects").is_dir()
            || has_reftable(base_repository) != self.had_reftable()?
        {
            return Ok(false);
        }
        let git = Git::in_module(self.env, base_repository);
        let is_the_same =
            self.repository_id()?.map(|id| id.is_that_of(self.env, base_repository)).transpose()?;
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
        git.unbundle(&self.entry.part(self.record, &history.bundle)?)?;
        if is_partial(base_repository) && kept.is_dir() {
            git.copy_promised(&self.tree.head, &kept)?;
        }
        git.cut_again(&history.cut).map(|()| true)
    }

    fn repository_id(&self) -> ItemResult<Option<RepositoryId>> {
        let noted = self.own_history()?.base_id(&self.entry.folder);
        Ok(self.tree.repository_id.clone().or(noted))
    }

    fn had_reftable(&self) -> ItemResult<bool> {
        let mut found = false;
        archive::read(&self.entry.part(self.record, GIT_FILES)?, |member, _| {
            found |= member.name.starts_with(REFTABLE);
            Ok(())
        })?;
        Ok(found)
    }

    /// The folder whose `objects` have what a bundle builds on, if it builds on any.
    fn source_of(&self, history: &History) -> ItemResult<Option<PathBuf>> {
        let Some(base) = history.bases.first() else { return Ok(None) };
        let (base_repository, kept) =
            (&*history.base_repository, history.folder_in(&self.entry.folder));
        if base_repository.join("objects").is_dir()
            && (has_all_history(base_repository) || !kept.is_dir())
            && !history.is_whole_in(self.env, &kept)
            && Git::in_module(self.env, base_repository).has_whole(&history.base_ids())?
        {
            return Ok(Some(base_repository.into()));
        }
        kept.is_dir().then_some(Some(kept)).ok_or_else(|| ItemError::ShelfLacksBase {
            repository: base_repository.into(),
            commit: base.clone(),
            entry: self.entry.folder.clone(),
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
            match &copy {
                Some(pack) => git.unpack(pack),
                None => git.borrowing_from(source).copy_in(
                    (&history.bases, &cut),
                    &[],
                    is_partial(source),
                ),
            }?;
        }
        git.unbundle(&self.entry.part(self.record, &history.bundle)?)?;
        git.cut_again(&cut)?;
        add_refs()?;
        copy.map_or(Ok(()), |_| git.forget_what_is_lost())?;
        git.check_all()
    }

    /// Unpacks its git folder, and gives each repository in that its objects.
    fn fill_git_folder(&self, folder: &Path) -> ItemResult<()> {
        gleaner_fs::create_private_folder(folder).map_err(|error| self.failure(&error))?;
        unpack(&self.entry.part(self.record, GIT_FILES)?, folder, self.observer)?;
        for history in &self.tree.histories {
            let Some(thin_repository) = &history.thin_repository else { continue };
            self.fill_objects(&folder.join(&**thin_repository), history, || Ok(()))?;
        }
        let mode = permissions(self.tree.git_folder_mode);
        fs::set_permissions(folder, mode).map_err(|error| self.failure(&error))
    }

    /// Makes its branch again if that has gone, and detaches the tree if the branch cannot be had.
    fn attach(&self, admin: &Path, root: &Path) -> ItemResult<String> {
        let ShelvedTree { repository, head, branch, settings, .. } = self.tree;
        let git = Git::in_git_dir(self.env, repository);
        git.check_whole(&[head])?;
        // A rebase cannot be finished without the branch that it began on.
        if let Some((rebased, tip)) = rebased_branch(admin) {
            attach(self.env, repository, (&rebased, &tip), root)?;
        }
        let Some(branch) = branch else { return Ok(position(None, false)) };
        let full = format!("{HEADS}{branch}");
        if !git.refs(&[&full])?.contains_key(&full) {
            git.add_sections(&settings.iter().collect::<Vec<_>>())?;
        }
        let is_attached = attach(self.env, repository, (branch, head), root)?;
        if !is_attached {
            Git::in_git_dir(self.env, admin).detach(head)?;
        }
        flush_filesystem(repository).map_err(|error| self.failure(&error))?;
        Ok(position(Some(branch), is_attached))
    }

    /// Leads the `.git` of each submodule, and of each folder `also`, to its place in `git_dir`.
    fn point_to(&self, git_dir: &Path, restoring: &Restoring, also: &[&Path]) -> ItemResult<()> {
        let submodules =
            self.tree.submodules.iter().map(|its| (&*its.path, git_dir.join(&*its.git_dir)));
        let point = |(folder, git_dir): (&Path, PathBuf)| {
            let file = restoring.draft().join(folder).join(".git");
            let former = fs::read(&file)?;
            let line = repointed((POINTER, &former), &restoring.root().join(folder), &git_dir);
            if line == former { Ok(()) } else { write_whole(&file, &line, Outlast::Kill) }
        };
        let mut all = submodules.chain(also.iter().map(|&folder| (folder, git_dir.into())));
        all.try_for_each(point).map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &io::Error) -> ItemError {
        cannot("make", &self.record.label.path, error)
    }
}
