//! How much of the machine's processes can be seen from here.
//!
//! A PID namespace sees its own processes and those of the namespaces below it, and nothing of the
//! rest. So in a container, that no process has some PID does not show that one has ended.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::OnceLock;
use std::time::SystemTime;

use crate::{Mount, MountTable, Process, sys};

/// Filesystems that only this kernel writes to, unlike a share or a virtual machine's view of its host.
const LOCAL: [&str; 11] =
    ["ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "overlay", "tmpfs", "apfs"];

/// What container runtimes make a container's own, writable root of.
const LAYERED: [&str; 2] = ["overlay", "fuse.fuse-overlayfs"];

/// The mounts and the PID namespaces, each read when it is first needed.
#[derive(Debug, Default)]
pub struct Sight {
    nested_pids: OnceLock<Option<Vec<(u32, u32)>>>,
    mounts: OnceLock<MountTable>,
}

impl Sight {
    /// The live processes that have this PID, here or in a namespace below this one.
    pub fn processes_known_as(&self, pid: u32) -> io::Result<Vec<Process>> {
        let nested = self.nested_pids.get_or_init(|| sys::nested_pids().ok());
        let nested = nested.as_ref().ok_or(io::ErrorKind::Other)?;
        let aliases = nested.iter().filter(|(there, _)| *there == pid).map(|&(_, here)| here);
        let pids = std::iter::once(pid).chain(aliases);
        pids.filter_map(|pid| Process::find(pid).transpose()).collect()
    }

    /// Whether whoever wrote `file` can be seen from here, if it still runs. In a container that is
    /// so only for a file in the container's own root, which nothing outside has mounted.
    pub fn includes_writer_of(&self, file: &Path) -> bool {
        let is_own_root = |mount: &Mount| {
            mount.point == Path::new("/") && LAYERED.contains(&mount.filesystem_type.as_str())
        };
        // A sandbox inside a container shares that root, and has its own `/proc` over the container's.
        let has_one_proc = || {
            let procs = self.mounts().iter().filter(|mount| mount.filesystem_type == "proc");
            procs.map(|mount| &mount.filesystem).collect::<HashSet<_>>().len() == 1
        };
        sys::is_outermost_namespace()
            || (self.mount_of(file).is_some_and(is_own_root) && has_one_proc())
    }

    /// When the machine on which `file` is written last started. `None` if that may be another one.
    pub fn boot_of_writer(&self, file: &Path) -> Option<SystemTime> {
        self.mount_of(file).filter(|mount| LOCAL.contains(&mount.filesystem_type.as_str()))?;
        sys::boot_time().ok()
    }

    fn mounts(&self) -> &MountTable {
        self.mounts.get_or_init(|| MountTable::read().unwrap_or_default())
    }

    fn mount_of(&self, file: &Path) -> Option<&Mount> {
        self.mounts().containing(&crate::real_path(file).ok()?)
    }
}
