//! Makes a worktree again from an attic record and its repository.
//!
//! Its files are written from their blobs, so no filter or hook runs.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use gleaner_fs::{bytes_of, copy_file, link_or_copy_file, mirror};

use super::registration::{POINTER, repointed};
use super::restoring::Restoring;
use super::write_files::FileWriter;
use crate::backup::attic::contents::{SavedSubmodule, SavedTree, ThinModule};
use crate::backup::attic::module_pack;
use crate::backup::shelf::draft::Scratch;
use crate::git::Git;
use crate::git::refs::{HEADS, checked_out};
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Environment, ItemError, ItemResult, Observer, cannot};
use crate::state::trash::move_back_spared;

/// In a tree's folder in its attic record: a byte for each time that it has come back.
const TALLY: &str = "restored";

pub(super) const MOVED_BACK: &str = "as it was, since it had only been moved aside";

pub(crate) struct PutBack<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) common_dir: &'a Path,
    pub(crate) is_a_new_clone: bool,
    pub(crate) tree: &'a SavedTree,
    /// The tree's folder in its attic record.
    pub(crate) saved: PathBuf,
    /// Its branch cannot be checked out as it was.
    pub(crate) detach: bool,
}

/// Makes a branch again if it has gone, and says whether the tree at `root` can have it out as before.
pub(crate) fn attach(
    env: &Environment,
    common_dir: &Path,
    (branch, tip): (&str, &str),
    root: &Path,
) -> ItemResult<bool> {
    let (git, full) = (Git::in_git_dir(env, common_dir), format!("{HEADS}{branch}"));
    let is_as_it_was = match git.refs(&[&full])?.get(&full) {
        Some(found) => found.id == tip,
        None => git.swap_branches("create", &[(branch, tip)]).iter().all(Result::is_ok),
    };
    let uses = checked_out(env, common_dir)?;
    Ok(is_as_it_was && uses.iter().all(|used| used.branch != branch || used.root == root))
}

/// Where a tree stands that had `branch` out.
pub(crate) fn position(branch: Option<&str>, is_attached: bool) -> String {
    match branch.map(quote) {
        Some(branch) if is_attached => format!("on {branch}"),
        Some(branch) => format!("detached, since {branch} has moved or is checked out elsewhere"),
        None => "detached".to_owned(),
    }
}

impl PutBack<'_> {
    /// Returns how the tree stands now, in words.
    pub(crate) fn run(&self) -> ItemResult<String> {
        let Self { env, observer, tree, .. } = *self;
        if move_back_spared(env, (&tree.path, &tree.identity), (&tree.admin, &tree.admin_identity))?
        {
            return Ok(MOVED_BACK.to_owned());
        }
        let common_dir = &*resolved(self.common_dir);
        let fill = |restoring: &mut Restoring| {
            let failure = |error: io::Error| cannot("write to", common_dir, &error);
            let draft = Scratch::new_folder(common_dir).map_err(failure)?;
            self.copy_admin(&draft.path()).map_err(failure)?;
            for (position, module) in tree.thin_modules.iter().enumerate() {
                self.fill_module(&draft.path(), position, module)?;
            }
            let admin = restoring.register((common_dir, &self.admin_name()), &draft, &tree.head)?;
            let standing = position(tree.branch.as_deref(), !self.detach);
            Ok(if self.fill(restoring, &admin)? {
                standing
            } else {
                format!("{standing}; some groups or extended attributes could not be set")
            })
        };
        let place = (&*tree.path, &tree.parents);
        let standing = Restoring::run((env, observer), place, Some(common_dir), fill)?;
        // If this fails a name may come twice, as it may with git itself.
        let tally = fs::File::options().append(true).create(true).open(self.saved.join(TALLY));
        let _ = tally.and_then(|mut tally| tally.write_all(b"\n"));
        Ok(standing)
    }

    /// The attic can give a tree back many times. One that was moved since still names its admin folder,
    /// even once git has pruned that, so no name is used twice. A worktree of a former clone may name it too.
    fn admin_name(&self) -> PathBuf {
        let mut name = self.tree.admin.file_name().unwrap_or_default().to_owned();
        let times = self.saved.join(TALLY).metadata().map_or(0, |tally| tally.len());
        if times > 0 || self.is_a_new_clone {
            name.push(format!("-again-{times}"));
        }
        name.into()
    }

    /// Says whether all its extras could be given.
    fn fill(&self, restoring: &Restoring, admin: &Path) -> ItemResult<bool> {
        let Self { env, observer, tree, .. } = *self;
        let (root, draft) = (restoring.root(), restoring.draft());
        let mut writer =
            FileWriter::new((env, observer), &tree.path, &draft, (&tree.modes, &tree.converted));
        writer.commit(self.common_dir, &tree.head, Path::new(""))?;
        if self.detach {
            restoring.check()?;
            Git::in_git_dir(env, admin).detach(&tree.head)?;
        }
        // Git writes the two paths that tie a worktree to its admin folder in one form.
        let former = tree.pointer.as_ref().map_or_else(
            || fs::read(admin.join("gitdir")).unwrap_or_default(),
            |pointer| bytes_of(&**pointer).into(),
        );
        writer.pointer(Path::new(""), &repointed((POINTER, &former), &root, admin))?;
        for SavedSubmodule { path, git_dir, head, pointer } in &tree.submodules {
            let (git_dir, former) = (admin.join(&**git_dir), bytes_of(&**pointer));
            writer.commit(&git_dir, head, path)?;
            writer.pointer(path, &repointed((POINTER, former), &root.join(&**path), &git_dir))?;
        }
        writer.add_from_attic(tree, &self.saved.join("files"))?;
        writer.finish(&tree.extras)
    }

    fn copy_admin(&self, draft: &Path) -> io::Result<()> {
        // Git never changes an object's file, and makes it read-only.
        let file = |from: &Path, to: &Path| {
            let is_object = from.metadata()?.permissions().readonly();
            if is_object { link_or_copy_file(from, to) } else { copy_file(from, to) }
        };
        let saved = self.saved.join("admin");
        for entry in saved.read_dir()? {
            let entry = entry?;
            // A lock that named a dead agent has no more to say.
            if entry.file_name() != "locked" {
                mirror(&entry.path(), &draft.join(entry.file_name()), &file)?;
            }
        }
        fs::set_permissions(draft, saved.metadata()?.permissions())
    }

    fn fill_module(&self, admin: &Path, position: usize, module: &ThinModule) -> ItemResult<()> {
        let git_dir = admin.join(&*module.git_dir);
        fs::create_dir_all(git_dir.join("objects/pack"))
            .map_err(|error| cannot("write to", &git_dir, &error))?;
        let git = Git::in_module(self.env, &git_dir).borrowing_from(&module.main_copy);
        git.unpack(&module_pack(&self.saved, position))
            .and_then(|()| git.forget_what_is_lost())
            .and_then(|()| git.stop_borrowing())
            .map_err(|why| ItemError::MainCopyLost {
                main_copy: module.main_copy.to_path_buf(),
                cause: why.into(),
            })
    }
}
