//! Writing so that a crash leaves the old or the new, and never half.

#![expect(clippy::disallowed_methods, reason = "only what gleaner wrote is renamed or removed")]

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

pub const DRAFT_PREFIX: &str = ".gleaner-draft-";

/// What a write must outlast.
#[derive(Clone, Copy, PartialEq)]
pub enum Outlast {
    /// This process being killed. After a power cut the file may be empty.
    Kill,
    PowerCut,
}

impl Outlast {
    /// What each of so many files need outlast by itself. For many, one [flush](crate::flush_filesystem) in the end
    /// is quicker than waiting for each.
    pub fn for_each_of(files: usize) -> Self {
        if files > 100 { Self::Kill } else { Self::PowerCut }
    }

    pub fn flush(self, file: &File) -> io::Result<()> {
        if self == Self::PowerCut { file.sync_all() } else { Ok(()) }
    }
}

/// Gives `path` new content in one step. It keeps its mode and owner; a new file is for this user alone.
pub fn write_whole(path: &Path, content: &[u8], outlast: Outlast) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut draft = tempfile::NamedTempFile::with_prefix_in(DRAFT_PREFIX, folder)?;
    if let Ok(existing) = path.metadata() {
        if existing.uid() != crate::current_user() {
            crate::set_owner(draft.as_file(), Some(existing.uid()), existing.gid())?;
        }
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.as_file_mut().write_all(content)?;
    outlast.flush(draft.as_file())?;
    draft.persist(path).map(drop).map_err(Into::into)
}

/// Deletes a file or link that gleaner itself wrote, if it is there.
pub fn remove_own_file(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Deletes a folder that gleaner itself made, unless something is in it.
pub fn remove_own_folder(path: &Path) {
    let _ = fs::remove_dir(path);
}

/// Deletes the drafts in `folder` that were last written `before`, and so were left by a killed run.
pub fn sweep_drafts(folder: &Path, before: SystemTime) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_old = || {
            entry.metadata().and_then(|file| file.modified()).is_ok_and(|written| written < before)
        };
        if entry.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()) && is_old() {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// The next content of one of git's files. It goes in place by way of `<file>.lock`, as git's own does.
///
/// That lock is a second link to the draft. So one that a killed run left is known for gleaner's
/// own, and is cleared by the next. Only one gleaner may do this at a time.
#[derive(Debug)]
pub struct Replacement {
    target: PathBuf,
    draft: PathBuf,
    original: Vec<u8>,
}

impl Replacement {
    pub fn of(target: &Path, size_limit: u64) -> io::Result<Self> {
        let draft = target.with_added_extension("gleaner");
        let mut replacement = Self { target: target.to_owned(), draft, original: Vec::new() };
        replacement.clear()?;
        replacement.original = crate::read_bounded(target, size_limit)?;
        Ok(replacement)
    }

    fn lock(&self) -> PathBuf {
        self.target.with_added_extension("lock")
    }

    fn clear(&self) -> io::Result<()> {
        let inode = |path: &Path| path.symlink_metadata().ok().map(|file| file.ino());
        if inode(&self.draft).is_some_and(|own| inode(&self.lock()) == Some(own)) {
            fs::remove_file(self.lock())?;
        }
        remove_own_file(&self.draft)
    }

    pub fn original(&self) -> &[u8] {
        &self.original
    }

    pub fn path(&self) -> &Path {
        &self.draft
    }

    pub fn write(&mut self, content: &[u8]) -> io::Result<()> {
        let mut file = File::create_new(&self.draft)?;
        file.set_permissions(self.target.metadata()?.permissions())?;
        file.write_all(content).and_then(|()| file.sync_all())
    }

    /// Fails if another program has the lock, or has changed the file since it was read.
    pub fn commit(self) -> io::Result<()> {
        // Where there are no hard links, a kill at just this moment leaves a lock, as git's would.
        fs::hard_link(&self.draft, self.lock())
            .or_else(|_| crate::move_to_free_path(&self.draft, &self.lock()))?;
        let replaced = match fs::read(&self.target) {
            Ok(now) if now == self.original => fs::rename(self.lock(), &self.target),
            read => read.and(Err(io::Error::other("it has changed meanwhile"))),
        };
        replaced.inspect_err(|_| drop(fs::remove_file(self.lock())))
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        let _ = self.clear();
    }
}

/// Copies what is in the folder `from` into `to`, with its modes and dates, as clones where the
/// filesystem has them. A link into `from` is led to the same place in `new_home` instead.
pub fn clone_contents(from: &Path, to: &Path, new_home: &Path) -> io::Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        for entry in from.join(&folder).read_dir()? {
            let entry = entry?;
            let (name, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
            let copy = to.join(&name);
            if metadata.is_dir() {
                fs::create_dir(&copy)?;
                fs::set_permissions(copy, PermissionsExt::from_mode(metadata.mode() | 0o700))?;
                pending.push(name);
            } else if metadata.is_symlink() {
                let target = entry.path().read_link()?;
                let reached = from.join(&folder).join(&target);
                let is_plain = target.components().all(|part| matches!(part, Component::Normal(_)));
                let reached =
                    Some(crate::real_path(&reached).unwrap_or(reached)).filter(|_| !is_plain);
                let moved =
                    reached.and_then(|path| Some(new_home.join(path.strip_prefix(from).ok()?)));
                crate::symlink(moved.unwrap_or(target), copy)?;
            } else if metadata.is_file() {
                // This is `copy_file_range` on Linux, and `fclonefileat` on macOS.
                fs::copy(entry.path(), &copy)?;
                File::open(copy)?.set_modified(metadata.modified()?)?;
            }
        }
    }
    Ok(())
}
