//! `/proc/locks`, which names each locked file as `major:minor:inode`, whoever holds the lock.

use std::collections::HashSet;
use std::fs::File;
use std::io::ErrorKind::{NotFound, PermissionDenied};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;

use rustix::fs::{major, makedev};

use crate::FileId;
use crate::process::LockedFiles;

const LIST: &str = "/proc/locks";

/// Reads the list on another thread. The kernel keeps its reader waiting for a grace period, which
/// takes up to 20 ms. Some sandboxes have no such list.
pub(super) fn begin_reading() -> io::Result<Option<LockedFiles>> {
    let list = match File::open(LIST) {
        Err(error) if matches!(error.kind(), NotFound | PermissionDenied) => return Ok(None),
        opened => opened?,
    };
    let files = LockedFiles::default();
    let answer = files.clone();
    let read = move || answer.set(locked_files(&list).ok().map(HashSet::from_iter));
    std::thread::Builder::new().spawn(read)?;
    Ok(Some(files))
}

fn locked_files(mut list: &File) -> io::Result<Vec<FileId>> {
    let parse = |field: &str| {
        let mut parts = field.split(':');
        let mut hex = || u32::from_str_radix(parts.next()?, 16).ok();
        let device = makedev(hex()?, hex()?);
        Some(FileId { device, inode: parts.next()?.parse().ok()? })
    };
    // The list is read a piece at a time, and a lock slips between two pieces if one before it is
    // released just then. Reading it thrice makes that too unlikely to matter.
    let mut text = String::new();
    for _ in 0..3 {
        list.rewind()?;
        list.read_to_string(&mut text)?;
    }
    Ok(text.split_whitespace().filter_map(parse).collect())
}

/// `None` in a container, where the locks of the processes outside are left out of the list.
pub(crate) fn all_locks() -> Option<Vec<FileId>> {
    super::is_outermost_namespace().then(|| locked_files(&File::open(LIST)?))?.ok()
}

/// `None` if the list cannot tell, as for a file that another machine may have locked.
pub(crate) fn is_lock_listed(locks: Option<&[FileId]>, file: &File) -> io::Result<Option<bool>> {
    // NFS, SMB, SMB2, FUSE, 9P and Ceph.
    const SHARED: [i128; 6] =
        [0x6969, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x0102_1997, 0x00c3_6400];
    let is_shared = SHARED.contains(&(i128::from(rustix::fs::fstatfs(file)?.f_type) & 0xffff_ffff));
    let metadata = file.metadata()?;
    // On btrfs and overlayfs, `stat` and the list make up different device numbers.
    let is_same_device = |device| device == metadata.dev() || major(metadata.dev()) == 0;
    let is_listed = |locks: &[FileId]| {
        locks.iter().any(|lock| lock.inode == metadata.ino() && is_same_device(lock.device))
    };
    Ok(locks.filter(|_| !is_shared).map(is_listed))
}
