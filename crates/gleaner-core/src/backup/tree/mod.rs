//! Makes a tree again from its backup.

pub(crate) mod bring_back;
pub(crate) mod listing;
pub(crate) mod put_back;
mod registration;
pub(crate) mod restoring;
pub(crate) mod write_files;
