//! A removed tree as its backup describes it, and the one way to put it back.
//!
//! The attic and the shelf both store a tree as a commit, the files that the commit does not give, and the
//! tree's own git folder. [`TreeImage`] is what they have in common, and [`TreeFormat`] supplies the rest.
//!
//! - Committed files are written from their blobs, so no filter or hook runs.
//! - The tree is made in a draft, and gets its path only when it is whole ([`restoring`]).
//! - Its branch is made again last, so a tree that cannot be written leaves none behind.

pub(crate) mod listing;
pub(super) mod registration;
pub(crate) mod restoring;
pub(super) mod write_files;

use std::path::Path;
use std::{fs, io};

use gleaner_fs::{FileKind, Outlast, flush_filesystem, stat, write_whole};

use registration::{POINTER, repointed};
use restoring::Restoring;
use write_files::{FileWriter, commits};

use super::attic::put_back::AtticTree;
use super::extras::{Modes, Parents, SavedExtras};
use super::shelf::draft::Scratch;
use super::shelf::put_back::ShelfTree;
use crate::git::Git;
use crate::git::content::Conversion;
use crate::git::refs::{HEADS, checked_out};
use crate::git::settings::Setting;
use crate::git::submodules::Submodule;
use crate::model::paths::resolved;
use crate::model::text::{ExactPath, quote};
use crate::model::{Environment, ItemError, ItemResult, Observer, OrCannot, cannot};
use crate::state::trash::move_back_spared;

