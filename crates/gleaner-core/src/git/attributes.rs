//! What a checkout's attributes and settings do to a blob on its way to the disk.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gleaner_fs::{as_path, bytes_of};

use super::Git;
use crate::model::ItemResult;

#[derive(Debug)]
pub(crate) enum Converter {
    /// Git itself: `ident`, an encoding, or line endings.
    Git,
    /// The filter with this name, which is a command from git's settings.
    Filter(String),
}

impl Git<'_> {
    /// The converter of each of `files` that has one.
    pub(crate) fn converters(self, files: &[&Path]) -> ItemResult<HashMap<PathBuf, Converter>> {
        let input = files.iter().flat_map(|file| [b"./", bytes_of(file), b"\0"]);
        let call = self.call(["check-attr", "--stdin", "-z"]);
        // The filter comes last, so that it replaces the others below.
        let call = call.args(["ident", "working-tree-encoding", "eol", "filter"]);
        let output = call.input(input.flatten().copied().collect()).output()?;
        let fields: Vec<_> = output.split(|&byte| byte == 0).collect();
        let set = fields.chunks_exact(3).filter(|row| !matches!(row[2], b"unspecified" | b"unset"));
        Ok(set
            .map(|row| {
                let converter = match row[1] {
                    b"filter" => Converter::Filter(String::from_utf8_lossy(row[2]).into_owned()),
                    _ => Converter::Git,
                };
                (as_path(row[0].strip_prefix(b"./").unwrap_or(row[0])).to_owned(), converter)
            })
            .collect())
    }

    /// The bytes that a checkout would write for `blob` at `file`. This runs the file's filter.
    pub(crate) fn as_checked_out(self, file: &Path, blob: &str) -> ItemResult<Vec<u8>> {
        let mut path = OsString::from("--path=");
        path.push(file);
        self.call(["cat-file", "--filters"]).args([path]).args([blob]).output()
    }

    /// Whether git has been told that the executable bit means nothing here.
    pub(crate) fn ignores_modes(self) -> ItemResult<bool> {
        Ok(self.call(["config", "--type=bool", "core.fileMode"]).output_or_none()? == b"false\n")
    }
}
