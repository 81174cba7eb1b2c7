//! The platform functions for Linux.

mod extents;
mod files;
mod locks;
mod mounts;
mod processes;

pub(crate) use extents::{
    can_share, counts_metadata_as_free, flush, footprint, frees_late, layout,
    reserves_room_to_unlink, share, sizer,
};
pub(crate) use files::{PASS_THROUGH, change_folder_mode, metadata, read_entries};
pub(crate) use locks::{all_locks, is_lock_listed};
pub(crate) use mounts::mounts;
pub(crate) use processes::{
    arguments_of, boot, boot_time, is_from_kernel, is_outermost_namespace, lower_disk_priority,
    nested_pids, parent_and_name, pid_namespace, process_table, shares_input, start_as_time,
    start_of,
};
