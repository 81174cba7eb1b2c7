//! The records that hold the strays of an output, and whether those are back.

use std::io::Read;
use std::path::{Path, PathBuf};

use gleaner_fs::{FileKind, bytes_of, stat};
use sha2::Sha256;

use super::archive::{self, Body};
use super::contents::{ShelfContents, Sort};
use super::{FILES, ShelfRecord, hash_of};
use crate::git::content::digest;
use crate::model::{Environment, ItemResult, OrCannot};

pub(crate) struct StrayRecord {
    pub(crate) entry: ShelfRecord,
    pub(crate) contents: ShelfContents,
    pub(crate) tree: PathBuf,
    /// The name of the rule that recognised its output.
    pub(crate) rule: String,
}

/// A file or link in a record.
pub(crate) struct StrayFile {
    /// From the top of its output.
    pub(crate) name: PathBuf,
    /// The same lies at its path now.
    pub(crate) is_back: bool,
}

impl StrayRecord {
    /// The newest first.
    pub(crate) fn all(env: &Environment) -> ItemResult<Vec<Self>> {
        let of_strays = |(entry, contents): (ShelfRecord, ShelfContents)| {
            let Sort::Strays { tree, rule } = contents.label.sort.clone() else { return None };
            Some(Self { entry, contents, tree: tree.to_path_buf(), rule })
        };
        Ok(ShelfRecord::readable(env)?.into_iter().rev().filter_map(of_strays).collect())
    }

    pub(crate) fn output(&self) -> &Path {
        &self.contents.label.path
    }

    /// Whether it has just these `members` of its output, each as it is on the disk now.
    pub(crate) fn has_exactly(&self, members: &[PathBuf]) -> bool {
        let tar = self.entry.part(&self.contents, FILES);
        tar.and_then(|tar| archive::compare(&tar, self.output(), members)).is_ok()
    }

    /// Fails if another repository's tree has taken the place of its own.
    pub(crate) fn check_owner(&self, env: &Environment) -> ItemResult<()> {
        self.contents.owner.as_ref().map_or(Ok(()), |owner| owner.check(env, &self.tree))
    }

    /// Compares each of its files with what lies at its path.
    pub(crate) fn files(&self) -> ItemResult<Vec<StrayFile>> {
        let (tar, mut files) = (self.entry.part(&self.contents, FILES)?, Vec::new());
        let mut digests = std::collections::HashMap::new();
        archive::read(&tar, |member, content: &mut dyn Read| {
            let path = self.output().join(&member.name);
            let kind = stat(&path).ok().map(|found| found.kind);
            let on_disk = || hash_of(&path).ok().filter(|_| kind == Some(FileKind::File));
            let is_back = match &member.body {
                Body::Folder => return Ok(()),
                Body::Symlink(target) => {
                    kind.is_some() && path.read_link().is_ok_and(|its| bytes_of(&its) == target)
                }
                Body::HardLink(first) => {
                    on_disk().is_some_and(|its| digests.get(first) == Some(&its))
                }
                Body::File { .. } => {
                    let own = digest::<Sha256>(content).or_cannot("read", &tar)?;
                    digests.insert(member.name.clone(), own.clone());
                    on_disk() == Some(own)
                }
            };
            files.push(StrayFile { name: member.name, is_back });
            Ok(())
        })?;
        Ok(files)
    }
}
