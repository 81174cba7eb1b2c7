//! Opening, listing, renaming and copying files on macOS.

use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::{abi, from_c};
use crate::dir::system_time;
use crate::spelling::{DATA_VOLUME, as_the_kernel_names};
use crate::{Dir, FileId, FileKind, Footprint, Metadata, Mount, Sizer, Space};

pub(crate) const PASS_THROUGH: OFlags = OFlags::RDONLY;
pub(crate) const UNNOTICED: OFlags = OFlags::empty();

pub(crate) const UNLOCK_COMMAND: &str = "sudo chflags nouchg,nouappnd,noschg,nosappnd";

/// Each of these makes `unlink` fail. The first is Finder's "Locked".
const IMMUTABLE: u32 =
    libc::UF_IMMUTABLE | libc::UF_APPEND | libc::SF_IMMUTABLE | libc::SF_APPEND | abi::SF_NOUNLINK;

pub(crate) fn metadata(dir: BorrowedFd<'_>, name: Option<&OsStr>) -> io::Result<Metadata> {
    let stat = match name {
        Some(name) => rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)?,
        None => rustix::fs::fstat(dir)?,
    };
    let time = |seconds, nanos: i64| system_time(seconds, nanos.try_into().unwrap_or(0));
    let file_type = FileType::from_raw_mode(stat.st_mode);
    Ok(Metadata {
        id: FileId { device: stat.st_dev.cast_unsigned().into(), inode: stat.st_ino },
        kind: FileKind::from_type(file_type).unwrap_or(FileKind::Special),
        permissions: u32::from(stat.st_mode) & 0o7777,
        owner: stat.st_uid,
        links: stat.st_nlink.into(),
        length: stat.st_size.cast_unsigned(),
        allocated: stat.st_blocks.cast_unsigned() * 512,
        modified: time(stat.st_mtime, stat.st_mtime_nsec),
        changed: time(stat.st_ctime, stat.st_ctime_nsec),
        // A filesystem that keeps none says 0.
        born: (stat.st_birthtime != 0).then(|| time(stat.st_birthtime, stat.st_birthtime_nsec)),
        mount_root: false,
        is_immutable: stat.st_flags & IMMUTABLE != 0,
    })
}

/// No cheap call tells here whether a file is in memory.
pub(crate) fn read_ahead(_: impl Iterator<Item = std::fs::File>) {}

pub(crate) fn lists_by_hash(_: &Dir) -> bool {
    false
}

/// No folder is read in parts here, so there is never an end.
pub(crate) fn read_entries(
    dir: BorrowedFd<'_>,
    _end: Option<u64>,
    mut each: impl FnMut(&OsStr, FileType, u64) -> io::Result<()>,
) -> io::Result<()> {
    for entry in rustix::fs::Dir::read_from(dir)? {
        let entry = entry?;
        each(OsStr::from_bytes(entry.file_name().to_bytes()), entry.file_type(), entry.ino())?;
    }
    Ok(())
}

