//! Lists in the state folder on which a hold depends. Unlike a hint, a damaged one must not read as empty.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::model::error::if_present;
use crate::model::{ItemResult, cannot};

/// Empty only if there is no such file.
pub(crate) fn read_list<T: DeserializeOwned + Default>(file: &Path) -> ItemResult<T> {
    let read = || -> std::io::Result<T> {
        let bytes = if_present(gleaner_fs::read_bounded(file, 1 << 30))?;
        Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose()?.unwrap_or_default())
    };
    read().map_err(|error| cannot("read", file, &error))
}
