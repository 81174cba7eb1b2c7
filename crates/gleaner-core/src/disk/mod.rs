//! Reads folders for their size, their age and what is in them. It changes nothing, and follows no link.

pub(crate) mod duplicates;
pub(crate) mod filesystems;
pub(crate) mod findings;
pub(crate) mod link;
pub(crate) mod measure;
