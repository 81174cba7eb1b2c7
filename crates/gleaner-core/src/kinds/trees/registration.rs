//! Gives a worktree that comes back its admin folder, by which its repository knows it.
//!
//! A path is never registered twice: `git gc` would prune one of the two, with its index and its HEAD.

use std::path::{Path, PathBuf};
use std::{fs, io};

use gleaner_fs::Grave;

use crate::git::layout::registered_root;
use crate::model::{Answer, Fault, cannot};

pub(super) struct Registration {
    pub(super) admin: PathBuf,
    /// Otherwise it was there already, as a killed run leaves it.
    is_new: bool,
}

impl Registration {
    /// For a worktree at `root`, whose admin folder was the `former` one and lies whole in `draft`.
    /// `place` moves that to the path that it is given, and is not called if the very same is there.
    pub(super) fn make(
        (common_dir, root): (&Path, &Path),
        (former, draft): (&Path, &Path),
        place: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Answer<Self> {
        let admins = common_dir.join("worktrees");
        let failure = |error| cannot("write to", &admins, &error);
        fs::create_dir_all(&admins).map_err(failure)?;
        for entry in admins.read_dir().map_err(failure)? {
            let admin = entry.map_err(failure)?.path();
            if registered_root(&admin).is_ok_and(|its| its == root) {
                return match has_all_of(draft, &admin) {
                    Ok(true) => Ok(Self { admin, is_new: false }),
                    _ => Err(Fault::StillRegistered(admin)),
                };
            }
        }
        let name = former.file_name().unwrap_or_default();
        let mut admin = admins.join(name);
        for number in 1.. {
            if admin.symlink_metadata().is_err() {
                break;
            }
            admin = admins.join([name, number.to_string().as_ref()].join("-".as_ref()));
        }
        place(&admin).map(|()| Self { admin, is_new: true }).map_err(failure)
    }

    /// For a tree that has not arrived after all. If this fails, the next try finds the folder there.
    pub(super) fn withdraw(self, common_dir: &Path) {
        if self.is_new
            && let Ok(grave) = Grave::bury_own(&self.admin, common_dir.into())
        {
            gleaner_fs::purge(&[&grave], &());
        }
    }
}

/// Whether `other` has each file of `draft`, with the same bytes. Where the tree lies may be spelled
/// otherwise, and the same objects may be packed otherwise.
fn has_all_of(draft: &Path, other: &Path) -> io::Result<bool> {
    for entry in draft.read_dir()? {
        let entry = entry?;
        let (name, own) = (entry.file_name(), entry.path());
        let is_same = match entry.file_type()? {
            _ if name == "gitdir" || (name == "objects" && draft.join("HEAD").exists()) => true,
            kind if kind.is_dir() => has_all_of(&own, &other.join(name))?,
            kind if kind.is_symlink() => own.read_link()? == other.join(name).read_link()?,
            _ => fs::read(own)? == fs::read(other.join(name))?,
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}
