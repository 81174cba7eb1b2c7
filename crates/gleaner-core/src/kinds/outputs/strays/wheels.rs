//! Python's installers list each file of a package in its `RECORD`, with a size and a digest. So in a
//! virtual environment the content decides, whatever has become of the dates.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use gleaner_fs::Metadata;
use rayon::prelude::*;
use serde_json::Value;
use sha2::Sha256;

use super::dates::MINUTE;
use super::{File, Search, file_digest};
use crate::model::error::if_present;
use crate::model::paths::{from_file_url, without_dots};
use crate::rebuild::notes::{entries, text_of};

/// A larger file is a library or data. It is read only if its dates leave a doubt.
const ALWAYS_READ: u64 = 1 << 20;

/// What one package says of a file.
struct Row {
    sha256: Option<Vec<u8>>,
    length: Option<u64>,
    /// A file that the installer wrote when it had unpacked the package.
    installed: Option<Metadata>,
}

#[derive(Default)]
pub(super) struct WheelRecords {
    /// Several packages may each bring a file of the same path.
    files: HashMap<PathBuf, Vec<Row>>,
    /// The modules of the packages that have no list of files, without an extension.
    unlisted: Vec<(PathBuf, Row)>,
    /// Some package has a `RECORD` that is empty or cannot be read. Any file may be an edited one of its.
    has_a_damaged_one: bool,
}

impl Search<'_> {
    /// Reports the `files` that were edited, and leaves those that no package lists. Says whether
    /// there is any record at all.
    pub(super) fn sift_by_wheels(&self, venv: &Path, files: &mut Vec<File>) -> bool {
        let records = self.content.wheel_records(venv);
        let is_unknown = |file: &File| {
            let rows = records.rows_for(&file.path);
            if rows.is_empty() && !records.has_a_damaged_one {
                return true;
            }
            if rows.is_empty()
                || !self.by_content(file, || rows.iter().any(|row| row.describes(file)))
            {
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
        let (its, Some(installed)) = (&file.metadata, &self.installed) else { return false };
        let Some(sha256) = &self.sha256 else { return its.modified <= installed.modified + MINUTE };
        // Another install moves the last change of a file that it links to.
        let last_change = if its.links > 1 { installed.changed } else { its.changed };
        let is_untouched = its.length > ALWAYS_READ
            && self.length == Some(its.length)
            && its.modified <= installed.modified
            && last_change <= installed.modified + super::PAUSE;
        is_untouched || file_digest::<Sha256>(&file.path).as_ref() == Some(sha256)
    }
}

impl WheelRecords {
    /// A record accounts for nothing unless the place that its package came from `lasts`.
    pub(super) fn read(venv: &Path, lasts: &dyn Fn(&Path) -> bool) -> Self {
        let mut records = Self::default();
        let libraries = ["lib", "lib64"].map(|name| venv.join(name));
        for library in libraries.iter().filter(|library| !library.is_symlink()) {
            for (python, _) in entries(library) {
                let site = library.join(python).join("site-packages");
                for (name, _) in entries(&site) {
                    if name.ends_with(".dist-info") || name.ends_with(".egg-info") {
                        let info = site.join(name);
                        records.add(&site, &info, origin_of(&info).is_none_or(|it| lasts(&it)));
                    }
                }
            }
        }
        records
    }

    /// Whether a package brought this very content.
    pub(super) fn has_digest_of(&self, file: &File) -> bool {
        self.rows_for(&file.path).iter().any(|row| row.sha256.is_some() && row.describes(file))
    }

    fn rows_for(&self, file: &Path) -> Vec<&Row> {
        if let Some(rows) = self.files.get(file) {
            return rows.iter().collect();
        }
        let module = file.with_extension("");
        let unlisted = self.unlisted.iter().filter(|(its, _)| module.starts_with(its));
        unlisted.map(|(_, row)| row).collect()
    }

    fn add(&mut self, site: &Path, info: &Path, can_be_installed: bool) {
        let (record, legacy) = (info.join("RECORD"), text_of(&info.join("installed-files.txt")));
        let text = text_of(&record);
        let rows: Vec<_> = text.lines().filter_map(fields).collect();
        if rows.is_empty() && !matches!(if_present(record.symlink_metadata()), Ok(None)) {
            return self.has_a_damaged_one = true;
        }
        let has_only_rows = rows.len() == text.lines().filter(|line| !line.is_empty()).count();
        // These date the install. `RECORD` is not the first, or an edit to it would move that date along.
        let marks = ["INSTALLER", "RECORD", "installed-files.txt", "PKG-INFO", "METADATA", ""];
        let installed = marks.iter().find_map(|name| gleaner_fs::stat(&info.join(name)).ok());
        let installed = installed.filter(|_| can_be_installed);
        let plain = || Row { sha256: None, length: None, installed };
        for (path, digest, length) in rows {
            let sha256 = digest.strip_prefix("sha256=").and_then(|digest| {
                // Some build tools write it in hexadecimal, against the standard.
                let unpadded = digest.trim_end_matches('=');
                hex::decode(digest).ok().or(URL_SAFE_NO_PAD.decode(unpadded).ok())
            });
            // A record has no digest of itself, and `INSTALLER` may have been edited along with it.
            let is_edited = path.ends_with("/RECORD") && !has_only_rows;
            let installed = installed.filter(|_| !is_edited);
            let row = Row { sha256, length: length.parse().ok(), installed };
            self.files.entry(without_dots(&site.join(path))).or_default().push(row);
        }
        for path in legacy.lines().chain((!legacy.is_empty()).then_some("installed-files.txt")) {
            self.files.entry(without_dots(&info.join(path))).or_default().push(plain());
        }
        if text.is_empty() && legacy.is_empty() {
            let modules = text_of(&info.join("top_level.txt"));
            let modules = modules.split_whitespace().map(|module| site.join(module));
            self.unlisted.extend(modules.chain([info.to_owned()]).map(|it| (it, plain())));
        }
    }
}

/// The file, folder or repository on this machine that a package was copied from.
fn origin_of(info: &Path) -> Option<PathBuf> {
    let direct: Value = serde_json::from_str(&text_of(&info.join("direct_url.json"))).ok()?;
    from_file_url(direct["url"].as_str()?.as_bytes())
        .filter(|_| direct["dir_info"]["editable"] != true)
}

/// A line of CSV, in which only the path can have a comma or a quote.
fn fields(line: &str) -> Option<(String, &str, &str)> {
    let (rest, length) = line.rsplit_once(',')?;
    let (path, digest) = rest.rsplit_once(',')?;
    let quoted = path.strip_prefix('"').and_then(|path| path.strip_suffix('"'));
    Some((quoted.map_or(path.to_owned(), |path| path.replace("\"\"", "\"")), digest, length))
}
