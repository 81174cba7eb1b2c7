//! The names in a folder.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::SeekFrom;

use crate::walk::cores;
use crate::{Dir, FileKind, sys};

/// So much of a folder's own size, which is a few thousand names, is worth a thread.
const PART_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub name: &'a OsStr,
    pub kind: FileKind,
}

/// The names in a folder, in one allocation. They are in the order of their inodes, which is how they
/// lie on the disk and in the kernel's memory.
#[derive(Debug, Default)]
pub struct Listing {
    names: Vec<u8>,
    entries: Vec<Slot>,
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    inode: u64,
    start: usize,
    length: u16,
    kind: FileKind,
}

impl Slot {
    fn name(self, names: &[u8]) -> &OsStr {
        OsStr::from_bytes(&names[self.start..self.start + usize::from(self.length)])
    }
}

impl Listing {
    /// Of the folder that [`Dir::open`] opens.
    pub fn of(folder: &Path) -> io::Result<Self> {
        Dir::open(folder)?.list()
    }

    /// Of the folder that [`Dir::open_exact`] opens.
    pub fn of_exact(folder: &Path) -> io::Result<Self> {
        Dir::open_exact(folder)?.list()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Entry<'_>> {
        (0..self.entries.len()).map(|position| self.at(position))
    }

    /// The entry that [`Self::iter`] gives at this position.
    #[inline]
    pub fn at(&self, position: usize) -> Entry<'_> {
        let listed = self.entries[position];
        Entry { name: listed.name(&self.names), kind: listed.kind }
    }

    pub fn kind_of(&self, name: &str) -> Option<FileKind> {
        self.iter().find(|entry| entry.name == name).map(|entry| entry.kind)
    }

    fn append(&mut self, other: &Self) {
        let moved = |its: &Slot| Slot { start: its.start + self.names.len(), ..*its };
        self.entries.extend(other.entries.iter().map(moved));
        self.names.extend_from_slice(&other.names);
    }
}

impl Dir {
    /// Reads the folder. An open folder can be listed once.
    pub fn list(&self) -> io::Result<Listing> {
        self.list_until(None, 256)
    }

    /// The same for a folder that may be very wide, which several threads then read a part of each.
    pub fn list_wide(&self) -> io::Result<Listing> {
        let size = self.metadata()?.length;
        if size >= 2 * PART_BYTES && sys::lists_by_hash(self) {
            self.list_in_parts((size / PART_BYTES).min(cores() as u64), size)
        } else {
            self.list()
        }
    }

    /// Ext4 lists by the hashes of the names, and a position is such a hash, of 63 bits. A folder that
    /// it lists otherwise has no such positions to seek to.
    fn list_in_parts(&self, parts: u64, size: u64) -> io::Result<Listing> {
        let width = (1 << 63) / parts;
        let open = |part: u64| {
            let dir = self.open_child(".".as_ref())?;
            rustix::fs::seek(&dir, SeekFrom::Start(part * width))?;
            io::Result::Ok((dir, (part + 1 < parts).then_some((part + 1) * width)))
        };
        let Ok(others) = (1..parts).map(open).collect::<io::Result<Vec<_>>>() else {
            return self.list();
        };
        let room = |bytes: u64| usize::try_from(bytes.min(64 << 20)).unwrap_or(0);
        let mut whole = std::thread::scope(|scope| {
            let start = |(dir, end): (Self, _)| {
                let list = move || dir.list_until(end, room(size / parts));
                std::thread::Builder::new().spawn_scoped(scope, list)
            };
            let threads = others.into_iter().map(start).collect::<io::Result<Vec<_>>>()?;
            let mut whole = self.list_until((parts > 1).then_some(width), room(size))?;
            for thread in threads {
                whole.append(&thread.join().expect("listing does not panic")?);
            }
            io::Result::Ok(whole)
        })?;
        // A part with no names of its own has read the first of a later one.
        let Listing { names, entries } = &mut whole;
        entries
            .sort_by(|a, b| a.inode.cmp(&b.inode).then_with(|| a.name(names).cmp(b.name(names))));
        entries.dedup_by(|a, b| a.inode == b.inode && a.name(names) == b.name(names));
        // So many names are far quicker to go through when they lie in the order of their entries.
        let mut in_order = Vec::with_capacity(names.len());
        for entry in entries {
            let name = entry.name(names);
            entry.start = in_order.len();
            in_order.extend_from_slice(name.as_bytes());
        }
        Ok(Listing { names: in_order, ..whole })
    }

    /// Reads on from where the folder stands to the position `end`. The names should take about `room`.
    fn list_until(&self, end: Option<u64>, room: usize) -> io::Result<Listing> {
        let mut listing =
            Listing { names: Vec::with_capacity(room), entries: Vec::with_capacity(room / 16) };
        sys::read_entries(self.as_fd(), end, |name, file_type, inode| {
            if name == "." || name == ".." {
                return Ok(());
            }
            let kind = match FileKind::from_type(file_type) {
                Some(kind) => kind,
                None => self.metadata_of(name)?.kind,
            };
            let length = name.len().try_into().map_err(io::Error::other)?;
            listing.entries.push(Slot { inode, start: listing.names.len(), length, kind });
            listing.names.extend_from_slice(name.as_bytes());
            Ok(())
        })?;
        listing.entries.sort_unstable_by_key(|entry| entry.inode);
        Ok(listing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(listing: &Listing) -> Vec<&OsStr> {
        let mut names: Vec<_> = listing.iter().map(|entry| entry.name).collect();
        names.sort();
        names
    }

    #[test]
    fn however_a_folder_is_split_each_name_is_listed_once() {
        for count in [0, 1, 5, 3_000] {
            let folder = tempfile::tempdir().unwrap();
            let path = |number: usize| folder.path().join(format!("{number:0200}"));
            for number in 0..count {
                match number % 3 {
                    0 => std::fs::write(path(number), "").unwrap(),
                    _ => std::fs::hard_link(path(number - 1), path(number)).unwrap(),
                }
            }
            let open = || Dir::open(folder.path()).unwrap();
            let whole = open().list().unwrap();
            assert_eq!(whole.iter().len(), count);
            assert_eq!(names(&open().list_wide().unwrap()), names(&whole));
            for parts in [1, 2, 3, 40].into_iter().filter(|_| sys::lists_by_hash(&open())) {
                let split = open().list_in_parts(parts, 4096).unwrap();
                assert_eq!(names(&split), names(&whole), "{parts} parts");
            }
        }
    }
}
