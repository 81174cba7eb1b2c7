//! Letting identical files share their blocks. The kernel compares them, so no content can change.

use std::fs::File;
use std::io;

use crate::sys;

/// Where a file's content lies.
#[derive(Clone, Debug, Default)]
pub struct Extents {
    /// Each extent's place on the disk, and its length. Files with the same ones share everything.
    pub extents: Vec<(u64, u64)>,
    /// How much of that another file has too.
    pub shared_bytes: u64,
    /// Some of it has no place on the disk yet.
    pub is_pending: bool,
}

impl Extents {
    /// It has no extents if it is so small that it lies among the filesystem's metadata.
    pub fn of(file: &File) -> io::Result<Self> {
        sys::layout(file)
    }

    pub fn bytes(&self) -> u64 {
        self.extents.iter().map(|(_, length)| length).sum()
    }
}

/// Whether the filesystem of `file`, which is not empty, can do [`share_extents`].
pub fn can_share_extents(file: &File) -> bool {
    sys::can_share(file)
}

/// Lets `copy` use the blocks of `original`. Says whether the two are the same to the end.
pub fn share_extents(original: &File, copy: &File, length: u64) -> io::Result<bool> {
    let mut done = 0;
    while done < length {
        // The kernel locks both files meanwhile, so a large one is done in parts.
        match sys::share(original, copy, done, (length - done).min(16 << 20))? {
            0 => return Ok(false),
            bytes => done += bytes,
        }
    }
    Ok(true)
}
