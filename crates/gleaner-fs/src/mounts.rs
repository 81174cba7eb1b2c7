//! The table of mounts.

use std::io;
use std::path::{Path, PathBuf};

use crate::sys;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub point: PathBuf,
    pub filesystem_type: String,
    /// Names the filesystem, alike in every mount of it.
    pub filesystem: String,
    /// The folder of that filesystem which shows at `point`: `/`, unless this is a bind mount.
    pub(crate) root: PathBuf,
}

impl Mount {
    /// Names the free space that it draws on. The volumes of an APFS container share theirs:
    /// `/dev/disk3s5` and `/dev/disk3s1s1` are both in `/dev/disk3`.
    pub fn space_pool(&self) -> &str {
        const DISK: &str = "/dev/disk";
        match self.filesystem.strip_prefix(DISK).and_then(|rest| rest.find('s')) {
            Some(digits) if self.filesystem_type == "apfs" => {
                &self.filesystem[..DISK.len() + digits]
            }
            _ => &self.filesystem,
        }
    }

    /// Whether reading it may be slow or hang: a network share, or anything served through FUSE.
    pub fn is_remote(&self) -> bool {
        const REMOTE: [&str; 10] =
            ["nfs", "cifs", "smb", "afp", "webdav", "fuse.", "macfuse", "osxfuse", "autofs", "afs"];
        REMOTE.iter().any(|kind| self.filesystem_type.starts_with(kind))
    }
}

#[derive(Clone, Debug, Default)]
pub struct MountTable(pub(crate) Vec<Mount>);

impl MountTable {
    pub fn read() -> io::Result<Self> {
        sys::mounts().map(Self)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mount> {
        self.0.iter()
    }

    /// The mount that shows `path`. Of several on one point, the last covers the others.
    pub fn containing(&self, path: &Path) -> Option<&Mount> {
        let above = self.0.iter().filter(|mount| path.starts_with(&mount.point));
        above.max_by_key(|mount| mount.point.as_os_str().len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_volumes_of_one_apfs_container_share_their_space() {
        for (device, kind, pool) in [
            ("/dev/disk3s5", "apfs", "/dev/disk3"),
            ("/dev/disk3s1s1", "apfs", "/dev/disk3"),
            ("/dev/disk31s1", "apfs", "/dev/disk31"),
            ("/dev/disk4s2", "hfs", "/dev/disk4s2"),
            ("8:1", "ext4", "8:1"),
        ] {
            let (filesystem, filesystem_type) = (device.into(), kind.into());
            let mount = Mount { point: "/".into(), filesystem_type, filesystem, root: "/".into() };
            assert_eq!(mount.space_pool(), pool);
        }
    }
}
