//! Tells a raw disk image from a photo, a recording or source code with the same suffix.

use std::ffi::OsStr;
use std::io;

use gleaner_fs::{Dir, MoreMetadata, read_at};

/// What partition tables, filesystems and image formats write, and at which offset.
const MAGIC: [(u64, &[u8]); 13] = [
    (0, b"QFI"),
    (0, b"conectix"),
    (0, b"XFSB"),
    (0, b"hsqs"),
    (0, b"LUKS\xba\xbe"),
    (32, b"NXSB"),
    (510, b"\x55\xaa"),
    (512, b"EFI PART"),
    (1024, b"H+\0\x04"),
    (1024, b"\xe2\xe1\xf5\xe0"),
    (1080, b"\x53\xef"),
    (0x8001, b"CD001"),
    (0x1_0040, b"_BHRfS_M"),
];

/// A blank or encrypted disk has no magic, but it has holes, or the round size of a disk.
pub(super) fn is_disk_image(dir: &Dir, name: &OsStr) -> io::Result<bool> {
    const MEBIBYTE: u64 = 1 << 20;
    let file = dir.open_file(name)?;
    let metadata = file.metadata()?;
    let length = metadata.len();
    let is_hollow = metadata.allocated() < length / 2;
    if length >= MEBIBYTE && (is_hollow || (length >= 64 * MEBIBYTE && length % MEBIBYTE == 0)) {
        return Ok(true);
    }
    for (offset, magic) in MAGIC.into_iter().filter(|(at, magic)| at + magic.len() as u64 <= length)
    {
        let mut found = vec![0; magic.len()];
        read_at(&file, &mut found, offset)?;
        if found == magic {
            return Ok(true);
        }
    }
    Ok(false)
}
