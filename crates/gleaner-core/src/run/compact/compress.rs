//! Replaces a file by a Zstandard copy beside it.
//!
//! The copy is written under a draft's name, flushed, read back and compared. It has its real name on
//! the disk before the original goes, so a kill or a power cut leaves at least one of the two whole.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use gleaner_fs::{DRAFT_PREFIX, Metadata, MoreMetadata, Outlast, Stamp, set_owner};
use tempfile::{NamedTempFile, TempPath};
use zstd::zstd_safe::{CCtx, CParameter, DCtx, ErrorCode, ResetDirective, get_error_name};

use crate::model::Observer;
use crate::model::error::if_present;

/// The same as Codex uses.
const LEVEL: i32 = 3;
const CHUNK: u64 = 1 << 20;
/// A conversation repeats its pictures, megabytes apart. No decoder needs an option for a window of 128 MiB.
const WINDOW_LOG: u32 = 27;
const BLOCK: u64 = 4096;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the run was stopped")]
    Stopped,
    #[error("it was changed after the plan was made")]
    Changed,
    #[error("a compressed file with other content lies beside it")]
    Rival,
    #[error("the compressed copy did not read back the same")]
    Unfaithful,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A file, as it was when the plan was made.
pub(super) struct Original {
    pub(super) path: PathBuf,
    pub(super) metadata: Metadata,
}

/// A compressed copy that is known to be whole.
pub(super) enum Verified {
    Draft(TempPath),
    /// A run that was killed had already given it its name.
    InPlace,
}

/// The links count too: with another one, removing this one would give nothing back.
fn version(file: &Metadata) -> (Stamp, u32) {
    (Stamp::from(file).despite_moves(), file.links)
}

