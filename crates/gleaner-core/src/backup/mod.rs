//! Backups of what is removed, in two formats: the attic, which expires, and the shelf, which does not.

pub(crate) mod attic;
pub(crate) mod catalogue;
pub(crate) mod extras;
pub(crate) mod life;
pub(crate) mod modes;
pub(crate) mod restore_note;
pub(crate) mod shelf;
pub(crate) mod tree;
