//! Gives a worktree that comes back its admin folder, by which its repository knows it.
//!
//! - A path is never registered twice: `git gc` would prune one of the two, with its index and its HEAD.
//! - Git may prune the folder for as long as the tree is absent, so it is locked until the last moment.
//! - That lock goes before the tree arrives, so a folder that has it was left by a killed run.

use std::path::{Path, PathBuf};
use std::{fs, io};

use gleaner_fs::{Grave, Identity, remove_own_file, stat};

use super::modules::module_working_in;
use crate::git::layout::registered_root;
use crate::model::paths::resolved;
use crate::model::{Answer, Fault, cannot};

/// `git worktree list --verbose` shows it. Later releases know a killed run's folder by it.
const LOCK_REASON: &[u8] = b"gleaner restore brings this tree back\n";
const CHANGED_BY_DETACHING: [&str; 3] = ["HEAD", "logs", "reftable"];
const TRIMMED_BY_GC: [&str; 1] = ["logs"];

pub(super) struct Registration {
    pub(super) admin: PathBuf,
    identity: Identity,
    /// Otherwise the very same was there already.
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
            let Ok(its_root) = registered_root(&admin) else { continue };
            if its_root != root {
                if !its_root.starts_with(root)
                    && let Some(config) = module_working_in(&admin, root)
                {
                    return Err(Fault::StillWorkedIn(config));
                }
                continue;
            }
            let identity = stat(&admin).map_err(failure)?.identity();
            let is_same_but_for = |names| has_all_of(draft, &admin, names).unwrap_or(false);
            // `git worktree repair` can give even a locked folder a tree to work in.
            if fs::read(admin.join("locked")).is_ok_and(|reason| reason == LOCK_REASON)
                && is_same_but_for(&CHANGED_BY_DETACHING)
            {
                delete(&admin, identity).map_err(failure)?;
            } else if is_same_but_for(&TRIMMED_BY_GC) {
                return Ok(Self { admin, identity, is_new: false });
            } else {
                return Err(Fault::StillRegistered(admin));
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
        fs::write(draft.join("locked"), LOCK_REASON)
            .and_then(|()| place(&admin))
            .map_err(failure)?;
        let identity = stat(&admin).map_err(failure)?.identity();
        Ok(Self { admin, identity, is_new: true })
    }

    /// Fails if the folder has gone, or another worktree's has taken its name.
    pub(super) fn check(&self) -> io::Result<()> {
        match stat(&self.admin) {
            Ok(found) if found.identity() == self.identity => Ok(()),
            _ => Err(io::Error::other("git has dropped its record of that worktree meanwhile")),
        }
    }

    /// Has `arrive` move the tree to its path.
    pub(super) fn admit(&self, arrive: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.check()?;
        if self.is_new {
            remove_own_file(&self.admin.join("locked"))?;
            fs::File::open(&self.admin)?.sync_all()?;
        }
        arrive().and_then(|()| self.check())
    }

    /// For a tree that has not arrived after all. If this fails, the next try finds the folder there.
    pub(super) fn withdraw(self) {
        if self.is_new {
            let _ = delete(&self.admin, self.identity);
        }
    }
}

/// Another worktree may have taken its name, and then it stays.
fn delete(admin: &Path, identity: Identity) -> io::Result<()> {
    let common_dir = admin.ancestors().nth(2).map(resolved);
    let grave = Grave::bury(&resolved(admin), identity, common_dir.as_slice())?;
    gleaner_fs::purge(&[&grave], &());
    Ok(())
}

/// Whether `other` has each file of `draft`, with the same bytes, `except` those at its top. Where the
/// tree lies may be spelled otherwise, and the same objects may be packed otherwise.
fn has_all_of(draft: &Path, other: &Path, except: &[&str]) -> io::Result<bool> {
    for entry in draft.read_dir()? {
        let entry = entry?;
        let (name, own) = (entry.file_name(), entry.path());
        let is_same = match entry.file_type()? {
            _ if except.iter().any(|it| name == *it) => true,
            _ if name == "gitdir" || (name == "objects" && draft.join("HEAD").exists()) => true,
            kind if kind.is_dir() => has_all_of(&own, &other.join(name), &[])?,
            kind if kind.is_symlink() => own.read_link()? == other.join(name).read_link()?,
            _ => fs::read(own)? == fs::read(other.join(name))?,
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}
