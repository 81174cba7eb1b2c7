//! A store's files in the attic, as they were before `store boot` rewrote them.
//!
//! Each is a gzipped copy of the very bytes that were read. A hard link would follow whatever the
//! store's tool still wrote to that file.

use std::io;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use gleaner_fs::create_file;
use sha2::{Digest, Sha256};

use super::AtticRecord;
use super::contents::{AtticContents, SavedOriginal};
use crate::model::Environment;
use crate::state::Unknown;

fn digest(text: &[u8]) -> String {
    hex::encode(Sha256::digest(text))
}

impl SavedOriginal {
    pub(crate) fn was_replaced_by(&self, text: &[u8]) -> bool {
        digest(text) == self.replaced_by
    }
}

impl AtticRecord {
    pub(crate) fn original_file(&self, number: usize) -> PathBuf {
        self.folder.join(format!("original-{number}.gz"))
    }

    pub(crate) fn original(&self, number: usize) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        GzDecoder::new(gleaner_fs::open_regular(&self.original_file(number))?)
            .read_to_end(&mut text)?;
        Ok(text)
    }
}

/// An attic record that is being filled with originals.
pub(crate) struct Originals {
    record: AtticRecord,
    contents: AtticContents,
}

impl Originals {
    pub(crate) fn begin(env: &Environment, run: i64, root: &Path) -> io::Result<Self> {
        // Nothing is left for a later run to complete: undo sees by itself what was not rewritten.
        let contents = AtticContents { finished: true, ..AtticContents::of_store(root) };
        Ok(Self { record: AtticRecord::of_a_store(env, run)?, contents })
    }

    /// Returns the length of the copy.
    pub(crate) fn add(
        &mut self,
        number: usize,
        path: &Path,
        [original, shorter]: [&[u8]; 2],
    ) -> io::Result<u64> {
        let file = create_file(&self.record.original_file(number), 0o600)?;
        let mut encoder = GzEncoder::new(&file, Compression::new(3));
        encoder.write_all(original)?;
        encoder.finish()?.sync_all()?;
        self.contents.originals.push(SavedOriginal {
            number,
            path: path.into(),
            replaced_by: digest(shorter),
            unknown: Unknown::new(),
        });
        Ok(file.metadata()?.len())
    }

    /// From here on they outlast a power cut.
    pub(crate) fn seal(&self) -> io::Result<()> {
        self.record.write_contents(&self.contents)
    }

    /// Drops the copies of the files that were not rewritten after all.
    pub(crate) fn keep_only(
        mut self,
        env: &Environment,
        is_kept: impl Fn(usize) -> bool,
    ) -> io::Result<()> {
        let struck: Vec<_> =
            self.contents.originals.extract_if(.., |saved| !is_kept(saved.number)).collect();
        if self.contents.is_empty() {
            let _ = self.record.discard(env)?.purge();
        } else if !struck.is_empty() {
            self.seal()?;
            for saved in struck {
                let file = self.record.original_file(saved.number);
                gleaner_fs::unlink_file(&file, gleaner_fs::stat(&file)?.identity())?;
            }
        }
        Ok(())
    }
}
