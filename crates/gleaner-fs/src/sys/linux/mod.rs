//! The platform functions for Linux.

mod extents;
mod files;
mod locks;
mod mounts;
mod open_files;
mod processes;

pub(crate) use extents::*;
pub(crate) use files::*;
pub(crate) use locks::{all_locks, is_lock_listed};
pub(crate) use mounts::mounts;
pub(crate) use open_files::*;
pub(crate) use processes::*;
