//! When a harness said that the work in a tree was over.
//!
//! That is the date of an empty file, named after the tree's path. It counts only while nothing has
//! happened in the tree since, so it cannot speak for a later tree at that path.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::StateDir;
use super::date_file::{DateFile, name_for};
use crate::model::{Environment, Error, Result};

/// By then, each wait that it could shorten is long over.
const KEPT_FOR: Duration = Duration::from_hours(90 * 24);

pub(crate) fn file(env: &Environment, tree: &Path) -> PathBuf {
    StateDir::of(env).finished().join(name_for(tree))
}

pub(crate) fn since(env: &Environment, tree: &Path) -> Option<SystemTime> {
    DateFile(file(env, tree)).date()
}

pub(crate) fn mark(env: &Environment, tree: &Path) -> Result<()> {
    let file = file(env, tree);
    gleaner_fs::create_private_folder(&StateDir::of(env).finished())
        .and_then(|()| std::fs::File::create(&file)?.set_modified(env.now()))
        .map_err(|error| Error::io("write", &file, &error))
}

pub(crate) fn forget_the_old(env: &Environment) {
    super::date_file::sweep(&StateDir::of(env).finished(), env, KEPT_FOR);
}
