//! Walking, sizing, deleting, locks and processes: every platform difference and all of gleaner's
//! `unsafe`. This crate serves `gleaner-core` and makes no promise of a stable interface.

#![expect(clippy::disallowed_types, reason = "this is where the platform shows")]

mod background;
mod caller;
mod child;
mod command_line;
mod copy;
mod dir;
mod durable;
mod extents;
mod extras;
mod file;
mod foreground;
mod listing;
mod lock;
mod mounts;
mod open_files;
mod probe;
mod process;
mod purge;
mod self_check;
mod sight;
mod space;
mod spelling;
mod stamp;
mod sys;
mod trash;
mod unix;
mod usage;
mod walk;
mod witness;

pub use background::{lower_priority, raise_descriptor_limit, spawn_detached};
pub use caller::{Caller, hook_caller};
pub use child::{Dialogue, Program, ProgramError};
pub use copy::{
    Backlog, convert_file, copy_file, flush_filesystem, link_or_copy_file, mirror, mirror_except,
    sync_folder, write_with_holes,
};
pub use dir::{Dir, FileId, FileKind, Identity, Metadata, UNLOCK_COMMAND, open_exact, stat};
pub use durable::{
    DRAFT_PREFIX, Outlast, Replacement, clone_contents, remove_own_file, remove_own_folder,
    sweep_drafts, write_whole,
};
pub use extents::{Extents, can_share_extents, share_extents};
pub use extras::Extras;
pub use file::{
    is_only_in_the_cloud, is_out_of_descriptors, is_refused_by_policy, leads_nowhere, open_regular,
    read_bounded,
};
pub use foreground::{run_in_foreground, shell_status, supervise};
pub use listing::{Entry, Listing};
pub use lock::{FileLocks, Lock, is_locked};
pub use mounts::{Mount, MountTable};
pub use open_files::{OpenFile, command_line, open_files, stranded_processes};
pub use probe::{leave_cloud_files_alone, probe, refuse_if_silent};
pub use process::{
    Liveness, Manner, NoProcessTable, Process, ProcessTable, Use, current_user, pid_namespace,
    uptime,
};
pub use purge::{PurgeWatcher, purge};
pub use self_check::{Abilities, Ability, SelfCheckError, try_abilities, try_without_writing};
pub use sight::Sight;
pub use space::{Room, Space, Volume};
pub use spelling::{has_another_name, ignores_case, real_path, without_dots};
pub use stamp::{Stamp, StampNumbers, unix_time};
pub use trash::{TrashEntry, TrashName, exchange, move_to_free_path, unlink_file};
pub use unix::{
    MoreMetadata, as_name, as_path, bytes_of, connect, create_file, create_new_private_folder,
    create_private_folder, options_with_mode, permissions, read_at, set_owner, symlink,
};
pub use usage::{Footprint, Sizer, Usage, attribute};
pub use walk::{Descent, Visitor, walk, walk_alone};
pub use witness::Witness;