impl Original {
    pub(super) fn compressed_path(&self) -> PathBuf {
        self.path.with_added_extension("zst")
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// What compressing should give back: exact for a file that fits in the window, and from its start for a larger one.
    pub(super) fn estimate(&self, codec: &mut Codec) -> io::Result<u64> {
        let Metadata { length, allocated, .. } = self.metadata;
        let sample = length.min(1 << WINDOW_LOG);
        let mut encoder = codec.encoder(Counter(0), sample)?;
        io::copy(&mut gleaner_fs::open_regular(&self.path)?.take(sample), &mut encoder)?;
        let expected = encoder.finish()?.0 * u128::from(length) / u128::from(sample).max(1);
        Ok(u64::try_from(expected)
            .map_or(0, |it| allocated.saturating_sub(it.next_multiple_of(BLOCK))))
    }

    fn require_unchanged(&self) -> Result<(), Failure> {
        let now = if_present(gleaner_fs::stat(&self.path))?;
        let is_unchanged = now.as_ref().map(version) == Some(version(&self.metadata));
        if is_unchanged { Ok(()) } else { Err(Failure::Changed) }
    }

    /// The slow part, for which no lock is needed.
    pub(super) fn copy(
        &self,
        codec: &mut Codec,
        outlast: Outlast,
        observer: &dyn Observer,
    ) -> Result<Verified, Failure> {
        self.require_unchanged()?;
        let mut plain = gleaner_fs::open_regular(&self.path)?;
        if let Some(there) = if_present(self.compressed_path().symlink_metadata())? {
            let rival = there.is_file().then(|| gleaner_fs::open_regular(&self.compressed_path()));
            let rival = rival.ok_or(Failure::Rival)??;
            if !codec.is_copy_of(&rival, &plain, observer)? {
                return Err(Failure::Rival);
            }
            rival.sync_all()?;
            return Ok(Verified::InPlace);
        }
        let draft = NamedTempFile::with_prefix_in(DRAFT_PREFIX, self.folder())?;
        let (file, status) = (draft.as_file(), plain.metadata()?);
        let mut encoder = codec.encoder(file, self.metadata.length)?;
        let mut rest = (&mut plain).take(self.metadata.length);
        while io::copy(&mut (&mut rest).take(CHUNK), &mut encoder)? > 0 {
            if observer.should_stop() {
                return Err(Failure::Stopped);
            }
        }
        self.require_unchanged()?;
        encoder.finish()?;
        if file.metadata()?.group() != status.group() {
            set_owner(file, None, status.group())?;
        }
        file.set_permissions(status.permissions())?;
        gleaner_fs::Extras::of(&self.path)?.give_to(draft.path())?;
        file.set_modified(self.metadata.modified)?;
        outlast.flush(file)?;
        if !codec.is_copy_of(file, &plain, observer)? {
            self.require_unchanged()?;
            return Err(Failure::Unfaithful);
        }
        Ok(Verified::Draft(draft.into_temp_path()))
    }

    /// Gives the copy, which is on the disk, its name. Keep writers out from here on.
    pub(super) fn name(&self, copy: Verified) -> Result<Named, Failure> {
        self.require_unchanged()?;
        let Verified::Draft(draft) = copy else { return Ok(Named { added: None }) };
        let added = Some(draft.metadata()?.allocated());
        draft.persist_noclobber(self.compressed_path()).map_err(io::Error::from)?;
        Ok(Named { added })
    }

    /// Deletes it, if the copy's name has been `flushed`, and returns what that gives back.
    pub(super) fn give_way_to(
        &self,
        copy: &Named,
        flushed: io::Result<()>,
    ) -> Result<u64, Failure> {
        let removed = (|| {
            flushed?;
            self.require_unchanged()?;
            Ok(gleaner_fs::unlink_file(&self.path, self.metadata.identity())?)
        })();
        // A copy that is out of date must not stay; but if the original has gone, it may be all there is.
        if removed.is_err() && copy.added.is_some() && self.path.exists() {
            gleaner_fs::remove_own_file(&self.compressed_path())?;
        }
        removed.map(|()| self.metadata.allocated.saturating_sub(copy.added.unwrap_or(0)))
    }
}

/// A verified copy that lies beside its original.
pub(super) struct Named {
    /// What it takes, unless it was there before.
    added: Option<u64>,
}

/// Zstandard's working memory. To set it up takes as long as to compress a short conversation.
#[derive(Default)]
pub(super) struct Codec(CCtx<'static>, DCtx<'static>);

impl Codec {
    fn encoder<W: io::Write>(&mut self, sink: W, length: u64) -> io::Result<zstd::Encoder<'_, W>> {
        self.0.reset(ResetDirective::SessionAndParameters).map_err(failure)?;
        let mut encoder = zstd::Encoder::with_context(sink, &mut self.0);
        encoder.set_parameter(CParameter::CompressionLevel(LEVEL))?;
        // Codex reads the length from the frame's header, to check the offsets that forks keep.
        encoder.set_pledged_src_size(Some(length))?;
        encoder.include_checksum(true)?;
        if length > CHUNK {
            encoder.window_log(WINDOW_LOG)?;
            encoder.long_distance_matching(true)?;
        }
        Ok(encoder)
    }

    fn is_copy_of(
        &mut self,
        mut packed: &File,
        mut plain: &File,
        observer: &dyn Observer,
    ) -> Result<bool, Failure> {
        packed.rewind()?;
        plain.rewind()?;
        self.1.reset(ResetDirective::SessionOnly).map_err(failure)?;
        let mut unpacked = zstd::Decoder::with_context(BufReader::new(packed), &mut self.1);
        let room = usize::try_from(plain.metadata()?.len().min(CHUNK)).unwrap_or(0) + 1;
        let (mut expected, mut found) = (Vec::with_capacity(room), Vec::with_capacity(room));
        while !observer.should_stop() {
            expected.clear();
            found.clear();
            plain.take(CHUNK).read_to_end(&mut expected)?;
            if (&mut unpacked).take(CHUNK).read_to_end(&mut found).is_err() || found != expected {
                return Ok(false);
            }
            if expected.is_empty() {
                return Ok(true);
            }
        }
        Err(Failure::Stopped)
    }
}

fn failure(code: ErrorCode) -> io::Error {
    io::Error::other(get_error_name(code))
}

/// Counts what is written to it.
struct Counter(u128);

impl io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len() as u128;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_link_counts_as_a_change() {
        let noticed =
            gleaner_testkit::changes_noticed(|file| version(&gleaner_fs::stat(file).unwrap()));
        assert_eq!(noticed, "grow touch chmod link replace");
    }
}
