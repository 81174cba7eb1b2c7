//! The files of a tree outside its outputs, from which a build copies and takes its orders. What
//! cannot be read accounts for nothing.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use gleaner_fs::{Entry, FileKind, GraveName};
use sha2::Sha256;

use super::words::{Words, last_name, paths_in};
use super::{File, file_digest, open};
use crate::config::patterns::Patterns;
use crate::kinds::outputs::notes::text_of;

/// The folders that have a file of each name.
pub(super) struct Project(HashMap<OsString, Vec<PathBuf>>);

impl Project {
    /// A copy in another output proves nothing, since that may go too.
    pub(super) fn read(tree: &Path, outputs: &[&Path]) -> Self {
        let (mut files, mut pending) = (HashMap::<_, Vec<_>>::new(), vec![tree.to_owned()]);
        while let Some(folder) = pending.pop() {
            if outputs.contains(&&*folder) {
                continue;
            }
            let Ok((_, listing)) = open(&folder) else { continue };
            // The outputs of a tree within this one are not known here.
            if folder != tree && listing.kind_of(".git").is_some() && !is_submodule(&folder) {
                continue;
            }
            for Entry { name, kind } in listing.iter() {
                match kind {
                    FileKind::File => files.entry(name.into()).or_default().push(folder.clone()),
                    FileKind::Folder if name == ".git" || GraveName::matches(name) => {}
                    FileKind::Folder => pending.push(folder.join(name)),
                    FileKind::Symlink | FileKind::Special => {}
                }
            }
        }
        Self(files)
    }

    /// Whether a file of the project has the same name and content.
    pub(super) fn has_copy_of(&self, file: &File) -> bool {
        let folders = self.0.get(file.name()).into_iter().flatten();
        let mut namesakes = folders.map(|folder| folder.join(file.name())).filter(|other| {
            other.symlink_metadata().is_ok_and(|other| other.len() == file.metadata.length)
        });
        let digest = std::cell::LazyCell::new(|| file_digest::<Sha256>(&file.path));
        !file.is_link()
            && namesakes.any(|other| digest.is_some() && file_digest::<Sha256>(&other) == *digest)
    }

    /// The names of files that these `scripts` mention, and that are no files of the project.
    pub(super) fn words(&self, scripts: &Patterns) -> Words {
        let mut words = Words::default();
        let is_script = |name| scripts.matches_entry(Entry { name, kind: FileKind::File });
        for (name, folders) in self.0.iter().filter(|(name, _)| is_script(name)) {
            for folder in folders {
                let text = text_of(&folder.join(name));
                let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
                let paths = code.flat_map(paths_in).filter(|word| word.contains(['.', '/']));
                let names = paths.map(last_name);
                // A template is called after what is made from it.
                let names = names.map(|name| name.strip_suffix(".in").unwrap_or(name));
                words.extend(names.filter(|name| !self.0.contains_key(OsStr::new(name))));
            }
        }
        words
    }
}

fn is_submodule(folder: &Path) -> bool {
    text_of(&folder.join(".git")).contains("/modules/")
}
