//! Makes a worktree again from a parcel and its repository.
//!
//! Its files are written from their blobs, so no filter or hook runs. Both of its folders are made in
//! graves, and moved into place only once they are on the disk. So after a kill or a power cut each is
//! whole or absent, and what is left over is swept up like any grave.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use gleaner_fs::{Grave, copy_file, flush_filesystem, link_or_copy_file, mirror};

use super::registration::Registration;
use super::save::module_pack;
use super::write_files::FileWriter;
use crate::git::Git;
use crate::git::refs::{HEADS, checked_out};
use crate::model::observer::Watcher;
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Answer, Environment, Fault, Observer, cannot};
use crate::state::attic::record::{SavedSubmodule, SavedTree, ThinModule};
use crate::state::signposts;

pub(crate) struct PutBack<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) common_dir: &'a Path,
    pub(crate) tree: &'a SavedTree,
    /// The tree's folder in its parcel.
    pub(crate) saved: PathBuf,
    /// Its branch cannot be checked out as it was.
    pub(crate) detach: bool,
}

pub(super) fn pointer_to(git_dir: &Path) -> Vec<u8> {
    [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat()
}

/// Makes a branch again if it has gone, and says whether the tree at `root` can have it out as before.
pub(crate) fn attach(
    env: &Environment,
    common_dir: &Path,
    (branch, tip): (&str, &str),
    root: &Path,
) -> Answer<bool> {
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
    pub(crate) fn run(&self) -> Answer<()> {
        let failure = |error: io::Error| cannot("make", &self.tree.path, &error);
        let (parent, name) = self
            .tree
            .path
            .parent()
            .zip(self.tree.path.file_name())
            .ok_or_else(|| failure(io::ErrorKind::InvalidInput.into()))?;
        fs::create_dir_all(parent).map_err(failure)?;
        let parent = resolved(parent);
        let root = parent.join(name);
        let is_on_one_disk = parent.metadata().map_err(failure)?.dev()
            == self.common_dir.metadata().map_err(failure)?.dev();
        let yard = if is_on_one_disk { self.common_dir } else { &parent };
        let draft = signposts::draft_for(&root, yard).map_err(failure)?;
        let arrive = |registration: &Registration| {
            flush_filesystem(&parent)?;
            registration.admit(|| signposts::replace(self.env, &root, || draft.exhume(&root)))?;
            fs::File::open(&parent)?.sync_all()
        };
        let made = self.register(&root).and_then(|registration| {
            let made = self
                .fill(&draft.path(), &registration)
                .and_then(|()| arrive(&registration).map_err(failure));
            if draft.path().exists() {
                registration.withdraw();
            }
            made
        });
        if made.is_err() {
            gleaner_fs::purge(&[&draft], &Watcher(self.observer));
        }
        made
    }

    fn fill(&self, draft: &Path, registration: &Registration) -> Answer<()> {
        let admin = &*registration.admin;
        let mut writer = FileWriter::new(
            (self.env, self.observer),
            &self.tree.path,
            draft,
            (&self.tree.modes, &self.tree.converted),
        )?
        .lasting();
        writer.commit(self.common_dir, &self.tree.head, Path::new(""))?;
        if self.detach {
            registration.check().map_err(|error| cannot("make", &self.tree.path, &error))?;
            Git::in_git_dir(self.env, admin).detach(&self.tree.head)?;
        }
        writer.pointer(Path::new(""), &pointer_to(admin))?;
        for SavedSubmodule { path, git_dir, head, pointer } in &self.tree.submodules {
            let git_dir = admin.join(&**git_dir);
            writer.commit(&git_dir, head, path)?;
            let has_moved = admin != &*self.tree.admin;
            let pointer = if has_moved {
                pointer_to(&git_dir)
            } else {
                pointer.as_os_str().as_bytes().into()
            };
            writer.pointer(path, &pointer)?;
        }
        writer.add_from_attic(self.tree, &self.saved.join("files"))?;
        writer.finish()
    }

    fn register(&self, root: &Path) -> Answer<Registration> {
        let failure = |error: io::Error| cannot("write to", self.common_dir, &error);
        let draft = Grave::dig(self.common_dir).map_err(failure)?;
        let mut modules = self.tree.thin_modules.iter().enumerate();
        let made = (self.copy_admin(&draft.path(), root).map_err(failure))
            .and_then(|()| {
                modules.try_for_each(|(position, module)| {
                    self.fill_module(&draft.path(), position, module)
                })
            })
            .and_then(|()| {
                let place = |admin: &Path| move_into_place(&draft, admin);
                Registration::make(
                    (self.common_dir, root),
                    (&self.tree.admin, &draft.path()),
                    place,
                )
            });
        if draft.path().exists() {
            gleaner_fs::purge(&[&draft], &());
        }
        made
    }

    fn copy_admin(&self, draft: &Path, root: &Path) -> io::Result<()> {
        // Git never changes an object's file, and makes it read-only.
        let file = |from: &Path, to: &Path| {
            let is_object = from.metadata()?.permissions().readonly();
            if is_object { link_or_copy_file(from, to) } else { copy_file(from, to) }
        };
        for entry in self.saved.join("admin").read_dir()? {
            let entry = entry?;
            // A lock that named a dead agent has no more to say.
            if entry.file_name() != "gitdir" && entry.file_name() != "locked" {
                mirror(&entry.path(), &draft.join(entry.file_name()), &file)?;
            }
        }
        fs::write(draft.join("gitdir"), [root.join(".git").as_os_str().as_bytes(), b"\n"].concat())
    }

    fn fill_module(&self, admin: &Path, position: usize, module: &ThinModule) -> Answer<()> {
        let git_dir = admin.join(&*module.git_dir);
        fs::create_dir_all(git_dir.join("objects/pack"))
            .map_err(|error| cannot("write to", &git_dir, &error))?;
        let git = Git::in_module(self.env, &git_dir).borrowing_from(&module.twin);
        git.unpack(&module_pack(&self.saved, position))
            .and_then(|()| git.forget_what_is_lost())
            .and_then(|()| git.stop_borrowing())
            .map_err(|why| Fault::TwinLost { twin: module.twin.to_path_buf(), cause: why.into() })
    }
}

fn move_into_place(draft: &Grave, to: &Path) -> io::Result<()> {
    let parent = to.parent().unwrap_or(to);
    flush_filesystem(parent)?;
    draft.exhume(to)?;
    fs::File::open(parent)?.sync_all()
}