pub(crate) struct TreeImage<'a> {
    pub(super) env: &'a Environment,
    pub(crate) path: &'a Path,
    /// Of its top folder, when it was saved.
    pub(super) identity: &'a str,
    /// A worktree's admin folder, and that folder's identity.
    pub(super) admin: Option<(&'a Path, &'a str)>,
    /// The git folder of the repository that stayed.
    pub(crate) repository: &'a Path,
    pub(super) head: &'a str,
    pub(crate) branch: Option<&'a str>,
    /// Those of its branch. The attic has them with the branch instead.
    pub(super) settings: &'a [Setting],
    pub(super) submodules: Vec<Submodule>,
    pub(super) converted: &'a [(ExactPath, Conversion)],
    pub(super) modes: &'a Modes,
    pub(super) extras: &'a SavedExtras,
    pub(super) parents: &'a Parents,
    pub(crate) format: TreeFormat<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum TreeFormat<'a> {
    Attic(AtticTree<'a>),
    Shelf(ShelfTree<'a>),
}

/// A tree's draft, once it is filled.
pub(super) struct Made {
    /// Where its HEAD is, in words.
    pub(super) standing: String,
    /// All that its format has saved is as it was.
    pub(super) is_exact: bool,
}

impl TreeImage<'_> {
    /// Returns how the tree stands now, in words. The caller holds the run lock, has seen that the tree's path
    /// is vacant, and has [loaded](super::attic::put_back::InAttic::load) the commits of an attic record.
    pub(crate) fn put_back(&self, observer: &dyn Observer) -> ItemResult<String> {
        if let Some(admin) = self.admin
            && move_back_spared(self.env, (self.path, self.identity), admin)?
        {
            self.branch.map(|branch| self.attach((branch, self.head), self.path)).transpose()?;
            return Ok("as it was, since it had only been moved aside".to_owned());
        }
        let apart = match self.format {
            TreeFormat::Attic(_) => self.git().check_whole(&[self.head]).map(|()| None)?,
            TreeFormat::Shelf(shelved) => (!shelved.rejoins_its_repository()?).then_some(shelved),
        };
        let fill = |restoring: &mut Restoring| {
            let Made { standing, is_exact } = match apart {
                Some(shelved) => shelved.make_apart(self, restoring),
                None => self.make_worktree(restoring),
            }?;
            Ok(match self.format {
                TreeFormat::Attic(_) if is_exact => standing,
                TreeFormat::Attic(_) => {
                    format!("{standing}; some groups or extended attributes could not be set")
                }
                TreeFormat::Shelf(ShelfTree { record, .. }) if is_exact => {
                    restoring.spend(record);
                    standing
                }
                TreeFormat::Shelf(ShelfTree { record, .. }) => format!(
                    "{standing}; its files are not exactly as they were, so {} stays on the shelf",
                    record.name
                ),
            })
        };
        let (place, near) = ((self.path, self.parents), apart.is_none().then_some(self.repository));
        let standing = Restoring::run((self.env, observer), place, near, fill)?;
        Ok(match self.format {
            TreeFormat::Attic(attic) => attic.arrived(standing),
            TreeFormat::Shelf(_) => standing,
        })
    }

    /// Where its HEAD is, in words.
    pub(crate) fn standing(&self, is_attached: bool) -> String {
        match self.branch.map(quote) {
            Some(branch) if is_attached => format!("on {branch}"),
            Some(branch) => {
                format!("detached, since {branch} has moved or is checked out elsewhere")
            }
            None => "detached".to_owned(),
        }
    }

    fn make_worktree(&self, restoring: &mut Restoring) -> ItemResult<Made> {
        let repository = resolved(self.repository);
        let draft = Scratch::new_folder(&repository).or_cannot("write to", &repository)?;
        let name = match self.format {
            TreeFormat::Attic(attic) => attic.fill_admin(&draft.path()),
            TreeFormat::Shelf(shelved) => shelved.fill_admin(&draft.path(), restoring.observer),
        }?;
        let admin = restoring.register((&repository, &name), &draft, self.head)?;
        let has_lfs = match self.format {
            TreeFormat::Attic(_) => true,
            TreeFormat::Shelf(shelved) => shelved.add_lfs_objects(&repository, &repository)?,
        };
        let is_exact = self.write_files(restoring, &repository, &admin)? && has_lfs;
        restoring.check()?;
        let is_attached = self.check_out_branch(&admin, &restoring.root())?;
        self.repoint(restoring, Path::new(""), &admin)?;
        self.repoint_submodules(restoring, &admin)?;
        Ok(Made { standing: self.standing(is_attached), is_exact })
    }

    /// Writes the committed files from `repository` and from the submodules in `git_dir`, then the tree's
    /// own. Says whether all is as it was.
    pub(super) fn write_files(
        &self,
        restoring: &Restoring,
        repository: &Path,
        git_dir: &Path,
    ) -> ItemResult<bool> {
        let (draft, observer) = (restoring.draft(), restoring.observer);
        let mut writer = FileWriter::new(self, &draft, observer);
        for (source, commit, below) in commits((repository, self.head), git_dir, &self.submodules) {
            writer.commit(&source, commit, below)?;
        }
        match self.format {
            TreeFormat::Attic(attic) => {
                attic.add_files(&mut writer, git_dir).and_then(|()| writer.finish())
            }
            TreeFormat::Shelf(shelved) => {
                shelved.add_files(&draft, observer)?;
                let has_its_extras = writer.finish()?;
                Ok(shelved.is_content_of(&draft, git_dir, observer)? && has_its_extras)
            }
        }
    }

    /// Says whether the tree has its branch out as before. If that cannot be had, it is detached.
    fn check_out_branch(&self, admin: &Path, root: &Path) -> ItemResult<bool> {
        self.git().check_whole(&[self.head])?;
        // A rebase cannot be finished without the branch that it began on.
        if let Some((rebased, tip)) = rebased_branch(admin) {
            self.attach((&rebased, &tip), root)?;
        }
        let Some(branch) = self.branch else { return Ok(false) };
        if !self.settings.is_empty() && self.tip_of(branch)?.is_none() {
            self.git().add_sections(&Vec::from_iter(self.settings))?;
        }
        let is_attached = self.attach((branch, self.head), root)?;
        if !is_attached {
            Git::in_git_dir(self.env, admin).detach(self.head)?;
        }
        flush_filesystem(self.repository).map_err(|error| self.failure(&error))?;
        Ok(is_attached)
    }

    /// Makes a branch again if it has gone, and says whether the tree at `root` can have it out at `tip`.
    fn attach(&self, (branch, tip): (&str, &str), root: &Path) -> ItemResult<bool> {
        let is_as_it_was = match self.tip_of(branch)? {
            Some(found) => found == tip,
            None => self.git().swap_branches("create", &[(branch, tip)]).iter().all(Result::is_ok),
        };
        let uses = checked_out(self.env, self.repository)?;
        Ok(is_as_it_was && uses.iter().all(|used| used.branch != branch || used.root == root))
    }

    fn tip_of(&self, branch: &str) -> ItemResult<Option<String>> {
        let full = format!("{HEADS}{branch}");
        Ok(self.git().refs(&[&full])?.get(&full).map(|found| found.id.clone()))
    }

    /// Leads the `.git` file of each submodule to its repository in `git_dir`.
    pub(super) fn repoint_submodules(
        &self,
        restoring: &Restoring,
        git_dir: &Path,
    ) -> ItemResult<()> {
        (self.submodules.iter())
            .try_for_each(|its| self.repoint(restoring, &its.path, &git_dir.join(&*its.git_dir)))
    }

    fn repoint(&self, restoring: &Restoring, folder: &Path, git_dir: &Path) -> ItemResult<()> {
        let file = restoring.draft().join(folder).join(".git");
        let repoint = || {
            let (former, found) = (fs::read(&file)?, stat(&file)?);
            let text = repointed((POINTER, &former), &restoring.root().join(folder), git_dir);
            let is_writable = found.kind == FileKind::File && found.permissions & 0o200 != 0;
            if text == former {
                Ok(())
            } else if is_writable && found.links == 1 {
                // A new file would not have its group and extended attributes.
                fs::write(&file, text)
            } else {
                write_whole(&file, &text, Outlast::Kill)
            }
        };
        repoint().map_err(|error| self.failure(&error))
    }

    fn git(&self) -> Git<'_> {
        Git::in_git_dir(self.env, self.repository)
    }

    pub(super) fn failure(&self, error: &io::Error) -> ItemError {
        cannot("make", self.path, error)
    }
}

/// The branch that a worktree is rebasing, and the tip that it had before.
pub(super) fn rebased_branch(admin: &Path) -> Option<(String, String)> {
    ["rebase-merge", "rebase-apply"].into_iter().find_map(|folder| {
        let line =
            |file| Some(fs::read_to_string(admin.join(folder).join(file)).ok()?.trim().to_owned());
        Some((line("head-name")?.strip_prefix(HEADS)?.to_owned(), line("orig-head")?))
    })
}
