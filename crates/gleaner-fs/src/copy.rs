//! Copies that keep modes, groups, extended attributes, links and holes, and are on the disk when the call returns.
//! With [`Outlast::Kill`], that is left to the caller, who flushes many at once.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread::JoinHandle;

use crate::{Extras, MoreMetadata, Outlast};

/// Makes a regular file at the second path from the one at the first.
pub type MakeFile<'a> = dyn Fn(&Path, &Path) -> io::Result<()> + 'a;

/// Writes `content` to the empty `file`, with a hole for each block of zeros.
pub fn write_with_holes(mut content: impl Read, file: &File) -> io::Result<()> {
    const BLOCK: usize = 4096;
    const BUFFER: u64 = 256 * BLOCK as u64;
    let (mut buffer, mut offset, mut written) = (Vec::with_capacity(4 * BLOCK), 0, 0);
    while content.by_ref().take(BUFFER).read_to_end(&mut buffer)? > 0 {
        let is_hole = |block: &[u8]| *block == [0; BLOCK];
        let blocks: Vec<_> =
            buffer.chunks(BLOCK).map(|block| (is_hole(block), block.len())).collect();
        let mut rest = &buffer[..];
        for run in blocks.chunk_by(|a, b| a.0 == b.0) {
            let (bytes, after) = rest.split_at(run.iter().map(|(_, length)| length).sum());
            if !run[0].0 {
                file.write_all_at(bytes, offset)?;
                written = offset + bytes.len() as u64;
            }
            (offset, rest) = (offset + bytes.len() as u64, after);
        }
        buffer.clear();
    }
    if written < offset { file.set_len(offset) } else { Ok(()) }
}

/// Makes `to` from `from` by way of `convert`, with its mode, extras and date. Until then it is private.
pub fn convert_file(
    from: &Path,
    to: &Path,
    outlast: Outlast,
    convert: impl FnOnce(File, &mut File) -> io::Result<()>,
) -> io::Result<()> {
    let source = crate::open_regular(from)?;
    let mut target = crate::create_file(to, 0o600)?;
    let metadata = source.metadata()?;
    convert(source, &mut target)?;
    target.set_permissions(metadata.permissions())?;
    Extras::of(from)?.give_to(to)?;
    target.set_modified(metadata.modified()?)?;
    outlast.flush(&target)
}

pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    convert_file(from, to, Outlast::PowerCut, |mut from, to| {
        let metadata = from.metadata()?;
        if metadata.allocated() < metadata.len() {
            write_with_holes(from, to)
        } else {
            // This shares blocks where the filesystem can.
            io::copy(&mut from, to).map(drop)
        }
    })
}

/// A hard link takes no room, but cannot cross to another filesystem.
pub fn link_or_copy_file(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Ok(()) => File::open(to)?.sync_all(),
        Err(_) => copy_file(from, to),
    }
}

/// Copies a file, a link, or a folder with all that is in it, to a path that is still free. Sockets and
/// FIFOs hold no data, and are left out.
pub fn mirror(from: &Path, to: &Path, file: &MakeFile) -> io::Result<()> {
    mirror_except(from, to, &|_| false, (file, Outlast::PowerCut))
}

/// The same, without the paths that are `left_out`.
pub fn mirror_except(
    from: &Path,
    to: &Path,
    left_out: &dyn Fn(&Path) -> bool,
    (file, outlast): (&MakeFile, Outlast),
) -> io::Result<()> {
    let metadata = from.symlink_metadata()?;
    if to.symlink_metadata().is_ok() {
        Err(io::ErrorKind::AlreadyExists.into())
    } else if metadata.is_symlink() {
        crate::symlink(from.read_link()?, to)
    } else if metadata.is_dir() {
        crate::create_new_private_folder(to)?;
        for entry in from.read_dir()? {
            let entry = entry?;
            if !left_out(&entry.path()) {
                mirror_except(
                    &entry.path(),
                    &to.join(entry.file_name()),
                    left_out,
                    (file, outlast),
                )?;
            }
        }
        let folder = File::open(to)?;
        folder.set_permissions(metadata.permissions())?;
        Extras::of(from)?.give_to(to)?;
        outlast.flush(&folder)
    } else if metadata.is_file() {
        file(from, to)
    } else {
        Ok(())
    }
}

/// Waits until all that was written to the filesystem of `folder` is on the disk. For many files, that
/// is far quicker than waiting for each.
pub fn flush_filesystem(folder: &Path) -> io::Result<()> {
    crate::sys::flush(&crate::Dir::open(folder)?)
}

/// Waits until the names in `folder` are on the disk.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Flushes a filesystem on another thread while many files are written to it. No signal ends the wait
/// for a flush, so none should have much to do.
#[derive(Default)]
pub struct Backlog {
    bytes: u64,
    flushing: Option<JoinHandle<io::Result<()>>>,
}

impl Backlog {
    /// Notes that a file of this length was written in `folder`.
    pub fn add(&mut self, folder: &Path, length: u64) -> io::Result<()> {
        /// What a file costs a flush apart from its content.
        const PER_FILE: u64 = 8 << 10;
        const MOST: u64 = 64 << 20;
        self.bytes += length + PER_FILE;
        if self.bytes >= MOST {
            self.wait()?;
            let dir = crate::Dir::open(folder)?;
            let thread = std::thread::Builder::new().spawn(move || crate::sys::flush(&dir))?;
            *self = Self { bytes: 0, flushing: Some(thread) };
        }
        Ok(())
    }

    /// Only the first flush after a failed write reports it, so this must be asked in the end.
    pub fn wait(&mut self) -> io::Result<()> {
        self.flushing.take().map_or(Ok(()), |it| it.join().expect("flushing does not panic"))
    }
}
