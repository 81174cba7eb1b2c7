//! Makes a build output again: the notes that were taken of it, its recipe, and the jobs that run that.

pub(crate) mod commands;
pub(crate) mod fallback;
pub(crate) mod jobs;
pub(crate) mod missing;
pub(crate) mod notes;
pub(crate) mod outcome;
pub(crate) mod ownership;
pub(crate) mod packages;
pub(crate) mod place;
pub(crate) mod recipe;
pub(crate) mod scripts;
pub(crate) mod site;
mod surroundings;
pub(crate) mod workspaces;
