//! A symbolic link that was seen in a folder.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use gleaner_fs::Dir;

use crate::model::paths::without_dots;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Link {
    pub(crate) at: PathBuf,
    /// Absolute, but otherwise as it is written.
    pub(crate) target: PathBuf,
}

impl Link {
    pub(crate) fn read(dir: &Dir, folder: &Path, name: &OsStr) -> Option<Self> {
        let written = dir.read_link(name).ok()?;
        // `folder` has no link in it, so a leading `..` can be worked out. A later one cannot.
        let is_dots = |part: &Component| matches!(part, Component::ParentDir | Component::CurDir);
        let leading: PathBuf = written.components().take_while(is_dots).collect();
        let target = without_dots(&folder.join(leading))
            .join(written.components().skip_while(is_dots).collect::<PathBuf>());
        Some(Self { at: folder.join(name), target })
    }

    /// Whether it can leave `folder` only by way of another link in it, which then speaks for itself.
    pub(crate) fn stays_in(&self, folder: &Path) -> bool {
        self.target.starts_with(folder)
            && self.target.components().all(|part| part != Component::ParentDir)
    }
}
