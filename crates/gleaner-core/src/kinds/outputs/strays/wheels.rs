//! Python's installers list each file of a package in its `RECORD`, with a size and a digest. So in a
//! virtual environment the content decides, whatever has become of the dates.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rayon::prelude::*;
use sha2::Sha256;

use super::{File, Search, file_digest};
use crate::kinds::outputs::notes::{entries, text_of};
use crate::model::paths::without_dots;

/// A larger file is a library or data. It is read only if it is newer than its record.
const ALWAYS_READ: u64 = 1 << 20;

/// What one package says of a file.
struct Row {
    sha256: Option<Vec<u8>>,
    length: Option<u64>,
    recorded: Option<SystemTime>,
}

#[derive(Default)]
struct Records {
    /// Several packages may each bring a file of the same path.
    files: HashMap<PathBuf, Vec<Row>>,
    /// The modules of the packages that have no list of files, without an extension.
    unlisted: Vec<PathBuf>,
}

impl Search<'_> {
    /// Reports the `files` that were edited, and leaves those that no package lists. Says whether
    /// there is any record at all.
    pub(super) fn sift_by_wheels(&self, venv: &Path, files: &mut Vec<File>) -> bool {
        let records = Records::read(venv);
        let is_unknown = |file: &File| {
            let Some(rows) = records.files.get(&file.path) else {
                let is_its = |module: &PathBuf| file.path.with_extension("").starts_with(module);
                return !records.unlisted.iter().any(is_its);
            };
            if !self.by_content(file, || rows.iter().any(|row| row.describes(file))) {
                self.report(file);
            }
            false
        };
        *files = std::mem::take(files).into_par_iter().filter(is_unknown).collect();
        !records.files.is_empty()
    }
}

impl Row {
    fn describes(&self, file: &File) -> bool {
        let Some(sha256) = &self.sha256 else { return true };
        let is_untouched = file.metadata.length > ALWAYS_READ
            && self.length == Some(file.metadata.length)
            && self.recorded >= Some(file.metadata.modified);
        is_untouched || file_digest::<Sha256>(&file.path).as_ref() == Some(sha256)
    }
}

impl Records {
    fn read(venv: &Path) -> Self {
        let mut records = Self::default();
        let libraries = ["lib", "lib64"].map(|name| venv.join(name));
        for library in libraries.iter().filter(|library| !library.is_symlink()) {
            for (python, _) in entries(library) {
                let site = library.join(python).join("site-packages");
                for (name, _) in entries(&site) {
                    if name.ends_with(".dist-info") || name.ends_with(".egg-info") {
                        records.add(&site, &site.join(name));
                    }
                }
            }
        }
        records
    }

    fn add(&mut self, site: &Path, info: &Path) {
        let (record, legacy) = (info.join("RECORD"), text_of(&info.join("installed-files.txt")));
        let recorded = record.metadata().and_then(|record| record.modified()).ok();
        let text = text_of(&record);
        for (path, digest, length) in text.lines().filter_map(fields) {
            let sha256 = digest.strip_prefix("sha256=").and_then(|digest| {
                // Some build tools write it in hexadecimal, against the standard.
                hex::decode(digest)
                    .ok()
                    .or(URL_SAFE_NO_PAD.decode(digest.trim_end_matches('=')).ok())
            });
            let row = Row { sha256, length: length.parse().ok(), recorded };
            self.files.entry(without_dots(&site.join(path))).or_default().push(row);
        }
        for path in legacy.lines() {
            let row = Row { sha256: None, length: None, recorded };
            self.files.entry(without_dots(&info.join(path))).or_default().push(row);
        }
        if text.is_empty() && legacy.is_empty() {
            let modules = text_of(&info.join("top_level.txt"));
            self.unlisted.extend(modules.split_whitespace().map(|module| site.join(module)));
            self.unlisted.push(info.to_owned());
        }
    }
}

/// A line of CSV, in which only the path can have a comma or a quote.
fn fields(line: &str) -> Option<(String, &str, &str)> {
    let (rest, length) = line.rsplit_once(',')?;
    let (path, digest) = rest.rsplit_once(',')?;
    let quoted = path.strip_prefix('"').and_then(|path| path.strip_suffix('"'));
    Some((quoted.map_or(path.to_owned(), |path| path.replace("\"\"", "\"")), digest, length))
}
