//! The files in which gleaner keeps JSON.

use std::io;
use std::path::Path;

use gleaner_fs::Outlast;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::error::if_present;
use crate::model::{ItemResult, OrCannot};

pub(crate) fn read_json<T: DeserializeOwned>(file: &Path, limit: u64) -> io::Result<T> {
    Ok(serde_json::from_slice(&gleaner_fs::read_bounded(file, limit)?)?)
}

/// A list on which a hold depends. Unlike a hint, it is empty only if there is no such file.
pub(crate) fn read_list<T: DeserializeOwned + Default>(file: &Path) -> ItemResult<T> {
    Ok(if_present(read_json(file, 1 << 30)).or_cannot("read", file)?.unwrap_or_default())
}

pub(crate) fn write_json(file: &Path, value: &impl Serialize, outlast: Outlast) -> io::Result<()> {
    gleaner_fs::write_whole(file, &serde_json::to_vec(value)?, outlast)
}

/// Makes the file's folder first, as a private one, if that is missing.
pub(crate) fn store_json(file: &Path, value: &impl Serialize, outlast: Outlast) -> io::Result<()> {
    gleaner_fs::create_private_folder(file.parent().unwrap_or(file))?;
    write_json(file, value, outlast)
}
