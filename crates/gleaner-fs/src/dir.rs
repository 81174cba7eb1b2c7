//! An open folder. Everything is named relative to one, so no step follows a link that was swapped
//! in meanwhile, and no path is ever too long.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Access, AtFlags, FileType, Mode, OFlags, Timespec, Timestamps};

use crate::sys;

/// The command that makes an immutable file an ordinary one again.
pub const UNLOCK_COMMAND: &str = sys::UNLOCK_COMMAND;

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Symlink,
    /// A FIFO, socket or device.
    Special,
}

impl FileKind {
    pub(crate) fn from_type(file_type: FileType) -> Option<Self> {
        match file_type {
            FileType::RegularFile => Some(Self::File),
            FileType::Directory => Some(Self::Folder),
            FileType::Symlink => Some(Self::Symlink),
            FileType::Unknown => None,
            _ => Some(Self::Special),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

/// Tells a folder from another that took its name. Inode numbers are reused at once, so the birth
/// time joins in; device numbers change across reboots, so they stay out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub(crate) inode: u64,
    born: Option<SystemTime>,
}

impl Identity {
    pub(crate) fn new(inode: u64, born: Option<SystemTime>) -> Self {
        // On macOS a birth time can move, and APFS reuses no inode number.
        Self { inode, born: born.filter(|_| cfg!(target_os = "linux")) }
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let born = self.born.and_then(|born| born.duration_since(SystemTime::UNIX_EPOCH).ok());
        write!(f, "{:x}-{:x}", self.inode, born.unwrap_or_default().as_nanos())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Metadata {
    pub id: FileId,
    pub kind: FileKind,
    pub permissions: u32,
    pub owner: u32,
    pub links: u32,
    pub length: u64,
    /// Allocated bytes, which for a sparse file is less than `length`.
    pub allocated: u64,
    pub modified: SystemTime,
    /// When its content, dates, mode or links last changed. No program can set this back.
    pub changed: SystemTime,
    /// When it was created, if the filesystem records that.
    ///
    /// On Linux nothing changes this. On macOS it can be earlier than the truth: setting the mtime
    /// to before it moves it back as well, a program may set it outright (`setattrlist(2)`), and a
    /// clone may have its original's. So there a late birth shows that a file is new, but an early
    /// one does not show that it is old, and a file that was given an old mtime looks born then.
    pub born: Option<SystemTime>,
    /// The kernel says that something is mounted here. Linux before 5.8 and macOS never do.
    pub mount_root: bool,
    /// It has a flag that keeps even its owner from deleting it.
    pub is_immutable: bool,
}

impl Metadata {
    pub fn identity(&self) -> Identity {
        Identity::new(self.id.inode, self.born)
    }

    /// When it was last written. An mtime after the ctime was only set so. One that is a little ahead
    /// may be meant to keep the file and passes by itself, while an archive's may be wrong by decades.
    pub fn written(&self) -> SystemTime {
        const FAR_AHEAD: Duration = Duration::from_hours(90 * 24);
        // A filesystem with no birth time may give the creation as the ctime.
        let is_wrong = self.born.is_some() && self.modified > self.changed + FAR_AHEAD;
        if is_wrong { self.changed } else { self.modified }
    }

    /// Whether this entry, found on `device`, belongs to another mount. Only a folder's device
    /// number tells: overlayfs gives files the number of the layer that they lie in.
    pub fn leaves(&self, device: u64) -> bool {
        self.mount_root || (self.kind == FileKind::Folder && self.id.device != device)
    }
}

pub(crate) fn system_time(seconds: i64, nanoseconds: u32) -> SystemTime {
    // Clamped to years that every time library can print.
    let whole = Duration::from_secs(seconds.unsigned_abs().min(200_000_000_000));
    let epoch = SystemTime::UNIX_EPOCH;
    (if seconds < 0 { epoch - whole } else { epoch + whole })
        + Duration::from_nanos(nanoseconds.into())
}

#[derive(Debug)]
pub struct Dir(OwnedFd);

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Dir {
    /// Opens a folder, following links on the way.
    pub fn open(path: &Path) -> io::Result<Self> {
        crate::refuse_if_silent(path)?;
        Ok(Self(rustix::fs::open(path, FOLDER, Mode::empty())?))
    }

    /// Opens an absolute path of any length, and fails if any part of it is a link.
    pub fn open_exact(path: &Path) -> io::Result<Self> {
        crate::refuse_if_silent(path)?;
        let below_root = path.strip_prefix("/").map_err(|_| io::ErrorKind::InvalidInput)?;
        if let Some(opened) = sys::open_without_links(path, FOLDER) {
            return opened.map(Self);
        }
        let mut current = Self::open(Path::new("/"))?;
        let mut names = below_root.iter().peekable();
        while let Some(name) = names.next() {
            let access = if names.peek().is_some() { sys::PASS_THROUGH } else { OFlags::RDONLY };
            current = current.open_with(name, access)?;
        }
        Ok(current)
    }

    pub fn open_child(&self, name: &OsStr) -> io::Result<Self> {
        self.open_with(name, OFlags::RDONLY)
    }

    fn open_with(&self, name: &OsStr, access: OFlags) -> io::Result<Self> {
        let flags = access | FOLDER | OFlags::NOFOLLOW;
        Ok(Self(rustix::fs::openat(self, name, flags, Mode::empty())?))
    }

    /// Opens a file for reading without following a link or waiting on a FIFO.
    pub fn open_file(&self, name: &OsStr) -> io::Result<std::fs::File> {
        crate::file::open_to_read(self, name.as_ref(), OFlags::NOFOLLOW)
    }

    /// Asks the disk for these regular files all at once, unless the first is in memory. Reading them one
    /// by one would wait for each in turn.
    pub fn read_ahead<'a>(&self, names: impl Iterator<Item = &'a OsStr>) {
        sys::read_ahead(names.filter_map(|name| self.open_file(name).ok()));
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        sys::metadata(self.as_fd(), None)
    }

    /// The entry itself, never a link's target.
    pub fn metadata_of(&self, name: &OsStr) -> io::Result<Metadata> {
        sys::metadata(self.as_fd(), Some(name))
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<PathBuf> {
        let target = rustix::fs::readlinkat(self, name, Vec::new())?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }

    pub fn is_writable(&self) -> bool {
        let access = Access::WRITE_OK | Access::EXEC_OK;
        rustix::fs::accessat(self, ".", access, AtFlags::EACCESS).is_ok()
    }

    /// Runs `change` and puts this folder's mtime back, so that a pass never looks like activity.
    pub(crate) fn keeping_mtime<T>(&self, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let before = self.metadata()?.modified.duration_since(SystemTime::UNIX_EPOCH);
        let changed = change()?;
        if let Ok(last_modification) = Timespec::try_from(before.unwrap_or_default()) {
            let last_access = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT };
            // Only the owner may set a time. Anyone else leaves the folder looking recent, which
            // is the safe side.
            let _ = rustix::fs::futimens(self, &Timestamps { last_access, last_modification });
        }
        Ok(changed)
    }
}

/// What is at an absolute path of any length. Fails if a link lies on the way, and follows none at the end.
pub fn stat(path: &Path) -> io::Result<Metadata> {
    let (parent, name) = open_parent(path)?;
    parent.metadata_of(name)
}

/// Opens the file at an absolute path for reading, and fails if any part of that is a link.
pub fn open_exact(path: &Path) -> io::Result<std::fs::File> {
    crate::refuse_if_silent(path)?;
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC | sys::UNNOTICED;
    match sys::open_without_links(path, flags) {
        Some(opened) => opened.map(Into::into),
        None => open_parent(path).and_then(|(parent, name)| parent.open_file(name)),
    }
}

pub(crate) fn open_parent(path: &Path) -> io::Result<(Dir, &OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok((Dir::open_exact(parent)?, name))
}
