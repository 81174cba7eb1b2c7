//! The files and folders that this user's processes hold on to, from libproc.

use std::path::{Path, PathBuf};

use super::abi;
use super::libproc::{Libproc, open_file, path_of};
use crate::sys::census::Kernel;
use crate::{FileId, OpenFile};

pub(crate) fn own_pids() -> Vec<u32> {
    let mut pids = Libproc.pids().unwrap_or_default();
    pids.retain(|&pid| Libproc.owner(pid).is_ok_and(|owner| owner == crate::current_user()));
    pids
}

/// The kernel can name a file by its place on the data volume, too.
fn usual(path: PathBuf) -> PathBuf {
    let below =
        path.strip_prefix(crate::spelling::DATA_VOLUME).map(|below| Path::new("/").join(below));
    below.unwrap_or(path)
}

pub(crate) fn open_files_of(pid: u32, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<OpenFile> {
    let describe = |descriptor| {
        let file = open_file(pid, descriptor).ok()?;
        let (path, status) = (usual(path_of(&file.vnode)), file.vnode.vip_vi.vi_stat);
        let (is_regular, is_deleted) =
            (status.vst_mode & libc::S_IFMT == libc::S_IFREG, status.vst_nlink == 0);
        let id = FileId { device: status.vst_dev.into(), inode: status.vst_ino };
        let allocated = status.vst_blocks.cast_unsigned() * 512;
        (is_regular && (is_deleted || file.open_flags & abi::FWRITE != 0) && is_wanted(&path))
            .then_some(OpenFile { pid, path, id, allocated, is_deleted })
    };
    Libproc.descriptors(pid).unwrap_or_default().into_iter().filter_map(describe).collect()
}

pub(crate) fn deleted_folder_of(pid: u32) -> Option<PathBuf> {
    let [working, _] = Libproc.folders(pid).ok()?;
    // Nothing is opened, so macOS asks for no leave.
    (working.is_absolute() && matches!(working.try_exists(), Ok(false))).then(|| usual(working))
}
