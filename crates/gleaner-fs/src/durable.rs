//! Writing so that a crash leaves the old or the new, and never half.

#![expect(clippy::disallowed_methods, reason = "only what gleaner wrote is renamed or removed")]

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const DRAFT_PREFIX: &str = ".gleaner-draft-";

/// What a write must outlast.
#[derive(Clone, Copy, PartialEq)]
pub enum Outlast {
    /// This process being killed. After a power cut the file may be empty.
    Kill,
    PowerCut,
}

/// Gives `path` new content in one step. It keeps its mode; a new file is for this user alone.
pub fn write_whole(path: &Path, content: &[u8], outlast: Outlast) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut draft = tempfile::NamedTempFile::with_prefix_in(DRAFT_PREFIX, folder)?;
    if let Ok(existing) = path.metadata() {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.as_file_mut().write_all(content)?;
    if outlast == Outlast::PowerCut {
        draft.as_file().sync_all()?;
    }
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

/// The next content of a file, in `<file>.lock`. That is also how git locks its files.
#[derive(Debug)]
pub struct Replacement {
    target: PathBuf,
    draft: PathBuf,
    file: Option<File>,
}

impl Replacement {
    /// Fails if another program has the lock.
    pub fn lock(target: &Path) -> io::Result<Self> {
        let draft = target.with_added_extension("lock");
        let file = File::create_new(&draft)?;
        let replacement = Self { target: target.to_owned(), draft, file: Some(file) };
        if let Ok(existing) = target.metadata() {
            fs::set_permissions(&replacement.draft, existing.permissions())?;
        }
        Ok(replacement)
    }

    pub fn path(&self) -> &Path {
        &self.draft
    }

    pub fn write(&mut self, content: &[u8]) -> io::Result<()> {
        self.file
            .as_mut()
            .map_or(Ok(()), |file| file.write_all(content).and_then(|()| file.sync_all()))
    }

    pub fn commit(mut self) -> io::Result<()> {
        fs::rename(&self.draft, &self.target)?;
        self.file = None;
        Ok(())
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        if self.file.take().is_some() {
            let _ = fs::remove_file(&self.draft);
        }
    }
}

/// Copies a file, a link, or a folder with all that is in it, to a path that is still free, and
/// waits until the copy is on the disk.
pub fn copy_durably(from: &Path, to: &Path) -> io::Result<()> {
    mirror(from, to, &|from, to| fs::copy(from, to).and_then(|_| File::open(to)?.sync_all()))
}

/// The same, with `file` to make each regular file. Sockets and FIFOs hold no data, and are left out.
pub fn mirror(
    from: &Path,
    to: &Path,
    file: &dyn Fn(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if to.symlink_metadata().is_ok() {
        Err(io::ErrorKind::AlreadyExists.into())
    } else if kind.is_symlink() {
        std::os::unix::fs::symlink(from.read_link()?, to)
    } else if kind.is_dir() {
        fs::create_dir(to)?;
        for entry in from.read_dir()? {
            let name = entry?.file_name();
            mirror(&from.join(&name), &to.join(&name), file)?;
        }
        File::open(to)?.sync_all()
    } else if kind.is_file() {
        file(from, to)
    } else {
        Ok(())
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
                fs::create_dir(copy)?;
                pending.push(name);
            } else if metadata.is_symlink() {
                let target = entry.path().read_link()?;
                let moved = target.strip_prefix(from).ok().map(|rest| new_home.join(rest));
                std::os::unix::fs::symlink(moved.unwrap_or(target), copy)?;
            } else if metadata.is_file() {
                // This is `copy_file_range` on Linux, and `fclonefileat` on macOS.
                fs::copy(entry.path(), &copy)?;
                File::open(copy)?.set_modified(metadata.modified()?)?;
            }
        }
    }
    Ok(())
}
