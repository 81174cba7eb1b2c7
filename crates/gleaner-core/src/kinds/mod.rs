//! The kinds of item: trees, their outputs, branches, the entries of stores, shared caches, all other bytes,
//! and the scraps in what stays.
//!
//! Each kind is one folder. Its readers put facts into the [`Survey`], and its `judge.rs` turns those
//! into a verdict without reading anything. Nothing here removes an item: that is for [`crate::run`].
//!
//! A kind may use the facts of another. Outputs are found by the walk of the trees, and a branch may go
//! only if the tree that has it checked out goes.

pub(crate) mod bases;
pub(crate) mod branches;
pub(crate) mod caches;
pub(crate) mod cargo;
pub(crate) mod entries;
mod id;
pub(crate) mod judge;
#[cfg(test)]
mod judge_tables;
pub(crate) mod other;
pub(crate) mod outputs;
pub(crate) mod pointers;
pub(crate) mod policy;
pub(crate) mod scraps;
pub(crate) mod shortage;
mod survey;
pub(crate) mod trees;

pub(crate) use id::{
    BranchId, CacheId, EntryId, ItemId, OutputId, RepositoryId, ScrapId, StoreId, TreeId,
};
pub(crate) use survey::{OFFERED_TREES, Reading, Saving, Survey, Unfinished};
