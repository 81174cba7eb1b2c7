//! Moving aside: the one rename that takes an item out of every tool's sight before it is deleted.
//!
//! A trash entry's name holds the inode number of what lies in it. A later run therefore finishes only
//! what gleaner itself moved aside, and never a folder that was merely given or copied such a name.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode};
use rustix::io::Errno;

use crate::dir::open_parent;
use crate::{Dir, FileKind, Identity, Metadata, Process, sys};

const PREFIX: &str = ".gleaner-grave-";
const SPARED_PREFIX: &str = ".gleaner-kept-";

/// What a new trash entry is called, with its maker's process id, until its inode is known.
const UNNAMED_PREFIX: &str = ".gleaner-new-";

pub struct TrashName;

impl TrashName {
    /// Whether `name` has the form of a trash entry's, whoever gave it.
    pub fn matches(name: &OsStr) -> bool {
        name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
    }

    fn of(moved: &Metadata) -> OsString {
        format!("{PREFIX}{}", moved.identity()).into()
    }
}

/// Something that has been moved aside. Only a trash entry can be purged.
#[derive(Debug)]
pub struct TrashEntry {
    pub(crate) trash_folder: PathBuf,
    pub(crate) name: OsString,
    /// Where it came from, if this process moved it aside.
    origin: Option<PathBuf>,
}

impl TrashEntry {
    fn at(trash_folder: &Path, name: OsString) -> Self {
        Self { trash_folder: trash_folder.into(), name, origin: None }
    }

    /// Moves `item` into the first of `trash_folders` that takes it, if it still is `expected`.
    /// All paths are absolute and free of links.
    pub fn move_aside(
        item: &Path,
        expected: Identity,
        trash_folders: &[PathBuf],
    ) -> io::Result<Self> {
        let (parent, name) = open_parent(item)?;
        let found = parent.metadata_of(name)?;
        if found.identity() != expected {
            return Err(replaced());
        }
        // Moving a folder rewrites its `..`, which takes write permission on the folder itself.
        let read_only = found.kind == FileKind::Folder && found.permissions & 0o200 == 0;
        if read_only {
            set_folder_permissions(&parent, name, found.permissions | 0o200)?;
        }
        let moved = Self::move_to_trash(&parent, name, &found, trash_folders);
        if read_only {
            let _ = match &moved {
                Ok(trashed) => Dir::open_exact(&trashed.trash_folder)
                    .and_then(|dir| set_folder_permissions(&dir, &trashed.name, found.permissions)),
                Err(_) => set_folder_permissions(&parent, name, found.permissions),
            };
        }
        let trashed = Self { origin: Some(item.to_owned()), ..moved? };
        // A rename goes by name, so something else can have slipped in since the check.
        if Dir::open_exact(&trashed.trash_folder)?.metadata_of(&trashed.name)?.identity()
            != expected
        {
            trashed.move_back(item)?;
            return Err(replaced());
        }
        Ok(trashed)
    }

