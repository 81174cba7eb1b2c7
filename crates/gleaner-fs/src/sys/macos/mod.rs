//! The platform functions for macOS.

#![expect(unsafe_code)]

mod abi;
mod files;
mod libproc;
mod open_files;
mod processes;
mod purgeable;

pub(crate) use files::{
    PASS_THROUGH, UNLOCK_COMMAND, UNNOTICED, all_locks, can_share, change_folder_mode, flush,
    footprint, frees_late, is_lock_listed, layout, leave_cloud_files_alone, lists_by_hash,
    may_be_firmlinked, metadata, mounts, read_ahead, read_entries, reserves_room_to_unlink, share,
    sizer, space, usual_spelling,
};
pub(crate) use open_files::{deleted_folder_of, open_files_of, own_pids};
pub(crate) use processes::{
    arguments_of, boot, boot_time, is_from_terminal, is_outermost_namespace, lower_disk_priority,
    nested_pids, parent_and_name, pid_namespace, process_table, shares_input, start_as_time,
    start_of,
};

pub(crate) use purgeable::available_with_purgeable;

use std::ffi::{OsString, c_char};
use std::os::unix::ffi::OsStringExt;

/// The text in a fixed C buffer, up to its first NUL.
fn from_c(buffer: &[c_char]) -> OsString {
    let bytes = buffer.iter().take_while(|&&byte| byte != 0).map(|byte| byte.cast_unsigned());
    OsString::from_vec(bytes.collect())
}

/// Paths are opened name by name here.
pub(crate) fn open_without_links(
    _: &std::path::Path,
    _: rustix::fs::OFlags,
) -> Option<std::io::Result<std::os::fd::OwnedFd>> {
    None
}
