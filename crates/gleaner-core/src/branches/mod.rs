//! Local branches, and the proofs that commits have landed.
//!
//! A branch is never deleted merely because it has no remote counterpart. Nothing here even asks.

pub(crate) mod bases;
mod content;
pub(crate) mod judge;
mod landing;
mod purpose;
mod repositories;
pub(crate) mod survey;

pub(crate) use landing::Landing;
