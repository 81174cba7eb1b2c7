//! Makes a tree again from its entry.
//!
//! Its folders are made in graves, and are moved into place only once they are whole and on the disk.
//! The entry leaves the shelf last, and only if the tree has been shown to be what it was. So after a
//! kill or a power cut there is the entry, the tree, or both.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use gleaner_fs::{Outlast, flush_filesystem, write_whole};

use super::listing::{Content, list};
use crate::git::Git;
use crate::git::refs::HEADS;
use crate::kinds::trees::put_back::{attach, pointer_to, position};
use crate::kinds::trees::registration::Registration;
use crate::kinds::trees::write_files::FileWriter;
use crate::model::paths::resolved;
use crate::model::{Answer, Environment, Fault, Observer, cannot};
use crate::state::shelf::draft::Scratch;
use crate::state::shelf::record::Record;
use crate::state::shelf::tree::{GIT_FILES, History, Shape, ShelvedTree};
use crate::state::shelf::unpack::unpack;
use crate::state::shelf::{Entry, FILES};
use crate::state::signposts;

/// Writes a tree's files: first those of its commits, which the git folder `git_dir` and
/// the repositories in it have, and then those of its `archive`.
pub(super) fn write_files(
    mut writer: FileWriter,
    tree: &ShelvedTree,
    git_dir: &Path,
    archive: &Path,
) -> Answer<()> {
    writer.commit(git_dir, &tree.head, Path::new(""))?;
    for submodule in &tree.submodules {
        writer.commit(&git_dir.join(&*submodule.git_dir), &submodule.head, &submodule.path)?;
    }
    writer.add_from_shelf(archive)?;
    writer.finish()
}

/// The branch that a worktree is rebasing, and the tip that it had before.
fn rebased_branch(admin: &Path) -> Option<(String, String)> {
    ["rebase-merge", "rebase-apply"].into_iter().find_map(|folder| {
        let line =
            |file| Some(fs::read_to_string(admin.join(folder).join(file)).ok()?.trim().to_owned());
        Some((line("head-name")?.strip_prefix(HEADS)?.to_owned(), line("orig-head")?))
    })
}

/// The caller holds the collector's lock, and has seen that nothing is at the tree's path.
pub(crate) struct Return<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) entry: &'a Entry,
    pub(crate) record: &'a Record,
    pub(crate) tree: &'a ShelvedTree,
}

