//! Local branches, and the proofs that commits have landed.
//!
//! A branch is never deleted merely because it has no remote counterpart. Nothing here even asks.

pub(crate) mod content;
mod finished;
mod hunks;
pub(crate) mod judge;
pub(crate) mod landing;
pub(crate) mod purpose;
mod remembered;
mod repositories;
mod search;
mod stacks;
pub(crate) mod survey;
