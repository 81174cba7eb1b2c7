//! The files and folders that this user's processes hold on to, from `/proc`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{FileId, OpenFile};

pub(crate) fn own_pids() -> Vec<u32> {
    let all = fs::read_dir("/proc").into_iter().flatten().flatten();
    let own = all.filter(|it| it.metadata().is_ok_and(|it| it.uid() == crate::current_user()));
    own.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect()
}

/// Where a link of `/proc` leads, and whether the kernel has marked that as deleted.
fn target_of(link: &Path) -> Option<(PathBuf, bool)> {
    let path = fs::read_link(link).ok().filter(|path| path.is_absolute())?;
    let former = path.as_os_str().as_bytes().strip_suffix(b" (deleted)");
    Some(former.map_or((path.clone(), false), |former| (OsStr::from_bytes(former).into(), true)))
}

pub(crate) fn open_files_of(pid: u32, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<OpenFile> {
    let describe = |link: fs::DirEntry| {
        let (path, is_marked) = target_of(&link.path()).filter(|(path, _)| is_wanted(path))?;
        // The link's own mode is the one with which the file was opened.
        let is_written = link.metadata().ok()?.mode() & 0o200 != 0;
        let file = (is_written || is_marked).then(|| fs::metadata(link.path()).ok())??;
        let (id, is_deleted) =
            (FileId { device: file.dev(), inode: file.ino() }, file.nlink() == 0);
        let allocated = file.blocks() * 512;
        (file.is_file() && (is_written || is_deleted)).then_some(OpenFile {
            pid,
            path,
            id,
            allocated,
            is_deleted,
        })
    };
    fs::read_dir(format!("/proc/{pid}/fd"))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(describe)
        .collect()
}

pub(crate) fn deleted_folder_of(pid: u32) -> Option<PathBuf> {
    let link = PathBuf::from(format!("/proc/{pid}/cwd"));
    let (path, _) = target_of(&link).filter(|(_, is_marked)| *is_marked)?;
    (!fs::read_link(&link).ok()?.exists()).then_some(path)
}
