//! The kinds of item.

pub(crate) mod branches;
pub(crate) mod entries;
pub(crate) mod judge;
pub(crate) mod outputs;
pub(crate) mod trees;
