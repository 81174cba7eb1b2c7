//! What git does not record of a tree: permissions, and empty folders. This is stored, so add only what has a default.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::git::content::Mode;
use crate::model::text::ExactPath;

#[derive(Clone, Copy)]
pub(crate) enum ModeClass {
    File,
    Executable,
    Folder,
}

impl ModeClass {
    /// That of a committed file. Links have no mode.
    pub(crate) fn of(mode: Mode) -> Option<Self> {
        match mode {
            Mode::File => Some(Self::File),
            Mode::Executable => Some(Self::Executable),
            Mode::Symlink | Mode::Submodule => None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Modes {
    /// For each class, the mode of the first that was seen. Nearly all others have the same.
    usual: [Option<u32>; 3],
    exceptions: Vec<(ExactPath, u32)>,
    pub(crate) empty_folders: Vec<ExactPath>,
}

impl Modes {
    /// `path` is relative to the tree.
    pub(crate) fn note(&mut self, path: &Path, class: ModeClass, mode: u32) {
        if *self.usual[class as usize].get_or_insert(mode) != mode {
            self.exceptions.push((path.into(), mode));
        }
    }

    /// Gives each path's mode, or `None` where none was noted.
    pub(crate) fn lookup(&self) -> impl Fn(&Path, ModeClass) -> Option<u32> {
        let exceptions: HashMap<&Path, u32> =
            self.exceptions.iter().map(|(path, mode)| (&**path, *mode)).collect();
        move |path, class| exceptions.get(path).copied().or(self.usual[class as usize])
    }
}
