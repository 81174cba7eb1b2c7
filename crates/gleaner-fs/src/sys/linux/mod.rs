//! The platform functions for Linux.

mod extents;
mod files;
mod hidepid;
mod locks;
mod mounts;
mod processes;

pub(crate) use extents::{
    available_with_purgeable, can_share, flush, footprint, frees_late, layout,
    reserves_room_to_unlink, share, sizer, space,
};
pub(crate) use files::{
    PASS_THROUGH, UNLOCK_COMMAND, UNNOTICED, change_folder_mode, leave_cloud_files_alone,
    lists_by_hash, may_be_firmlinked, metadata, open_without_links, read_ahead, read_entries,
    usual_spelling,
};
pub(crate) use locks::{all_locks, is_lock_listed};
pub(crate) use mounts::mounts;
pub(crate) use processes::{
    arguments_of, boot, boot_time, is_from_terminal, is_outermost_namespace, lower_disk_priority,
    nested_pids, parent_and_name, pid_namespace, process_table, shares_input, start_as_time,
    start_of,
};
