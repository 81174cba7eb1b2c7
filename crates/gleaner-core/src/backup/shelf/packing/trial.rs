//! Works out every name, mode and byte that a restore would give a tree, from the same blobs and the same
//! archive. It writes nothing, since the disk may have no room for a second copy.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gleaner_fs::bytes_of;

use crate::backup::extras::ModeClass;
use crate::backup::shelf::archive::{self, Body};
use crate::backup::shelf::contents::ShelvedTree;
use crate::backup::tree::listing::{FileHashes, file_line, folder_line, link_line};
use crate::backup::tree::write_files::{CommittedFile, commits, each_file};
use crate::model::observer::Stoppable;
use crate::model::paths::folder_of;
use crate::model::{Environment, ItemError, ItemResult, Observer, OrCannot};

#[derive(Default)]
struct Lines(HashMap<OsString, String>);

impl Lines {
    /// A restore overwrites nothing, so only a folder may come twice.
    fn add(&mut self, name: &Path, line: &str) -> ItemResult<()> {
        let is_a_folder = !line.contains(' ');
        match self.0.insert(name.into(), line.into()) {
            Some(earlier) if earlier != line || !is_a_folder => {
                Err(ItemError::ReadsBackOtherwise(name.into()))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn content(
    (env, observer): (&Environment, &dyn Observer),
    tree: &ShelvedTree,
    git_dir: &Path,
    archive: &Path,
) -> ItemResult<FileHashes> {
    let (mut lines, mode_of) = (Lines::default(), tree.modes.lookup());
    let folder = |name: &Path| folder_line(mode_of(name, ModeClass::Folder).unwrap_or(0));
    lines.add(Path::new(""), &folder(Path::new("")))?;
    let mut last_folder = OsString::new();
    for (git_dir, commit, below) in commits((git_dir, &tree.head), git_dir, &tree.submodules) {
        each_file(&tree.converted, (env, observer), (&git_dir, commit, below), |name, body| {
            if folder_of(name) != last_folder {
                name.ancestors().skip(1).try_for_each(|above| lines.add(above, &folder(above)))?;
                last_folder = folder_of(name).into();
            }
            let line = match body {
                CommittedFile::Folder => folder(name),
                CommittedFile::Link(target) => link_line(target),
                CommittedFile::File(mode, content) => {
                    let mode = ModeClass::of(mode).and_then(|class| mode_of(name, class));
                    let line = file_line(mode.unwrap_or(0), content);
                    line.or_cannot("read", name)?
                }
            };
            lines.add(name, &line)
        })?;
    }
    archive::read(archive, |member, content| {
        let line = match &member.body {
            Body::Folder => folder_line(member.mode),
            Body::Symlink(target) => link_line(target),
            Body::HardLink(first) => lines.0.get(first.as_os_str()).cloned().unwrap_or_default(),
            Body::File { .. } => {
                file_line(member.mode, Stoppable(content, observer)).or_cannot("read", archive)?
            }
        };
        lines.add(&member.name, &line)
    })?;
    let mut lines: Vec<_> =
        lines.0.into_iter().map(|(name, line)| (PathBuf::from(name), line)).collect();
    // The order of paths is that of their bytes, if a slash comes before all else.
    lines.sort_by_cached_key(|(name, _)| {
        bytes_of(name).iter().map(|&it| if it == b'/' { 0 } else { it }).collect::<Vec<_>>()
    });
    Ok(FileHashes(lines))
}
