//! What git does not record of a folder that goes: the modes, groups and extended attributes in it, its
//! empty folders, and the folders that lead to it. This is stored, so add only what has a default.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gleaner_fs::{Extras, MoreMetadata, create_new_private_folder, permissions};
use serde::{Deserialize, Serialize};

use crate::git::content::Mode;
use crate::model::text::ExactPath;
use crate::model::{ItemResult, OrCannot};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredExtras {
    group: u32,
    /// Each name with its value in Base64.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attributes: Vec<(ExactPath, String)>,
}

impl StoredExtras {
    fn of(Extras { group, attributes }: &Extras) -> Self {
        let encode = |(name, value)| (Path::new(name).into(), BASE64_STANDARD.encode(value));
        Self { group: *group, attributes: attributes.iter().map(encode).collect() }
    }

    fn give_to(&self, path: &Path) -> io::Result<bool> {
        let decode = |(name, value): &(ExactPath, String)| {
            Ok((name.as_os_str().into(), BASE64_STANDARD.decode(value).map_err(io::Error::other)?))
        };
        let attributes = self.attributes.iter().map(decode).collect::<io::Result<_>>()?;
        Extras { group: self.group, attributes }.give_to(path)
    }
}

/// The extras of the names below one folder. The default stands for names of which nothing was noted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SavedExtras {
    usual: Option<StoredExtras>,
    exceptions: Vec<(ExactPath, StoredExtras)>,
}

impl SavedExtras {
    pub(crate) fn read<'n>(
        root: &Path,
        names: impl IntoIterator<Item = &'n Path>,
    ) -> ItemResult<Self> {
        let mut alike: HashMap<Extras, Vec<&Path>> = HashMap::new();
        for name in names {
            let path = root.join(name);
            let extras = Extras::of(&path).or_cannot("read", &path)?;
            alike.entry(extras).or_default().push(name);
        }
        let mut alike = Vec::from_iter(alike);
        alike.sort_by_key(|(_, names)| (names.len(), names[0]));
        let usual = alike.pop().map(|(extras, _)| StoredExtras::of(&extras));
        let exceptions = alike.iter().flat_map(|(extras, names)| {
            names.iter().map(|&name| (name.into(), StoredExtras::of(extras)))
        });
        Ok(Self { usual, exceptions: exceptions.collect() })
    }

    /// Gives each of `names` in `root` its own, and says whether all could be given.
    pub(crate) fn give_to<'n>(
        &self,
        root: &Path,
        names: impl IntoIterator<Item = &'n Path>,
    ) -> ItemResult<bool> {
        let Some(usual) = &self.usual else { return Ok(true) };
        let exceptions: HashMap<&Path, _> =
            self.exceptions.iter().map(|(name, its)| (&**name, its)).collect();
        names.into_iter().try_fold(true, |is_exact, name| {
            let (path, own) = (root.join(name), exceptions.get(name).copied().unwrap_or(usual));
            Ok(own.give_to(&path).or_cannot("write", &path)? && is_exact)
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SavedFolder {
    path: ExactPath,
    mode: u32,
    #[serde(flatten)]
    extras: StoredExtras,
}

/// The folders that lead to something. They may be removed after it, and their modes kept others out of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Parents(Vec<SavedFolder>);

impl Parents {
    /// Each of `folders` and those above it, but not `top` and those above that.
    pub(crate) fn read<'f>(folders: impl IntoIterator<Item = &'f Path>, top: &Path) -> Self {
        let describe = |path: &Path| {
            let (mode, extras) = (path.metadata().ok()?.mode() & 0o7777, Extras::of(path).ok()?);
            Some(SavedFolder { path: path.into(), mode, extras: StoredExtras::of(&extras) })
        };
        let all: BTreeSet<_> = folders.into_iter().flat_map(Path::ancestors).collect();
        Self(all.into_iter().filter(|above| !top.starts_with(above)).filter_map(describe).collect())
    }

    pub(crate) fn mode_of(&self, folder: &Path) -> Option<u32> {
        self.find(folder).map(|saved| saved.mode)
    }

    fn find(&self, folder: &Path) -> Option<&SavedFolder> {
        self.0.iter().find(|saved| *saved.path == *folder)
    }

    /// Makes `folder` and those above it as they were, where they are missing. One of which nothing was
    /// noted is made private.
    pub(crate) fn make(&self, folder: &Path) -> io::Result<()> {
        let missing: Vec<_> = folder.ancestors().take_while(|above| !above.exists()).collect();
        for path in missing.into_iter().rev() {
            create_new_private_folder(path)?;
            if let Some(SavedFolder { mode, extras, .. }) = self.find(path) {
                // It stays writable for the user, since its contents are put back next.
                fs::set_permissions(path, permissions(mode | 0o700))?;
                extras.give_to(path)?;
            }
        }
        Ok(())
    }
}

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
