//! Files that git cannot give back as they are, but that the main checkout has too.

use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{FileId, FileKind, Metadata, real_path};
use sha2::Sha256;

use crate::git::content::{digest, hash_of};
use crate::model::error::if_present;

/// A file that undo has to keep.
#[derive(Debug)]
pub(crate) struct Copy {
    /// Relative to the tree.
    pub(crate) file: PathBuf,
    /// The file that it is the same as, if that is what proves it.
    pub(crate) original: Option<PathBuf>,
    pub(crate) metadata: Metadata,
    /// `None` for a symbolic link.
    pub(crate) hash: Option<String>,
}

/// Files for which one file in the attic can stand.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Likeness<'a> {
    /// Hard links, which come back as such.
    OneFile(FileId),
    /// The same bytes and mode.
    Equal(&'a str, u32),
}

impl Copy {
    /// `file` in `tree`, if one of `mains` has the same at that path, or it is a link to theirs.
    pub(super) fn of_main(tree: &Path, file: &Path, mains: &[&Path]) -> io::Result<Option<Self>> {
        let path = tree.join(file);
        for main in mains {
            let theirs = if_present(real_path(main.join(file)))?;
            let Some(theirs) = theirs.filter(|theirs| !theirs.starts_with(tree)) else { continue };
            let metadata = gleaner_fs::stat(&path)?;
            let (is_same, hash) = if metadata.kind == FileKind::Symlink {
                // As agents link `node_modules` or `.env` to the main checkout's.
                (if_present(real_path(&path))?.as_ref() == Some(&theirs), None)
            } else if theirs.is_file() && theirs.metadata()?.len() == metadata.length {
                let own = hash_of(&path)?;
                (own == hash_of(&theirs)?, Some(own))
            } else {
                continue;
            };
            if is_same {
                return Ok(Some(Self {
                    file: file.into(),
                    original: Some(theirs),
                    metadata,
                    hash,
                }));
            }
        }
        Ok(None)
    }

    /// `file` in `tree`, if it has exactly these `bytes`.
    pub(super) fn of_bytes(tree: &Path, file: &Path, bytes: &[u8]) -> io::Result<Option<Self>> {
        let (metadata, own) = (gleaner_fs::stat(&tree.join(file))?, hash_of(&tree.join(file))?);
        let is_same = own == digest::<Sha256>(bytes)?;
        Ok(is_same.then(|| Self { file: file.into(), original: None, metadata, hash: Some(own) }))
    }

    pub(crate) fn is_hard_linked(&self) -> bool {
        self.hash.is_some() && self.metadata.links > 1
    }

    pub(crate) fn likeness(&self) -> Option<Likeness<'_>> {
        let equal = Likeness::Equal(self.hash.as_deref()?, self.metadata.permissions);
        Some(if self.is_hard_linked() { Likeness::OneFile(self.metadata.id) } else { equal })
    }
}
