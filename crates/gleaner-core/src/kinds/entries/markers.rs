//! Reads which project a cache was made for, and when it was last used.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use gleaner_fs::{as_name, bytes_of};
use sha2::{Digest, Sha256};

use crate::config::evidence::Clues;
use crate::config::stores::Marker;
use crate::model::error::if_present;
use crate::model::paths::from_file_url;

pub(crate) const MARKER_LIMIT: u64 = 4 << 20;

/// The marker is there, and cannot be understood.
struct Damaged;

/// The project that the first marker in `entry` names. If that one is damaged, a later one may be stale.
pub(crate) fn named_by(entry: &Path, markers: &[Marker]) -> Option<PathBuf> {
    for marker in markers {
        let files = if marker.has_wildcard() {
            Clues::of(&marker.file).all_in(entry)
        } else {
            vec![entry.join(&marker.file)]
        };
        for file in files {
            let named = read(&file, marker).ok()?;
            if let Some(project) = named.filter(|project| fits_the_name(entry, project, marker)) {
                return Some(project).filter(|path| path.is_absolute());
            }
        }
    }
    None
}

/// The latest date of these `files` in `entry`.
pub(super) fn last_use(entry: &Path, files: &[String]) -> Option<SystemTime> {
    files.iter().filter_map(|file| Some(gleaner_fs::stat(&entry.join(file)).ok()?.modified)).max()
}

fn read(file: &Path, marker: &Marker) -> Result<Option<PathBuf>, Damaged> {
    let bytes = if_present(gleaner_fs::read_bounded(file, MARKER_LIMIT)).map_err(|_| Damaged)?;
    let Some(bytes) = bytes else { return Ok(None) };
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let path = |text: Option<&str>| text.map(|text| path_of(text.as_bytes())).ok_or(Damaged);
    match &marker.key {
        None => {
            let line = bytes.strip_suffix(b"\n").unwrap_or(bytes);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            // With more to it than a path, the text would name a folder that was never there.
            let is_one_path = !line.contains(&b'\n') && line.trim_ascii() == line;
            is_one_path.then(|| Some(path_of(line))).ok_or(Damaged)
        }
        Some(key) if marker.is_plist() => {
            let list =
                plist::Value::from_reader(std::io::Cursor::new(bytes)).map_err(|_| Damaged)?;
            let value = list.as_dictionary().and_then(|members| members.get(key));
            value.map(|value| path(value.as_string())).transpose()
        }
        Some(key) => {
            let json: serde_json::Value = serde_json::from_slice(bytes).map_err(|_| Damaged)?;
            json.get(key).map(|value| path(value.as_str())).transpose()
        }
    }
}

fn path_of(text: &[u8]) -> PathBuf {
    from_file_url(text).unwrap_or_else(|| as_name(text).into())
}

/// An environment has such a marker for each package that was installed from a folder, and a hand-made
/// one can have it too. Only the hash shows that the tool made the entry for that very project.
fn fits_the_name(entry: &Path, project: &Path, marker: &Marker) -> bool {
    let Some(pattern) = &marker.hashed else { return true };
    let parts: Vec<_> = pattern.split("{project}").map(str::as_bytes).collect();
    let hash = BASE64_URL_SAFE.encode(Sha256::digest(parts.join(bytes_of(project))));
    entry.file_name().unwrap_or_default().to_string_lossy().contains(&format!("-{}", &hash[..8]))
}
