//! The filesystems that some paths lie on, and the space there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gleaner_fs::{MountTable, Space, Volume};

use crate::model::Disk;

pub(crate) struct Disks(Vec<Filesystem>);

struct Filesystem {
    mount: PathBuf,
    /// A folder on it that no run removes.
    folder: PathBuf,
    bytes: u64,
}

/// The name of the filesystem that `path` lies on, which is the same for all that share its free space.
pub(crate) fn filesystem_of<'m>(mounts: Option<&'m MountTable>, path: &Path) -> Option<&'m str> {
    Some(mounts?.containing(path)?.space_pool())
}

impl Disks {
    /// `items` are paths, each with the bytes that go there.
    pub(crate) fn of<'a>(
        mounts: Option<&MountTable>,
        items: impl Iterator<Item = (&'a Path, u64)>,
    ) -> Self {
        let mut found: HashMap<&str, Filesystem> = HashMap::new();
        let mut places: HashMap<&std::ffi::OsStr, u64> = HashMap::new();
        for (path, bytes) in items {
            *places.entry(path.as_os_str()).or_default() += bytes;
        }
        for (path, bytes) in places.into_iter().map(|(path, bytes)| (Path::new(path), bytes)) {
            let Some(mount) = mounts.and_then(|mounts| mounts.containing(path)) else { continue };
            let new = || {
                let folder =
                    path.parent().filter(|parent| parent.starts_with(&mount.point)).unwrap_or(path);
                Filesystem { mount: mount.point.clone(), folder: folder.to_owned(), bytes: 0 }
            };
            let known = found.entry(mount.space_pool()).or_insert_with(new);
            // Of several mounts, the same one names it in every run.
            if mount.point < known.mount {
                *known = Filesystem { bytes: known.bytes, ..new() };
            }
            known.bytes += bytes;
        }
        let mut filesystems: Vec<_> = found.into_values().collect();
        filesystems.sort_by(|a, b| b.bytes.cmp(&a.bytes).then(a.mount.cmp(&b.mount)));
        Self(filesystems)
    }

    pub(crate) fn describe(&self) -> Vec<Disk> {
        let describe = |filesystem: &Filesystem| {
            let Space { total, used, available, .. } =
                filesystem.open()?.space_with_purgeable().ok()?;
            let mount = filesystem.mount.clone();
            Some(Disk { mount, total_bytes: total, used_bytes: used, available_bytes: available })
        };
        self.0.iter().filter_map(describe).collect()
    }

    /// The free space of each, once pending work has shown in it.
    pub(crate) fn settled_free(&self) -> Vec<Option<u64>> {
        self.0
            .iter()
            .map(|filesystem| Some(filesystem.open()?.settled_space().ok()?.free))
            .collect()
    }

    /// How much the free space has grown. Other programs' writes and deletions are part of that.
    pub(crate) fn freed_since(&self, before: &[Option<u64>]) -> u64 {
        let readings = self.settled_free().into_iter().zip(before);
        readings.filter_map(|(after, before)| Some(after?.saturating_sub((*before)?))).sum()
    }
}

impl Filesystem {
    fn open(&self) -> Option<Volume> {
        self.folder.ancestors().find_map(|folder| Volume::at(folder).ok())
    }
}

/// The size of the disk on which `folder` lies, or would lie.
pub(crate) fn disk_size(folder: &Path) -> Option<u64> {
    Some(folder.ancestors().find_map(|above| Volume::at(above).ok())?.space().ok()?.total)
}