pub(crate) fn change_folder_mode(parent: &Dir, name: &OsStr, mode: Mode) -> io::Result<()> {
    if parent.metadata_of(name)?.kind != FileKind::Folder {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(rustix::fs::chmodat(parent, name, mode, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub(crate) fn may_be_firmlinked(path: &Path) -> bool {
    path.starts_with(DATA_VOLUME)
}

/// `F_GETPATH` builds a path in the same way as libproc does.
pub(crate) fn usual_spelling(resolved: PathBuf) -> io::Result<PathBuf> {
    if !may_be_firmlinked(&resolved) {
        return Ok(resolved);
    }
    as_the_kernel_names(&resolved, |folder| {
        Ok(OsString::from_vec(rustix::fs::getpath(Dir::open(folder)?)?.into_bytes()).into())
    })
}

pub(crate) fn leave_cloud_files_alone() {
    // This fails only before macOS 10.15, which has no such files.
    abi::setiopolicy_np(
        abi::IOPOL_TYPE_VFS_MATERIALIZE_DATALESS_FILES,
        abi::IOPOL_SCOPE_PROCESS,
        abi::IOPOL_MATERIALIZE_DATALESS_FILES_OFF,
    );
}

fn is_apfs(dir: &Dir) -> bool {
    rustix::fs::fstatfs(dir).is_ok_and(|stat| from_c(&stat.f_fstypename) == "apfs")
}

pub(crate) fn sizer(dir: &Dir) -> Sizer {
    Sizer { clones: is_apfs(dir), inode_bytes: 0 }
}

pub(crate) fn frees_late(dir: &Dir) -> bool {
    is_apfs(dir)
}

/// `fstatvfs` counts blocks in 32 bits here, which is too few from 16 TiB on.
pub(crate) fn space(dir: &Dir) -> io::Result<Space> {
    let stat = rustix::fs::fstatfs(dir)?;
    Ok(Space::of_blocks(stat.f_bsize.into(), stat.f_blocks, stat.f_bfree, stat.f_bavail))
}

pub(crate) fn reserves_room_to_unlink(_: &Dir) -> bool {
    false
}

pub(crate) fn flush(dir: &Dir) -> io::Result<()> {
    // Unlike `sync`, this waits until the volume's pages are written. It returns its error's number.
    match abi::fsync_volume_np(dir.as_fd().as_raw_fd(), abi::SYNC_VOLUME_WAIT) {
        0 => {}
        number => return Err(io::Error::from_raw_os_error(number)),
    }
    // This empties the drive's cache.
    match rustix::fs::fcntl_fullfsync(dir) {
        // Only some filesystems know it.
        Err(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) => Ok(rustix::fs::fsync(dir)?),
        flushed => Ok(flushed?),
    }
}

/// APFS knows a file's private size: what deleting it frees at once, clones and snapshots aside.
pub(crate) fn footprint(dir: &Dir, name: &OsStr, metadata: &Metadata) -> io::Result<Footprint> {
    let mut request = libc::attrlist {
        bitmapcount: libc::ATTR_BIT_MAP_COUNT,
        reserved: 0,
        commonattr: 0,
        volattr: 0,
        dirattr: 0,
        fileattr: 0,
        forkattr: libc::ATTR_CMNEXT_PRIVATESIZE | libc::ATTR_CMNEXT_EXT_FLAGS,
    };
    let mut reply = abi::Sharing::default();
    let name = CString::new(name.as_bytes())?;
    // SAFETY: the name ends in NUL, and the kernel writes at most the size given for `reply`.
    let status = unsafe {
        libc::getattrlistat(
            dir.as_fd().as_raw_fd(),
            name.as_ptr(),
            (&raw mut request).cast(),
            (&raw mut reply).cast(),
            size_of::<abi::Sharing>(),
            (libc::FSOPT_NOFOLLOW | libc::FSOPT_ATTR_CMN_EXTENDED).into(),
        )
    };
    if status == -1 {
        return Err(io::Error::last_os_error());
    }
    let private = u64::try_from(reply.private_size).unwrap_or(0);
    Ok(Footprint::on_apfs(metadata.allocated, private, reply.flags & abi::EF_MAY_SHARE_BLOCKS != 0))
}

pub(crate) fn mounts() -> io::Result<Vec<Mount>> {
    let count = |status| usize::try_from(status).map_err(|_| io::Error::last_os_error());
    // SAFETY: with no buffer, the call only counts.
    let room = count(unsafe { libc::getfsstat(std::ptr::null_mut(), 0, libc::MNT_NOWAIT) })? + 16;
    let mut table: Vec<libc::statfs> = Vec::with_capacity(room);
    let bytes = i32::try_from(room * size_of::<libc::statfs>()).map_err(io::Error::other)?;
    // SAFETY: the kernel fills at most `bytes`, and says how many records it wrote.
    unsafe {
        let written = count(libc::getfsstat(table.as_mut_ptr(), bytes, libc::MNT_NOWAIT))?;
        table.set_len(written.min(room));
    }
    let describe = |stat: &libc::statfs| Mount {
        point: from_c(&stat.f_mntonname).into(),
        filesystem_type: from_c(&stat.f_fstypename).to_string_lossy().into_owned(),
        filesystem: from_c(&stat.f_mntfromname).to_string_lossy().into_owned(),
        root: "/".into(),
    };
    Ok(table.iter().map(describe).collect())
}

/// No list is needed: here `F_GETLK` reports a `flock` too.
pub(crate) fn all_locks() -> Option<Vec<FileId>> {
    None
}

#[expect(clippy::unnecessary_wraps, reason = "fallible on Linux")]
pub(crate) fn is_lock_listed(_: Option<&[FileId]>, _: &std::fs::File) -> io::Result<Option<bool>> {
    Ok(Some(false))
}

/// APFS can clone a file, but has no call that compares two and then lets them share.
pub(crate) fn can_share(_: &std::fs::File) -> bool {
    false
}

pub(crate) fn layout(_: &std::fs::File) -> io::Result<crate::Extents> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn share(_: &std::fs::File, _: &std::fs::File, _: u64, _: u64) -> io::Result<u64> {
    Err(io::ErrorKind::Unsupported.into())
}