    fn move_to_trash(
        parent: &Dir,
        name: &OsStr,
        item: &Metadata,
        trash_folders: &[PathBuf],
    ) -> io::Result<Self> {
        let trash_name = TrashName::of(item);
        let mut refusal = io::Error::from(Errno::XDEV);
        for trash_folder in trash_folders {
            let Ok(trash_dir) = Dir::open_exact(trash_folder) else { continue };
            match rename(parent, name, &trash_dir, &trash_name) {
                Ok(()) => return Ok(Self::at(trash_folder, trash_name)),
                Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    /// Moves aside something of gleaner's own, which nobody else moves.
    #[expect(clippy::disallowed_methods, reason = "it is no item")]
    pub fn move_own_aside(item: &Path, trash_folder: PathBuf) -> io::Result<Self> {
        Self::move_aside(item, crate::stat(item)?.identity(), &[trash_folder])
    }

    /// A new, empty folder that is a trash entry from the start: a place to build something that is then
    /// moved back, or else swept up by a later run.
    pub fn new_folder(trash_folder: &Path) -> io::Result<Self> {
        let dir = Dir::open_exact(trash_folder)?;
        let draft = OsString::from(format!("{UNNAMED_PREFIX}{}", std::process::id()));
        rustix::fs::mkdirat(&dir, &draft, Mode::RWXU | Mode::RWXG | Mode::RWXO)?;
        let name = TrashName::of(&dir.metadata_of(&draft)?);
        rename(&dir, &draft, &dir, &name).map(|()| Self::at(trash_folder, name))
    }

    /// Whether what lies in it has this identity, as text.
    pub fn holds(&self, identity: &str) -> bool {
        self.name == *format!("{PREFIX}{identity}")
    }

    /// Moves the item back to `to`, unless something stands there now.
    pub fn move_back(&self, to: &Path) -> io::Result<()> {
        let (parent, name) = open_parent(to)?;
        let trash_folder = Dir::open_exact(&self.trash_folder)?;
        move_even_if_read_only((&trash_folder, &self.name), (&parent, name), rename)
    }

    /// For what cannot be moved back: gives it a name that no run will take for a trash entry, and returns
    /// its new path.
    pub fn spare(&self) -> io::Result<PathBuf> {
        let trash_folder = Dir::open_exact(&self.trash_folder)?;
        let name = self.name.to_string_lossy().replace(PREFIX, SPARED_PREFIX);
        rename(&trash_folder, &self.name, &trash_folder, name.as_ref())?;
        Ok(self.trash_folder.join(name))
    }

    /// Where [`Self::spare`] has left what has this identity, if that was in `trash_folder`.
    pub fn spared_in(trash_folder: &Path, identity: &str) -> PathBuf {
        trash_folder.join(format!("{SPARED_PREFIX}{identity}"))
    }

    /// The trash entries that earlier runs left in `trash_folder`.
    pub fn find_in(trash_folder: &Path) -> Vec<Self> {
        let Ok(dir) = Dir::open_exact(trash_folder) else { return Vec::new() };
        let listing = dir.list().unwrap_or_default();
        let is_trash = |name: &OsStr| {
            TrashName::matches(name)
                && dir.metadata_of(name).is_ok_and(|found| TrashName::of(&found) == name)
        };
        let is_half_made = |name: &OsStr| {
            let maker =
                name.to_str().and_then(|name| name.strip_prefix(UNNAMED_PREFIX)?.parse().ok());
            let listed = || dir.open_child(name).and_then(|inside| inside.list());
            maker.is_some_and(|pid| matches!(Process::find(pid), Ok(None)))
                && listed().is_ok_and(|inside| inside.iter().next().is_none())
        };
        // Where anyone can write, as in `/tmp`, a trash entry may be another user's.
        let is_shared = dir.metadata().is_ok_and(|its| its.permissions & 0o002 != 0);
        let is_own = |name: &OsStr| {
            !is_shared
                || dir.metadata_of(name).is_ok_and(|found| found.owner == crate::current_user())
        };
        let names = listing.iter().map(|entry| entry.name);
        let found = names.filter(|name| (is_trash(name) || is_half_made(name)) && is_own(name));
        found.map(|name| Self::at(trash_folder, name.into())).collect()
    }

    /// Moves it back to where this process has taken it from.
    pub fn move_home(&self) -> io::Result<()> {
        self.move_back(self.origin.as_deref().ok_or(io::ErrorKind::InvalidInput)?)
    }

    pub fn path(&self) -> PathBuf {
        self.trash_folder.join(&self.name)
    }
}

/// Deletes a regular file without moving it aside, if it still is `expected`. That is one step too, and
/// unlike a rename it needs no room on the disk.
pub fn unlink_file(path: &Path, expected: Identity) -> io::Result<()> {
    let (parent, name) = open_parent(path)?;
    let found = parent.metadata_of(name)?;
    if found.identity() != expected || found.kind != FileKind::File {
        return Err(replaced());
    }
    parent.keeping_mtime(|| Ok(rustix::fs::unlinkat(&parent, name, AtFlags::empty())?))
}

/// Renames, unless something stands at `to`.
pub fn move_to_free_path(from: &Path, to: &Path) -> io::Result<()> {
    let ((from, from_name), (to, to_name)) = (open_parent(from)?, open_parent(to)?);
    move_even_if_read_only((&from, from_name), (&to, to_name), rename_no_replace)
}

/// Moving a folder rewrites its `..`, which takes write permission on the folder itself.
fn move_even_if_read_only(
    (from, from_name): (&Dir, &OsStr),
    (to, to_name): (&Dir, &OsStr),
    rename: fn(&Dir, &OsStr, &Dir, &OsStr) -> io::Result<()>,
) -> io::Result<()> {
    let found = from.metadata_of(from_name)?;
    if found.kind != FileKind::Folder || found.permissions & 0o200 != 0 {
        return rename(from, from_name, to, to_name);
    }
    set_folder_permissions(from, from_name, found.permissions | 0o200)?;
    rename(from, from_name, to, to_name)?;
    set_folder_permissions(to, to_name, found.permissions)
}

/// Swaps what two paths name, in one step, and leaves their folders' dates as they were.
pub fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    let ((from, from_name), (to, to_name)) = (open_parent(first)?, open_parent(second)?);
    let flags = rustix::fs::RenameFlags::EXCHANGE;
    let swap = || Ok(rustix::fs::renameat_with(&from, from_name, &to, to_name, flags)?);
    from.keeping_mtime(|| to.keeping_mtime(swap))
}

fn replaced() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the path now names something else")
}

fn rename(from: &Dir, from_name: &OsStr, to: &Dir, to_name: &OsStr) -> io::Result<()> {
    from.keeping_mtime(|| to.keeping_mtime(|| rename_no_replace(from, from_name, to, to_name)))
}

fn rename_no_replace(from: &Dir, from_name: &OsStr, to: &Dir, to_name: &OsStr) -> io::Result<()> {
    let flags = rustix::fs::RenameFlags::NOREPLACE;
    match rustix::fs::renameat_with(from, from_name, to, to_name, flags) {
        // NFS and some FUSE filesystems do not know the flag.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match to.metadata_of(to_name) {
            Err(absent) if absent.kind() == io::ErrorKind::NotFound => {
                Ok(rustix::fs::renameat(from, from_name, to, to_name)?)
            }
            _ => Err(Errno::EXIST.into()),
        },
        renamed => Ok(renamed?),
    }
}

/// Changes a folder's mode, and never a file's: a file may have other links.
pub(crate) fn set_folder_permissions(parent: &Dir, name: &OsStr, bits: u32) -> io::Result<()> {
    #[allow(clippy::cast_possible_truncation, reason = "16 bits on macOS, and enough")]
    sys::change_folder_mode(parent, name, Mode::from_raw_mode(bits as _))
}
