//! What differs between filesystems: shared extents, and when freed space shows.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsRawFd;

use crate::{Dir, FileKind, Footprint, Metadata, Sizer};

#[derive(Clone, Copy, PartialEq)]
enum Filesystem {
    Btrfs,
    Xfs,
    Bcachefs,
    Zfs,
    Other,
}

fn filesystem(dir: &Dir) -> Filesystem {
    match rustix::fs::fstatfs(dir).map(|stat| i128::from(stat.f_type) & 0xffff_ffff) {
        Ok(0x9123_683e) => Filesystem::Btrfs,
        Ok(0x5846_5342) => Filesystem::Xfs,
        Ok(0xca45_1a4e) => Filesystem::Bcachefs,
        Ok(0x2fc1_2fc1) => Filesystem::Zfs,
        _ => Filesystem::Other,
    }
}

pub(crate) fn sizer(dir: &Dir) -> Sizer {
    match filesystem(dir) {
        Filesystem::Btrfs | Filesystem::Bcachefs => Sizer { clones: true, inode_bytes: 0 },
        // The default, and the least, for any XFS that can clone.
        Filesystem::Xfs => Sizer { clones: true, inode_bytes: 512 },
        Filesystem::Zfs | Filesystem::Other => Sizer::default(),
    }
}

pub(crate) fn frees_late(dir: &Dir) -> bool {
    filesystem(dir) != Filesystem::Other
}

/// On btrfs `f_bfree` includes room that only metadata can use.
pub(crate) fn counts_metadata_as_free(dir: &Dir) -> bool {
    filesystem(dir) == Filesystem::Btrfs
}

pub(crate) fn flush(dir: &Dir) -> io::Result<()> {
    Ok(rustix::fs::syncfs(dir)?)
}

// From <linux/fiemap.h>.
const FS_IOC_FIEMAP: libc::Ioctl = libc::_IOWR::<[u64; 4]>(b'f' as u32, 11);
const EXTENT_LAST: u32 = 0x1;
const EXTENT_INLINE: u32 = 0x200;
const EXTENT_SHARED: u32 = 0x2000;
const BATCH: u32 = 32;

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Extent {
    logical: u64,
    physical: u64,
    length: u64,
    reserved_wide: [u64; 2],
    flags: u32,
    reserved: [u32; 3],
}

#[repr(C)]
#[derive(Default)]
struct ExtentMap {
    start: u64,
    length: u64,
    flags: u32,
    mapped: u32,
    capacity: u32,
    reserved: u32,
    extents: [Extent; BATCH as usize],
}

#[expect(unsafe_code)]
pub(crate) fn footprint(dir: &Dir, name: &OsStr, metadata: &Metadata) -> io::Result<Footprint> {
    if metadata.kind != FileKind::File {
        // A link's target lies among the metadata, which the free space does not count.
        return Ok(Footprint::default());
    }
    let file = dir.open_file(name)?;
    let mut shared = 0;
    let mut start = 0;
    loop {
        let mut map = ExtentMap { start, length: u64::MAX, capacity: BATCH, ..Default::default() };
        // SAFETY: `map` has the layout of `struct fiemap` with room for `capacity` extents.
        if unsafe { libc::ioctl(file.as_raw_fd(), FS_IOC_FIEMAP, &raw mut map) } == -1 {
            return Err(io::Error::last_os_error());
        }
        let extents = &map.extents[..map.mapped as usize];
        if extents.iter().any(|extent| extent.flags & EXTENT_INLINE != 0) {
            // So does a small file on btrfs, although `stat` charges it a block.
            return Ok(Footprint::default());
        }
        let cloned = extents.iter().filter(|extent| extent.flags & EXTENT_SHARED != 0);
        shared += cloned.map(|extent| extent.length).sum::<u64>();
        match extents.last() {
            Some(last) if last.flags & EXTENT_LAST == 0 => start = last.logical + last.length,
            _ => break,
        }
    }
    let shared_bytes = shared.min(metadata.allocated);
    Ok(Footprint { bytes: metadata.allocated - shared_bytes, shared_bytes })
}
