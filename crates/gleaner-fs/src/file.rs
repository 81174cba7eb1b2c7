//! Reading files that other programs wrote, where a FIFO or a huge file may stand in their place.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;

use crate::sys::UNNOTICED;

/// Leaves the file's access time as it is, which only its owner may ask for. Otherwise comparing a tree
/// would give the next flush an inode to write for each file.
pub(crate) fn open_to_read(dir: impl AsFd, path: &Path, more: OFlags) -> io::Result<File> {
    let flags = more | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let open = |flags| rustix::fs::openat(&dir, path, flags, Mode::empty());
    let opened = match open(flags | UNNOTICED) {
        Err(Errno::PERM) => open(flags),
        opened => opened,
    };
    Ok(opened?.into())
}

/// Opens a regular file for reading, and refuses anything else without waiting.
pub fn open_regular(path: &Path) -> io::Result<File> {
    open_with_length(path).map(|(file, _)| file)
}

fn open_with_length(path: &Path) -> io::Result<(File, u64)> {
    crate::refuse_if_silent(path)?;
    let file = open_to_read(CWD, path, OFlags::empty())?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "not a regular file"));
    }
    Ok((file, metadata.len()))
}

/// Reads a regular file of at most `limit` bytes.
pub fn read_bounded(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (file, length) = open_with_length(path)?;
    // With room to spare, the first read takes all and the second finds the end.
    let mut bytes = Vec::with_capacity(usize::try_from(length.min(1 << 20)).unwrap_or(0) + 256);
    if length > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        let message = format!("larger than the limit of {limit} bytes");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// Whether `error` says that there is nothing at a path, and not that it could not be looked at.
pub fn leads_nowhere(error: &io::Error) -> bool {
    let absent = [Errno::NOENT, Errno::NOTDIR, Errno::LOOP, Errno::NAMETOOLONG];
    Errno::from_io_error(error).is_some_and(|errno| absent.contains(&errno))
}

/// Whether the system has refused this program, and not the file's mode its user.
pub fn is_refused_by_policy(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EPERM)
}

/// Whether reading has failed because it would download the file or folder. See [`crate::leave_cloud_files_alone`].
pub fn is_only_in_the_cloud(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EDEADLK)
}

/// Whether a file could not be opened because too many are open already.
pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs::FileTimes;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn reading_a_file_leaves_its_access_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "text").unwrap();
        file.as_file().set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH)).unwrap();
        assert_eq!(read_bounded(file.path(), 10).unwrap(), b"text");
        assert_eq!(file.path().metadata().unwrap().accessed().unwrap(), SystemTime::UNIX_EPOCH);
    }
}
