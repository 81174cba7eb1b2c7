//! Backups of what is removed, in two formats. The [`attic`] holds what was judged safe to lose,
//! for 30 days. The [`shelf`] holds what exists nowhere else, and never expires.
//!
//! | To | See |
//! |---|---|
//! | keep a backup true to what has left the disk | [`life`] |
//! | find one, by run, by path or by name | [`catalogue`] |
//! | put a tree back from either format | [`tree`] |
//!
//! Every later release must read whole what is stored here.

pub(crate) mod attic;
pub(crate) mod catalogue;
pub(crate) mod extras;
pub(crate) mod life;
pub(crate) mod restore_note;
pub(crate) mod shelf;
pub(crate) mod tree;
