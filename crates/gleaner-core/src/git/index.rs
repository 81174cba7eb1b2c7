//! Which paths a checkout tracks or ignores, and what its attributes and settings do to a blob on its way
//! to the disk. Paths are relative to its root.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gleaner_fs::{as_path, bytes_of};

use super::index_file::Indexed;
use super::{Git, records};
use crate::model::paths::folder_of;
use crate::model::{ItemError, ItemResult};

/// Keeps a command line well under every system's limit.
const PATHS_PER_CALL: usize = 200;

/// For each path that was asked about, one file in it.
type Examples<'p> = HashMap<&'p Path, PathBuf>;

fn pathspec(path: &Path) -> OsString {
    // On a filesystem that ignores case, the index may spell a folder otherwise than the disk does.
    let mut spec = OsString::from(":(literal,icase)");
    spec.push(path);
    spec
}

fn folded(path: &Path) -> Vec<u8> {
    bytes_of(path).to_ascii_lowercase()
}

fn tracked_in<'p>(index: &[Indexed], paths: &[&'p Path]) -> Examples<'p> {
    let mut unanswered: HashMap<Vec<u8>, Vec<&Path>> = HashMap::new();
    for path in paths {
        unanswered.entry(folded(path)).or_default().push(path);
    }
    let is_tracked =
        |path: &&Path| index.binary_search_by(|file| (*file.path).cmp(bytes_of(path))).is_ok();
    let mut found: Examples =
        paths.iter().copied().filter(is_tracked).map(|path| (path, path.into())).collect();
    let are_siblings =
        |a: &Indexed, b: &Indexed| folder_of(as_path(&a.path)) == folder_of(as_path(&b.path));
    for siblings in index.chunk_by(are_siblings) {
        let first = as_path(&siblings[0].path);
        let name = folded(first);
        for slash in memchr::memchr_iter(b'/', &name) {
            found.extend(
                unanswered
                    .remove(&name[..slash])
                    .into_iter()
                    .flatten()
                    .map(|path| (path, first.into())),
            );
        }
    }
    found
}

impl Git<'_> {
    /// For each of `paths` that is or holds a tracked file, one such file.
    pub(crate) fn tracked_within<'p>(self, paths: &[&'p Path]) -> ItemResult<Examples<'p>> {
        // Without an index git lists nothing, and calls that success.
        if !self.folder.join("index").exists() && self.head()?.is_some() {
            return Err(ItemError::MissingIndex(self.folder.join("index")));
        }
        // Git alone knows how this filesystem spells other letters.
        if !paths.is_empty()
            && paths.iter().all(|path| path.as_os_str().is_ascii() && *path != Path::new(""))
            && let Some(found) = self.with_index(|index| tracked_in(index, paths))
        {
            return Ok(found);
        }
        self.listed_within(&["--cached"], paths)
    }

    /// For each of `paths` that holds a file which is neither tracked nor ignored, one such file.
    pub(crate) fn untracked_within<'p>(self, paths: &[&'p Path]) -> ItemResult<Examples<'p>> {
        self.listed_within(&["--others", "--exclude-standard"], paths)
    }

    /// For each of `paths` that holds a file, ignored or not, which the index lacks as it is, one such file.
    pub(crate) fn unstaged_within<'p>(self, paths: &[&'p Path]) -> ItemResult<Examples<'p>> {
        self.listed_within(&["--others", "--modified"], paths)
    }

    /// Whether git would not see some change in `path`: it is told to pass over a file there, or a
    /// submodule lies there.
    pub(crate) fn overlooks_within(self, path: &Path) -> ItemResult<bool> {
        let call = self.call(["ls-files", "-z", "-v", "--stage", "--"]);
        let output = call.args([pathspec(path)]).output()?;
        Ok(records(&output).any(|file| !file.starts_with(b"H ") || file.starts_with(b"H 160000")))
    }

    fn listed_within<'p>(self, which: &[&str], paths: &[&'p Path]) -> ItemResult<Examples<'p>> {
        let mut found = HashMap::new();
        for chunk in paths.chunks(PATHS_PER_CALL) {
            let call = self.call(["ls-files", "-z"]).args(which).args(["--"]);
            let output = call.args(chunk.iter().map(|path| pathspec(path))).output()?;
            let folded_paths: Vec<_> = chunk.iter().map(|path| folded(path)).collect();
            for file in records(&output).map(as_path) {
                let folded_file = folded(file);
                let mut explained = false;
                for (&path, folded_path) in chunk.iter().zip(&folded_paths) {
                    let rest = folded_file.strip_prefix(folded_path.as_slice());
                    // Asked about a path in a submodule, git may name the submodule.
                    explained |= rest.is_some() || path.starts_with(file);
                    if file == path || rest.is_some_and(|rest| rest.starts_with(b"/")) {
                        found.entry(path).or_insert_with(|| file.to_owned());
                    }
                }
                if !explained {
                    return Err(ItemError::OtherSpelling(file.into()));
                }
            }
        }
        Ok(found)
    }

    /// Those of `paths` that the ignore rules match, tracked or not.
    pub(crate) fn ignored(self, paths: &[PathBuf]) -> ItemResult<HashSet<PathBuf>> {
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        // The `./` keeps a leading colon from being read as pathspec magic.
        let input = paths.iter().flat_map(|path| [b"./", bytes_of(path), b"\0"]).flatten();
        let call = self.call(["check-ignore", "--no-index", "--stdin", "-z"]);
        let output = call.input(input.copied().collect()).output_or_none()?;
        let ignored = records(&output).map(|path| path.strip_prefix(b"./").unwrap_or(path));
        Ok(ignored.map(|path| as_path(path).to_owned()).collect())
    }
}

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
        let converter = |row: &[&[u8]]| {
            let converter = match row[1] {
                b"filter" => Converter::Filter(String::from_utf8_lossy(row[2]).into_owned()),
                _ => Converter::Git,
            };
            (as_path(row[0].strip_prefix(b"./").unwrap_or(row[0])).to_owned(), converter)
        };
        Ok(set.map(converter).collect())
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
