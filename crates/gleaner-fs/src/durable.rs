//! Writing so that a crash leaves the old or the new, and never half.

#![expect(clippy::disallowed_methods, reason = "only a draft of its own is renamed or removed")]

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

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
