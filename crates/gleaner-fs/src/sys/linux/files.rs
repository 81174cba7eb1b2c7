//! Opening, listing, renaming and copying files on Linux.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::num::NonZeroU64;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{
    Advice, AtFlags, CWD, FileType, Mode, OFlags, RawDir, ResolveFlags, StatxAttributes, StatxFlags,
};
use rustix::io::{Errno, ReadWriteFlags, preadv2};

use crate::dir::system_time;
use crate::{Dir, FileId, FileKind, Metadata};

/// Opens a folder that need only be searchable.
pub(crate) const PASS_THROUGH: OFlags = OFlags::PATH;
/// Reads a file without changing its access time.
pub(crate) const UNNOTICED: OFlags = OFlags::NOATIME;

pub(crate) const UNLOCK_COMMAND: &str = "sudo chattr -ia";

/// Opens a path in one call, unless a link lies on the way. `None` leaves it to the caller to go name
/// by name, as for a very long path or before Linux 5.6.
pub(crate) fn open_without_links(path: &Path, flags: OFlags) -> Option<io::Result<OwnedFd>> {
    match rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(error) if error != Errno::NOENT => None,
        opened => Some(opened.map_err(Into::into)),
    }
}

pub(crate) fn metadata(dir: BorrowedFd<'_>, name: Option<&OsStr>) -> io::Result<Metadata> {
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::EMPTY_PATH;
    let wanted = StatxFlags::BASIC_STATS | StatxFlags::BTIME;
    let stat = rustix::fs::statx(dir, name.unwrap_or_default(), flags, wanted)?;
    let mode = u32::from(stat.stx_mode);
    let device = rustix::fs::makedev(stat.stx_dev_major, stat.stx_dev_minor);
    let immutable = StatxAttributes::IMMUTABLE | StatxAttributes::APPEND;
    Ok(Metadata {
        id: FileId { device, inode: stat.stx_ino },
        kind: FileKind::from_type(FileType::from_raw_mode(mode)).unwrap_or(FileKind::Special),
        permissions: mode & 0o7777,
        owner: stat.stx_uid,
        links: stat.stx_nlink,
        length: stat.stx_size,
        allocated: stat.stx_blocks * 512,
        modified: system_time(stat.stx_mtime.tv_sec, stat.stx_mtime.tv_nsec),
        changed: system_time(stat.stx_ctime.tv_sec, stat.stx_ctime.tv_nsec),
        born: (stat.stx_mask & StatxFlags::BTIME.bits() != 0)
            .then(|| system_time(stat.stx_btime.tv_sec, stat.stx_btime.tv_nsec)),
        mount_root: stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT),
        is_immutable: stat.stx_attributes.intersects(immutable),
    })
}

pub(crate) fn read_ahead(mut files: impl Iterator<Item = File>) {
    const START: Option<NonZeroU64> = NonZeroU64::new(128 << 10);
    let is_on_disk_only = |first: &File| {
        let read = preadv2(first, &mut [IoSliceMut::new(&mut [0])], 0, ReadWriteFlags::NOWAIT);
        read == Err(Errno::AGAIN)
    };
    if files.next().is_some_and(|first| is_on_disk_only(&first)) {
        for file in files {
            let _ = rustix::fs::fadvise(file, 0, START, Advice::WillNeed);
        }
    }
}

/// Whether it lies on ext4.
pub(crate) fn lists_by_hash(dir: &Dir) -> bool {
    rustix::fs::fstatfs(dir).is_ok_and(|found| i128::from(found.f_type) == 0xef53)
}

/// With an `end`, it stops once the next entry lies at that position or beyond.
pub(crate) fn read_entries(
    dir: BorrowedFd<'_>,
    end: Option<u64>,
    mut each: impl FnMut(&OsStr, FileType, u64) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
    let mut entries = RawDir::new(dir, &mut buffer);
    while let Some(entry) = entries.next() {
        let entry = entry?;
        each(OsStr::from_bytes(entry.file_name().to_bytes()), entry.file_type(), entry.ino())?;
        // No position lies beyond this one, with which ext4 and btrfs end a folder. That saves a call.
        let next = entry.next_entry_cookie();
        let is_last = next == i64::MAX.cast_unsigned() && entries.is_buffer_empty();
        if is_last || end.is_some_and(|end| next >= end) {
            break;
        }
    }
    Ok(())
}

pub(crate) fn change_folder_mode(parent: &Dir, name: &OsStr, mode: Mode) -> io::Result<()> {
    // `fchmodat` follows links and `fchmod` needs a readable folder, so go through a path handle.
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    Ok(rustix::fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), mode)?)
}

#[expect(clippy::unnecessary_wraps, reason = "fallible on macOS")]
pub(crate) fn usual_spelling(resolved: PathBuf) -> io::Result<PathBuf> {
    Ok(crate::spelling::as_listed(resolved))
}

pub(crate) fn may_be_firmlinked(_: &Path) -> bool {
    false
}

/// Here a cloud's files lie on a FUSE mount, which no search enters.
pub(crate) fn leave_cloud_files_alone() {}
