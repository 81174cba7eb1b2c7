//! The files of a tree outside its outputs, which a build copies, compiles or follows. What
//! cannot be read accounts for nothing.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use gleaner_fs::{Entry, FileKind, TrashName, as_path};
use sha2::{Digest, Sha256};

use super::by_name::{NameSet, last_name, paths_in};
use super::dates::date_of;
use super::files::FolderCursor;
use super::{File, file_digest};
use crate::git::layout::Checkout;
use crate::git::{Git, records};
use crate::model::Environment;
use crate::pattern::Patterns;
use crate::rebuild::notes::text_of;

pub(super) struct ProjectFiles {
    /// By their names up to the first dot, which a source shares with what is made of it.
    files: HashMap<OsString, Vec<PathBuf>>,
    /// The dates of them all, in order.
    dates: OnceLock<Vec<SystemTime>>,
}

fn stem(name: &OsStr) -> &OsStr {
    Path::new(name).file_prefix().unwrap_or(name)
}

impl ProjectFiles {
    /// A copy in another output proves nothing, since that may go too.
    pub(super) fn read(tree: &Path, outputs: &[&Path], disposable: &Patterns) -> Self {
        let (mut files, mut pending) = (HashMap::<_, Vec<_>>::new(), vec![tree.to_owned()]);
        let mut cursor = FolderCursor::default();
        while let Some(folder) = pending.pop() {
            if outputs.contains(&&*folder) {
                continue;
            }
            let Ok((_, listing)) = cursor.open(&folder) else { continue };
            // The outputs of a tree within this one are not known here.
            if folder != tree && listing.kind_of(".git").is_some() && !is_submodule(&folder) {
                continue;
            }
            for entry @ Entry { name, kind } in listing.iter() {
                match kind {
                    _ if disposable.matches_entry(entry) => {}
                    FileKind::File => {
                        files.entry(stem(name).into()).or_default().push(folder.join(name));
                    }
                    FileKind::Folder if name == ".git" || TrashName::matches(name) => {}
                    FileKind::Folder => pending.push(folder.join(name)),
                    FileKind::Symlink | FileKind::Special => {}
                }
            }
        }
        Self { files, dates: OnceLock::new() }
    }

    pub(super) fn called<'p>(&'p self, name: &OsStr) -> impl Iterator<Item = &'p PathBuf> {
        self.namesakes(name).filter(move |file| file.file_name() == Some(name))
    }

    /// The files from which one of this name may have been made.
    pub(super) fn namesakes<'p>(
        &'p self,
        name: &OsStr,
    ) -> impl Iterator<Item = &'p PathBuf> + use<'p> {
        self.files.get(stem(name)).into_iter().flatten()
    }

    pub(super) fn has_changed_between(&self, after: SystemTime, until: SystemTime) -> bool {
        let dates = self.dates.get_or_init(|| {
            let mut dates: Vec<_> = self.files.values().flatten().filter_map(date_of).collect();
            dates.sort_unstable();
            dates
        });
        dates.get(dates.partition_point(|date| *date <= after)).is_some_and(|date| *date <= until)
    }

    /// Whether a file of the project has the same name and content.
    pub(super) fn has_copy_of(&self, file: &File) -> bool {
        let mut namesakes = self.called(file.name()).filter(|other| {
            other.symlink_metadata().is_ok_and(|other| other.len() == file.metadata.length)
        });
        let digest = std::cell::LazyCell::new(|| file_digest::<Sha256>(&file.path));
        file.metadata.kind == FileKind::File
            && namesakes.any(|other| digest.is_some() && file_digest::<Sha256>(other) == *digest)
    }

    /// The names of files that these `scripts` mention, and that are no files of the project.
    pub(super) fn words(&self, scripts: &Patterns) -> NameSet {
        let mut words = NameSet::default();
        let is_script = |it: &&PathBuf| it.file_name().is_some_and(|it| scripts.matches_file(it));
        for script in self.files.values().flatten().filter(is_script) {
            let text = text_of(script);
            let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let paths = code.flat_map(paths_in).filter(|word| word.contains(['.', '/']));
            let names = paths.map(last_name);
            // A template is called after what is made from it.
            let names = names.map(|name| name.strip_suffix(".in").unwrap_or(name));
            words.extend(names.filter(|name| self.called(name.as_ref()).next().is_none()));
        }
        words
    }
}

/// Differs whenever a file that git tracks in `tree` does.
pub(crate) fn digest_of_sources(env: &Environment, tree: &Path) -> Option<String> {
    let checkout = Checkout::at(tree).ok()??;
    let listed = Git::in_checkout(env, &checkout).call(["ls-files", "-z"]).output().ok()?;
    let mut digest = Sha256::new_with_prefix(&listed);
    for name in records(&listed) {
        digest.update(file_digest::<Sha256>(&tree.join(as_path(name))).unwrap_or_default());
    }
    Some(hex::encode(digest.finalize()))
}

fn is_submodule(folder: &Path) -> bool {
    text_of(&folder.join(".git")).contains("/modules/")
}
