//! Makes a worktree again from a parcel and its repository.
//!
//! Its files are written from their blobs, so no filter or hook runs. Both of its folders are made
//! in graves and then moved into place, so what a killed undo leaves is swept up like any grave.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use gleaner_fs::{Grave, copy_durably};

use super::record::SavedTree;
use crate::Environment;
use crate::environment::resolved;
use crate::error::{Answer, cannot};
use crate::git::content::{Conversion, Mode, Stored, lfs_object, with_crlf};
use crate::git::layout::registered_root;
use crate::git::objects::Objects;
use crate::git::{Git, as_path};

pub(super) struct PutBack<'a> {
    pub(super) env: &'a Environment,
    pub(super) common_dir: &'a Path,
    pub(super) tree: &'a SavedTree,
    /// The tree's folder in its parcel.
    pub(super) saved: PathBuf,
    /// Its branch cannot be checked out as it was.
    pub(super) detach: bool,
}

impl PutBack<'_> {
    pub(super) fn run(&self) -> Answer<()> {
        let failure = |error: io::Error| cannot("make", &self.tree.path, &error);
        let (parent, name) =
            self.tree.path.parent().zip(self.tree.path.file_name()).ok_or("it has no name")?;
        fs::create_dir_all(parent).map_err(failure)?;
        let parent = resolved(parent);
        let root = parent.join(name);
        let is_on_one_disk = parent.metadata().map_err(failure)?.dev()
            == self.common_dir.metadata().map_err(failure)?.dev();
        let draft =
            Grave::dig(if is_on_one_disk { self.common_dir } else { &parent }).map_err(failure)?;
        let made = self.write_files(&draft.path()).and_then(|()| {
            let admin = self.register(&root).map_err(failure)?;
            if self.detach {
                Git::in_git_dir(self.env, &admin)
                    .call(["update-ref", "--no-deref", "HEAD", &self.tree.head])
                    .writing()
                    .output()?;
            }
            let pointer = [b"gitdir: ", admin.as_os_str().as_bytes(), b"\n"].concat();
            fs::write(draft.path().join(".git"), pointer)
                .and_then(|()| draft.exhume(&root))
                .map_err(failure)
        });
        if made.is_err() {
            gleaner_fs::purge(&[&draft], &());
        }
        made
    }

    fn write_files(&self, draft: &Path) -> Answer<()> {
        let git = Git::in_git_dir(self.env, self.common_dir);
        let mut objects = Objects::new(git);
        let conversions: HashMap<&Path, _> =
            self.tree.converted.iter().map(|(file, conversion)| (&**file, *conversion)).collect();
        for (file, stored) in git.files_of(&self.tree.head)? {
            let conversion = conversions.get(&*file).copied().unwrap_or(Conversion::None);
            if conversion != Conversion::Absent {
                let blob = if stored.mode == Mode::Submodule {
                    Vec::new()
                } else {
                    objects.read(&stored.id)?
                };
                let written = place(draft, &file)
                    .and_then(|path| self.write_file(&path, &stored, &blob, conversion));
                written.map_err(|error| cannot("write", &self.tree.path.join(&file), &error))?;
            }
        }
        for file in &self.tree.copies {
            let copied = place(draft, file)
                .and_then(|path| copy_durably(&self.saved.join("files").join(&**file), &path));
            copied.map_err(|error| cannot("write", &self.tree.path.join(&**file), &error))?;
        }
        Ok(())
    }

    fn write_file(
        &self,
        path: &Path,
        stored: &Stored,
        blob: &[u8],
        conversion: Conversion,
    ) -> io::Result<()> {
        let permissions = match stored.mode {
            Mode::Submodule => return fs::create_dir(path),
            Mode::Symlink => return std::os::unix::fs::symlink(as_path(blob), path),
            Mode::Executable => 0o777,
            Mode::File => 0o666,
        };
        let mut file =
            OpenOptions::new().write(true).create_new(true).mode(permissions).open(path)?;
        // If the LFS object was pruned meanwhile, its pointer is what `git lfs pull` needs.
        let large = lfs_object(self.common_dir, blob)
            .filter(|object| conversion == Conversion::Lfs && object.is_file());
        match (large, conversion) {
            (Some(object), _) => io::copy(&mut fs::File::open(object)?, &mut file).map(drop),
            (None, Conversion::Crlf) => file.write_all(&with_crlf(blob)),
            (None, _) => file.write_all(blob),
        }
    }

    /// Returns the admin folder: one that a killed run left for this path, or else a new one.
    fn register(&self, root: &Path) -> io::Result<PathBuf> {
        let admins = self.common_dir.join("worktrees");
        fs::create_dir_all(&admins)?;
        let name = self.tree.admin.file_name().unwrap_or_default();
        let mut admin = admins.join(name);
        let is_own = |admin: &Path| {
            registered_root(admin).is_ok_and(|its| its == root)
                && fs::read(admin.join("index")).ok()
                    == fs::read(self.saved.join("admin/index")).ok()
        };
        for number in 1.. {
            if is_own(&admin) {
                return Ok(admin);
            } else if admin.symlink_metadata().is_err() {
                break;
            }
            admin = admins.join([name, number.to_string().as_ref()].join("-".as_ref()));
        }
        let draft = Grave::dig(self.common_dir)?;
        for entry in self.saved.join("admin").read_dir()? {
            let name = entry?.file_name();
            // A lock that named a dead agent has no more to say.
            if name != "gitdir" && name != "locked" {
                copy_durably(&self.saved.join("admin").join(&name), &draft.path().join(&name))?;
            }
        }
        fs::write(
            draft.path().join("gitdir"),
            [root.join(".git").as_os_str().as_bytes(), b"\n"].concat(),
        )?;
        draft.exhume(&admin).map(|()| admin)
    }
}

/// Makes the folders for `file` below `draft`, and refuses a path that leads anywhere else.
fn place(draft: &Path, file: &Path) -> io::Result<PathBuf> {
    let path = draft.join(file);
    let parent = path.parent().unwrap_or(draft);
    if !resolved(parent).starts_with(draft) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    fs::create_dir_all(parent).map(|()| path)
}