impl Return<'_> {
    /// Returns how the tree stands now, in words.
    pub(crate) fn run(&self) -> Answer<String> {
        let Self { env, entry, record, tree, .. } = *self;
        if !tree.repository.is_dir() {
            let repository = tree.repository.to_path_buf();
            return Err(Fault::ShelfLacksRepository { repository, entry: entry.folder.clone() });
        }
        let (root, yard) = self.place().map_err(|error| self.failure(&error))?;
        let archive = entry.part(record, FILES)?;
        for history in tree.histories.iter().filter(|history| history.borrower.is_none()) {
            self.check_bases(history)?;
            let git = Git::in_git_dir(env, &history.lender);
            git.unbundle(&entry.part(record, &history.bundle)?)?;
            git.cut_again(&history.cut)?;
        }
        let draft = signposts::draft_for(&root, &yard).and_then(Scratch::within);
        let draft = draft.map_err(|error| self.failure(&error))?;
        let mut registration = None;
        let git_dir = match &tree.shape {
            Shape::Worktree { admin, .. } => {
                self.register(admin, &root).map(|made| registration.insert(made).admin.clone())
            }
            Shape::Clone => {
                let own = draft.path().join(".git");
                self.fill_git_folder(&own).map(|()| own)
            }
            Shape::Folder => Ok(tree.repository.to_path_buf()),
        };
        let standing = git_dir.and_then(|git_dir| {
            self.make((&draft, &git_dir, registration.as_ref()), (&root, &yard), &archive)
        });
        if let Some(registration) = registration.filter(|_| draft.path().exists()) {
            registration.withdraw();
        }
        draft.discard(self.observer);
        standing
    }

    /// Fills `draft`, and moves it to `root`.
    fn make(
        &self,
        (draft, git_dir, registration): (&Scratch, &Path, Option<&Registration>),
        (root, yard): (&Path, &Path),
        archive: &Path,
    ) -> Answer<String> {
        let Self { env, observer, entry, record, tree } = *self;
        let top = &draft.path();
        let writer = FileWriter::new((env, observer), top, top, (&tree.modes, &tree.converted))?;
        write_files(writer.lasting(), tree, git_dir, archive)?;
        let made = Content::read(top, &list(top, &|path| path == git_dir, observer)?, observer)?;

        let mut standing = position(tree.branch.as_deref(), true);
        match &tree.shape {
            Shape::Worktree { admin: former, .. } => {
                registration
                    .map_or(Ok(()), Registration::check)
                    .map_err(|error| self.failure(&error))?;
                standing = self.attach(git_dir, root)?;
                if git_dir != &**former || root != &*record.label.path {
                    self.point_to(git_dir, top).map_err(|error| self.failure(&error))?;
                }
            }
            Shape::Clone => {}
            Shape::Folder => "as a folder that git does not know".clone_into(&mut standing),
        }
        let arrive = || signposts::replace(env, root, || draft.move_to(root));
        flush_filesystem(yard)
            .and_then(|()| registration.map_or_else(arrive, |its| its.admit(arrive)))
            .map_err(|error| self.failure(&error))?;
        Ok(if made.hash() == tree.content {
            entry.discard(env).map_or_else(
                |fault| format!("{standing}; but gleaner {fault}"),
                |()| standing.clone(),
            )
        } else {
            format!(
                "{standing}; its files are not exactly as they were, so {} stays on the shelf",
                entry.name
            )
        })
    }

    /// Its real path, and a folder on the same disk in which to make it.
    fn place(&self) -> io::Result<(PathBuf, PathBuf)> {
        let path = &self.record.label.path;
        let (parent, name) =
            path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(parent)?;
        let (parent, repository) = (resolved(parent), &*self.tree.repository);
        let is_on_one_disk = parent.metadata()?.dev() == repository.metadata()?.dev();
        Ok((parent.join(name), if is_on_one_disk { resolved(repository) } else { parent }))
    }

    fn check_bases(&self, History { lender, bases, .. }: &History) -> Answer<()> {
        let ids: Vec<_> = bases.iter().map(String::as_str).collect();
        let present = if lender.is_dir() {
            Git::in_module(self.env, lender).existing_commits(&ids)?
        } else {
            [].into()
        };
        match bases.iter().find(|base| !present.contains(*base)) {
            Some(base) => Err(Fault::ShelfLacksBase {
                repository: lender.to_path_buf(),
                commit: base.clone(),
                entry: self.entry.folder.clone(),
            }),
            None => Ok(()),
        }
    }

    /// Unpacks its git folder, and gives each repository in that its objects.
    fn fill_git_folder(&self, folder: &Path) -> Answer<()> {
        gleaner_fs::create_private_folder(folder).map_err(|error| self.failure(&error))?;
        unpack(&self.entry.part(self.record, GIT_FILES)?, folder, self.observer)?;
        for history in &self.tree.histories {
            let Some(borrower) = &history.borrower else { continue };
            self.check_bases(history)?;
            let git_dir = folder.join(&**borrower);
            for inner in ["objects/pack", "objects/info"] {
                fs::create_dir_all(git_dir.join(inner)).map_err(|error| self.failure(&error))?;
            }
            let git = Git::in_module(self.env, &git_dir);
            git.borrowing_from(&history.lender).copy_in(&history.bases)?;
            git.unbundle(&self.entry.part(self.record, &history.bundle)?)?;
            git.check_all()?;
        }
        let mode = fs::Permissions::from_mode(self.tree.git_folder_mode);
        fs::set_permissions(folder, mode).map_err(|error| self.failure(&error))
    }

    fn register(&self, former: &Path, root: &Path) -> Answer<Registration> {
        let draft =
            Scratch::dig(&resolved(&self.tree.repository)).map_err(|error| self.failure(&error))?;
        self.fill_git_folder(&draft.path())?;
        let place = |admin: &Path| {
            if root != &*self.record.label.path {
                let line = [root.join(".git").as_os_str().as_bytes(), b"\n"].concat();
                write_whole(&draft.path().join("gitdir"), &line, Outlast::Kill)?;
            }
            flush_filesystem(&draft.path()).and_then(|()| draft.move_to(admin))
        };
        Registration::make((&self.tree.repository, root), (former, &draft.path()), place)
    }

    /// Makes its branch again if that has gone, and detaches the tree if the branch cannot be had.
    fn attach(&self, admin: &Path, root: &Path) -> Answer<String> {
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

    fn point_to(&self, admin: &Path, draft: &Path) -> io::Result<()> {
        let submodules = self
            .tree
            .submodules
            .iter()
            .map(|its| (draft.join(&*its.path), admin.join(&*its.git_dir)));
        submodules.chain([(draft.into(), admin.into())]).try_for_each(|(folder, git_dir)| {
            write_whole(&folder.join(".git"), &pointer_to(&git_dir), Outlast::Kill)
        })
    }

    fn failure(&self, error: &io::Error) -> Fault {
        cannot("make", &self.record.label.path, error)
    }
}
