//! What differs between filesystems: shared extents, and when freed space shows.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use crate::{Dir, Extents, FileKind, Footprint, Metadata, Sizer, Space};

#[derive(Clone, Copy, PartialEq)]
enum FilesystemKind {
    Btrfs,
    Xfs,
    Bcachefs,
    Zfs,
    Other,
}

fn filesystem(dir: &Dir) -> FilesystemKind {
    match rustix::fs::fstatfs(dir).map(|stat| i128::from(stat.f_type) & 0xffff_ffff) {
        Ok(0x9123_683e) => FilesystemKind::Btrfs,
        Ok(0x5846_5342) => FilesystemKind::Xfs,
        Ok(0xca45_1a4e) => FilesystemKind::Bcachefs,
        Ok(0x2fc1_2fc1) => FilesystemKind::Zfs,
        _ => FilesystemKind::Other,
    }
}

pub(crate) fn sizer(dir: &Dir) -> Sizer {
    match filesystem(dir) {
        FilesystemKind::Btrfs | FilesystemKind::Bcachefs => Sizer { clones: true, inode_bytes: 0 },
        // The default, and the least, for any XFS that can clone.
        FilesystemKind::Xfs => Sizer { clones: true, inode_bytes: 512 },
        FilesystemKind::Zfs | FilesystemKind::Other => Sizer::default(),
    }
}

pub(crate) fn frees_late(dir: &Dir) -> bool {
    filesystem(dir) != FilesystemKind::Other
}

pub(crate) fn space(dir: &Dir) -> io::Result<Space> {
    let stat = rustix::fs::fstatvfs(dir)?;
    let mut space = Space::of_blocks(stat.f_frsize, stat.f_blocks, stat.f_bfree, stat.f_bavail);
    // There `f_bfree` includes room that only metadata can use.
    if filesystem(dir) == FilesystemKind::Btrfs {
        space.free = space.available;
    }
    Ok(space)
}

/// Linux purges nothing to make room.
pub(crate) fn available_with_purgeable(dir: &Dir) -> io::Result<u64> {
    Ok(space(dir)?.available)
}

/// Btrfs sets megabytes of metadata aside for each unlink under way. Many at once make it allocate a
/// new chunk for that, which can take more free space than the unlinks give back.
pub(crate) fn reserves_room_to_unlink(dir: &Dir) -> bool {
    filesystem(dir) == FilesystemKind::Btrfs
}

pub(crate) fn flush(dir: &Dir) -> io::Result<()> {
    Ok(rustix::fs::syncfs(dir)?)
}

// From <linux/fiemap.h>.
const FS_IOC_FIEMAP: libc::Ioctl = libc::_IOWR::<[u64; 4]>(b'f' as u32, 11);
const EXTENT_LAST: u32 = 0x1;
const EXTENT_UNKNOWN: u32 = 0x2;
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
pub(crate) fn layout(file: &File) -> io::Result<Extents> {
    let mut layout = Extents::default();
    let mut start = 0;
    loop {
        let mut map = ExtentMap { start, length: u64::MAX, capacity: BATCH, ..Default::default() };
        // SAFETY: `map` has the layout of `struct fiemap` with room for `capacity` extents.
        if unsafe { libc::ioctl(file.as_raw_fd(), FS_IOC_FIEMAP, &raw mut map) } == -1 {
            return Err(io::Error::last_os_error());
        }
        let extents = &map.extents[..map.mapped as usize];
        for extent in extents.iter().filter(|extent| extent.flags & EXTENT_INLINE == 0) {
            layout.is_pending |= extent.flags & EXTENT_UNKNOWN != 0;
            layout.shared_bytes +=
                if extent.flags & EXTENT_SHARED == 0 { 0 } else { extent.length };
            // Where one extent ends and the next begins differs even between clones.
            match layout.extents.last_mut() {
                Some((place, length)) if *place + *length == extent.physical => {
                    *length += extent.length;
                }
                _ => layout.extents.push((extent.physical, extent.length)),
            }
        }
        match extents.last() {
            Some(last) if last.flags & EXTENT_LAST == 0 => start = last.logical + last.length,
            _ => return Ok(layout),
        }
    }
}

pub(crate) fn footprint(dir: &Dir, name: &OsStr, metadata: &Metadata) -> io::Result<Footprint> {
    // A link's target lies among the metadata, which the free space does not count. So does a small
    // file on btrfs, although `stat` charges it a block.
    let is_file = metadata.kind == FileKind::File;
    let layout = if is_file { layout(&dir.open_file(name)?)? } else { Extents::default() };
    let allocated = if layout.extents.is_empty() { 0 } else { metadata.allocated };
    let shared_bytes = layout.shared_bytes.min(allocated);
    Ok(Footprint { bytes: allocated - shared_bytes, shared_bytes, snapshot_bytes: 0 })
}

// From <linux/fs.h>.
const FIDEDUPERANGE: libc::Ioctl = libc::_IOWR::<[u64; 3]>(0x94, 54);

/// `struct file_dedupe_range` with one destination.
#[repr(C)]
#[derive(Default)]
struct DedupeRange {
    source_offset: u64,
    length: u64,
    destinations: u16,
    reserved: [u16; 3],
    destination: i64,
    destination_offset: u64,
    bytes_deduped: u64,
    status: i32,
    padding: u32,
}

/// Returns how many bytes are shared now: 0 if they differ.
#[expect(unsafe_code)]
pub(crate) fn share(original: &File, copy: &File, offset: u64, length: u64) -> io::Result<u64> {
    let mut range = DedupeRange {
        source_offset: offset,
        length,
        destinations: 1,
        destination: copy.as_raw_fd().into(),
        destination_offset: offset,
        ..DedupeRange::default()
    };
    // SAFETY: `range` has the layout that the call reads and writes for one destination.
    if unsafe { libc::ioctl(original.as_raw_fd(), FIDEDUPERANGE, &raw mut range) } == -1 {
        return Err(io::Error::last_os_error());
    }
    match range.status {
        0 => Ok(range.bytes_deduped),
        1.. => Ok(0),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}

/// A range cannot be shared with itself, but a filesystem that shares nothing says that first.
pub(crate) fn can_share(file: &File) -> bool {
    !share(file, file, 0, 1)
        .is_err_and(|error| matches!(error.raw_os_error(), Some(libc::EOPNOTSUPP | libc::ENOTTY)))
}
