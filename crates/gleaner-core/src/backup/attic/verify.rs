//! Reads an attic record through, to see that all that `record.json` lists is there and undamaged.

use std::io::{self, Read, Seek};
use std::path::Path;

use flate2::read::GzDecoder;
use sha1::Sha1;
use sha2::Sha256;

use super::contents::AtticContents;
use super::{AtticRecord, module_pack};
use crate::git::content::digest;
use crate::model::{ItemResult, cannot};

impl AtticRecord {
    /// One that is not finished passes: its run is still at work, or the next will settle it.
    pub(crate) fn verify(&self, contents: &AtticContents) -> ItemResult<()> {
        if !contents.finished {
            return Ok(());
        }
        let check = |path: &Path, read: &dyn Fn(&Path) -> io::Result<()>| {
            read(path).map_err(|error| cannot("verify", path, &error))
        };
        let is_there = |path: &Path| path.symlink_metadata().map(drop);
        if !(contents.branches.is_empty() && contents.trees.is_empty()) {
            check(&self.folder.join("objects.pack"), &matches_its_checksum)?;
        }
        for tree in &contents.trees {
            let folder = self.tree_folder(tree.number);
            check(&folder.join("admin"), &is_there)?;
            for number in 0..tree.thin_modules.len() {
                check(&module_pack(&folder, number), &matches_its_checksum)?;
            }
        }
        let is_packed = self.folder.join("packed").exists();
        for entry in &contents.entries {
            for position in 0..entry.members.len() {
                let member = self.entry_folder(entry.number).join(position.to_string());
                check(&member, if is_packed { &unzips } else { &is_there })?;
            }
        }
        contents
            .originals
            .iter()
            .try_for_each(|its| check(&self.original_file(its.number), &unzips))
    }
}

/// A pack ends with the hash of all before that, by its repository's hash function.
fn matches_its_checksum(pack: &Path) -> io::Result<()> {
    let mut file = gleaner_fs::open_regular(pack)?;
    for hash_length in [20, 32] {
        file.rewind()?;
        let body = (&file).take(file.metadata()?.len().saturating_sub(hash_length));
        let found = if hash_length == 20 { digest::<Sha1>(body) } else { digest::<Sha256>(body) }?;
        let mut stated = Vec::new();
        file.read_to_end(&mut stated)?;
        if found == hex::encode(stated) {
            return Ok(());
        }
    }
    Err(io::Error::new(io::ErrorKind::InvalidData, "it does not match its checksum"))
}

/// Gzip has a checksum of its own. For a folder, this reads every file below it.
fn unzips(path: &Path) -> io::Result<()> {
    let kind = path.symlink_metadata()?.file_type();
    if kind.is_dir() {
        return path.read_dir()?.try_for_each(|entry| unzips(&entry?.path()));
    }
    if kind.is_file() {
        io::copy(&mut GzDecoder::new(gleaner_fs::open_regular(path)?), &mut io::sink())?;
    }
    Ok(())
}
