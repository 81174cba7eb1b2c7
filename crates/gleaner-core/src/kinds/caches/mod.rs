//! Shared package caches: the folders in which a package manager keeps downloads for all projects.
//!
//! Gleaner never deletes inside one. It shows each with its size, and if asked or on a short disk, runs the
//! prune command of the tool that owns it. A survey runs no tool, so how much a command will drop is not known, and
//! no forecast counts it.
//!
//! The inventory of trees locates the caches, even in a pass, so that none is taken for an output.

pub(crate) mod judge;
pub(crate) mod survey;
