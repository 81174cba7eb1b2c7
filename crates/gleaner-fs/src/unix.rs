//! What `std` offers only for Unix: names as bytes, modes, owners, links and sockets.
//!
//! The other crates reach these only through here, which `clippy.toml` enforces.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{
    DirBuilderExt, FileExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt,
};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::FileId;
use crate::dir::system_time;

/// The bytes of a name or path, as the system has them.
pub fn bytes_of(name: &(impl AsRef<Path> + ?Sized)) -> &[u8] {
    name.as_ref().as_os_str().as_bytes()
}

pub fn as_name(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(as_name(bytes))
}

/// The rest of what [`std::fs::Metadata`] knows. The names are those of [`crate::Metadata`].
pub trait MoreMetadata {
    fn id(&self) -> FileId;
    /// The permissions, with the bits for the kind of file.
    fn mode(&self) -> u32;
    fn owner(&self) -> u32;
    fn group(&self) -> u32;
    fn links(&self) -> u64;
    fn allocated(&self) -> u64;
    fn changed(&self) -> SystemTime;
}

impl MoreMetadata for fs::Metadata {
    fn id(&self) -> FileId {
        FileId { device: self.dev(), inode: self.ino() }
    }

    fn mode(&self) -> u32 {
        MetadataExt::mode(self)
    }

    fn owner(&self) -> u32 {
        self.uid()
    }

    fn group(&self) -> u32 {
        self.gid()
    }

    fn links(&self) -> u64 {
        self.nlink()
    }

    fn allocated(&self) -> u64 {
        self.blocks() * 512
    }

    fn changed(&self) -> SystemTime {
        system_time(self.ctime(), self.ctime_nsec().try_into().unwrap_or(0))
    }
}

pub fn permissions(mode: u32) -> Permissions {
    Permissions::from_mode(mode)
}

/// Options with which a file that is created gets `mode`, less the umask.
pub fn options_with_mode(mode: u32) -> OpenOptions {
    let mut options = File::options();
    options.mode(mode);
    options
}

/// Creates a file for writing, with `mode` less the umask. Fails if the name is taken.
pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    options_with_mode(mode).write(true).create_new(true).open(path)
}

/// Creates a folder for this user alone. Fails if the name is taken.
pub fn create_new_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Creates a folder, and any that are missing above it, for this user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

#[expect(clippy::disallowed_methods, reason = "the one place that makes a link")]
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[expect(clippy::disallowed_methods, reason = "the one place that gives a file away")]
pub fn set_owner(file: &File, owner: Option<u32>, group: u32) -> io::Result<()> {
    std::os::unix::fs::fchown(file, owner, Some(group))
}

/// Fills `buffer` from `offset` on, and leaves the file's position as it is.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Connects to a socket, on which a read then waits for at most `limit`. `None` if `path` is no
/// socket, or nothing listens there.
pub fn connect(path: &Path, limit: Duration) -> io::Result<Option<impl Read + Write + use<>>> {
    if !path.metadata()?.file_type().is_socket() {
        return Ok(None);
    }
    match UnixStream::connect(path) {
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Ok(None),
        Err(error) => Err(error),
        Ok(stream) => stream.set_read_timeout(Some(limit)).map(|()| Some(stream)),
    }
}
