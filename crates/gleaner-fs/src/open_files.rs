//! What this user's processes are filling a disk with, or keep it from giving back. It is only for showing, so
//! whatever cannot be read is left out.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::{FileId, sys};

/// A regular file that a process has open for writing, or that has been deleted.
#[derive(Debug)]
pub struct OpenFile {
    pub pid: u32,
    /// Where it is, or was.
    pub path: PathBuf,
    pub id: FileId,
    pub allocated: u64,
    pub is_deleted: bool,
}

/// Each of those whose path `is_wanted`, once. A child inherits what its parent has opened for it, so of several
/// processes the one that is named is no parent of another.
pub fn open_files(is_wanted: &dyn Fn(&Path) -> bool) -> Vec<OpenFile> {
    let mut by_file = HashMap::<_, Vec<_>>::new();
    for file in others().flat_map(|pid| sys::open_files_of(pid, is_wanted)) {
        by_file.entry(file.id).or_default().push(file);
    }
    let innermost = |all: Vec<OpenFile>| {
        let parents: Vec<_> =
            all.iter().filter_map(|it| Some(sys::parent_and_name(it.pid).ok()?.0)).collect();
        all.into_iter().max_by_key(|it| (!parents.contains(&it.pid), it.pid))
    };
    by_file.into_values().filter_map(innermost).collect()
}

/// The processes whose working folder has been deleted, each with where that was.
pub fn stranded_processes() -> Vec<(u32, PathBuf)> {
    others().filter_map(|pid| Some((pid, sys::deleted_folder_of(pid)?))).collect()
}

pub fn command_line(pid: u32) -> Vec<String> {
    sys::arguments_of(pid).unwrap_or_default()
}

fn others() -> impl Iterator<Item = u32> {
    sys::own_pids().into_iter().filter(|&pid| pid != std::process::id())
}
