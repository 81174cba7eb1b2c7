//! What deleting would really give back, in spite of hard links, holes and cloned extents.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;

use crate::{Dir, FileId, FileKind, Metadata, sys};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// Comes back on deletion.
    pub bytes: u64,
    /// Stays allocated, because another link or a clone has it too.
    pub shared_bytes: u64,
    /// The part of `shared_bytes` that only snapshots have, and that comes back as they expire.
    pub snapshot_bytes: u64,
}

impl Footprint {
    /// APFS leaves out of a file's `private` size both what a clone has and what a snapshot has. For
    /// a file that was never cloned, it can only be the latter.
    pub fn on_apfs(allocated: u64, private: u64, may_be_cloned: bool) -> Self {
        let shared_bytes = allocated.saturating_sub(private);
        let snapshot_bytes = if may_be_cloned { 0 } else { shared_bytes };
        Self { bytes: allocated - shared_bytes, shared_bytes, snapshot_bytes }
    }

    /// What comes back now or by itself, with nothing more being deleted.
    pub fn in_the_end(self) -> u64 {
        self.bytes + self.snapshot_bytes
    }
}

impl std::ops::AddAssign for Footprint {
    fn add_assign(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.shared_bytes += other.shared_bytes;
        self.snapshot_bytes += other.snapshot_bytes;
    }
}

/// How files are measured on one filesystem.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizer {
    /// Files may share extents, so each has to be asked. Elsewhere `stat` says it all.
    pub(crate) clones: bool,
    /// What an inode takes from the free space, where inodes are allocated on demand.
    pub(crate) inode_bytes: u64,
}

impl Sizer {
    pub fn for_filesystem_of(dir: &Dir) -> Self {
        sys::sizer(dir)
    }

    fn measure(self, dir: &Dir, name: &OsStr, metadata: &Metadata) -> io::Result<Footprint> {
        let mut footprint = Footprint { bytes: metadata.allocated, ..Footprint::default() };
        if self.clones && metadata.allocated > 0 && metadata.kind != FileKind::Folder {
            footprint = sys::footprint(dir, name, metadata)?;
        }
        footprint.bytes += self.inode_bytes;
        Ok(footprint)
    }
}

#[derive(Clone, Copy, Debug)]
struct LinkedFile {
    id: FileId,
    links: u32,
    footprint: Footprint,
}

/// The space under one item. Only files with several links leave a record.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    unlinked: Footprint,
    linked: Vec<LinkedFile>,
}

/// A usage that was not read from a disk, for testing what is planned from one.
impl From<Footprint> for Usage {
    fn from(unlinked: Footprint) -> Self {
        Self { unlinked, linked: Vec::new() }
    }
}

impl Usage {
    pub fn add(&mut self, sizer: Sizer, dir: &Dir, name: &OsStr, metadata: &Metadata) {
        // Where the extents cannot be read, promise nothing.
        let unsure = Footprint { shared_bytes: metadata.allocated, ..Footprint::default() };
        let footprint = sizer.measure(dir, name, metadata).unwrap_or(unsure);
        if metadata.links > 1 && metadata.kind != FileKind::Folder {
            self.linked.push(LinkedFile { id: metadata.id, links: metadata.links, footprint });
        } else {
            self.unlinked += footprint;
        }
    }

    pub fn add_folder(&mut self, sizer: Sizer, metadata: &Metadata) {
        self.unlinked.bytes += metadata.allocated + sizer.inode_bytes;
    }

    /// Its footprint, unless hard links make that depend on what else goes.
    #[inline]
    pub fn alone(&self) -> Option<Footprint> {
        self.linked.is_empty().then_some(self.unlinked)
    }

    /// All that it takes up, shared or not, with each file counted once.
    #[inline]
    pub fn allocated(&self) -> u64 {
        let footprint = self.alone().unwrap_or_else(|| attribute([self].into_iter())[0]);
        footprint.bytes + footprint.shared_bytes
    }

    /// What the disk would get back if this alone went.
    pub fn freed(&self) -> u64 {
        attribute([self].into_iter())[0].bytes
    }

    /// All that it takes up, with a file counted for each link to it. That takes no time.
    pub fn gross(&self) -> u64 {
        let footprints = self.linked.iter().map(|file| file.footprint).chain([self.unlinked]);
        footprints.map(|footprint| footprint.bytes + footprint.shared_bytes).sum()
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.unlinked += other.unlinked;
        self.linked.append(&mut other.linked);
    }
}

/// The footprint of each item, if all of them go. A file with several links counts under the first
/// item that has it when every link is among the items; otherwise it is shared, in each of them.
pub fn attribute<'a>(items: impl Iterator<Item = &'a Usage> + Clone) -> Vec<Footprint> {
    struct LinkCount {
        seen: u32,
        last_item: Option<usize>,
    }
    let mut counts: HashMap<FileId, LinkCount> = HashMap::new();
    for file in items.clone().flat_map(|usage| &usage.linked) {
        counts.entry(file.id).or_insert(LinkCount { seen: 0, last_item: None }).seen += 1;
    }
    let footprint_of = |(item, usage): (usize, &Usage)| {
        let mut footprint = usage.unlinked;
        for file in &usage.linked {
            let count = counts.get_mut(&file.id).expect("tallied above");
            let counted_under = count.last_item.replace(item);
            if count.seen >= file.links {
                if counted_under.is_none() {
                    footprint += file.footprint;
                }
            } else if counted_under != Some(item) {
                footprint.shared_bytes += file.footprint.bytes + file.footprint.shared_bytes;
            }
        }
        footprint
    };
    items.enumerate().map(footprint_of).collect()
}
